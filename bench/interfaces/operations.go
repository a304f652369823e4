package interfaces

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-redis/redis_rate/v10"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
	"github.com/larder/larder/store/tiered"
)

// job is something that a user asks of a cache, named for Larder's call.
type job string

const (
	get          job = "`Get`"
	getTagged    job = "`Get`, tagged"
	getMiss      job = "`Get`, a miss"
	getBytes     job = "`GetBytes`"
	getMany      job = "`GetMany`"
	remember     job = "`Remember`, a hit"
	flexible     job = "`Flexible`, a hit"
	rememberMany job = "`RememberMany`, hits"
	inspect      job = "`Inspect`"
	listKeys     job = "`Keys`"
	stats        job = "`Stats`"
	scope        job = "`Scope`"
	flush        job = "`Flush` of an empty scope"
	set          job = "`Set`"
	setTagged    job = "`Set`, tagged"
	setMany      job = "`SetMany`"
	addRefused   job = "`Add`, refused"
	addAndDelete job = "`Add` and `Delete`"
	setAndTake   job = "`Set` and `Take`"
	touch        job = "`Touch`"
	update       job = "`Update`"
	increment    job = "`Increment`"
	invalidate   job = "`Invalidate`"
	allowCall    job = "`Allow`"
	lock         job = "`Lock` and `Release`"
	withLock     job = "`WithLock`"
	interval     job = "`Interval`, a `Get` that loads, and stop"
	rememberMiss job = "`Remember`, a miss"
)

// jobs is in the order of timing. Misses come last, since they evict the rest.
var jobs = []job{
	get, getTagged, getMiss, getBytes, getMany, remember, flexible, rememberMany, inspect, listKeys, stats, scope, flush,
	set, setTagged, setMany, addRefused, addAndDelete, setAndTake, touch, update, increment, invalidate, allowCall,
	lock, withLock, interval, rememberMiss,
}

// calls is how one library does the jobs that it can, in a cache that it has filled.
type calls map[job]func(i int)

func larderCalls(c *larder.Cache, w *workload) calls {
	measure.Must(larder.GetMany[profile](ctx, w.fill(c), w.keys)) // gives a tiered store its copies
	tag, load, batch, buffer := larder.Tags("t"), w.load, w.values(w.batch(0)), make([]byte, 0, len(w.value.Notes))
	loadMany := w.loadMany
	measure.Check(larder.Set(ctx, c, "raw", []byte(w.value.Notes), ttl))
	measure.Check(larder.Set(ctx, c, "tagged", w.value, ttl, tag))
	return calls{
		get:       func(i int) { found(larder.Get[profile](ctx, c, w.key(i))) },
		getTagged: func(int) { found(larder.Get[profile](ctx, c, "tagged")) },
		getMiss: func(int) {
			_, hit, err := larder.Get[profile](ctx, c, "absent")
			measure.Expect(!hit && err == nil)
		},
		getBytes: func(int) { found(c.GetBytes(ctx, "raw", buffer)) },
		getMany: func(i int) {
			measure.Expect(len(measure.Must(larder.GetMany[profile](ctx, c, w.batch(i)))) == w.batchSize)
		},
		remember:     func(i int) { measure.Must(larder.Remember(ctx, c, w.key(i), ttl, load)) },
		flexible:     func(i int) { measure.Must(larder.Flexible(ctx, c, w.key(i), ttl, ttl, load)) },
		rememberMany: func(i int) { measure.Must(larder.RememberMany(ctx, c, w.batch(i), ttl, loadMany)) },
		inspect:      func(i int) { found(c.Inspect(ctx, w.key(i))) },
		listKeys: func(int) {
			for _, err := range c.Keys(ctx, "") {
				measure.Check(err)
			}
		},
		stats:      func(int) { measure.Must(c.Stats(ctx)) },
		scope:      func(i int) { measure.Expect(c.Scope("tenant", w.key(i)) != c) },
		flush:      func(int) { measure.Check(c.Scope("empty").Flush(ctx)) },
		set:        func(i int) { measure.Check(larder.Set(ctx, c, w.key(i), w.value, ttl)) },
		setTagged:  func(int) { measure.Check(larder.Set(ctx, c, "tagged", w.value, ttl, tag)) },
		setMany:    func(int) { measure.Check(larder.SetMany(ctx, c, batch, ttl)) },
		addRefused: func(i int) { measure.Expect(!measure.Must(larder.Add(ctx, c, w.key(i), w.value, ttl))) },
		addAndDelete: func(int) {
			measure.Expect(measure.Must(larder.Add(ctx, c, "added", w.value, ttl)))
			measure.Check(c.Delete(ctx, "added"))
		},
		setAndTake: func(int) {
			measure.Check(larder.Set(ctx, c, "taken", w.value, ttl))
			found(larder.Take[profile](ctx, c, "taken"))
		},
		touch:      func(i int) { measure.Expect(measure.Must(c.Touch(ctx, w.key(i), ttl))) },
		update:     func(i int) { measure.Must(larder.Update(ctx, c, w.key(i), ttl, addSeat)) },
		increment:  func(int) { measure.Must(c.Increment(ctx, "n", 1, ttl)) },
		invalidate: func(int) { measure.Check(c.Invalidate(ctx, "t")) },
		allowCall:  allow(c, w),
		lock:       func(int) { measure.Check(measure.Must(c.Lock(ctx, "l", ttl)).Release(ctx)) },
		withLock:   func(int) { measure.Check(c.WithLock(ctx, "l", func(context.Context, uint64) error { return nil })) },
		interval: func(int) {
			stop := measure.Must(larder.Interval(c, "rates", ttl, load))
			defer stop()
			found(larder.Get[profile](ctx, c, "rates"))
			measure.Check(c.Delete(ctx, "rates"))
		},
		rememberMiss: func(int) { measure.Must(larder.Remember(ctx, c, freshKey(), ttl, load)) },
	}
}

