package larder

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/load"
	"github.com/larder/larder/internal/memo"
	"github.com/larder/larder/store"
)

// Two files have the steps of a miss. This one looks keys up, has the missing ones
// loaded, and repeats until each has an answer. internal/load/load.go decides who
// runs the loader, calls back to loadCall.Load here to run it, and stores its results.

// Remember returns the key's value, or loads it and stores it for ttl.
//
// On a miss one caller, among all goroutines, processes and hosts, runs load.
// It runs synchronously in the calling goroutine and receives ctx, unless there
// is a Timeout. Concurrent callers wait for its result. If the loading caller is
// cancelled, panics or dies, another takes over. A process waits up to
// Options.LockWait for another, and then loads without storing. A loader's error
// is returned and not cached; but see ErrNotFound.
//
// Shortly before the value expires, one reader reloads it while the rest go on
// reading. A Set, Delete, Invalidate or Flush during a load keeps its result out
// of the cache. If the store is down or cannot take the value, the caller gets
// the value anyway, and the error is passed to Options.OnError.
//
// A loader that uses the cache must pass on the context that it was given.
func Remember[V any](ctx context.Context, c *Cache, key string, ttl time.Duration, load func(context.Context) (V, error), opts ...Option) (V, error) {
	start := c.startTime()
	p := probe{hash: c.hash(key)}
	p.last = c.memo.Get(p.hash, c.scope, key)
	hit, isV := p.last.Value.(*V)
	if !isV || ttl < time.Millisecond || !c.serves(p.last, p.last.FastUntil, opts) {
		return remember(ctx, c, start, key, p, ttl, load, opts)
	}
	if p.mustCopy(opts) {
		hit = new(*hit)
		codec.For[V](c.codecs).Detach(hit)
	}
	c.observeHit(ctx, start, "remember", key)
	return *hit, nil
}

func remember[V any](ctx context.Context, c *Cache, start cpu.Moment, key string, p probe, ttl time.Duration, loader func(context.Context) (V, error), opts []Option) (V, error) {
	const op = "remember"
	if !c.isValidName(key) || ttl < time.Millisecond {
		return *new(V), c.finish(ctx, start, op, key, Miss, cmp.Or(c.checkNames(key), checkDuration("the ttl", ttl)))
	}
	l := &lookup[V]{probe: p, name: key, readOnly: isReadOnly(opts)}
	l.read(ctx, c)
	c.countRead(l.answersLoad())
	if l.answersLoad() && (!l.found || !c.shouldRefreshEarly(&l.Info)) {
		return l.value, c.finish(ctx, start, op, l.name, Hit, l.absence())
	}
	call, err := newLoadCall[V](c, op, ttl, opts)
	if err != nil {
		return *new(V), c.finish(ctx, start, op, l.name, Miss, err)
	}
	call.loadOne = loader
	v, err := call.resolveOne(ctx, l)
	return v, c.observe(ctx, start, op, l.name, call.recycle(), err)
}

// RememberMany is Remember for several keys. It first loads, in one call, the
// keys that nobody else is loading, and then waits for the rest. Keys that the
// loader leaves out are absent from the result, and are cached only by MissTTL.
// If the loader returns ErrNotFound, that fails this call and is not remembered.
func RememberMany[V any](ctx context.Context, c *Cache, keys []string, ttl time.Duration, load func(ctx context.Context, missing []string) (map[string]V, error), opts ...Option) (map[string]V, error) {
	const op = "remember many"
	start := c.startTime()
	call, err := newLoadCall[V](c, op, ttl, opts)
	if err = cmp.Or(c.checkNames(keys...), checkDuration("the ttl", ttl), err); err != nil {
		return nil, c.finish(ctx, start, op, only(keys), Miss, err)
	}
	call.loadMany = load

	values := make(map[string]V, len(keys))
	var pending []*pendingKey[V]
	listed := map[string]bool{}
	lookupMany(ctx, c, keys, isReadOnly(opts), func(l *lookup[V]) {
		c.countRead(l.answersLoad())
		switch {
		case listed[l.name]:
		case !l.answersLoad() || l.found && c.shouldRefreshEarly(&l.Info):
			listed[l.name] = true
			pending = append(pending, &pendingKey[V]{lookup: *l})
		case l.found:
			values[l.name] = l.value
		}
	})
	if err := call.resolve(ctx, slices.Clone(pending)); err != nil {
		return nil, c.observe(ctx, start, op, only(keys), call.outcome, err)
	}
	for _, k := range pending {
		if k.found {
			values[k.name] = k.value
		}
	}
	return values, c.observe(ctx, start, op, only(keys), call.outcome, nil)
}

