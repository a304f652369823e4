package larder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// Interval keeps key fresh until stop is called or the cache is closed. Read
// the value with Get.
//
// Every worker registers the interval, and one of them runs load in each
// period, starting at once. If that worker dies, another goes on. Errors and
// panics go to Options.OnError; the last good value stays, and the retry comes
// sooner than a period. In a process that registered it, a Get that finds
// nothing loads as Remember would. The value is never evicted, and expires a
// few periods after the last worker is gone.
func Interval[V any](c *Cache, key string, every time.Duration, load func(context.Context) (V, error), opts ...Option) (stop func(), err error) {
	iv := &interval{Cache: c, name: strings.Clone(key), every: every, maxAge: Forever}
	for _, o := range opts {
		if o.hasMaxAge {
			iv.maxAge = o.maxAge
		}
		if o.ttlFrom != nil {
			err = errors.New("TTLFrom does not apply to an interval; use MaxAge")
		}
	}
	var tagErr error
	iv.tagNames, tagErr = c.tagsOf(opts)
	if err := cmp.Or(c.checkNames(key), checkDuration("the period", every), checkDuration("MaxAge", iv.maxAge), tagErr, err); err != nil {
		return nil, c.fail("interval", key, err)
	}
	iv.produce = c.contained(func(ctx context.Context, flights []*flight) error {
		return produceOne(ctx, iv.job(), flights[0], load, lifetime{ttl: min(iv.term(), iv.maxAge)}, nil)
	})
	iv.ensure = func(ctx context.Context) (*loaded, error) {
		var r reading[V]
		var failure error
		r.read(ctx, c, iv.name, true)
		err := r.resolve(ctx, iv.job(), iv.name, true, func(ctx context.Context, flights []*flight) error {
			failure = iv.run(ctx, flights)
			return failure
		})
		if ctx.Err() == nil {
			iv.report("interval", iv.name, failure)
		}
		if err != nil {
			return nil, err
		}
		return newLoaded(r.value) // the caller may read it as another type
	}
	stop, err = iv.start()
	return stop, c.fail("interval", key, err)
}

// interval is one process's registration.
type interval struct {
	*Cache
	name          string
	every, maxAge time.Duration
	tagNames      []string
	produce       producer
	ensure        func(context.Context) (*loaded, error) // returns the value, loading it if need be
}

// schedule is the record through which workers agree when a run is due. Only
// the holder of the key's lease writes it, at the end of a run.
type schedule struct {
	Every    int64  `json:"everyNs"`
	Took     int64  `json:"tookNs"`
	Failures int    `json:"failures"` // in a row
	Error    string `json:"error"`

	ended   store.Instant // by the store's account, so hosts' clocks need not agree
	version uint64
}

func parseSchedule(e *store.Entry) schedule {
	s := schedule{ended: e.Written, version: e.Version}
	if json.Unmarshal(e.Value, &s) != nil {
		return schedule{} // a run is due, and will replace it
	}
	return s
}

// loadInterval follows a read that found nothing, with readErr. It loads if this
// process has registered an interval for the key.
func (c *Cache) loadInterval(ctx context.Context, name string, readErr error) (*loaded, error) {
	if c.registered.Load() > 0 && !errors.Is(readErr, ErrClosed) {
		if iv, found := c.intervals.Load(c.key(store.Entries, name)); found {
			return iv.(*interval).ensure(ctx)
		}
	}
	return nil, readErr
}

func (iv *interval) job() *job {
	return &job{Cache: iv.Cache, op: "interval", tagNames: iv.tagNames, ttl: iv.term(), pinned: true}
}

// beat is how often each worker renews the value, and term is for how long.
func (iv *interval) beat() time.Duration { return min(max(iv.every, 100*time.Millisecond), Forever/8) }
func (iv *interval) term() time.Duration { return 4 * iv.beat() }

func (iv *interval) start() (stop func(), err error) {
	key := iv.key(store.Entries, iv.name)
	if _, taken := iv.intervals.LoadOrStore(key, iv); taken {
		return nil, errors.New("this cache has an interval for the key already")
	}
	iv.registered.Add(1)
	ctx, cancel := context.WithCancel(iv.life)
	var running sync.WaitGroup
	stop = sync.OnceFunc(func() {
		iv.intervals.Delete(key)
		iv.registered.Add(-1)
		cancel()
		iv.waitBriefly(&running)
	})
	for _, loop := range []func(context.Context){iv.runWhenDue, iv.keepAlive} {
		running.Add(1)
		if !iv.spawn(func() { defer running.Done(); loop(ctx) }) {
			running.Done()
			stop()
			return nil, ErrClosed
		}
	}
	return stop, nil
}

