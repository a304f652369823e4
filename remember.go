package larder

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/larder/larder/store"
)

// Remember returns the key's value, or loads it and stores it for ttl.
//
// On a miss one caller, among all goroutines, processes and hosts, runs load,
// in its own goroutine and with its own context, and the others get the result.
// If that caller is cancelled, panics or dies, another takes over. Callers in
// other processes wait up to Options.LockWait, and then one per process loads
// without storing. A loader's error is returned and not cached.
//
// Shortly before the value expires, one reader reloads it while the rest go on
// reading. Set, Delete, Invalidate and Flush void a load that is under way. If
// the store is down or cannot take the value, the caller gets the value anyway
// and Options.OnError hears why.
//
// A loader that uses the cache must pass on the context that it was given.
func Remember[V any](ctx context.Context, c *Cache, key string, ttl time.Duration, load func(context.Context) (V, error), opts ...Option) (V, error) {
	if n := c.recall(key); n != nil && ttl >= time.Millisecond {
		if v, ok := n.value.(*V); ok && c.serves(n, n.calm, opts) {
			return *v, nil
		}
	}
	return remember(ctx, c, key, ttl, load, opts)
}

func remember[V any](ctx context.Context, c *Cache, name string, ttl time.Duration, load func(context.Context) (V, error), opts []Option) (V, error) {
	var r reading[V]
	if err := cmp.Or(c.checkNames(name), checkDuration("the ttl", ttl)); err != nil {
		return r.value, c.fail("remember", name, err)
	}
	readOnly := isReadOnly(opts)
	r.read(ctx, c, name, readOnly)
	c.countRead(r.found)
	if r.found && !c.volunteers(&r.facts) {
		return r.value, nil
	}
	j, pick, err := newJob[V](c, "remember", ttl, opts)
	if err != nil {
		return *new(V), c.fail("remember", name, err)
	}
	produce := func(ctx context.Context, flights []*flight) error {
		return produceOne(ctx, j, flights[0], load, lifetime{ttl: ttl}, pick)
	}
	if r.found {
		w := &want{name: name, seen: r.version}
		err := j.refresh(ctx, produce, w)
		if w.ranLoad() {
			r.take(w.flight.result, readOnly)
		} else if c.clock.Passed(int64(r.expires)) {
			r.read(ctx, c, name, readOnly) // the value in hand expired during the attempt
		}
		if err != nil && !r.found {
			return r.value, err
		} else if ctx.Err() == nil {
			c.report("refresh", name, err)
		}
	}
	err = r.resolve(ctx, j, name, readOnly, produce)
	return r.value, err
}

// resolve follows a read that found nothing, until r has a value.
func (r *reading[V]) resolve(ctx context.Context, j *job, name string, readOnly bool, produce producer) error {
	for w := (&want{name: name}); !r.found; {
		if err := j.noteFailure(r.err); err != nil {
			return j.fail(j.op, name, err)
		}
		w.seen = r.version
		if err := j.round(ctx, []*want{w}, produce); err != nil {
			return err
		}
		if w.flight.err != nil {
			return w.flight.err
		}
		if l := w.flight.result; l != nil && !l.absent {
			r.take(l, readOnly)
		}
		if !r.found {
			r.read(ctx, j.Cache, name, readOnly)
		}
	}
	return nil
}

// noteFailure takes the error of a read, and returns it if no load can help.
func (j *job) noteFailure(err error) error {
	if errors.Is(err, ErrClosed) {
		return err
	}
	if j.down = err; isMismatch(err) {
		j.down = nil
	}
	return nil
}

func newJob[V any](c *Cache, op string, ttl time.Duration, opts []Option) (*job, func(V) time.Duration, error) {
	tags, err := c.tagsOf(opts)
	pick, pickErr := ttlFromOf[V](opts)
	return &job{Cache: c, op: op, tagNames: tags, ttl: ttl}, pick, cmp.Or(err, pickErr)
}

// lifetime is how long to keep a loaded value. A ttl of 0 means not at all.
type lifetime struct {
	ttl   time.Duration
	fresh time.Duration // for Flexible, the part of ttl before the value is stale
}

func produceOne[V any](ctx context.Context, j *job, f *flight, load func(context.Context) (V, error), life lifetime, pick func(V) time.Duration) error {
	j.count(store.Load)
	v, err := load(ctx)
	if err != nil {
		return err
	}
	return deliver(j, f, v, life, pick)
}

// newLoaded encodes v and decodes it again, so that a miss and a hit agree and
// the loader keeps no way to change it.
func newLoaded[V any](v V) (*loaded, error) {
	item, shape, err := encode(v, new([]byte))
	if err != nil {
		return nil, err
	}
	if item.Format == store.Bytes {
		item.Value = slices.Clone(item.Value)
	}
	decoded, err := decode[V](&item, shape)
	return &loaded{item: item, shape: shape, value: decoded, sharing: sharingOf[V](item.Format)}, err
}

// deliver sets a flight's result.
func deliver[V any](j *job, f *flight, v V, life lifetime, pick func(V) time.Duration) error {
	l, err := newLoaded(v)
	if err != nil {
		return j.explain(j.op, f.key.Name, err)
	}
	l.lifetime = life
	if pick != nil {
		l.ttl, err = pickedTTL(pick(v))
		f.storeErr = cmp.Or(f.storeErr, err)
		if life.fresh != 0 && l.ttl != 0 {
			l.fresh, l.ttl = l.ttl, addTTL(l.ttl, life.ttl-life.fresh)
		}
	}
	f.result = l
	return nil
}

// xfetchReach is how many load times before expiry the draws begin. Any
// earlier, a draw would win once in 500 million.
const xfetchReach = 20

func (c *core) earliestRefresh(f *facts) store.Instant {
	return f.expires - store.Instant(min(xfetchReach*c.options.Beta*float64(f.delta), float64(max(f.expires, 0)/2)))
}

// volunteers draws whether this reader should refresh an entry early, by the
// XFetch rule of Vattani, Chierichetti and Lowenstein.
func (c *core) volunteers(f *facts) bool {
	now := store.Instant(c.clock.Recent())
	if f.delta == 0 || c.options.Beta == 0 || now < c.earliestRefresh(f) {
		return false
	}
	return -float64(f.delta)*c.options.Beta*math.Log(1-rand.Float64()) >= float64(f.expires-now)
}
