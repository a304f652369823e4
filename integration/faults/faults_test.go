//go:build linux || darwin

package faults

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder/internal/testredis"
)

var (
	long = flag.Bool("long", false, "run each fault ten times")
	seed = flag.Uint64("seed", 1, "decides the order of the faults and the workers' calls")
)

// fault breaks something, and returns how to mend it.
type fault struct {
	name  string
	begin func() (mend func())
}

type child struct {
	in  io.WriteCloser
	out *bufio.Scanner
}

// run is one deployment and its workers.
type run struct {
	*testing.T
	random   *rand.Rand
	model    *model
	children []child
}

func newRun(t *testing.T, addrs []string, cluster bool) *run {
	dir := t.TempDir()
	r := &run{T: t, random: rand.New(rand.NewPCG(*seed, 0)), model: mapModel(t, filepath.Join(dir, "model"))}
	for i := range workers {
		text, err := json.Marshal(plan{Index: i, Seed: *seed << 20, Dir: dir, Addrs: addrs, Cluster: cluster})
		must(t, err)
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestWorker$")
		cmd.Env = append(os.Environ(), planVariable+"="+string(text))
		in, err := cmd.StdinPipe()
		must(t, err)
		out, err := cmd.StdoutPipe()
		must(t, err)
		var log strings.Builder // go-redis logs each failed dial there, and Go a race or a panic
		cmd.Stderr = &log
		must(t, cmd.Start())
		t.Cleanup(func() {
			_ = cmd.Wait() // the test's context has killed it
			for line := range strings.Lines(log.String()) {
				if !strings.HasPrefix(line, "redis: ") {
					t.Errorf("worker %d: %s", i, line)
				}
			}
		})
		r.children = append(r.children, child{in, bufio.NewScanner(out)})
	}
	return r
}

// all has every worker take a step, and waits for them.
func (r *run) all(step, during string) {
	for _, c := range r.children {
		fmt.Fprintln(c.in, step)
	}
	for i, c := range r.children {
		var report []string
		for c.out.Scan() && c.out.Text() != "done" {
			report = append(report, c.out.Text())
		}
		if c.out.Text() != "done" {
			r.Fatalf("seed %d, %s, worker %d, step %s:\n%s", *seed, during, i, step, strings.Join(report, "\n"))
		}
	}
}

func (r *run) sleep(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.random.Int64N(int64(most-least))))
}

func (r *run) suffer(faults ...fault) {
	repeats := 1
	if *long {
		repeats = 10
	}
	r.all("recover", "the start")
	for range repeats {
		for _, i := range r.random.Perm(len(faults)) {
			r.round(faults[i])
		}
	}
	m := r.model
	if m.queued.Load() == 0 || m.increments.Load() == 0 || m.lockings.Load() == 0 || m.loads.Load() == m.reads.Load() {
		r.Errorf("the run proved too little")
	}
	r.Logf("result: %s: %d faults; %d reads, %d loads, %d removals (%d queued), %d increments, %d locks taken, %d failed calls",
		r.Name(), repeats*len(faults), m.reads.Load(), m.loads.Load(), m.removals.Load(), m.queued.Load(),
		m.increments.Load(), m.lockings.Load(), m.failures.Load())
}

func (r *run) round(f fault) {
	r.all("start", f.name)
	r.sleep(100*time.Millisecond, 200*time.Millisecond)
	mend := f.begin()
	r.sleep(400*time.Millisecond, 600*time.Millisecond)
	if r.random.IntN(2) == 0 {
		// No later write then hides a removal that was lost.
		r.all("stop", f.name)
		mend()
	} else {
		mend()
		r.sleep(50*time.Millisecond, 300*time.Millisecond)
		r.all("stop", f.name)
	}
	r.all("recover", f.name)
	time.Sleep(maxStale)
	r.all("check", f.name)
	r.model.lossyFailover.Store(false)
}