func (iv *interval) runWhenDue(ctx context.Context) {
	for delay, failures := time.Duration(0), 0; pause.For(ctx, delay); {
		var err error
		if delay, err = iv.turn(ctx); err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			iv.report("interval", iv.name, err)
			failures++
			delay = iv.retryAfter(failures)
		}
	}
}

// turn runs the loader if a run is due and this worker wins the lease. It
// returns how long to pause, or the store's error.
func (iv *interval) turn(ctx context.Context) (time.Duration, error) {
	s, err := iv.schedule(ctx)
	if wait := iv.dueIn(s); err != nil || wait > 0 {
		return wait, err
	}
	e, _, err := iv.store.Peek(ctx, iv.key(store.Entries, iv.name))
	if err != nil {
		return 0, err
	}
	j, w, ran := iv.job(), &want{name: iv.name, seen: e.Version}, false
	err = j.refresh(ctx, func(ctx context.Context, flights []*flight) error {
		// Another worker may have finished a run since we looked.
		if s, err := iv.schedule(ctx); err != nil || iv.dueIn(s) > 0 {
			return err
		}
		ran = true
		return iv.run(ctx, flights)
	}, w)
	switch {
	case err == nil && !ran:
		return 0, j.awaitOther(ctx, w)
	case !ran:
		return 0, err
	case err == nil && w.flight.storeErr != nil:
		iv.record(ctx, s, 0, w.flight.storeErr)
	case ctx.Err() == nil:
		iv.report("interval", iv.name, err)
	}
	// If the schedule could not be written, this worker still keeps the pace.
	if after, err := iv.schedule(ctx); err != nil || after.version == s.version {
		return iv.every, nil
	}
	return 0, nil
}

// run is the interval's producer, for its own runs and for those of Get.
func (iv *interval) run(ctx context.Context, flights []*flight) error {
	start := time.Now()
	err := iv.produce(ctx, flights)
	if flights[0].state == leased && (err == nil || ctx.Err() == nil) {
		var last schedule
		if err != nil {
			last, _ = iv.schedule(ctx)
		}
		iv.record(ctx, last, time.Since(start), err)
	}
	return err
}

// record writes the schedule that follows last.
func (iv *interval) record(ctx context.Context, last schedule, took time.Duration, failure error) {
	ctx = context.WithoutCancel(ctx)
	s := schedule{Every: int64(iv.every), Took: int64(took)}
	if failure != nil {
		line, _, _ := strings.Cut(failure.Error(), "\n")
		s.Failures, s.Error = last.Failures+1, strings.ToValidUTF8(fmt.Sprintf("%.300s", line), "?")
	}
	value, err := json.Marshal(s)
	if err == nil {
		item := store.Item{Format: store.JSON, Value: value, Pinned: true}
		_, err = iv.store.Set(ctx, iv.key(store.Intervals, iv.name), store.Write{Item: item, TTL: iv.term()})
	}
	iv.report("interval", iv.name, err)
}

func (iv *interval) schedule(ctx context.Context) (schedule, error) {
	e, found, err := iv.store.Peek(ctx, iv.key(store.Intervals, iv.name))
	if !found {
		return schedule{}, err
	}
	return parseSchedule(&e), err
}

func (iv *interval) dueIn(s schedule) time.Duration {
	wait := iv.every - time.Duration(s.Took)
	switch {
	case s.version == 0:
		return 0
	case s.Failures > 0:
		wait = iv.retryAfter(s.Failures)
	}
	// The clock may have been set back since.
	return min(s.ended.Add(wait).Sub(store.Now()), wait)
}

// retryAfter doubles with each failure, up to half a period.
func (iv *interval) retryAfter(failures int) time.Duration {
	return min(min(iv.every/8, time.Second)<<min(failures-1, 30), iv.every/2)
}

// keepAlive renews the value and the schedule, so that they outlast slow or
// failing loads but not the workers. If the store is down, runWhenDue says so.
func (iv *interval) keepAlive(ctx context.Context) {
	for key := iv.key(store.Entries, iv.name); ; {
		_, _ = iv.store.Extend(ctx, iv.key(store.Intervals, iv.name), store.Extension{Version: 0, TTL: iv.term(), Pin: true})
		var m meta
		if e, found, _ := iv.store.Peek(ctx, key); found && e.Pinned && m.parse(e.Meta) == nil {
			if ttl := min(iv.term(), e.Written.Add(iv.maxAge).Sub(store.Now())); ttl >= time.Millisecond {
				_, _ = iv.extendTags(ctx, m.tags, ttl, true)
				_, _ = iv.store.Extend(ctx, key, store.Extension{Version: e.Version, TTL: ttl, Pin: true})
			}
		}
		if !pause.For(ctx, iv.beat()) {
			return
		}
	}
}
