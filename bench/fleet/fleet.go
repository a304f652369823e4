// Package fleet measures the Redis and tiered stores, on a server of its own.
package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/tiered"
)

// Redis times hits and the spread of a delete.
func Redis() {
	r := newRig()
	defer r.close()
	measure.SpeedTable("Redis: a hit on a small struct")
	r.redisHit(64, func(work string, ours measure.Nanos, peer string, theirs measure.Nanos) {
		measure.SpeedRow(work, ours, peer, theirs, 2)
	})
	r.tieredHit()
	measure.CostTable("Redis: one caller")
	r.redisHit(1, func(work string, ours measure.Nanos, peer string, theirs measure.Nanos) {
		measure.CostRow(work, ours, peer, theirs, 1.1)
	})
	r.deletes()
}

// Batches times the reads that ask Redis for several keys.
func Batches() {
	r := newRig()
	defer r.close()
	measure.SpeedTable("Redis: reads of several keys, one caller")
	r.getMany()
	r.taggedGet()
}

// Writes times what changes Redis.
func Writes() {
	r := newRig()
	defer r.close()
	measure.SpeedTable("Redis: writes")
	r.set(64, 1.2)
	r.set(1, 0.6)
	r.miss()
	r.increment()
	r.largeSet()
}

const ttl = time.Hour

var ctx = context.Background()

type plan struct {
	ID     int64
	Name   string
	Seats  int
	Active bool
}

var value = plan{ID: 12345, Name: "business", Seats: 200, Active: true}

// order is a sequence of keys to visit.
type order [1 << 18]string

func (o *order) at(i int) string { return o[uint(i)%uint(len(o))] }

// rig is the server, the keys, and what was opened on them.
type rig struct {
	server  *testredis.Server
	addr    string
	keys    []string
	closers []func() error

	single, uniform, zipf *order
}

func newRig() *rig {
	server := measure.Must(testredis.Launch())
	r := &rig{server: server, addr: server.Addr, single: new(order), uniform: new(order), zipf: new(order)}
	for i := range 10_000 {
		r.keys = append(r.keys, fmt.Sprintf("plan:%011d", i))
	}
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, uint64(len(r.keys)-1))
	for i := range r.zipf {
		r.single[i], r.uniform[i], r.zipf[i] = r.keys[0], r.keys[i%len(r.keys)], r.keys[ranks.Uint64()]
	}
	return r
}

func (r *rig) close() {
	defer r.server.Stop()
	for i := len(r.closers) - 1; i >= 0; i-- {
		measure.Check(r.closers[i]())
	}
}

// client has the default options. Each contender gets its own.
func (r *rig) client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: r.addr})
	r.closers = append(r.closers, client.Close)
	return client
}

func (r *rig) far() *redisstore.Store {
	return measure.Must(redisstore.New(r.client(), "bench", redisstore.Options{}))
}

func (r *rig) onRedis() *larder.Cache {
	c := measure.Must(larder.New(r.far(), larder.Options{}))
	r.closers = append(r.closers, c.Close)
	return c
}

// onHost returns a tiered cache with a table of its own.
func (r *rig) onHost() *larder.Cache {
	near := measure.Must(shm.Open(fmt.Sprintf("bench-%d-%d", os.Getpid(), len(r.closers)), shm.Options{}))
	c := measure.Must(larder.New(measure.Must(tiered.New(near, r.far(), tiered.Options{})), larder.Options{}))
	r.closers = append(r.closers, c.Close)
	return c
}
