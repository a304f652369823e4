package redisstore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/larder/larder/store"
)

// pendingFlush is a Flush that has yet to reach some masters. On a cluster it then
// goes round them all again, for what was written before it was asked for. Otherwise:
// it reaches one master, a key moves there from another that is down, and it stays.
type pendingFlush struct {
	asked micros

	// Guarded by the backlog's lock.
	done          map[*server]bool
	isSecondRound bool
}

// Flush implements store.Store. It works even if ctx has already ended, but stops
// if ctx ends under way. A master that is down is flushed once it is back.
func (s *Store) Flush(ctx context.Context, scope store.Scope) error {
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	if err := s.admit(ctx); err != nil {
		return err
	}
	defer s.wakeSweeper()
	pending := &pendingFlush{asked: monotonic(), done: map[*server]bool{}}
	var outage error
	err := s.untilSlotsHoldStill(ctx, func(masters []*server) error {
		for _, server := range masters {
			e, err := server.ready(ctx)
			if err == nil {
				err = e.flush(ctx, scope, operation{asked: pending.asked})
			}
			pending.done[server] = err == nil
			if err != nil && (e == nil || e.err() == nil) {
				return err // ctx has ended, or the server has refused
			}
			outage = cmp.Or(outage, err)
		}
		return outage
	})
	// Only a flush that found a master down, or found no master at all, is queued.
	metOutage := outage != nil || len(pending.done) == 0
	if !metOutage || !errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return explainBacklog(err, s.addFlushToBacklog(scope, pending))
}

// flush empties a scope on this server, with operations that are copies of model.
// If one of them is refused it goes on with the rest.
func (e *epoch) flush(ctx context.Context, scope store.Scope, model operation) error {
	e.drainWrites() // SCAN would miss a key that a caller who has left is still writing
	keys := e.store.keys
	var refusal error
	// Leases go first. A load that ended during a single pass could put its
	// entry where the scan has been already.
	for _, leases := range []bool{true, false} {
		pattern := keys.patternOfAllSpaces(scope)
		if leases {
			pattern = keys.leasePrefix() + pattern
		}
		wanted := func(k foundKey) bool { return k.isLease == leases && k.Space.Flushed() && scope.Contains(k.Scope) }
		err := e.walk(ctx, pattern, wanted, func(found []foundKey) error {
			operations := make([]*operation, len(found))
			for i, k := range found {
				operations[i] = new(model)
				operations[i].verb, operations[i].key = verbFlush, keys.entry(k.Key)
			}
			if err := e.runAll(ctx, operations); err != nil {
				return err
			}
			for _, op := range operations {
				refusal = cmp.Or(refusal, op.err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return refusal
}

func (s *Store) addFlushToBacklog(scope store.Scope, pending *pendingFlush) (fits bool) {
	s.changeBacklog(func(b *backlog) {
		fits = b.flushes[scope] != nil || len(b.flushes) < maxBacklogFlushes
		if fits {
			b.flushes[scope] = pending
		}
	})
	for _, server := range s.router.known() {
		server.replayIfUp()
	}
	return fits
}

// replayFlushes runs the flushes that have yet to reach this server, and forgets
// those that have now reached every master.
func (e *epoch) replayFlushes() error {
	s := e.store
	var flushes map[store.Scope]*pendingFlush
	s.changeBacklog(func(b *backlog) { flushes = maps.Clone(b.flushes) })
	if len(flushes) == 0 {
		return nil
	}
	masters, _ := s.router.masters(e.ctx) // with none, no flush counts as finished
	for scope, pending := range flushes {
		if err := e.replayFlush(scope, pending, masters); err != nil {
			return err
		}
	}
	return nil
}

// replayFlush returns an error only if the epoch has ended.
func (e *epoch) replayFlush(scope store.Scope, pending *pendingFlush, masters []*server) error {
	s := e.store
	var done, isSecondRound bool
	s.changeBacklog(func(*backlog) { done, isSecondRound = pending.done[e.server], pending.isSecondRound })
	if !done {
		model := operation{id: s.versions.prefix(), term: termOlder, asked: pending.asked, isReplay: true}
		if isSecondRound {
			model.term = writtenBefore(e.clock.earliest(pending.asked))
		}
		// A slot may yet get an owner. Any other refusal that leaves the epoch standing is for good.
		switch refusal := e.flush(e.ctx, scope, model); {
		case errors.Is(refusal, errNoOwner):
			return nil
		case refusal != nil && e.err() != nil:
			return e.err()
		}
		for _, w := range s.watchers.list() {
			w.resumed()
		}
	}
	s.changeBacklog(func(b *backlog) {
		if pending.isSecondRound != isSecondRound {
			return // another server has ended the round meanwhile
		}
		pending.done[e.server] = true
		if b.flushes[scope] != pending || !pending.hasReached(masters) {
			return
		}
		if s.router.cluster != nil && !isSecondRound {
			pending.done, pending.isSecondRound = map[*server]bool{}, true
		} else {
			delete(b.flushes, scope)
		}
	})
	return nil
}

// hasReached reports whether there are masters, and this round is done on them all.
func (p *pendingFlush) hasReached(masters []*server) bool {
	return len(masters) > 0 && !slices.ContainsFunc(masters, func(s *server) bool { return !p.done[s] })
}
