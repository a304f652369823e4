package redisstore

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// sweepPass is what one pass has learnt.
type sweepPass struct {
	store *Store
	token uint64 // of sweepLease
	began micros

	seen, removed int
	watched       int // records that may need a later pass
	foreverTags   int

	usedTags   tagFilter
	longestTTL time.Duration // among the entries that Redis expires, whose tags are not read
}

func (s *Store) newSweepPass() *sweepPass {
	return &sweepPass{store: s, began: monotonic(), usedTags: tagFilter{seed: maphash.MakeSeed()}}
}

// walk visits the keys that match a pattern on each master. After each page it renews
// the sweeper's lease, and pauses.
func (p *sweepPass) walk(ctx context.Context, masters []*server, pattern string, visit func(context.Context, *epoch, []foundKey) error) error {
	for _, server := range masters {
		e, err := server.ready(ctx)
		if err != nil {
			return err
		}
		start := time.Now()
		err = e.walk(ctx, pattern, isAnyKey, func(keys []foundKey) error {
			if err := visit(ctx, e, keys); err != nil {
				return err
			}
			rest := min(pagePauseFactor*time.Since(start), shortestRest)
			_, err := p.store.Renew(ctx, sweepLease, p.token, leaseTerm)
			pause.For(ctx, rest)
			start = time.Now()
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutTTL returns the keys that Redis will not expire. Asking does not count as
// a use of the others, as reading them would.
func (p *sweepPass) withoutTTL(ctx context.Context, e *epoch, keys []foundKey) ([]foundKey, error) {
	ttls, err := askEach(ctx, e, keys, func(ctx context.Context, pipe redis.Pipeliner, name string) *redis.DurationCmd {
		return pipe.PTTL(ctx, name)
	})
	const noTTL = -1 // as go-redis reports it
	var lasting []foundKey
	for i, ttl := range ttls {
		switch k := keys[i]; {
		case ttl.Val() == noTTL:
			lasting = append(lasting, k)
		case k.Space.HoldsValues():
			p.longestTTL = max(p.longestTTL, ttl.Val())
		}
	}
	return lasting, err
}

// sweepEntries removes those of a page's records that have expired or been invalidated.
func (p *sweepPass) sweepEntries(ctx context.Context, e *epoch, keys []foundKey) error {
	p.seen += len(keys)
	keys, err := p.withoutTTL(ctx, e, keys)
	if err != nil {
		return err
	}
	listings, err := e.describe(ctx, keys)
	if err != nil {
		return err
	}
	var removals []*operation
	var tagged []store.Listing
	for i, k := range keys {
		listing := listings[i]
		switch {
		case listing.Version == 0 && k.isLease:
			removals = append(removals, p.store.newOperation(verbReapLease, k.Key))
		case listing.Version == 0:
			removals = append(removals, p.store.newOperation(verbReap, k.Key))
		case listing.Expires != store.Never:
			p.watched++
		case k.Space == store.Tags:
			p.watched++
			p.foreverTags++
		}
		if k.Space.HoldsValues() && !k.isLease && len(listing.Meta) > 0 {
			tagged = append(tagged, listing)
		}
	}
	invalid, tagsErr := p.checkTags(ctx, tagged)
	for _, listing := range invalid {
		op := p.store.newOperation(verbDelete, listing.Key)
		op.term, op.isChore = conditionTerm(store.IfVersion, listing.Version), true
		removals = append(removals, op)
	}
	if err := e.runAll(ctx, removals); err != nil {
		return err
	}
	for _, op := range removals {
		if op.reply == replyYes {
			p.removed++
		}
	}
	return tagsErr
}

// checkTags returns the entries that have been invalidated, and records the tags
// of the others as used.
func (p *sweepPass) checkTags(ctx context.Context, listings []store.Listing) (invalid []store.Listing, err error) {
	var keys []store.Key
	metas := make([]entry.Meta, len(listings))
	for i, listing := range listings {
		metas[i].Parse(listing.Meta)
		if metas[i].Kind == entry.Unreadable {
			p.longestTTL = store.Forever // a later release's entry may need any tag
		}
		for _, tag := range metas[i].Tags {
			keys = append(keys, entry.TagKey(listing.Key.Scope, tag.Name))
		}
	}
	tags := map[store.Key]store.Entry{}
	if err := p.store.GetMany(ctx, keys, func(i int, e store.Entry) { tags[keys[i]] = e }); err != nil {
		return nil, err
	}
	for i, listing := range listings {
		isInvalidated := func(tag entry.Tag) bool {
			return tags[entry.TagKey(listing.Key.Scope, tag.Name)].Version != tag.Version
		}
		if slices.ContainsFunc(metas[i].Tags, isInvalidated) {
			invalid = append(invalid, listing)
			continue
		}
		for _, tag := range metas[i].Tags {
			key := entry.TagKey(listing.Key.Scope, tag.Name)
			p.usedTags.add(key)
			p.watched++
			if listing.Expires == store.Never && tags[key].Expires != store.Never {
				// Its writer was paused between extending the tag and writing the
				// entry, for so long that the tag was retired.
				if _, err := p.store.Extend(ctx, key, store.Extension{Version: tag.Version, TTL: store.Forever}); err != nil {
					return nil, err
				}
			}
		}
	}
	return invalid, nil
}

// retireTags takes two passes over a Forever tag that no entry needs: one marks
// it, and a later one has it expire with the last entry that might have it.
// Otherwise: a writer extends the tag, the scan passes the entry's place, the
// writer stores the entry, and the tag is taken for unused.
func (p *sweepPass) retireTags(ctx context.Context, e *epoch, keys []foundKey) error {
	keys, err := p.withoutTTL(ctx, e, keys)
	if err != nil {
		return err
	}
	var operations []*operation
	for _, k := range keys {
		if k.Space == store.Tags && !p.usedTags.mayHave(k.Key) {
			op := p.store.newOperation(verbRetire, k.Key)
			op.ttl = millis(max(entry.AddTTL(p.longestTTL, entry.TagMargin), leaseTerm))
			op.term = (monotonic() - p.began + microsOf(entry.TagMargin)).millisText()
			operations = append(operations, op)
		}
	}
	p.removed += len(operations)
	return e.runAll(ctx, operations)
}

// tagFilter is a set of tags in 1 MiB, which may hold some that were never added.
// Each pass has a new seed, so those differ from pass to pass.
type tagFilter struct {
	seed maphash.Seed
	bits []byte
}

const tagFilterBits = 8 << 20

func (f *tagFilter) add(key store.Key) {
	if f.bits == nil {
		f.bits = make([]byte, tagFilterBits/8)
	}
	bit := maphash.Comparable(f.seed, key) % tagFilterBits
	f.bits[bit/8] |= 1 << (bit % 8)
}

func (f *tagFilter) mayHave(key store.Key) bool {
	bit := maphash.Comparable(f.seed, key) % tagFilterBits
	return f.bits != nil && f.bits[bit/8]&(1<<(bit%8)) != 0
}
