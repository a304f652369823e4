package load

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/larder/larder/internal/background"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// takeLeases records the tags' versions, and asks for the lease of each flight
// that the caller leads.
func (op *Op) takeLeases(ctx context.Context) {
	if len(op.led) == 0 {
		return
	}
	s, err := op.group.Store, op.call.StoreErr
	if err == nil {
		op.tags, err = s.EnsureTags(ctx, op.scope, op.call.Tags, store.Extension{TTL: op.renewalTerm()})
	}
	if err == nil && op.call.LateTags {
		op.anyTag, err = s.EnsureTags(ctx, op.scope, []string{entry.AnyTag}, store.Extension{TTL: min(op.limit(), time.Hour)})
	}
	if err == nil {
		forEach(ctx, op, op.led, (*Op).acquire)
		return
	}
	for _, f := range op.led {
		op.goWithoutLease(ctx, f, err)
	}
}

// outraceLimit ends a chase after entries that vanish as soon as they appear.
const outraceLimit = 8

// acquire asks for a flight's lease. A flight that stays started has nothing to
// wait for: Begin finishes it, and its key is looked up again.
func (op *Op) acquire(ctx context.Context, f *attempt) {
	k, s := f.Data.key, op.group.Store
	meta := entry.Meta{Lineage: k.Base, Tags: op.tags}
	lease, outcome, err := s.Acquire(ctx, f.Key, store.Claim{TTL: op.leaseTerm(), Seen: k.Seen, Meta: meta.AppendTo(nil, store.Bytes)})
	stands := false
	if err == nil && outcome == store.Held {
		stands, err = op.endIfObsolete(ctx, f.Key, lease, k.Base)
	}
	switch {
	case err != nil:
		op.goWithoutLease(ctx, f, err)
	case outcome == store.Granted:
		f.Data.state = leased
		f.Data.token.Store(lease.Token)
		f.Data.lineage, f.Data.lineageTags = op.lineageToKeep(ctx, k)
	case stands && k.Alone:
		f.Data.state = noLease
	case stands && !k.Refresh:
		f.Data.state = blocked
		f.Data.token.Store(lease.Token)
	case outcome == store.Present:
		k.outraced++
		if k.outraced > outraceLimit {
			op.goWithoutLease(ctx, f, nil)
		}
	}
}

// goWithoutLease lets a flight load although the store gave it no lease. A
// refresh does not, since it could not store its result.
func (op *Op) goWithoutLease(ctx context.Context, f *attempt, cause error) {
	if ctx.Err() == nil {
		f.Data.storeErr = cause
	}
	if !f.Data.key.Refresh {
		op.group.unguarded.Add(1)
		f.Data.unguarded.Store(true)
		f.Data.state = noLease
	}
}

// lineageToKeep returns the lineage for the result of a key whose lease the
// caller holds. A refresh continues that of the entry which it replaces, so that
// other releases' variants outlive it. The tags are that entry's.
//
// The entry is read under the lease. Otherwise: A decides to refresh, B deletes
// the key, A takes the lease, and its result revives the deleted variants.
func (op *Op) lineageToKeep(ctx context.Context, k *Key) (uint64, []entry.Tag) {
	if !k.Refresh || k.Seen == 0 || k.Space == store.Variants {
		return k.Base, nil
	}
	var r entry.Record
	if err := op.group.Store.ReadLatest(ctx, k.Key, nil, &r); err != nil || !r.HasValue() || r.Restored {
		return 0, nil
	}
	return r.Lineage(), r.Parsed.Tags
}

// lineageOf returns the lineage for a flight's entry, which has the given tags.
func lineageOf(f *attempt, tags []entry.Tag) uint64 {
	// An Invalidate of a tag that only the old entry had would no longer end the variants.
	for _, tag := range f.Data.lineageTags {
		if !slices.Contains(tags, tag) {
			return 0
		}
	}
	// Increment keeps an integer's metadata, and so would not end them either.
	if r := f.Data.result; f.Data.lineage != 0 && f.Key.Space == store.Entries && r.Format == store.JSON {
		if _, err := strconv.ParseInt(string(r.Value), 10, 64); err == nil {
			return 0
		}
	}
	return f.Data.lineage
}

// endIfObsolete ends a lease whose result could never be read, so that nobody
// waits for it. It reports whether the lease still stands.
func (op *Op) endIfObsolete(ctx context.Context, key store.Key, lease store.Lease, lineage uint64) (stands bool, err error) {
	var meta entry.Meta
	meta.Parse(lease.Meta)
	if meta.Kind == entry.Unreadable {
		return true, nil
	}
	if meta.Lineage == lineage {
		stands, err = op.group.Store.ExtendTags(ctx, key.Scope, meta.Tags, store.Extension{})
	}
	if !stands && err == nil {
		_, err = op.group.Store.Release(WithoutCancel(ctx), key, lease.Token)
	}
	return stands, err
}

// maxWaits is how many of a batch's leases are waited for at once.
const maxWaits = 128

