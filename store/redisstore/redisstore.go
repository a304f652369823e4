package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/background"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/store"
)

// Options configures a Store. The zero value gives the defaults.
type Options struct {
	// Timeout is how long a server may leave this process without any answer,
	// whatever the client's own timeouts are. Calls for that server's keys then
	// fail at once until it answers again. The default is 250 ms.
	Timeout time.Duration

	// Bytes is the largest encoded value. The default is 4 MiB.
	Bytes int

	// Evictable allows locks, counters and pinned entries on a server that may
	// evict any key: one with a maxmemory and an allkeys-* policy. By default,
	// making one there is an error.
	Evictable bool
}

const (
	maxBytes  = 500 << 20 // Redis refuses a string over 512 MiB
	leaseTerm = 3 * time.Second

	// closePatience is the longest that Close waits for a server that is down.
	closePatience = time.Second
)

// Store implements store.Store.
type Store struct {
	shortcuts
	client     redis.UniversalClient
	keys       keyspace
	options    Options
	background *background.Group
	closed     atomic.Bool
	router     router
	backlog    backlog
	journal    journal
	versions   versions
	sizes      sizeGuesses
	sweeper    sweeper
	waits      waits
	watchers   watchers
	counters   store.Counters

	receiptMillis, channel string // for each header
}

type shortcuts = direct.Handle

// A colon would nest one app's keys in another's, and other signs have a
// meaning in patterns and to a cluster.
var appName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// New returns a store whose keys start with app and a colon. The app's name is
// up to 64 letters, digits, '_', '.' and '-'. The client stays the caller's to
// close. Redis need not be up yet: New waits for it no longer than Timeout.
//
// New refuses a client that could give an answer that is out of date: a Ring,
// one that reads from replicas, and one with a client-side cache.
func New(client redis.UniversalClient, app string, o Options) (*Store, error) {
	o.Timeout = cmp.Or(o.Timeout, 250*time.Millisecond)
	o.Bytes = cmp.Or(o.Bytes, 4<<20)
	if err := cmp.Or(checkOptions(app, o), checkClient(client)); err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	s := &Store{
		client:     client,
		keys:       keyspace(app + ":"),
		options:    o,
		background: background.NewGroup(context.Background()),
	}
	s.shortcuts = direct.ToRemote(s, nil, s.setMany)
	s.receiptMillis, s.channel = strconv.FormatInt(s.receiptTTL().Milliseconds(), 10), s.keys.channel()
	s.versions.init()
	s.router.start(s)
	if s.router.single != nil && s.router.single.turnsOutReplica() {
		s.background.Close(closePatience)
		return nil, fmt.Errorf("redisstore: %w", errReadsReplicas)
	}
	return s, nil
}

func checkOptions(app string, o Options) error {
	switch {
	case !appName.MatchString(app):
		return errors.New("the app's name must be 1 to 64 letters, digits, '_', '.' and '-'")
	case o.Timeout < time.Millisecond || o.Timeout > time.Hour:
		return fmt.Errorf("option Timeout is %v; it must be from 1ms to 1h", o.Timeout)
	case o.Bytes < 0 || o.Bytes > maxBytes:
		return fmt.Errorf("option Bytes is %d; it must be from 1 to %d", o.Bytes, maxBytes)
	}
	return nil
}

// App returns the name that New was given.
func (s *Store) App() string { return string(s.keys[:len(s.keys)-1]) }

// Timeout returns the option of that name, or its default.
func (s *Store) Timeout() time.Duration { return s.options.Timeout }

// admit returns why a call must not begin, or nil.
func (s *Store) admit(ctx context.Context) error {
	if s.closed.Load() {
		return store.ErrClosed
	}
	return ctx.Err()
}

// Usage implements store.Store. It knows no sizes, but fails if a master is down.
func (s *Store) Usage(ctx context.Context) (store.Usage, error) {
	err := s.eachMaster(ctx, func(e *epoch) error { return e.exchange(ctx, e.askTime) })
	return store.Usage{Counters: &s.counters}, err
}

// Traits implements store.Store.
func (s *Store) Traits() store.Traits {
	return store.Traits{Counters: &s.counters, MaxValue: s.options.Bytes, LeaseTerm: leaseTerm, Remote: true}
}

// closeTimeout is how long each of the last round trips may hold up Close.
func (s *Store) closeTimeout() time.Duration { return min(s.options.Timeout, closePatience) }

// Close implements store.Store. It first finishes the writes that are under way,
// and gives the backlog a last chance. It leaves the client open.
func (s *Store) Close() error {
	s.sweepOnClose() // it reads tags through the store, which must still be open
	if s.closed.Swap(true) {
		return nil
	}
	for _, server := range s.router.known() {
		server.current.Load().drainWrites()
	}
	s.backlog.awaitEmpty(s.closeTimeout())
	s.background.Close(closePatience)
	return nil
}
