package larder

import (
	"cmp"
	"context"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/load"
	"github.com/larder/larder/internal/memo"
	"github.com/larder/larder/store"
)

// Flexible is Remember with stale-while-revalidate. A value younger than fresh
// is returned as it is. For the stale time after that, it is still returned at
// once, and one worker reloads it in the background, with the values of ctx but
// not its cancellation.
//
// While the loader fails, the old value serves, retries back off, and the errors
// are passed to Options.OnError. Up to 256 loads of a cache run in the background
// at once; past that the old value serves, and a later read starts its reload.
func Flexible[V any](ctx context.Context, c *Cache, key string, fresh, stale time.Duration, load func(context.Context) (V, error), opts ...Option) (V, error) {
	start := c.startTime()
	p := probe{hash: c.hash(key)}
	p.last = c.memo.Get(p.hash, c.scope, key)
	hit, isV := p.last.Value.(*V)
	if !isV || min(fresh, stale) < time.Millisecond || !c.serves(p.last, min(p.last.FastUntil, staleAt(&p.last.Info, fresh)), opts) {
		return flexible(ctx, c, start, key, p, fresh, stale, load, opts)
	}
	if p.mustCopy(opts) {
		hit = new(*hit)
		codec.For[V](c.codecs).Detach(hit)
	}
	c.observeHit(ctx, start, "flexible", key)
	return *hit, nil
}

func flexible[V any](ctx context.Context, c *Cache, start cpu.Moment, key string, p probe, fresh, stale time.Duration, loader func(context.Context) (V, error), opts []Option) (V, error) {
	const op = "flexible"
	if err := cmp.Or(c.checkNames(key), checkDuration("fresh", fresh), checkDuration("stale", stale)); err != nil {
		return *new(V), c.finish(ctx, start, op, key, Miss, err)
	}
	l := &lookup[V]{probe: p, name: key, readOnly: isReadOnly(opts)}
	l.read(ctx, c)
	c.countRead(l.answersLoad())
	if l.answersLoad() && (!l.found || !c.isStale(&l.Info, fresh)) {
		return l.value, c.finish(ctx, start, op, l.name, Hit, l.absence())
	}
	if l.answersLoad() && c.isRevalidating(l.name, l.Version) {
		return l.value, c.observe(ctx, start, op, l.name, Stale, nil)
	}
	call, err := newLoadCall[V](c, op, fresh, opts)
	if err != nil {
		return *new(V), c.finish(ctx, start, op, l.name, Miss, err)
	}
	call.loadOne, call.stale = loader, stale
	if l.answersLoad() {
		call.revalidate(ctx, l)
		return l.value, c.observe(ctx, start, op, l.name, Stale, nil)
	}
	v, err := call.resolveOne(ctx, l)
	return v, c.observe(ctx, start, op, l.name, call.recycle(), err)
}

// staleAt uses the reader's fresh time for an entry that Flexible did not write.
func staleAt(info *memo.Info, fresh time.Duration) store.Instant {
	return info.Written.Add(cmp.Or(info.Fresh, fresh))
}

func (c *core) isStale(info *memo.Info, fresh time.Duration) bool {
	return c.clock.Passed(int64(staleAt(info, fresh))) || isFuture(info.Written, store.Instant(c.clock.Recent()))
}

// staleEntry is a version that this process is reloading, or has just tried to.
type staleEntry struct {
	key     store.Key
	version uint64
}

func (c *Cache) isRevalidating(name string, version uint64) bool {
	_, found := c.revalidating.Load(staleEntry{c.key(store.Entries, name), version})
	return found
}

const (
	minRetry = 100 * time.Millisecond
	maxRetry = 10 * time.Second
)

// revalidate reloads a stale entry in the background, if there is room for that.
func (call *loadCall[V]) revalidate(ctx context.Context, l *lookup[V]) {
	c := call.c
	if !c.background.Reserve() {
		return
	}
	if !call.claimStale(l) {
		c.background.Free()
		return
	}
	c.background.Go(func() {
		defer c.background.Free()
		ctx, cancel := c.background.Detach(load.Outside(ctx))
		defer cancel()
		call.reloadStale(ctx)
	})
}

// claimStale makes this call the process's one reloader of a stale entry, unless
// there is another. If it succeeds, reloadStale must follow.
func (call *loadCall[V]) claimStale(l *lookup[V]) bool {
	call.oneKey.lookup = *l
	_, taken := call.c.revalidating.LoadOrStore(staleEntry{call.c.key(store.Entries, l.name), l.Version}, struct{}{})
	return !taken
}

// reloadStale refreshes the claimed entry, and then ends the claim.
func (call *loadCall[V]) reloadStale(ctx context.Context) {
	c, k := call.c, &call.oneKey
	id := staleEntry{c.key(store.Entries, k.name), k.Version}
	ran, err := call.refresh(ctx, k)
	c.report("refresh", id.key, err)
	if ran && err == nil && k.key.StoreErr() == nil {
		c.revalidating.Delete(id)
		return
	}
	// Readers start no other attempt for half as long as the entry has been
	// stale. So retries back off, with no count to keep.
	delay := minRetry
	if ran || k.key.StoreErr() != nil {
		delay = min(max(store.Now().Sub(staleAt(&k.Info, call.request.TTL))/2, minRetry), maxRetry)
	}
	time.AfterFunc(delay, func() { c.revalidating.Delete(id) })
}

// refresh runs the loader for a key if it wins the lease at once, and reports
// whether it did. It is for a background goroutine, which no loader may harm.
func (call *loadCall[V]) refresh(ctx context.Context, k *pendingKey[V]) (ran bool, err error) {
	call.request.Detach, call.request.Recover = false, true
	k.onlyRefresh = true
	err = call.loadOnce(ctx, []*pendingKey[V]{k})
	return k.key.Ran(), err
}
