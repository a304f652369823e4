package local

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/store/shm"
)

// Processes measures how work scales over processes, and how they share loads.
func Processes() {
	table := tableName()
	c := openTable(table, shm.Options{})
	defer c.Close()
	scaling(table)
	measure.Table("Sharing a load", "Experiment", "Measured", "Target")
	stampede(c, table)
	takeover(c, table)
	earlyRefresh(c)
}

var childWork = []string{"`GetBytes`", "`Remember` hit", "90% reads, 10% writes", "`Set`", "`Increment` of one counter"}

func scaling(table string) {
	children, finish := startChildren(8, "loop", table)
	defer finish()
	measure.Table("Time for one operation, over all processes", "Work", "1 process", "2 processes", "8 processes", "Throughput of 2 over 1", "Target")
	for work, name := range childWork {
		spread := func(children []*child) measure.Loop {
			return func(from, n int) {
				for i, c := range children {
					c.tell(work, from+i*99_991, n/len(children))
				}
				for _, c := range children {
					c.hear()
				}
			}
		}
		spread(children)(0, 100_000)
		t := measure.Compare(1, spread(children[:1]), spread(children[:2]), spread(children))
		gain, verdict := measure.Over(t[0], t[1]), ""
		if work < 2 {
			verdict = gain.AtLeast(1.8)
		}
		measure.Row(name, t[0], t[1], t[2], gain, verdict)
	}
}

func loopChild(c *larder.Cache) {
	k := standardKeys()
	raw := larderRaw(c, k, randomBytes(100))
	loops := []measure.Loop{
		raw.get, rememberHits(c.Scope("typed"), k, flatValue), raw.mixed, raw.set,
		measure.Each(func(int) { measure.Must(c.Increment(ctx, "hot", 1, ttl)) }),
	}
	for {
		var work, from, n int
		if _, err := fmt.Scanln(&work, &from, &n); err != nil {
			return
		}
		loops[work](from, n)
		fmt.Println("done")
	}
}

// coldChild has some callers miss a key. The value is the time at which the load
// ended, and it answers with how long after that its last caller returned.
func coldChild(c *larder.Cache) {
	for {
		var key string
		var callers int
		var takes time.Duration
		if _, err := fmt.Scanln(&key, &callers, &takes); err != nil {
			return
		}
		lags := make([]int64, callers)
		var group sync.WaitGroup
		for i := range callers {
			group.Go(func() {
				ended := measure.Must(larder.Remember(ctx, c, key, ttl, func(context.Context) (int64, error) {
					time.Sleep(takes)
					return time.Now().UnixNano(), nil
				}))
				lags[i] = time.Now().UnixNano() - ended
			})
		}
		group.Wait()
		fmt.Println(measure.Quantile(lags, 1))
	}
}

const trials = 21

func stats(c *larder.Cache) larder.Stats { return measure.Must(c.Stats(ctx)) }

func stampede(c *larder.Cache, table string) {
	children, finish := startChildren(8, "cold", table)
	defer finish()
	before, lasts := stats(c).Loads, make([]measure.Nanos, trials)
	for trial := range lasts {
		for _, child := range children {
			child.tell(fmt.Sprint("cold", trial), 50, int64(100*time.Millisecond))
		}
		for _, child := range children {
			lasts[trial] = max(lasts[trial], measure.Nanos(measure.Must(strconv.Atoi(child.hear()))))
		}
	}
	loads, last := float64(stats(c).Loads-before)/trials, measure.Quantile(lasts, 0.5)
	measure.Row("8 processes of 50 callers on a cold key", fmt.Sprintf("%g load; the last caller returns %v after it", loads, last),
		measure.Verdict("1 load, within 2 ms", loads == 1 && last <= 2e6))
}

func takeover(c *larder.Cache, table string) {
	delays := make([]measure.Nanos, trials)
	for trial := range delays {
		key, loader, loads := fmt.Sprint("orphan", trial), startChild("cold", table), stats(c).Loads
		loader.tell(key, 1, int64(time.Hour))
		for stats(c).Loads == loads {
			time.Sleep(time.Millisecond)
		}
		var killed atomic.Int64
		time.AfterFunc(20*time.Millisecond+time.Duration(trial)*237*time.Microsecond, func() {
			killed.Store(time.Now().UnixNano())
			measure.Check(loader.Process.Kill())
		})
		began := measure.Must(larder.Remember(ctx, c, key, ttl, func(context.Context) (int64, error) { return time.Now().UnixNano(), nil }))
		delays[trial] = measure.Nanos(began - killed.Load())
		loader.finish()
	}
	median := measure.Quantile(delays, 0.5)
	measure.Row("Takeover after the loading process is killed", fmt.Sprintf("%v, and %v at worst", median, measure.Quantile(delays, 1)),
		measure.Verdict("within 20 ms", median <= 20e6))
}

// earlyRefresh counts a cycle each time that the workers see a newer value.
func earlyRefresh(c *larder.Cache) {
	const workers, expiries, ttl = 50, 20, 400 * time.Millisecond
	var loads, seen, cycles atomic.Int64
	read := func() {
		n := measure.Must(larder.Remember(ctx, c, "xfetch", ttl, func(context.Context) (int64, error) {
			time.Sleep(ttl / 40)
			return loads.Add(1), nil
		}))
		if was := seen.Load(); n > was && seen.CompareAndSwap(was, n) && was > 0 {
			cycles.Add(1)
		}
	}
	read()
	before := stats(c)
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for ; cycles.Load() < expiries; time.Sleep(time.Millisecond) {
				read()
			}
		})
	}
	group.Wait()
	after := stats(c)
	perCycle, waited := float64(after.Loads-before.Loads)/float64(cycles.Load()), after.Misses-before.Misses
	measure.Row("XFetch: 50 workers, a load of 2.5% of the ttl, 20 expiries", fmt.Sprintf("%g load per expiry; %d readers missed or waited", perCycle, waited),
		measure.Verdict("1 load, no wait", perCycle == 1 && waited == 0))
}
