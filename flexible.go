package larder

import (
	"cmp"
	"context"
	"time"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// Flexible is Remember for the fresh time. For the stale time after that, it
// returns the old value at once while one worker reloads in the background,
// with the values of ctx but not its cancellation. While the loader fails, the
// old value serves, retries back off, and Options.OnError hears the errors.
func Flexible[V any](ctx context.Context, c *Cache, key string, fresh, stale time.Duration, load func(context.Context) (V, error), opts ...Option) (V, error) {
	if n := c.recall(key); n != nil && min(fresh, stale) >= time.Millisecond {
		if v, ok := n.value.(*V); ok && c.serves(n, min(n.trusted, n.staleAt(fresh)), opts) {
			return *v, nil
		}
	}
	return flexible(ctx, c, key, fresh, stale, load, opts)
}

func flexible[V any](ctx context.Context, c *Cache, name string, fresh, stale time.Duration, load func(context.Context) (V, error), opts []Option) (V, error) {
	var r reading[V]
	if err := cmp.Or(c.checkNames(name), checkDuration("fresh", fresh), checkDuration("stale", stale)); err != nil {
		return r.value, c.fail("flexible", name, err)
	}
	r.read(ctx, c, name, isReadOnly(opts))
	c.countRead(r.found)
	entry := staleEntry{c.key(store.Entries, name), r.version}
	if r.found && (!c.clock.Passed(int64(r.staleAt(fresh))) || c.isRevalidating(entry)) {
		return r.value, nil
	}
	j, pick, err := newJob[V](c, "flexible", fresh, opts)
	if err != nil {
		return *new(V), c.fail("flexible", name, err)
	}
	life := lifetime{ttl: addTTL(fresh, stale), fresh: fresh}
	produce := func(ctx context.Context, flights []*flight) error {
		return produceOne(ctx, j, flights[0], load, life, pick)
	}
	if !r.found {
		err := r.resolve(ctx, j, name, isReadOnly(opts), produce)
		return r.value, err
	}
	if _, taken := c.stale.LoadOrStore(entry, struct{}{}); !taken {
		staleAt := r.staleAt(fresh)
		c.spawn(func() { j.revalidate(ctx, entry, staleAt, c.contained(produce)) })
	}
	return r.value, nil
}

// staleAt uses the reader's fresh time for an entry that Flexible did not write.
func (f *facts) staleAt(fresh time.Duration) store.Instant {
	return f.written.Add(cmp.Or(f.fresh, fresh))
}

// staleEntry is a version that a goroutine of this process is seeing to.
type staleEntry struct {
	key     store.Key
	version uint64
}

func (c *core) isRevalidating(e staleEntry) bool {
	_, found := c.stale.Load(e)
	return found
}

// revalidate reloads a stale entry. It then lingers, which keeps readers from
// starting another attempt, for half as long as the entry has been stale: so
// retries back off with no state to keep.
func (j *job) revalidate(ctx context.Context, e staleEntry, staleAt store.Instant, produce producer) {
	defer j.stale.Delete(e)
	ctx, cancel := j.untilClosed(context.WithValue(context.WithoutCancel(ctx), loadingKey{}, nil))
	defer cancel()
	w := &want{name: e.key.Name, seen: e.version}
	err := j.refresh(ctx, produce, w)
	j.report("refresh", w.name, err)
	if err == nil && !w.ranLoad() {
		err = j.awaitOther(ctx, w)
	} else if err == nil && w.flight.storeErr == nil && w.flight.result.ttl != 0 {
		return
	}
	delay := minRetry
	if err != nil || w.ranLoad() {
		delay = min(max(store.Now().Sub(staleAt)/2, minRetry), maxRetry)
	}
	pause.For(ctx, delay)
}

const (
	minRetry = 100 * time.Millisecond
	maxRetry = 10 * time.Second
)
