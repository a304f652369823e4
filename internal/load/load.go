// Package load is the protocol by which one caller, among all goroutines,
// processes and hosts, loads a key, and stores the result only if it is still
// true. It knows the store, but neither the cache nor any value's type.
//
// # The steps
//
//  1. Begin. In this process, the caller joins the key's flight or starts one.
//     Whoever starts it leads it, and asks the store for the key's lease.
//  2. The leader runs the loader.
//  3. Commit stores the results, each only if its lease still stands. Abandon
//     gives the leases back. Either one finishes the flights.
//  4. Wait waits for the flights that the caller joined.
//
// Load takes these steps in order. Each key then has a Result, or is to be looked
// up again. A flight goes through these states:
//
//	started ─┬─ the lease is granted ─────────────────▶ leased ───┐
//	         ├─ the store fails ──────────────────────▶ noLease ──┤ the loader runs,
//	         ├─ another holds it ─▶ blocked ─ LockWait ▶ noLease ─┘ then finished
//	         │                         └─ it ends ────▶ finished, to be looked up again
//	         └─ an entry has appeared ────────────────▶ finished, to be looked up again
//
// # The rules, and the race that each prevents
//
// Every write ends the key's lease, and a result is stored only under its lease.
// Otherwise: A reads v1 from the origin, B commits v2 and deletes the key, and
// A stores v1 for a whole ttl. A flight with no lease therefore stores nothing.
//
// Tags' versions are recorded before the loader runs. Otherwise: A reads v1, B
// invalidates the tag, and A stores v1 under the tag's new version.
//
// A lease is granted only if the key still has the entry that the caller saw.
// Otherwise: A and B both miss, A loads and stores, and B loads again.
//
// A caller shares a flight's result only if nobody has written the key since
// that flight began. Otherwise: A reads v1, B deletes the key, and C joins A and
// gets v1. The lease tells. For a flight with no lease, this process's own
// writes take the flight off the list.
//
// A caller loads its own keys before it waits for others'. Otherwise two batches
// that overlap would wait for each other.
//
// A loader that waits for another flight waits only for LockWait, since that
// flight's loader may be waiting for it.
//
// A leader's cancellation or panic is not shared. Its waiters look the key up
// again, and one of them leads.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/store"
)

// Load takes every step for some keys of one scope. Its error is that of the
// caller's own loader, or wraps an Interrupted.
func (g *Group) Load(ctx context.Context, call *Call, keys []*Key, loader Loader) error {
	op, err := g.Begin(ctx, call, keys)
	if err != nil {
		return err
	}
	if call.Recover || call.Detach {
		loader = recovering{loader, op.limit()}
	}
	switch {
	case len(op.Names) == 0:
	case call.Detach:
		err = op.runDetached(ctx, loader)
	default:
		err = op.run(ctx, loader)
	}
	if err != nil {
		return err
	}
	return op.Wait(ctx)
}

// Op is a load between its steps.
type Op struct {
	// Names are the keys that the caller must load, if any, before it calls
	// Commit or Abandon.
	Names []string

	group *Group
	call  *Call
	scope store.Scope
	keys  []*Key
	led   []*attempt // the flights that the caller leads; after Begin, those of Names

	tags        []entry.Tag // their versions before the loader ran
	anyTag      []entry.Tag // likewise for entry.AnyTag, if the call has LateTags
	begun       cpu.Moment  // when the loader could start
	stopRenewal func()
	loader      *loaderContext

	// A load of one key needs no further allocation for these.
	oneName   [1]string
	oneLed    [1]*attempt
	oneFlight attempt
}