// waitRemote waits for the leases of other processes to end. A flight whose
// lease has not ended in time is left to load without one.
func (op *Op) waitRemote(ctx context.Context) {
	waiting := slices.DeleteFunc(slices.Clone(op.led), func(f *attempt) bool { return f.Data.state != blocked })
	if len(waiting) == 0 {
		return
	}
	g, callDeadline := op.group, op.waitDeadline()
	background.Each(len(waiting), maxWaits, func(i int) {
		f := waiting[i]
		token := f.Data.token.Load()
		deadline := g.sightings.first(sighting{f.Key, token}).Add(g.LockWait)
		if callDeadline.Before(deadline) {
			deadline = callDeadline
		}
		patience, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()

		err := g.Store.Await(patience, f.Key, token)
		if ctx.Err() != nil {
			return
		}
		if err != nil && patience.Err() != nil {
			var lease store.Lease
			if lease, err = g.Store.Holder(ctx, f.Key); err == nil && lease.Token == token {
				f.Data.state = noLease
				return
			}
		}
		g.sightings.drop(sighting{f.Key, token})
		if err != nil {
			op.goWithoutLease(ctx, f, err)
		} else {
			finish(g, f)
		}
	})
}

// sightings records when this process first met each lease that blocks it. All
// its callers together then wait LockWait for a stopped holder, and not each in turn.
type sightings struct {
	mu    sync.Mutex
	times map[sighting]time.Time
	sweep int // the size at which old sightings are dropped
}

type sighting struct {
	key   store.Key
	token uint64
}

func (s *sightings) first(lease sighting) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, ok := s.times[lease]; ok {
		return at
	}
	if s.times == nil {
		s.times = map[sighting]time.Time{}
	}
	now := time.Now()
	if len(s.times) >= s.sweep {
		maps.DeleteFunc(s.times, func(_ sighting, at time.Time) bool { return now.Sub(at) > 10*time.Minute })
		s.sweep = 2*len(s.times) + 64
	}
	s.times[lease] = now
	return now
}

func (s *sightings) drop(lease sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.times, lease)
}

// leaseTerm is how long a lease is taken for at a time. A batch gets longer,
// since taking or renewing all of its leases takes time too.
func (op *Op) leaseTerm() time.Duration {
	if op.group.leaseTerm == 0 {
		return op.limit()
	}
	return min(op.group.leaseTerm+time.Duration(len(op.keys)-1)*time.Millisecond, op.limit())
}

// renewalTerm is how long the load holds its leases and tags at a time. Tags are
// held no longer than the entry would hold them, or they would crowd out entries.
func (op *Op) renewalTerm() time.Duration {
	if len(op.call.Tags) == 0 {
		return op.leaseTerm()
	}
	return min(op.leaseTerm(), max(op.call.TTL, entry.TagMargin))
}

// startRenewal renews the leases and their tags until the load ends or reaches its limit.
func (op *Op) startRenewal(ctx context.Context) {
	term := op.renewalTerm()
	if term == op.limit() || !slices.ContainsFunc(op.led, holdsLease) {
		return
	}
	held := slices.DeleteFunc(slices.Clone(op.led), func(f *attempt) bool { return !holdsLease(f) })
	ctx, cancel := context.WithCancel(WithoutCancel(ctx))
	limit, leaseTerm := op.limit(), op.leaseTerm() // a late renewal must not look at the call
	first := time.AfterFunc(term/3, func() {
		s := op.group.Store
		for {
			left := limit - op.begun.Elapsed()
			if left < time.Millisecond || op.group.Background.Closed() {
				return
			}
			// A renewal that fails costs only the storing of the result.
			_, _ = s.ExtendTags(ctx, op.scope, op.tags, store.Extension{TTL: term})
			s.Each(len(held), func(i int) { _, _ = s.Renew(ctx, held[i].Key, held[i].Data.token.Load(), min(leaseTerm, left)) })
			if !pause.For(ctx, term/3) {
				return
			}
		}
	})
	op.stopRenewal = func() {
		if first.Stop() {
			op.stopRenewal = nil // no renewal has begun, so none can still read op
		}
		cancel()
	}
}

func (op *Op) extension(ttl time.Duration) store.Extension {
	return store.Extension{TTL: ttl, Pin: op.call.Pinned, Reserved: op.call.Pinned}
}

// lateTags returns the versions of tags that were known only from a result, and
// whether it is certain that none was invalidated during the load.
//
// Every Invalidate deletes entry.AnyTag first. So if that is unchanged after the
// versions are read, any Invalidate that is under way will end those versions.
// Failing that, a tag's record that is older than the load proves as much.
func (op *Op) lateTags(ctx context.Context, names []string, ttl time.Duration) ([]entry.Tag, bool, error) {
	s := op.group.Store
	// If this result is kept out, its tags must outlast the next load to vouch for that.
	tags, err := s.EnsureTags(ctx, op.scope, names, op.extension(max(ttl, 2*op.begun.Elapsed())))
	if err != nil {
		return nil, false, err
	}
	asked := time.Now()
	if valid, err := s.ExtendTags(ctx, op.scope, op.anyTag, store.Extension{}); valid || err != nil {
		return tags, valid, err
	}
	// A store tells the time of a write only to within its tick and a round trip.
	slack := 5*time.Millisecond + 2*time.Since(asked)
	begun := store.Now().Add(-op.begun.Elapsed() - slack)
	for _, tag := range tags {
		e, found, err := s.Peek(ctx, entry.TagKey(op.scope, tag.Name))
		if err != nil || !found || e.Version != tag.Version || e.Written >= begun {
			return nil, false, err
		}
	}
	return tags, true, nil
}