// crash kills a server some time after a snapshot, which it then starts from.
func (r *run) crash(server *testredis.Server) (restart func()) {
	r.model.era.Add(1)
	server.Do(r, "save")
	r.sleep(100*time.Millisecond, 200*time.Millisecond)
	server.Kill()
	return func() {
		server.Restart(r)
		r.model.era.Add(1)
	}
}

func TestOneMaster(t *testing.T) {
	t.Parallel()
	master := testredis.Start(t, "maxmemory-policy volatile-lru")
	proxy := master.Proxy(t)
	r := newRun(t, []string{proxy.Addr}, false)
	r.suffer(
		fault{"a pause", func() func() { return master.Freeze(t) }},
		fault{"a delay", func() func() {
			proxy.Delay(time.Duration(20+r.random.IntN(300)) * time.Millisecond)
			return func() { proxy.Delay(0) }
		}},
		fault{"a cut", func() func() {
			proxy.Cut(testredis.All)
			return proxy.Mend
		}},
		fault{"lost replies", func() func() {
			for range 10 {
				proxy.LoseReply("evalsha", func() {})
				r.sleep(10*time.Millisecond, 30*time.Millisecond)
			}
			proxy.Stall(testredis.All)
			return proxy.Mend
		}},
		fault{"writes that arrive late", func() func() {
			proxy.HoldRequests("evalsha")
			return proxy.Mend
		}},
		fault{"a restart", func() func() { return r.crash(master) }},
		fault{"a failover that loses writes", func() func() {
			old := master
			master = old.StartReplica(t)
			r.model.era.Add(1)
			r.model.lossyFailover.Store(true)
			master.Do(t, "replicaof", "no", "one")
			r.sleep(100*time.Millisecond, 200*time.Millisecond)
			old.Stop()
			return func() {
				proxy.Redirect(master)
				r.model.era.Add(1)
			}
		}},
		fault{"a failover", func() func() {
			old := master
			master = old.StartReplica(t)
			client := old.Client(t)
			testredis.Eventually(t, "the replica is online", func() bool {
				return client.Do(t.Context(), "failover", "to", "127.0.0.1", master.Port()).Err() == nil
			})
			testredis.Eventually(t, "the replica takes over", func() bool { return master.Info(t, "role") == "master" })
			return func() {
				old.Stop()
				proxy.Redirect(master)
			}
		}},
	)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster := testredis.StartCluster(t)
	r := newRun(t, cluster.Addrs(), true)
	anyMaster := func() int { return r.random.IntN(len(cluster.Masters)) }
	r.suffer(
		fault{"a pause", func() func() { return cluster.Masters[anyMaster()].Freeze(t) }},
		fault{"a restart", func() func() {
			master := cluster.Masters[anyMaster()]
			restart := r.crash(master)
			return func() {
				restart()
				master.AwaitCluster(t)
			}
		}},
		fault{"a failover", func() func() {
			i := anyMaster()
			old, replica := cluster.Masters[i], cluster.StartReplica(t, cluster.Masters[i])
			testredis.Eventually(t, "the replica takes over", func() bool {
				_ = replica.Client(t).ClusterFailover(t.Context()).Err() // it is refused once it has worked
				time.Sleep(100 * time.Millisecond)
				return replica.Info(t, "role") == "master" && old.Info(t, "role") == "slave"
			})
			cluster.Masters[i] = replica
			return old.Stop
		}},
		fault{"resharding", func() func() {
			names := []string{"app:#lock:" + lockName(r.model.era.Load(), 0)}
			for _, key := range r.random.Perm(keys)[:8] {
				names = append(names, fmt.Sprintf("app:#entry/%d:k", key), fmt.Sprintf("app:#tag/%d:t", key))
			}
			var migrations []*testredis.Migration
			for i, name := range names {
				m := cluster.BeginMigration(t, name)
				if i%3 == 0 {
					m.MoveKeys(t)
				}
				migrations = append(migrations, m)
			}
			return func() {
				for _, m := range migrations {
					m.Finish(t)
				}
			}
		}},
	)
}
