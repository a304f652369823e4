package redisstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/pause"
)

// router finds the server that has a key. On a cluster that only chooses the
// queue and the breaker: the cluster client still follows redirections.
type router struct {
	store    *Store
	database atomic.Pointer[string]
	single   *server // nil on a cluster

	cluster    *redis.ClusterClient
	slotsKnown chan struct{}         // closed once the client has a map of the slots
	slotsLate  context.Context       // ends when callers stop waiting for that map
	slotsError atomic.Pointer[error] // why there is none
	mu         sync.RWMutex
	servers    map[*redis.Client]*server
}

// connectSteps is how many round trips it takes to connect and ask one thing.
const connectSteps = 5

func (r *router) start(s *Store) {
	r.store = s
	database := cmp.Or(s.URL(), rand.Text())
	r.database.Store(&database)
	switch client := s.client.(type) {
	case *redis.Client:
		r.single = newServer(s, client)
		r.single.start()
	case *redis.ClusterClient:
		r.cluster = client
		r.servers = map[*redis.Client]*server{}
		r.slotsKnown = make(chan struct{})
		late, giveUp := context.WithTimeout(s.background.Context(), connectSteps*s.options.Timeout)
		r.slotsLate = late
		// Close does not wait for this, as a cluster client cannot be interrupted.
		go r.loadSlots(giveUp)
	}
}

func (r *router) loadSlots(giveUp context.CancelFunc) {
	ctx := r.store.background.Context()
	for {
		_, err := r.cluster.MasterForKey(ctx, "")
		if err == nil {
			close(r.slotsKnown)
			return
		}
		r.slotsError.Store(&err)
		giveUp()
		if !pause.For(ctx, reconnectAfter) {
			return
		}
	}
}

// awaitSlots returns nil once the cluster client can route without asking.
func (r *router) awaitSlots(ctx context.Context) error {
	if isClosed(r.slotsKnown) {
		return nil
	}
	select {
	case <-r.slotsKnown:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-r.slotsLate.Done():
	}
	if err := r.slotsError.Load(); err != nil {
		return unavailable(*err)
	}
	return unavailable(errors.New("no node of the cluster has answered"))
}

// serverOf returns the server that has a Redis key.
func (r *router) serverOf(ctx context.Context, key string) (*server, error) {
	if r.single != nil {
		return r.single, nil
	}
	if err := r.awaitSlots(ctx); err != nil {
		return nil, err
	}
	node, err := r.cluster.MasterForKey(ctx, key)
	if err != nil {
		return nil, unavailable(err)
	}
	return r.serverFor(node), nil
}

func (r *router) serverFor(node *redis.Client) *server {
	r.mu.RLock()
	s := r.servers[node]
	r.mu.RUnlock()
	if s != nil {
		return s
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s = r.servers[node]
	if s == nil {
		s = newServer(r.store, node)
		r.servers[node] = s
		s.start()
	}
	return s
}

// known returns the servers that have been used.
func (r *router) known() []*server {
	if r.single != nil {
		return []*server{r.single}
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.servers))
}

// masters returns the servers that have slots, as far as the client knows.
func (r *router) masters(ctx context.Context) ([]*server, error) {
	if r.single != nil {
		return []*server{r.single}, nil
	}
	if err := r.awaitSlots(ctx); err != nil {
		return nil, err
	}
	// ForEachMaster would first ask a node, which may be frozen, and in later
	// versions it lists dead masters that have been replaced.
	var masters []*server
	var last *redis.Client
	for _, key := range keyForEachSlot() {
		node, err := r.cluster.MasterForKey(ctx, key)
		if err != nil || node == last {
			continue // a slot that nobody has holds no keys
		}
		last = node
		if !slices.ContainsFunc(masters, func(s *server) bool { return s.node == node }) {
			masters = append(masters, r.serverFor(node))
		}
	}
	if masters == nil {
		return nil, unavailable(errors.New("no node of the cluster has a slot"))
	}
	return masters, nil
}

// keyForEachSlot returns the first 16,384 strings of two bytes, which the
// cluster's CRC happens to spread over all of its slots.
var keyForEachSlot = sync.OnceValue(func() []string {
	keys := make([]string, 16384)
	for i := range keys {
		keys[i] = string([]byte{byte(i >> 8), byte(i)})
	}
	return keys
})

// retireIfReplaced forgets a cluster's server that no longer has slots, and
// reports whether it did. It also has the client look for a failover.
func (r *router) retireIfReplaced(s *server) bool {
	if r.cluster == nil {
		return false
	}
	ctx := r.store.background.Context()
	masters, err := r.masters(ctx)
	r.cluster.ReloadState(ctx)
	if err != nil || slices.Contains(masters, s) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.servers, s.node)
	return true
}

// epochOf returns the epoch in which to use a Redis key, once it is ready.
func (s *Store) epochOf(ctx context.Context, key string) (*epoch, error) {
	server, err := s.router.serverOf(ctx, key)
	if err != nil {
		return nil, err
	}
	return server.ready(ctx)
}

// eachMaster calls f for one master after another, and stops at an error.
func (s *Store) eachMaster(ctx context.Context, f func(*epoch) error) error {
	if err := s.admit(ctx); err != nil {
		return err
	}
	masters, err := s.router.masters(ctx)
	if err != nil {
		return err
	}
	for _, server := range masters {
		e, err := server.ready(ctx)
		if err != nil {
			return err
		}
		if err := f(e); err != nil {
			return err
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
