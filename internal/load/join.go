package load

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"github.com/larder/larder/store"
)

// joinMode is a caller's part in a flight.
type joinMode uint8

const (
	skip  joinMode = iota // it has a value, and leaves the flight alone
	lead                  // it started the flight
	share                 // it waits, and takes the result
	queue                 // the flight may have been voided, so it waits and then looks again
	void                  // the flight was voided, so it starts another
)

func (g *Group) hash(key store.Key) uint64 {
	hash := maphash.String(g.seed, key.Name) + uint64(key.Space)
	if key.Scope != "" {
		hash += 31 * maphash.String(g.seed, string(key.Scope))
	}
	return hash
}

// joinOrStart joins the load in progress, unless the key was written after that
// began, and otherwise starts a flight.
func (op *Op) joinOrStart(ctx context.Context, k *Key) {
	own := &op.oneFlight
	if len(op.keys) > 1 {
		own = new(attempt)
	}
	own.Key = k.Key
	own.Data.op, own.Data.key, own.Data.base = op, k, k.Base
	k.flight, k.mode, k.result, k.loading = own, lead, nil, false
	if k.Alone {
		return
	}
	hash := op.group.hash(k.Key)
	for mayBeOlder := k.waitedOn != k.Key; ; mayBeOlder = false {
		if k.flight = op.group.flights.Join(hash, own); k.flight == own {
			k.mode = lead
			return
		}
		switch {
		case k.flight.Data.base != k.Base:
			k.mode = void
		case mayBeOlder:
			k.mode = op.canJoin(ctx, k.flight)
		default:
			k.mode = share // it began after this caller came, so no write lies between
		}
		if k.mode != void {
			break
		}
		k.flight.Forget()
	}
	if k.Refresh {
		k.mode = skip
	}
}

// canJoin says what a caller may do about a flight that began before it came.
func (op *Op) canJoin(ctx context.Context, f *attempt) joinMode {
	s, leader := op.group.Store, f.Data.op
	token := f.Data.token.Load()
	switch {
	case f.Data.unguarded.Load():
		return op.canJoinUnguarded(ctx, f.Key)
	case token == 0:
		return share // its loader has yet to run
	case op.call.StoreErr != nil:
		return void
	}
	lease, err := s.Holder(ctx, f.Key)
	if err != nil || lease.Token != token {
		return void
	}
	if stands, _ := op.endIfObsolete(ctx, f.Key, lease, f.Data.base); !stands {
		return void
	}
	// Under another process's lease, the flight's own tags may differ from the lease's.
	if valid, _ := s.ExtendTags(ctx, op.scope, leader.tags, store.Extension{}); !valid {
		return void
	}
	// Some tag was invalidated, and only the result will tell whether it has that one.
	if valid, _ := s.ExtendTags(ctx, op.scope, leader.anyTag, store.Extension{}); !valid {
		return queue
	}
	return share
}

// canJoinUnguarded shares a flight with no lease only while the store is down.
// If the store works, another process may have written the key.
func (op *Op) canJoinUnguarded(ctx context.Context, key store.Key) joinMode {
	if op.call.StoreErr != nil {
		return share
	}
	s := op.group.Store
	lease, outcome, err := s.Acquire(ctx, key, store.Claim{TTL: op.leaseTerm()})
	if err == nil && outcome == store.Granted {
		_, err = s.Release(WithoutCancel(ctx), key, lease.Token)
	}
	switch {
	case err == nil:
		return void
	case errors.Is(err, store.ErrUnavailable):
		return share
	default:
		return queue // there is still no room for a lease, so loads go one at a time
	}
}

// Wait waits for the flights that the caller joined. Call it after Commit or Abandon.
func (op *Op) Wait(ctx context.Context) error {
	var lapse time.Time
	nested := enclosingLoad(ctx) != nil
	for _, k := range op.keys {
		if k.mode != share && k.mode != queue {
			continue
		}
		if lapse.IsZero() {
			lapse = time.Now().Add(op.limit())
		}
		until := op.waitDeadline()
		if k.mode == share && !nested {
			until = lapse
		}
		ended := op.waitLocal(ctx, k.flight, until)
		k.waitedOn = k.Key
		switch err := op.group.interruption(ctx); {
		case ended && k.mode == share:
			k.result = k.flight.Data.result
		case err != nil:
			return err
		case !ended && nested:
			k.Alone = true
		case !ended:
			k.flight.Forget()
		}
	}
	return nil
}

// waitLocal waits for a flight in this process, and reports whether it finished.
func (op *Op) waitLocal(ctx context.Context, f *attempt, until time.Time) bool {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	done := f.Done()
	select {
	case <-done:
	case <-timer.C:
	case <-ctx.Done():
	case <-op.group.Background.Context().Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// waitDeadline returns when the call stops waiting for other processes. Its
// first use counts the call as one that waited.
func (op *Op) waitDeadline() time.Time {
	if !op.call.Waited() {
		op.call.waitUntil = time.Now().Add(op.group.LockWait)
		op.group.Counters.Count(store.Wait)
	}
	return op.call.waitUntil
}

func finish(g *Group, f *attempt) {
	if f.Data.state == finished {
		return
	}
	f.Data.state = finished
	f.Finish()
	if f.Data.unguarded.Load() {
		g.unguarded.Add(-1)
	}
}

// Wrote follows each write or delete of a key by this process. It voids a flight
// that has no lease for the write to end.
func (g *Group) Wrote(scope store.Scope, name string) {
	if g.unguarded.Load() != 0 {
		g.forgetUnguarded(scope, name)
	}
}

func (g *Group) forgetUnguarded(scope store.Scope, name string) {
	key := store.Key{Scope: scope, Name: name}
	if f := g.flights.Find(g.hash(key), key); f != nil && f.Data.unguarded.Load() {
		f.Forget()
	}
}

// Invalidated is Wrote for the keys of a scope that have, or may turn out to
// have, any of the tags.
func (g *Group) Invalidated(scope store.Scope, tags []string) {
	g.forgetUnguardedIf(func(f *attempt) bool {
		call := f.Data.op.call
		hasTag := func(tag string) bool { return slices.Contains(call.Tags, tag) }
		return f.Key.Scope == scope && (call.LateTags || slices.ContainsFunc(tags, hasTag))
	})
}

// Flushed is Wrote for every key in a scope and in those nested in it.
func (g *Group) Flushed(scope store.Scope) {
	g.forgetUnguardedIf(func(f *attempt) bool { return scope.Contains(f.Key.Scope) })
}

func (g *Group) forgetUnguardedIf(matches func(*attempt) bool) {
	if g.unguarded.Load() != 0 {
		g.flights.ForgetIf(func(f *attempt) bool { return f.Data.unguarded.Load() && matches(f) })
	}
}
