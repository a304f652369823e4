package redisstore

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

const (
	// scanCount is how many keys of any app one SCAN looks at.
	scanCount = 1000

	// describeBytes is how much of a record is read for its header and meta. The
	// few with a longer meta are read again.
	describeBytes = 512
)

var errStopped = errors.New("the caller has seen enough")

// foundKey is a Redis key that holds an entry or a lease.
type foundKey struct {
	store.Key
	name    string // the Redis key
	isLease bool
}

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, space store.Space, scope store.Scope, prefix string) iter.Seq2[store.Listing, error] {
	pattern, wantsLeases := s.keys.pattern(space, scope), space == store.Locks
	if wantsLeases {
		pattern = s.keys.leasePrefix() + pattern
	}
	wanted := func(k foundKey) bool {
		return k.isLease == wantsLeases && k.Space == space && scope.Contains(k.Scope) && strings.HasPrefix(k.Name, prefix)
	}
	return func(yield func(store.Listing, error) bool) {
		err := s.eachMaster(ctx, func(e *epoch) error {
			return e.walk(ctx, pattern, wanted, func(keys []foundKey) error {
				listings, err := e.describe(ctx, keys)
				for _, listing := range listings {
					if listing.Version != 0 && !yield(listing, nil) {
						return errStopped
					}
				}
				return err
			})
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(store.Listing{}, err)
		}
	}
}

// walk visits the wanted keys that match a pattern, a page at a time.
func (e *epoch) walk(ctx context.Context, pattern string, wanted func(foundKey) bool, visit func([]foundKey) error) error {
	for cursor := uint64(0); ; {
		keys, next, err := e.scanPage(ctx, cursor, pattern, wanted)
		if err != nil {
			return err
		}
		if err := visit(keys); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

func (e *epoch) scanPage(ctx context.Context, cursor uint64, pattern string, wanted func(foundKey) bool) (keys []foundKey, next uint64, err error) {
	reply, err := ask(ctx, e, func(ctx context.Context, pipe redis.Pipeliner) *redis.ScanCmd {
		return pipe.Scan(ctx, cursor, pattern, scanCount)
	})
	if err != nil {
		return nil, 0, err
	}
	names, next := reply.Val()
	for _, name := range names {
		k := foundKey{name: name, isLease: strings.HasPrefix(name, e.store.keys.leasePrefix())}
		var ok bool
		if k.isLease {
			k.Key, ok = e.store.keys.parseLease(name)
		} else {
			k.Key, ok = e.store.keys.parse(name)
		}
		if ok && wanted(k) {
			keys = append(keys, k)
		}
	}
	return keys, next, nil
}

// describe returns a listing for each key. One with no live record has version 0.
func (e *epoch) describe(ctx context.Context, keys []foundKey) ([]store.Listing, error) {
	if err := e.ensureHealth(); err != nil {
		return nil, err
	}
	texts, err := e.readStarts(ctx, keys, describeBytes)
	if err != nil {
		return nil, err
	}
	listings := make([]store.Listing, len(keys))
	now := e.clock.now()
	for i, text := range texts {
		var r record
		limit := describeBytes
		if needed := describedSize(text); len(text) == limit && needed > limit {
			again, err := e.readStarts(ctx, keys[i:i+1], needed)
			if err != nil {
				return nil, err
			}
			text, limit = again[0], needed
		}
		if r.parse(text, now) && (r.isWhole() || len(text) == limit) {
			r.value = ""
			listings[i] = store.Listing{Key: keys[i].Key, Entry: r.entry(nil), Size: r.size}
			listings[i].Value = nil
		}
	}
	return listings, nil
}

// describedSize returns how many bytes of a record tell all but its value.
func describedSize(text string) int {
	if len(text) < headerSize {
		return 0
	}
	metaSize, _ := parseField(text[metaSizeAt:headerSize]) // 0 for a foreign key
	return headerSize + 2*int(metaSize) + 1 + len(packedMark)
}

// readStarts returns the first bytes of each key, or "" for one of another type.
func (e *epoch) readStarts(ctx context.Context, keys []foundKey, bytes int) ([]string, error) {
	replies, err := askEach(ctx, e, keys, func(ctx context.Context, pipe redis.Pipeliner, name string) *redis.StringCmd {
		return pipe.GetRange(ctx, name, 0, int64(bytes-1))
	})
	texts := make([]string, len(replies))
	for i, reply := range replies {
		texts[i] = reply.Val()
	}
	return texts, err
}

// ask sends one command to this very server.
func ask[C redis.Cmder](ctx context.Context, e *epoch, command func(context.Context, redis.Pipeliner) C) (C, error) {
	var reply C
	err := e.exchange(ctx, func(ctx *stepContext) error {
		pipe := e.view.Pipeline()
		reply = command(ctx, pipe)
		return cmp.Or(exec(ctx, pipe), reply.Err())
	})
	if err != nil {
		return *new(C), err // the exchange may still be writing to reply
	}
	return reply, nil
}

// askEach sends one command for each key, in one round trip.
func askEach[C redis.Cmder](ctx context.Context, e *epoch, keys []foundKey, command func(context.Context, redis.Pipeliner, string) C) ([]C, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	replies := make([]C, len(keys))
	err := e.exchange(ctx, func(ctx *stepContext) error {
		pipe := e.sender.Pipeline()
		for i, key := range keys {
			replies[i] = command(ctx, pipe, key.name)
		}
		if err := exec(ctx, pipe); err != nil {
			return err
		}
		for _, reply := range replies {
			if err := reply.Err(); err != nil && !hasCode(err, "WRONGTYPE") {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return replies, nil
}
