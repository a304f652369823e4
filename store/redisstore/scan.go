package redisstore

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

// scanCount is how many keys of any app one SCAN looks at.
const scanCount = 1000

var errStopped = errors.New("the caller has seen enough")

// Scan implements store.Store.
func (s *Store) Scan(ctx context.Context, space store.Space, scope store.Scope, prefix string) iter.Seq2[store.Listing, error] {
	return func(yield func(store.Listing, error) bool) {
		wanted := func(key store.Key) bool {
			return key.Space == space && scope.Contains(key.Scope) && strings.HasPrefix(key.Name, prefix)
		}
		err := s.walk(ctx, s.keys.pattern(space, scope), space == store.Locks, wanted, func(keys []store.Key, names []string) error {
			var stopped error
			err := s.readByScript(ctx, "describe", names, func(i int, r record) {
				if stopped == nil && !yield(store.Listing{Key: keys[i], Entry: r.entry(nil), Size: r.size}, nil) {
					stopped = errStopped
				}
			})
			return errors.Join(stopped, err)
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(store.Listing{}, err)
		}
	}
}

// Flush implements store.Store.
func (s *Store) Flush(ctx context.Context, scope store.Scope) error {
	// Leases go first. A load that ended during a single pass could put its
	// entry where the scan has been already. Tags have no leases.
	for _, pass := range [...]struct {
		space  store.Space
		leases bool
	}{{store.Entries, true}, {store.Variants, true}, {store.Entries, false}, {store.Variants, false}, {store.Tags, false}, {store.Limits, false}} {
		wanted := func(key store.Key) bool { return key.Space == pass.space && scope.Contains(key.Scope) }
		err := s.walk(ctx, s.keys.pattern(pass.space, scope), pass.leases, wanted, func(keys []store.Key, _ []string) error {
			return s.remove(ctx, "flush", keys)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// walk visits, a page at a time, the wanted keys whose entries match a pattern.
// It finds them by their leases, if asked. The names are the Redis keys found.
func (s *Store) walk(ctx context.Context, pattern string, leases bool, wanted func(store.Key) bool, visit func(keys []store.Key, names []string) error) error {
	parse := s.keys.parse
	if leases {
		parse, pattern = s.keys.parseLease, s.keys.leasePrefix()+pattern
	}
	for page, err := range s.link.scan(ctx, pattern) {
		var keys []store.Key
		var names []string
		for _, name := range page {
			if key, ok := parse(name); ok && wanted(key) {
				keys, names = append(keys, key), append(names, name)
			}
		}
		if err == nil {
			err = visit(keys, names)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scan goes through each master in turn, since a cursor belongs to one server.
func (l *link) scan(ctx context.Context, pattern string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		masters, err := guarded(ctx, l, l.masters)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, master := range masters {
			for cursor, more := uint64(0), true; more; more = cursor != 0 {
				reply, err := guarded(ctx, l, func(ctx context.Context) (*redis.ScanCmd, error) {
					reply := master.Scan(ctx, cursor, pattern, scanCount)
					return reply, reply.Err()
				})
				var page []string
				if err == nil {
					page, cursor = reply.Val()
				}
				if !yield(page, err) || err != nil {
					return
				}
			}
		}
	}
}