// answersLoad reports whether a call that has a loader may return what the
// lookup found: a value, or a remembered ErrNotFound.
func (l *lookup[V]) answersLoad() bool { return (l.found || l.Kind == entry.Absent) && !l.Restored }

// absence is the error for an answer: nil, unless it is a remembered ErrNotFound.
func (l *lookup[V]) absence() error {
	if l.found {
		return nil
	}
	return ErrNotFound
}

// loadCall is a call that has keys to load. Remember, RememberMany, Flexible and
// Interval all load through one.
type loadCall[V any] struct {
	c    *Cache
	plan *codec.Plan[V]
	settings[V]
	request load.Call
	stale   time.Duration // for Flexible, how long a value is kept past its ttl

	// One of these is the user's loader.
	loadOne  func(context.Context) (V, error)
	loadMany func(context.Context, []string) (map[string]V, error)

	outcome Outcome

	// A call for one key needs no further allocation for these.
	oneKey     pendingKey[V]
	oneLoadKey [1]*load.Key
	oneValue   V
	oneResult  [1]load.Result
	oneBuffer  *[]byte
}

// pendingKey is a key that has no answer yet, or one that is to be refreshed.
type pendingKey[V any] struct {
	lookup[V]
	key      load.Key
	notFound error // the loader's own ErrNotFound

	// onlyRefresh makes it a refresh even if the key has no value.
	onlyRefresh bool
}

func newLoadCall[V any](c *Cache, op string, ttl time.Duration, opts []Option) (*loadCall[V], error) {
	call, ok := spareCalls.Get().(*loadCall[V])
	if !ok {
		call = new(loadCall[V])
	}
	call.c, call.plan = c, codec.For[V](c.codecs)
	err := cmp.Or(call.plan.Err(), call.parse(c, opts))
	call.request = load.Call{Op: op, TTL: ttl, Tags: call.tags, LateTags: call.tagsFrom != nil, Timeout: call.timeout, Detach: call.timeout != 0}
	return call, err
}

// spareCalls holds loadCalls that are zero. One of another type is dropped.
var spareCalls sync.Pool

// recycle ends a call, and returns its outcome.
func (call *loadCall[V]) recycle() Outcome {
	outcome := call.outcome
	if call.request.Recycle() {
		if call.oneBuffer != nil {
			buffers.Put(call.oneBuffer)
		}
		*call = loadCall[V]{}
		spareCalls.Put(call)
	}
	return outcome
}

// resolveOne is resolve for one key.
func (call *loadCall[V]) resolveOne(ctx context.Context, l *lookup[V]) (V, error) {
	k := &call.oneKey
	k.lookup = *l
	if err := call.resolve(ctx, []*pendingKey[V]{k}); err != nil {
		return *new(V), err
	}
	if !k.found {
		return *new(V), cmp.Or(k.notFound, call.c.fail(call.request.Op, k.name, ErrNotFound))
	}
	return k.value, nil
}

// resolve gives each key an answer: a value, or that there is none. Its error
// is a loader's as it is, or names the operation. It reorders pending.
func (call *loadCall[V]) resolve(ctx context.Context, pending []*pendingKey[V]) error {
	for len(pending) > 0 {
		if err := call.loadOnce(ctx, pending); err != nil {
			if pending, err = call.afterFailure(ctx, pending, err); err != nil {
				return err
			}
			continue
		}
		unanswered := pending[:0]
		for _, k := range pending {
			answered, err := call.takeResult(k)
			if err != nil {
				return err
			}
			if !answered {
				unanswered = append(unanswered, k)
			}
		}
		pending = call.lookAgain(ctx, unanswered)
	}
	return nil
}