// Begin joins or starts a flight for each key, and takes the leases that are
// free. If it wins none, it waits for the processes that hold them.
func (g *Group) Begin(ctx context.Context, call *Call, keys []*Key) (*Op, error) {
	for _, k := range keys {
		if enclosingLoad(ctx).isLoading(g, k.Key) {
			return nil, Interrupted{errOwnKey}
		}
	}
	if err := g.interruption(ctx); err != nil {
		return nil, err
	}
	op := call.newOp()
	op.group, op.call, op.scope, op.keys = g, call, keys[0].Scope, keys
	op.Names, op.led = op.oneName[:0], op.oneLed[:0]
	begun := false
	defer func() {
		if !begun {
			op.Abandon(ctx, nil) // it was interrupted, or a user's store panicked
		}
	}()

	forEach(ctx, op, keys, (*Op).joinOrStart)
	for _, k := range keys {
		if k.mode == lead {
			op.led = append(op.led, k.flight)
		}
	}
	op.takeLeases(ctx)
	if call.StillDue != nil && slices.ContainsFunc(op.led, holdsLease) && !call.StillDue(ctx) {
		op.Abandon(ctx, nil)
	}
	if !slices.ContainsFunc(op.led, mayLoad) {
		op.waitRemote(ctx)
	}
	if err := g.interruption(ctx); err != nil {
		return nil, err
	}

	// The rest finish now, so that their waiters do not wait for this loader.
	for _, f := range op.led {
		if mayLoad(f) {
			f.Data.key.loading = true
			op.Names = append(op.Names, entry.OwnKey(f.Key).Name)
		} else {
			finish(g, f)
		}
	}
	op.reportStoreError()
	op.led = slices.DeleteFunc(op.led, func(f *attempt) bool { return f.Data.state == finished })
	op.begun = cpu.Now()
	op.startRenewal(ctx)
	begun = true
	return op, nil
}

func mayLoad(f *attempt) bool { return f.Data.state == leased || f.Data.state == noLease }

// run calls the loader, and then Commit or Abandon.
func (op *Op) run(ctx context.Context, loader Loader) error {
	defer op.Abandon(ctx, nil) // in case the loader panics or exits
	results, err := loader.Load(op.LoaderContext(ctx), op.Names)
	if err != nil {
		op.Abandon(ctx, err)
		return err
	}
	op.Commit(ctx, results)
	return nil
}

// Commit stores a result for each of Names, in order, and finishes the flights.
// A result that cannot be stored still reaches the callers.
func (op *Op) Commit(ctx context.Context, results []Result) {
	op.endLoader()
	ctx = WithoutCancel(ctx)
	took := op.begun.Elapsed()
	var longest time.Duration
	for i, f := range op.led {
		r := &results[i]
		f.Data.result, f.Data.took = r, took
		longest = max(longest, r.TTL)
		if r.Original != nil && r.Err != nil {
			f.Data.storeErr = r.Err
		}
		op.notify(ctx, f, r.Err)
	}

	var valid bool
	var err error
	switch {
	case took >= op.limit():
		err = fmt.Errorf("the load took %v, so its lease lapsed and the value was not stored; raise LoadTimeout", took)
	case slices.ContainsFunc(op.led, holdsLease):
		valid, err = op.group.Store.ExtendTags(ctx, op.scope, op.tags, op.extension(longest))
	}
	if valid {
		forEach(ctx, op, op.led, (*Op).store)
	}
	for _, f := range op.led {
		if holdsLease(f) && err != nil {
			f.Data.storeErr = err
			op.notify(ctx, f, err)
		}
	}
	op.end(ctx)
}

func holdsLease(f *attempt) bool { return f.Data.state == leased }

// store writes or removes a flight's entry under its lease, which that ends.
func (op *Op) store(ctx context.Context, f *attempt) {
	r, s := f.Data.result, op.group.Store
	if !holdsLease(f) || r.Outcome == Unstorable {
		return
	}
	token := f.Data.token.Load()
	var err error
	if r.Outcome == Absent && r.TTL == 0 {
		_, err = s.DeleteIf(ctx, f.Key, store.IfLeased, token)
	} else {
		w, ok, tagErr := op.write(ctx, f)
		if !ok {
			f.Data.storeErr = tagErr
			return
		}
		w.If, w.Match = store.IfLeased, token
		_, err = s.Set(ctx, f.Key, w)
		if w.Pinned {
			s.PinTagsAgain(ctx, op.scope, w.Meta)
		}
	}
	if err != nil {
		f.Data.storeErr = err
		op.notify(ctx, f, err)
	}
	// A store that is down would fail a release too.
	if err == nil || errors.Is(err, store.ErrUnavailable) {
		f.Data.state = committed
	}
}

// maxVariantTTL ends a variant whose release is gone, or whose key was deleted.
const maxVariantTTL = 24 * time.Hour

