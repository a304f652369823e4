//go:build unix

package redisstore_test

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
)

// loseRemovals removes things of each kind between a snapshot and a rollback to
// it. They must all stay removed, and nothing else may go.
func loseRemovals(t *testing.T, c *larder.Cache, snapshot, rollBack func()) {
	ctx := t.Context()
	for _, key := range []string{"deleted", "taken", "replaced", "kept", "counter"} {
		set(t, c, key, "old")
	}
	set(t, c.Scope("s"), "flushed", "old")
	must(t, larder.Set(ctx, c, "tagged", "old", time.Hour, larder.Tags("t")))
	must(t, c.Delete(ctx, "counter"))
	_, err := c.Increment(ctx, "counter", 7, time.Hour)
	must(t, err)
	lock, err := c.TryLock(ctx, "l", time.Hour)
	must(t, err)
	snapshot()
	time.Sleep(2 * time.Millisecond) // records tell the time in milliseconds

	must(t, c.Delete(ctx, "deleted"))
	_, _, err = larder.Take[string](ctx, c, "taken")
	must(t, err)
	set(t, c, "replaced", "new")
	must(t, c.Scope("s").Flush(ctx))
	must(t, c.Invalidate(ctx, "t"))
	must(t, lock.Release(ctx))
	rollBack()

	for key, want := range map[string]string{"deleted": "", "taken": "", "replaced": "", "tagged": "", "kept": "old"} {
		if got := firstRead[string](t, c, key); got != want {
			t.Errorf("%q is %q, want %q", key, got, want)
		}
	}
	if got := firstRead[string](t, c.Scope("s"), "flushed"); got != "" {
		t.Errorf("the flushed key is %q", got)
	}
	if got := firstRead[int64](t, c, "counter"); got != 7 {
		t.Errorf("the counter is %d", got)
	}
	lockSoon(t, c)
}

// firstRead returns the result of the first Get that succeeds.
func firstRead[V any](t *testing.T, c *larder.Cache, key string) (v V) {
	t.Helper()
	testredis.Eventually(t, "it reads again", func() bool {
		var err error
		v, _, err = larder.Get[V](t.Context(), c, key)
		return err == nil
	})
	return v
}

func TestRemovalsOutliveARestartFromASnapshot(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	loseRemovals(t, newCache(t, server.Client(t)), func() { server.Do(t, "save") }, func() { server.Restart(t) })
}

func TestRemovalsOutliveAFailoverToAReplicaThatLags(t *testing.T) {
	t.Parallel()
	master := testredis.Start(t)
	replica, proxy := master.StartReplica(t), master.Proxy(t)
	loseRemovals(t, newCache(t, proxy.Client(t)), func() {
		awaitReplication(t, master, replica)
		replica.Do(t, "replicaof", "no", "one")
	}, func() {
		master.Kill()
		proxy.Redirect(replica)
	})
}

func awaitReplication(t *testing.T, master, replica *testredis.Server) {
	t.Helper()
	testredis.Eventually(t, "the replica has everything", func() bool {
		return master.Info(t, "master_repl_offset") == replica.Info(t, "slave_repl_offset")
	})
}

func TestRemovalsOutliveTheRestartOfACluster(t *testing.T) {
	t.Parallel()
	cluster := testredis.StartCluster(t)
	loseRemovals(t, newCache(t, cluster.Client(t)), func() {
		for _, master := range cluster.Masters {
			master.Do(t, "save")
		}
	}, func() {
		for _, master := range cluster.Masters {
			master.Restart(t)
		}
	})
}

func TestOnlyCallersRemovalsFillTheJournal(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	c := newCache(t, server.Client(t))
	set(t, c, "k", "old")
	undo(t, server, func() {
		must(t, c.Delete(t.Context(), "k"))
		var callers sync.WaitGroup
		for range 60 {
			callers.Go(func() {
				for range 100 {
					is(t, c.Invalidate(t.Context(), "t"), nil)
				}
			})
		}
		callers.Wait()
	})
	if got := firstRead[string](t, c, "k"); got != "" {
		t.Errorf("the deleted key is %q", got)
	}
}

func TestARepeatedRemovalSparesWhatWasWrittenAfterIt(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	c := newCache(t, server.Client(t))
	set(t, c, "k", "old")
	undo(t, server, func() { must(t, c.Delete(t.Context(), "k")) })
	set(t, newCache(t, server.Client(t)), "k", "written since")
	if got := firstRead[string](t, c, "k"); got != "written since" {
		t.Errorf("got %q", got)
	}
}

func TestManySetsDoNotMakeAProcessForgetADelete(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	c, many := newCache(t, server.Client(t)), map[string]int{}
	for i := range 11_000 {
		many[strconv.Itoa(i)] = i
	}
	set(t, c, "k", "old")
	undo(t, server, func() {
		must(t, c.Delete(t.Context(), "k"))
		must(t, larder.SetMany(t.Context(), c, many, time.Hour))
	})
	if got := firstRead[string](t, c, "k"); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestAnIdleProcessRepeatsItsRemovalsForOthers(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	idle := newCache(t, server.Client(t))
	set(t, idle, "k", "old")
	undo(t, server, func() { must(t, idle.Delete(t.Context(), "k")) })
	other := newCache(t, server.Client(t))
	testredis.Eventually(t, "the key is gone again", func() bool { return firstRead[string](t, other, "k") == "" })
}

func TestALoadDoesNotTrustATagThatAnotherMasterHasRestored(t *testing.T) {
	t.Parallel()
	cluster := testredis.StartCluster(t)
	owner, _ := cluster.Owner(t, "app:#tag:t")
	key := "k"
	for other, _ := cluster.Owner(t, "app:"+key); other == owner; other, _ = cluster.Owner(t, "app:"+key) {
		key += "k"
	}
	load := func(c *larder.Cache, loaded string) string {
		v, err := larder.Remember(t.Context(), c, key, time.Hour, constant(loaded), larder.Tags("t"))
		must(t, err)
		return v
	}
	ended, master := newCache(t, cluster.Client(t)), cluster.Masters[owner]
	load(ended, "invalidated")
	master.Do(t, "save")
	must(t, ended.Invalidate(t.Context(), "t"))
	must(t, ended.Close())
	time.Sleep(time.Second) // Redis 6.2 tells only the second in which it started
	master.Restart(t)
	master.AwaitCluster(t)

	c := newCache(t, cluster.Client(t))
	if first, second := load(c, "loaded"), load(c, "loaded again"); first != "loaded" || second != "loaded" {
		t.Errorf("got %q and then %q", first, second)
	}
}

func TestAWriteThatIsFirstAfterARestartFindsNoRemovedEntry(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	ctx, c := t.Context(), newCache(t, server.Client(t))
	_, err := c.Increment(ctx, "n", 7, time.Hour)
	must(t, err)
	undo(t, server, func() { must(t, c.Delete(ctx, "n")) })
	if sum, err := c.Increment(ctx, "n", 1, time.Hour); sum != 1 {
		t.Errorf("the counter is %d; error %v", sum, err)
	}
}

// undo has the server lose what remove does, by a restart from a snapshot.
func undo(t *testing.T, server *testredis.Server, remove func()) {
	t.Helper()
	server.Do(t, "save")
	time.Sleep(2 * time.Millisecond) // records tell the time in milliseconds
	remove()
	server.Restart(t)
}