// loadOnce takes the keys through one round of the load protocol.
func (call *loadCall[V]) loadOnce(ctx context.Context, pending []*pendingKey[V]) error {
	group, keys := call.c.loads, call.oneLoadKey[:0]
	call.request.StoreErr = nil
	for _, k := range pending {
		switch {
		case errors.Is(k.err, ErrClosed):
			return load.Interrupted{Cause: k.err}
		case k.onFallback:
			group = call.c.fallback
			call.c.count(store.Failure)
			call.c.report(call.request.Op, k.storeKey(call.c), k.err)
		case k.err != nil && !errors.Is(k.err, ErrWrongType):
			call.request.StoreErr = k.err
		}
		k.found = k.answersLoad()
		k.key.Key, k.key.Seen, k.key.Base, k.key.Refresh = k.storeKey(call.c), k.Version, k.Base, k.found || k.onlyRefresh
		keys = append(keys, &k.key)
	}
	err := group.Load(ctx, &call.request, keys, call)

	switch {
	case call.outcome == Loaded || slices.ContainsFunc(keys, (*load.Key).Ran):
		call.outcome = Loaded
	case call.request.Waited():
		call.outcome = Waited
	case slices.ContainsFunc(keys, func(k *load.Key) bool { return !k.Refresh }):
		call.outcome = Miss
	}
	return err
}

// takeResult gives a key what came of its round, and reports whether that is an answer.
func (call *loadCall[V]) takeResult(k *pendingKey[V]) (answered bool, err error) {
	r, own := k.key.Result(), k.key.Ran()
	original, isV := r.Original.(*V)
	switch r.Outcome {
	case load.Loaded:
		if call.plan.Renders(r.Value, r.Format) {
			return false, nil // it is another caller's, of another type: see lookup.rendered
		}
		if isV && call.plan.Verbatim() {
			k.value = *original
		} else {
			// The loading caller decodes too, so that a miss and a hit agree.
			err = call.plan.Decode(&k.value, r.Value, r.Format, 0)
		}
		k.found = err == nil
		if own {
			return true, call.c.fail(call.request.Op, k.name, err)
		}
		return k.found, nil // another caller's type may differ
	case load.Absent:
		// A batch's loader that leaves a key out does not speak for Remember's.
		k.found, k.notFound = false, r.Err
		return r.Err != nil || call.loadMany != nil, nil
	case load.Private, load.Unstorable:
		k.key.Alone = true
		if !own {
			return false, nil
		}
		if !isV {
			return false, r.Err
		}
		k.value, k.found = *original, true
		return true, nil
	case load.Failed:
		return false, r.Err
	}
	return k.found, nil // a refresh that did not run leaves the value in hand
}

// lookAgain looks keys up once more, and returns those that still have no answer.
func (call *loadCall[V]) lookAgain(ctx context.Context, keys []*pendingKey[V]) []*pendingKey[V] {
	switch len(keys) {
	case 0:
		return nil
	case 1:
		keys[0].find(ctx, call.c, keys[0].name, keys[0].readOnly)
	default:
		names, byName := make([]string, len(keys)), make(map[string]*pendingKey[V], len(keys))
		for i, k := range keys {
			names[i], byName[k.name] = k.name, k
		}
		lookupMany(ctx, call.c, names, keys[0].readOnly, func(l *lookup[V]) { byName[l.name].lookup = *l })
	}
	for _, k := range keys {
		if k.Kind == entry.Private && k.Version != k.key.Seen {
			k.key.Alone = true // the load that it waited for shared nothing
		}
	}
	return slices.DeleteFunc(keys, func(k *pendingKey[V]) bool { return k.answersLoad() })
}

// afterFailure returns a round's error, unless that cost only a refresh. It then
// returns the keys that are still to be loaded or waited for.
func (call *loadCall[V]) afterFailure(ctx context.Context, pending []*pendingKey[V], err error) ([]*pendingKey[V], error) {
	c, name := call.c, pending[0].name
	interrupted, isInterrupted := err.(load.Interrupted) //nolint:errorlint // a loader's error is returned as it is
	lacking := slices.DeleteFunc(pending, func(k *pendingKey[V]) bool { return k.found && !c.clock.Passed(int64(k.Expires)) })
	failed := func(k *pendingKey[V]) bool { return isInterrupted || k.key.Ran() }
	if !slices.ContainsFunc(lacking, func(k *pendingKey[V]) bool { return !k.found && failed(k) }) {
		// A value that expired during the attempt may have been replaced by another.
		if lacking = call.lookAgain(ctx, lacking); !slices.ContainsFunc(lacking, failed) {
			if ctx.Err() == nil {
				c.report("refresh", c.key(store.Entries, name), err)
			}
			return lacking, nil
		}
	}
	if isInterrupted {
		err = c.fail(call.request.Op, name, interrupted.Cause)
	}
	return nil, err
}

