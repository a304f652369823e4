package larder

import (
	"cmp"
	"context"
	"errors"
	"time"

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
		j.tags, failure = j.holdTags(ctx, j.tagNames, j.leaseTerm(), false)
	}
	tags := (&meta{tags: j.tags}).appendTo(nil)
	j.each(len(wants), func(i int) {
		w, f := wants[i], wants[i].flight
		if !w.leads {
			return
		}
		var lease store.Lease
		var outcome store.Outcome
		if f.storeErr = failure; failure == nil {
			lease, outcome, f.storeErr = j.store.Acquire(ctx, f.key, store.Claim{TTL: j.leaseTerm(), Seen: w.seen, Meta: tags})
		}
		switch {
		case f.storeErr != nil || outcome == store.Present && w.outraced >= outraceLimit:
			j.flights.markUnguarded(f)
		case outcome == store.Present:
			w.outraced++
		case outcome == store.Granted:
			f.state = leased
			f.token.Store(lease.Token)
		case j.leaseIsCurrent(ctx, f.key, lease):
			f.state = waiting
			f.token.Store(lease.Token)
		}
	})
}

// stands reports whether a caller who comes now may have the flight's result.
func (j *job) stands(ctx context.Context, f *flight) bool {
	token := f.token.Load()
	switch {
	case f.unguarded.Load():
		return j.down != nil || !j.grantsLeases(ctx, f.key)
	case token == 0:
		return true // its load has yet to begin
	case j.down != nil:
		return false
	}
	lease, err := j.store.Holder(ctx, f.key)
	return err == nil && lease.Token == token && j.leaseIsCurrent(ctx, f.key, lease)
}

// grantsLeases reports whether the store works again, so that other processes
// may have written the key behind an unguarded flight's back.
func (j *job) grantsLeases(ctx context.Context, key store.Key) bool {
	lease, outcome, err := j.store.Acquire(ctx, key, store.Claim{TTL: j.leaseTerm()})
	if err == nil && outcome == store.Granted {
		j.release(ctx, key, lease.Token)
	}
	return err == nil
}

// leaseIsCurrent ends a lease whose tags were invalidated, so that nobody waits
// for a result that cannot be stored.
func (j *job) leaseIsCurrent(ctx context.Context, key store.Key, lease store.Lease) bool {
	var m meta
	if m.parse(lease.Meta) != nil {
		return true
	}
	current, err := j.extendTags(ctx, m.tags, 0, false)
	if !current && err == nil {
		j.release(ctx, key, lease.Token)
	}
	return current
}

func (j *job) release(ctx context.Context, key store.Key, token uint64) {
	_, err := j.store.Release(context.WithoutCancel(ctx), key, token)
	j.report(j.op, key.Name, err)
}

// save stores a flight's result if its lease and its tags still stand.
func (j *job) save(ctx context.Context, f *flight, took time.Duration) {
	l := f.result
	if l == nil || l.absent || l.ttl == 0 {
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

// keepLeases renews the leases and their tags until stop, or LoadTimeout.
func (j *job) keepLeases(ctx context.Context, flights []*flight) (stop func()) {
	term := j.leaseTerm()
	if term == j.options.LoadTimeout {
		return func() {}
	}
	var held []*flight
	for _, f := range flights {
		if f.state == leased {
			held = append(held, f)
		}
	}
	ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), j.options.LoadTimeout)
	end, _ := ctx.Deadline()
	go func(c *Cache, tags []tag) {
		// A renewal that fails costs only the storing of the result.
		for len(held) > 0 && sleep(ctx, term/3) && c.life.Err() == nil {
			ttl := max(min(term, time.Until(end)), time.Millisecond)
			c.each(len(held), func(i int) { _, _ = c.store.Renew(ctx, held[i].key, held[i].token.Load(), ttl) })
			_, _ = c.extendTags(ctx, tags, ttl, false)
		}
	}(j.Cache, j.tags)
	return stop
}
