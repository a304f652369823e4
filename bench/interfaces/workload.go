// Package interfaces measures every call that users make: the library on each
// store, the command, and the shop's endpoints.
package interfaces

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
)

const ttl = time.Hour

var ctx = context.Background()

// profile has no slice or map, so a peer that keeps the Go value gives each
// reader a copy of its own, as Larder does.
type profile struct {
	ID    int64
	Name  string
	Seats int
	Notes string
}

// workload is keys, a Zipf order of visits to them, and the value that they hold.
type workload struct {
	keys      []string
	order     [1 << 16]int32
	value     profile
	batchSize int
}

func newWorkload(keys, valueBytes, batchSize int) *workload {
	w := &workload{value: profile{ID: 12345, Name: "business", Seats: 200, Notes: strings.Repeat("n", valueBytes)}, batchSize: batchSize}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range keys {
		w.keys = append(w.keys, fmt.Sprintf("tenant:%d:user:%d:profile", random.IntN(1000), i))
	}
	ranks := rand.NewZipf(random, 1.01, 1, uint64(keys-1))
	for i := range w.order {
		w.order[i] = int32(ranks.Uint64())
	}
	return w
}

func (w *workload) key(i int) string { return w.keys[w.order[uint(i)%uint(len(w.order))]] }

func (w *workload) batch(i int) []string {
	return w.keys[i%(len(w.keys)/w.batchSize)*w.batchSize:][:w.batchSize]
}

func (w *workload) values(keys []string) map[string]profile {
	values := make(map[string]profile, len(keys))
	for _, key := range keys {
		values[key] = w.value
	}
	return values
}

func (w *workload) load(context.Context) (profile, error) { return w.value, nil }

func (w *workload) loadMany(_ context.Context, keys []string) (map[string]profile, error) {
	return w.values(keys), nil
}

// fill stores every key in c, and returns c.
func (w *workload) fill(c *larder.Cache) *larder.Cache {
	for i := range len(w.keys) / w.batchSize {
		measure.Check(larder.SetMany(ctx, c, w.values(w.batch(i)), ttl))
	}
	return c
}

var serial atomic.Int64

func freshKey() string { return strconv.FormatInt(serial.Add(1), 10) }

func found[V any](_ V, found bool, err error) { measure.Expect(found && err == nil) }

// rig is a Redis server, and what has been opened for one comparison.
type rig struct {
	server    *testredis.Server
	databases int
	closers   []func() error
}

func newRig() *rig { return &rig{server: measure.Must(testredis.Launch())} }

func (r *rig) close() {
	defer r.server.Stop()
	for i := len(r.closers) - 1; i >= 0; i-- {
		measure.Check(r.closers[i]())
	}
}

// client has the default options, and a database of its own.
func (r *rig) client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.server.Addr, DB: r.databases})
	r.databases++
	r.closers = append(r.closers, client.Close)
	return client
}

func (r *rig) redisStore() *redisstore.Store {
	return measure.Must(redisstore.New(r.client(), "bench"+freshKey(), redisstore.Options{}))
}

func (r *rig) cache(s store.Store, o larder.Options) *larder.Cache {
	c := measure.Must(larder.New(s, o))
	r.closers = append(r.closers, c.Close)
	return c
}

func newTable() *shm.Store {
	return measure.Must(shm.Open(fmt.Sprint("bench-", os.Getpid(), "-", freshKey()), shm.Options{}))
}
