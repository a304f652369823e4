//go:build linux || darwin

package tiered_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
)

const maxStale = 500 * time.Millisecond

// fleet is a writer with a plain Redis store, and a host behind a proxy.
type fleet struct {
	host
	server *testredis.Server
	proxy  *testredis.Proxy
	writer *larder.Cache
}

func newFleet(t *testing.T) fleet {
	t.Parallel()
	server := testredis.Start(t)
	proxy := server.Proxy(t)
	return fleet{newHost(t, proxy.Client(t)), server, proxy, cacheOn(t, newHost(t, server.Client(t)).redis(t))}
}

func comesTo(t *testing.T, c *larder.Cache, want string) {
	t.Helper()
	testredis.Eventually(t, fmt.Sprintf("the value is %q", want), func() bool { return get(t, c) == want })
}

func TestEveryKindOfWriteReachesAnotherHost(t *testing.T) {
	t.Parallel()
	for _, client := range []redis.UniversalClient{testredis.Start(t).Client(t), testredis.StartCluster(t).Client(t)} {
		ctx, h := t.Context(), newHost(t, client)
		writer, reader := cacheOn(t, h.redis(t)).Scope("a/b"), h.worker(t).Scope("a/b")
		for _, remove := range []func() error{
			func() error { return writer.Delete(ctx, "k") },
			func() error { return writer.Invalidate(ctx, "t") },
			func() error { return writer.Flush(ctx) },
		} {
			for _, value := range []string{"first", "second"} {
				set(t, writer, value, larder.Tags("t"))
				comesTo(t, reader, value)
				holds(t, reader, value)
			}
			must(t, remove())
			comesTo(t, reader, "")
		}
	}
}

func TestACopyKeepsTheRemainingTTL(t *testing.T) {
	f := newFleet(t)
	reader := f.worker(t)
	must(t, larder.Set(t.Context(), f.writer, "k", "v", 2*time.Second))
	expiry := time.Now().Add(2 * time.Second)
	time.Sleep(time.Second)
	holds(t, reader, "v")
	time.Sleep(time.Until(expiry))
	holds(t, reader, "")
}

func TestMaxStaleHoldsWithoutNotices(t *testing.T) {
	for name, lose := range map[string]func(*testredis.Proxy, testredis.Links){"cut": (*testredis.Proxy).Cut, "stalled": (*testredis.Proxy).Stall} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.maxStale = maxStale
			set(t, f.writer, "old")
			reader := f.worker(t)
			lose(f.proxy, testredis.Subscriptions)
			holds(t, reader, "old")
			must(t, f.writer.Delete(t.Context(), "k"))
			time.Sleep(maxStale)
			holds(t, reader, "")
		})
	}
}

func TestAWorkerKeepsItsOwnMaxStaleOnASharedTable(t *testing.T) {
	f := newFleet(t)
	set(t, f.writer, "old")
	lax := f.worker(t)
	f.maxStale = maxStale
	strict := f.worker(t)
	holds(t, lax, "old")
	must(t, f.server.Client(t).Del(t.Context(), "app:k").Err()) // sends no notice
	time.Sleep(maxStale)
	holds(t, strict, "")
}

func TestNoticesResumeAndWhatWasMissedIsDropped(t *testing.T) {
	f := newFleet(t)
	set(t, f.writer, "old")
	reader := f.worker(t)
	holds(t, reader, "old")
	f.proxy.Cut(testredis.Subscriptions)
	set(t, f.writer, "missed")
	f.proxy.Mend()
	comesTo(t, reader, "missed")
	set(t, f.writer, "heard")
	comesTo(t, reader, "heard")
}

func TestASilentSubscriptionIsReplaced(t *testing.T) {
	f := newFleet(t)
	f.worker(t)
	client := f.server.Client(t)
	hasEachChannelOnce := func() bool {
		return strings.Contains(client.Info(t.Context(), "commandstats").Val(), "cmdstat_subscribe:calls=2,")
	}
	testredis.Eventually(t, "it has subscribed", hasEachChannelOnce)
	f.proxy.Stall(testredis.Subscriptions)
	testredis.Eventually(t, "it subscribes again", func() bool { return !hasEachChannelOnce() })
}

func TestAReplyOvertakenByANoticeIsNotKept(t *testing.T) {
	f := newFleet(t)
	ctx := t.Context()
	set(t, f.writer, "old")
	must(t, larder.Set(ctx, f.writer, "marker", "v", time.Hour))
	reader, table := f.worker(t), cacheOn(t, f.table(t))
	_, _, err := larder.Get[string](ctx, reader, "marker")
	must(t, err)

	f.proxy.Stall(testredis.Commands)
	read := make(chan string)
	go func() { read <- get(t, reader) }()
	f.proxy.AwaitHeld(t)
	before := rows(t, table)
	set(t, f.writer, "new")
	must(t, f.writer.Delete(ctx, "marker"))
	testredis.Eventually(t, "both notices have arrived", func() bool { return rows(t, table) < before })
	f.proxy.Mend()
	if got := <-read; got != "old" {
		t.Errorf("the held reply was %q", got)
	}
	holds(t, reader, "new")
}

func TestAnOutdatedCopyDoesNotMakeRememberLoadAgainAndAgain(t *testing.T) {
	f := newFleet(t)
	ctx, tag, loads := t.Context(), larder.Tags("t"), 0
	set(t, f.writer, "text", tag)
	reader := f.worker(t)
	holds(t, reader, "text")
	f.proxy.Stall(testredis.Subscriptions)
	must(t, f.writer.Invalidate(ctx, "t"))
	must(t, larder.Set(ctx, f.writer, "k", 1, time.Hour, tag))
	for range 5 {
		_, err := larder.Remember(ctx, reader, "k", time.Hour, func(context.Context) (int, error) {
			loads++
			return 1, nil
		}, tag)
		must(t, err)
	}
	if loads != 0 {
		t.Errorf("%d loads", loads)
	}
}

// TestReaderProcess is the other process of the test below. It answers each
// line of its input with the key's value.
func TestReaderProcess(t *testing.T) {
	addr := os.Getenv("TIERED_TEST_REDIS")
	if addr == "" {
		t.Skip("it runs only as a child")
	}
	h := newHost(t, redis.NewClient(&redis.Options{Addr: addr}))
	h.maxStale = maxStale
	for c, lines := h.worker(t), bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(get(t, c))
	}
}

func TestAPausedHostWakesWithNothingStale(t *testing.T) {
	f := newFleet(t)
	set(t, f.writer, "old")
	child := exec.Command(os.Args[0], "-test.run=^TestReaderProcess$")
	child.Env = append(os.Environ(), "TIERED_TEST_REDIS="+f.proxy.Addr)
	in, err := child.StdinPipe()
	must(t, err)
	out, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	answers := bufio.NewScanner(out)
	expect := func(want string) {
		t.Helper()
		answers.Scan()
		if answers.Text() != want {
			t.Errorf("got %q, want %q", answers.Text(), want)
		}
	}
	for range 3 {
		fmt.Fprintln(in)
		expect("old")
	}
	is(t, child.Process.Signal(syscall.SIGSTOP), nil)
	f.proxy.Stall(testredis.Subscriptions)
	is(t, larder.Set(t.Context(), f.writer, "k", "new", time.Hour), nil)
	time.Sleep(maxStale)
	fmt.Fprintln(in) // the first thing that it does on waking
	is(t, child.Process.Signal(syscall.SIGCONT), nil)
	expect("new")
	in.Close()
	must(t, child.Wait())
}
