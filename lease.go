package larder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// A miss grants one lease, a result is stored only while its lease stands, and
// every write ends the lease. That gives the single load, the guard against
// late results, and the election for early refresh and for intervals.

// claim asks for the lease of each flight that this job leads.
func (j *job) claim(ctx context.Context, wants []*want) {
	if len(flightsIn(wants, unclaimed)) == 0 {
		return
	}
	failure := j.down
	if failure == nil {
		j.tags, failure = j.holdTags(ctx, j.tagNames, j.renewal(), false)
	}
	claim := store.Claim{TTL: j.leaseTerm(), Meta: (&meta{tags: j.tags}).appendTo(nil)}
	j.each(len(wants), func(i int) {
		if w := wants[i]; w.leads && failure != nil {
			j.flights.markUnguarded(w.flight, failure)
		} else if w.leads {
			j.acquire(ctx, w, claim)
		}
	})
}

func (j *job) acquire(ctx context.Context, w *want, claim store.Claim) {
	f := w.flight
	claim.Seen = w.seen
	lease, outcome, err := j.store.Acquire(ctx, f.key, claim)
	state := unclaimed
	switch {
	case err != nil:
	case outcome == store.Granted:
		state = leased
	case outcome == store.Present:
		w.outraced++
	default:
		var current bool
		if current, err = j.leaseIsCurrent(ctx, f.key, lease); current {
			state = waiting
		}
	}
	if err != nil || state == unclaimed && w.outraced > outraceLimit {
		j.flights.markUnguarded(f, err)
	} else if state != unclaimed {
		f.state, f.tags = state, j.tags
		f.token.Store(lease.Token)
	}
}

// stands reports whether a caller who comes now should follow w's flight.
func (j *job) stands(ctx context.Context, w *want) bool {
	f := w.flight
	token := f.token.Load()
	switch {
	case f.unguarded.Load():
		if j.down != nil || w.returned {
			return true
		}
		// If the store works, another process may have written the key. If it
		// still has no room for a lease, loads at least go one at a time.
		lease, outcome, err := j.store.Acquire(ctx, f.key, store.Claim{TTL: j.leaseTerm()})
		if err == nil && outcome == store.Granted {
			err = j.release(ctx, f.key, lease.Token)
		}
		w.doubts = err != nil && !errors.Is(err, ErrUnavailable)
		return err != nil
	case token == 0:
		return true // its load has yet to begin
	case j.down != nil:
		return false
	}
	lease, err := j.store.Holder(ctx, f.key)
	current := err == nil && lease.Token == token
	if current {
		current, _ = j.leaseIsCurrent(ctx, f.key, lease)
	}
	if current {
		current, _ = j.extendTags(ctx, f.tags, 0, false) // under another's lease, they may differ
	}
	return current
}

// leaseIsCurrent ends a lease whose tags were invalidated, so that nobody waits
// for a result that cannot be stored.
func (j *job) leaseIsCurrent(ctx context.Context, key store.Key, lease store.Lease) (bool, error) {
	var m meta
	if m.parse(lease.Meta) != nil {
		return true, nil
	}
	current, err := j.extendTags(ctx, m.tags, 0, false)
	if !current && err == nil {
		err = j.release(ctx, key, lease.Token)
	}
	return current, err
}

func (j *job) release(ctx context.Context, key store.Key, token uint64) error {
	_, err := j.store.Release(context.WithoutCancel(ctx), key, token)
	return err
}

// save stores a flight's result if its lease and its tags still stand.
func (j *job) save(ctx context.Context, f *flight, took time.Duration) {
	l := f.result
	if l == nil || l.absent || l.ttl == 0 {
		return
	}
	if took >= j.options.LoadTimeout {
		f.storeErr = fmt.Errorf("the load took %v, so its lease lapsed and the value was not stored; raise LoadTimeout", took)
		return
	}
	if current, err := j.extendTags(ctx, j.tags, l.ttl, j.pinned); !current {
		f.storeErr = err
		return
	}
	m := meta{shape: l.shape, fresh: l.fresh, tags: j.tags}
	if !j.pinned && l.fresh == 0 {
		m.delta = took // only Remember refreshes early
	}
	w := store.Write{Item: l.item, TTL: l.ttl, If: store.IfLeased, Match: f.token.Load()}
	w.Meta, w.Pinned = m.appendTo(nil), j.pinned
	// The write ends the lease, or finds it ended; a store that is down would
	// fail a release too.
	if _, f.storeErr = j.store.Set(ctx, f.key, w); f.storeErr == nil || errors.Is(f.storeErr, ErrUnavailable) {
		f.state = unleased
	}
}

func (c *core) leaseTerm() time.Duration {
	return min(cmp.Or(c.traits.LeaseTerm, Forever), c.options.LoadTimeout)
}

// renewal is how long a load holds its leases and tags at a time. Tags are held
// no longer than the entry would hold them, or they would crowd out entries.
func (j *job) renewal() time.Duration {
	if len(j.tagNames) == 0 {
		return j.leaseTerm()
	}
	return min(j.leaseTerm(), max(j.ttl, tagMargin))
}

// keepLeases renews the leases and their tags until stop, or LoadTimeout.
func (j *job) keepLeases(ctx context.Context, flights []*flight) (stop func()) {
	c, tags, term := j.Cache, j.tags, j.renewal()
	if term == j.options.LoadTimeout {
		return func() {}
	}
	held := slices.DeleteFunc(slices.Clone(flights), func(f *flight) bool { return f.state != leased })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), j.options.LoadTimeout)
	end, _ := ctx.Deadline()
	first := time.AfterFunc(term/3, func() {
		// A renewal that fails costs only the storing of the result.
		for ok := true; ok && c.life.Err() == nil; ok = pause.For(ctx, term/3) {
			ttl := max(min(c.leaseTerm(), time.Until(end)), time.Millisecond)
			c.each(len(held), func(i int) { _, _ = c.store.Renew(ctx, held[i].key, held[i].token.Load(), ttl) })
			_, _ = c.extendTags(ctx, tags, term, false)
		}
	})
	return func() {
		first.Stop()
		cancel()
	}
}
