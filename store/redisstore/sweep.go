package redisstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// sweeper removes what Redis will never expire by itself:
//
//   - pinned records past their expiry, which have no Redis TTL on a server that
//     evicts by TTL;
//   - Forever entries with a tag that has been invalidated;
//   - Forever tags that no entry needs.
//
// It starts with the first write that can leave such a thing, and stops when a
// pass finds none that could become one. A lease keeps the fleet to one sweeper.
type sweeper struct {
	mu      sync.Mutex // for starting and stopping
	running atomic.Bool
	wanted  atomic.Bool // something was written or removed since the last pass began
}

const (
	// The rest between passes doubles while nothing changes.
	shortestRest        = time.Second
	longestRest         = 10 * time.Minute
	longestRestWhenFull = time.Minute

	// After each page the sweeper pauses this many times as long as the page took.
	pagePauseFactor = 4

	// After a pass that removed fewer than one key in sparseShare, it rests restFactor
	// times as long as the pass took.
	sparseShare = 16
	restFactor  = 10
)

// sweepLease is in a space whose keys have no other leases, and no caller's key has an empty name.
var sweepLease = store.Key{Space: store.Limits}

// sweepIfNeeded starts the sweeper if a record that was just written may need it.
func (s *server) sweepIfNeeded(key store.Key, pinned bool, ttl time.Duration) {
	if s.store.sweeper.wanted.Load() {
		return
	}
	isForeverTag := ttl == store.Forever && key.Space == store.Tags
	lacksRedisTTL := ttl != store.Forever && pinned && s.health.Load().evictsByTTL()
	if isForeverTag || lacksRedisTTL {
		s.store.startSweeper()
	}
}

// sweepWhenFull follows a refusal. The server may be full of the expired records of
// processes that have ended, so that no write succeeds which would start a sweeper.
func (s *server) sweepWhenFull() {
	if !s.store.sweeper.running.Load() && s.health.Load().evictsByTTL() {
		s.store.startSweeper()
	}
}

func (s *Store) startSweeper() {
	w := &s.sweeper
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wanted.Store(true)
	if !w.running.Swap(true) {
		s.background.Go(s.sweepUntilClean)
	}
}

// wakeSweeper follows a removal, and cuts a running sweeper's rest short.
func (s *Store) wakeSweeper() {
	w := &s.sweeper
	if w.running.Load() && !w.wanted.Load() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.wanted.Store(w.running.Load())
	}
}

func (s *Store) sweepUntilClean() {
	ctx, w := s.background.Context(), &s.sweeper
	rest := shortestRest
	for rested := time.Duration(0); pause.For(ctx, shortestRest); {
		rested += shortestRest
		wanted := w.wanted.Swap(false)
		if !wanted && rested < rest {
			continue
		}
		p, err := s.sweepOnce(ctx)
		rested, rest = 0, min(2*rest, longestRest)
		switch {
		case err != nil || p == nil:
			w.wanted.CompareAndSwap(false, wanted) // it is still to do
		case p.token == 0 && p.removed == 0:
			pause.For(ctx, min(rest, longestRestWhenFull)) // a full server grants no lease to set the pace
		case p.watched == 0 && w.stopUnlessWanted():
			return
		case wanted || p.removed > 0:
			rest = shortestRest
		}
	}
}

func (w *sweeper) stopUnlessWanted() (stopped bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running.Store(w.wanted.Load())
	return !w.running.Load()
}

// sweepOnce makes a pass, or returns nil if it is another process's turn.
func (s *Store) sweepOnce(ctx context.Context) (*sweepPass, error) {
	p := s.newSweepPass()
	// On a server that is full the lease is refused, and the pass is needed most.
	lease, outcome, err := s.Acquire(ctx, sweepLease, store.Claim{TTL: leaseTerm})
	if err == nil && outcome != store.Granted {
		return nil, nil
	}
	if err != nil && !errors.Is(err, store.ErrFull) {
		return nil, err
	}
	p.token = lease.Token
	err = s.untilSlotsHoldStill(ctx, func(masters []*server) error {
		return p.walk(ctx, masters, s.keys.patternOfApp(), p.sweepEntries)
	})
	if err == nil && p.foreverTags > 0 {
		// Only now is it known which tags are in use.
		masters, _ := s.router.masters(ctx) // the pass has just listed them
		err = p.walk(ctx, masters, s.keys.pattern(store.Tags, ""), p.retireTags)
	}
	rest := shortestRest / 2
	if p.removed*sparseShare < p.seen {
		rest = max(rest, min(restFactor*time.Duration(monotonic()-p.began)*time.Microsecond, longestRest))
	}
	_, _ = s.Renew(ctx, sweepLease, p.token, rest) // or another sweeper starts sooner
	return p, err
}

// sweepOnClose does one page, so that programs that never run long enough for a
// pass, such as the larder command, still remove more than they add.
func (s *Store) sweepOnClose() {
	if !s.sweeper.wanted.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(s.background.Context(), s.closeTimeout())
	defer cancel()
	p := s.newSweepPass()
	for _, server := range s.router.known() {
		if e, err := server.ready(ctx); err == nil {
			keys, _, _ := e.scanPage(ctx, uint64(rand.Uint32()), s.keys.patternOfApp(), isAnyKey)
			_ = p.sweepEntries(ctx, e, keys) // the next sweeper sees to what is left
		}
	}
}

func isAnyKey(foundKey) bool { return true }
