// Package redisstore is a store that every node of a fleet shares through
// Redis or Valkey: standalone, behind Sentinel, or a cluster.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

// Options configures a Store. The zero value gives the defaults.
type Options struct {
	// Timeout is the budget of one round trip, dialling and retries included,
	// whatever the client's own timeouts are. Once a round trip overruns it,
	// calls fail at once until Redis answers again. The default is 250 ms.
	Timeout time.Duration

	// Bytes is the largest encoded value. The default is 4 MiB.
	Bytes int
}

const (
	mostBytes = 500 << 20 // Redis refuses a string over 512 MiB
	leaseTerm = 3 * time.Second
)

// Store implements store.Store.
type Store struct {
	keys     keyspace
	options  Options
	link     *link
	waits    waits
	counters store.Counters
}

// A colon would nest one app's keys in another's, and other signs have a
// meaning in patterns and to a cluster.
var appName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// New returns a store whose keys start with app and a colon. The app's name is
// up to 64 letters, digits, '_', '.' and '-'. The client stays the caller's to
// close. Redis need not be up yet.
//
// New refuses a client that could give an answer that is out of date: a Ring,
// one that reads from replicas, and one with a client-side cache.
func New(client redis.UniversalClient, app string, o Options) (*Store, error) {
	o.Timeout = cmp.Or(o.Timeout, 250*time.Millisecond)
	o.Bytes = cmp.Or(o.Bytes, 4<<20)
	var err error
	switch {
	case !appName.MatchString(app):
		err = errors.New("the app's name must be 1 to 64 letters, digits, '_', '.' and '-'")
	case o.Timeout < time.Millisecond || o.Timeout > time.Hour:
		err = fmt.Errorf("option Timeout is %v; it must be from 1ms to 1h", o.Timeout)
	case o.Bytes < 0 || o.Bytes > mostBytes:
		err = fmt.Errorf("option Bytes is %d; it must be from 1 to %d", o.Bytes, mostBytes)
	default:
		err = checkClient(client, o.Timeout)
	}
	if err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	s := &Store{keys: keyspace(app + ":"), options: o, link: newLink(client, o.Timeout)}
	s.waits.leases = map[awaited]*wait{}
	return s, nil
}

func checkClient(client redis.UniversalClient, budget time.Duration) error {
	var replicas, caches bool
	switch c := client.(type) {
	case nil:
		return errors.New("the client is nil")
	case *redis.Client:
		if c == nil {
			return checkClient(nil, budget)
		}
		caches = hasClientCache(c.Options())
		replicas = isReplica(c, budget)
	case *redis.ClusterClient:
		if c == nil {
			return checkClient(nil, budget)
		}
		caches = hasClientCache(c.Options())
		replicas = c.Options().ReadOnly // RouteByLatency and RouteRandomly set it
	default:
		return fmt.Errorf("a %T may send one key to different servers; use a *redis.Client or a *redis.ClusterClient", client)
	}
	switch {
	case replicas:
		return errors.New("the client reads from replicas, which lag; connect to the master, without ReadOnly, ReplicaOnly, RouteByLatency or RouteRandomly")
	case caches:
		return errors.New("the client has a client-side cache, which lags; turn it off and use package tiered")
	}
	return nil
}

// hasClientCache looks the fields up by name, since older versions of go-redis
// do not have them.
func hasClientCache[T redis.Options | redis.ClusterOptions](options *T) bool {
	for _, name := range []string{"ClientSideCacheConfig", "ClientSideCache"} {
		if field := reflect.ValueOf(options).Elem().FieldByName(name); field.IsValid() && !field.IsZero() {
			return true
		}
	}
	return false
}

// isReplica asks the server, since a client's options do not show ReplicaOnly.
func isReplica(c *redis.Client, budget time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), budget)
	defer cancel()
	role, _ := obeyingDeadlines(c).Do(ctx, "role").Slice()
	return len(role) > 0 && role[0] == "slave"
}

// App returns the name that New was given.
func (s *Store) App() string { return string(s.keys[:len(s.keys)-1]) }

// Timeout returns the budget of a round trip.
func (s *Store) Timeout() time.Duration { return s.options.Timeout }

// Usage implements store.Store. It knows no sizes, but fails if Redis is down.
func (s *Store) Usage(ctx context.Context) (store.Usage, error) {
	return store.Usage{Counters: &s.counters}, s.read(ctx, []string{s.keys.channel()}, func(int, record) {})
}

// Traits implements store.Store.
func (s *Store) Traits() store.Traits {
	return store.Traits{Counters: &s.counters, LeaseTerm: leaseTerm, Remote: true}
}

// Close implements store.Store. It leaves the client open.
func (s *Store) Close() error {
	s.link.close()
	return nil
}