// Load implements load.Loader. It runs the user's loader and encodes its values.
// A loader may overrun its caller, so this changes only what a caller that has
// given up never reads.
func (call *loadCall[V]) Load(ctx context.Context, names []string) ([]load.Result, error) {
	call.c.count(store.Load)
	if call.loadMany == nil {
		return call.resultOf(call.loadOne(ctx))
	}
	results, buffer := make([]load.Result, len(names)), new([]byte)
	values, err := call.loadMany(ctx, slices.Clone(names))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	for i, name := range names {
		switch v, ok := values[name]; {
		case err != nil:
			// It does not say which key is gone, so the old values go but nothing is remembered.
			results[i] = load.Result{Outcome: load.Private, Err: err}
		case ok:
			call.encode(&v, &results[i], buffer)
			results[i].Value = slices.Clone(results[i].Value)
		default:
			results[i] = load.Result{Outcome: load.Absent, TTL: call.missTTL}
		}
	}
	return results, nil
}

// resultOf turns what a loader of one key returned into what Load returns.
func (call *loadCall[V]) resultOf(v V, err error) ([]load.Result, error) {
	if errors.Is(err, ErrNotFound) {
		return []load.Result{{Outcome: load.Absent, TTL: call.missTTL, Err: err}}, nil
	}
	if err != nil {
		return nil, err
	}
	call.oneValue, call.oneBuffer = v, buffers.Get().(*[]byte)
	call.encode(&call.oneValue, &call.oneResult[0], call.oneBuffer)
	return call.oneResult[:], nil
}

// encode makes the result for a loaded value. Its Value lies in buffer.
func (call *loadCall[V]) encode(v *V, r *load.Result, buffer *[]byte) {
	*r = load.Result{Original: v}
	if r.TTL, r.Err = call.ttlOf(v, call.request.TTL); r.TTL == 0 {
		r.Outcome = load.Private
		return
	}
	if call.stale != 0 {
		r.Fresh, r.TTL = r.TTL, entry.AddTTL(r.TTL, call.stale)
	}
	if call.tagsFrom != nil {
		r.Tags, r.Err = call.tagsOf(call.c, v)
		r.Tags = slices.DeleteFunc(r.Tags, func(tag string) bool { return slices.Contains(call.tags, tag) })
	}
	if r.Err == nil {
		*buffer, r.Format, r.Err = call.plan.Append((*buffer)[:0], v)
		r.Value = *buffer
	}
	if r.Err == nil && call.plan.HasCodec() {
		r.Err = call.plan.Decode(new(V), r.Value, r.Format, 0) // or a value that nobody can read would replace a good one
	}
	r.Outcome = load.Loaded
	if r.Err != nil {
		r.Outcome = load.Unstorable
	}
}

// xfetchReach is how many load times before expiry the draws begin. Any
// earlier, a draw would win once in 500 million.
const xfetchReach = 20

func (c *core) earliestRefresh(info *memo.Info) store.Instant {
	return info.Expires - store.Instant(min(xfetchReach*c.options.Beta*float64(info.Took), float64(max(info.Expires, 0)/2)))
}

// shouldRefreshEarly draws whether this reader should refresh an entry, by the
// XFetch rule of Vattani, Chierichetti and Lowenstein.
func (c *core) shouldRefreshEarly(info *memo.Info) bool {
	now := store.Instant(c.clock.Recent())
	if isFuture(info.Written, now) {
		return true
	}
	if info.Took == 0 || c.options.Beta == 0 || now < c.earliestRefresh(info) {
		return false
	}
	return -float64(info.Took)*c.options.Beta*math.Log(1-rand.Float64()) >= float64(info.Expires-now)
}