// write returns the entry that stands for a flight's result, or false if one of
// the result's own tags may have been invalidated during the load.
func (op *Op) write(ctx context.Context, f *attempt) (store.Write, bool, error) {
	r := f.Data.result
	w := store.Write{TTL: r.TTL, Reserved: op.call.Pinned}
	w.Pinned = op.call.Pinned
	meta := entry.Meta{Tags: op.tags}
	switch r.Outcome {
	case Absent:
		meta.Kind = entry.Absent
	case Private:
		// It replaces the old value, and tells those who wait in other processes.
		meta.Kind, w.TTL = entry.Private, min(op.group.LockWait, time.Minute)
	default:
		w.Value, w.Format, meta.Fresh = r.Value, r.Format, r.Fresh
		if r.Fresh == 0 && !op.call.Pinned {
			meta.Took = f.Data.took // only Remember refreshes early
		}
	}
	if f.Key.Space == store.Variants && !op.call.Pinned {
		w.TTL = min(w.TTL, maxVariantTTL)
	}
	if len(r.Tags) > 0 {
		late, ok, err := op.lateTags(ctx, r.Tags, w.TTL)
		if !ok {
			return w, false, err
		}
		meta.Tags = slices.Concat(op.tags, late)
	}
	meta.Lineage = lineageOf(f, meta.Tags)
	w.Meta = meta.AppendTo(r.Value[len(r.Value):], w.Format)
	return w, true, nil
}

// Abandon gives back the leases and finishes the flights, unless that is done.
// The waiters get the loader's error, or look again if there is none to share.
func (op *Op) Abandon(ctx context.Context, loaderErr error) {
	op.endLoader()
	if loaderErr != nil {
		op.group.Counters.Count(store.Failure)
		if ctx.Err() == nil {
			failure := &Result{Outcome: Failed, Err: loaderErr}
			for _, f := range op.led {
				f.Data.result = failure
				op.notify(ctx, f, loaderErr)
			}
		}
	}
	op.end(ctx)
}

// end finishes the flights that the caller still leads.
func (op *Op) end(ctx context.Context) {
	if len(op.led) == 0 {
		return
	}
	if op.stopRenewal != nil {
		op.stopRenewal()
	}
	if slices.ContainsFunc(op.led, holdsLease) {
		forEach(WithoutCancel(ctx), op, op.led, (*Op).release)
	}
	for _, f := range op.led {
		finish(op.group, f)
	}
	op.reportStoreError()
	op.led = nil
}

func (op *Op) release(ctx context.Context, f *attempt) {
	if holdsLease(f) {
		_, err := op.group.Store.Release(ctx, f.Key, f.Data.token.Load())
		f.Data.storeErr = cmp.Or(f.Data.storeErr, err)
	}
}

// reportStoreError reports the first error of the finished flights, which stands
// for a whole batch. By then nobody is waiting for them.
func (op *Op) reportStoreError() {
	for _, f := range op.led {
		if f.Data.state == finished && f.Data.storeErr != nil {
			op.group.Counters.Count(store.Failure)
			op.group.Report(op.call.Op, f.Key, f.Data.storeErr)
			return
		}
	}
}

func (op *Op) notify(ctx context.Context, f *attempt, err error) {
	if op.call.OnRun != nil && holdsLease(f) {
		op.call.OnRun(WithoutCancel(ctx), op.group.Store, f.Key, op.begun.Elapsed(), err)
	}
}

// limit is how long the load may hold its leases.
func (op *Op) limit() time.Duration { return cmp.Or(op.call.Timeout, op.group.LoadTimeout) }

// forEach calls f for each item, concurrently if that saves round trips.
func forEach[T any](ctx context.Context, op *Op, items []T, f func(*Op, context.Context, T)) {
	if len(items) == 1 {
		f(op, ctx, items[0]) // this spares a miss the closure
		return
	}
	op.group.Store.Each(len(items), func(i int) { f(op, ctx, items[i]) })
}

// WithoutCancel is context.WithoutCancel, but allocates only for a context that can end.
func WithoutCancel(ctx context.Context) context.Context {
	if ctx.Done() == nil {
		return ctx
	}
	return context.WithoutCancel(ctx)
}