// result is the time of one job on one store, and that of its fastest peer if
// it has one.
type result struct {
	job          job
	store, size  string
	ours, theirs measure.Nanos
	peer         string
}

func (r result) speedup() measure.Ratio { return measure.Over(r.theirs, r.ours) }

// Operations times every call on every store, with one caller, beside the
// fastest peer that does the same job. The rows that are furthest behind come first.
func Operations() {
	// There are some 300 timings, so each gets a part of the usual time.
	defer func(budget time.Duration) { measure.Budget = budget }(measure.Budget)
	measure.Budget /= 5
	results := slices.Concat(timeJobs("1x", newWorkload(1000, 100, 100)), timeJobs("10x", newWorkload(10_000, 1000, 1000)))

	alone := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.peer != "" })
	compared := slices.DeleteFunc(results, func(r result) bool { return r.peer == "" })
	slices.SortFunc(compared, func(a, b result) int { return cmp.Compare(a.speedup(), b.speedup()) })
	measure.Table("Every call beside its fastest peer; 1x is 1,000 Zipf keys, values of 100 bytes and batches of 100",
		"Call", "Store", "Size", "Larder", "Peer", "Its time", "Speed-up", "Target")
	for _, r := range compared {
		measure.Row(r.job, r.store, r.size, r.ours, r.peer, r.theirs, r.speedup(), r.speedup().AtLeast(0.8))
	}
	measure.Table("Calls that no peer has", "Call", "Store", "Size", "Larder")
	for _, r := range alone {
		measure.Row(r.job, r.store, r.size, r.ours)
	}
}

// contender is Larder on a store, or a peer.
type contender struct {
	name  string
	calls calls
	peers []*contender
}

func timeJobs(size string, w *workload) (results []result) {
	r := newRig()
	defer r.close()
	local := []*contender{{name: "otter", calls: otterCalls(w)}, {name: "freecache", calls: freecacheCalls(w)}, {name: "ulule/limiter", calls: calls{allowCall: ululeAllow(w)}}}
	remote := []*contender{
		{name: "go-redis", calls: goRedisCalls(r.client(), w)},
		{name: "redislock", calls: redislockCalls(r.client())},
		{name: "redis_rate", calls: calls{allowCall: redisRateAllow(redis_rate.NewLimiter(r.client()), w)}},
	}
	twoLevels := append([]*contender{{name: "go-redis/cache", calls: twoLevelCalls(r.client(), w)}}, remote...)
	on := func(s store.Store) calls { return larderCalls(r.cache(s, larder.Options{}), w) }
	stores := []*contender{
		{"memory", on(measure.Must(memory.New(memory.Options{MaxItems: 2 * len(w.keys)}))), local},
		{"shm", on(newTable()), local},
		{"Redis", on(r.redisStore()), remote},
		{"tiered", on(measure.Must(tiered.New(newTable(), r.redisStore(), tiered.Options{MaxStale: localTTL}))), twoLevels},
	}
	everyone := slices.Concat(stores, local, twoLevels)
	for _, j := range jobs {
		times := timeJob(j, everyone)
		for _, s := range stores {
			row := result{job: j, store: s.name, size: size, ours: times[s]}
			for _, peer := range s.peers {
				if t, able := times[peer]; able && (row.peer == "" || t < row.theirs) {
					row.peer, row.theirs = peer.name, t
				}
			}
			results = append(results, row)
		}
	}
	return results
}

// timeJob returns the time of each contender that can do the job.
func timeJob(j job, contenders []*contender) map[*contender]measure.Nanos {
	var able []*contender
	var loops []measure.Loop
	for _, c := range contenders {
		if do := c.calls[j]; do != nil {
			able, loops = append(able, c), append(loops, measure.Each(do))
		}
	}
	times := map[*contender]measure.Nanos{}
	if j == listKeys || j == flush { // these visit the whole store, and are too slow for Compare's many turns
		for i, loop := range loops {
			times[able[i]] = medianOfFive(loop)
		}
		return times
	}
	for i, t := range measure.Compare(1, loops...) {
		times[able[i]] = t
	}
	return times
}

func medianOfFive(loop measure.Loop) measure.Nanos {
	samples := make([]measure.Nanos, 5)
	for i := range samples {
		start := time.Now()
		loop(i, 1)
		samples[i] = measure.Since(start)
	}
	return measure.Quantile(samples, 0.5)
}
