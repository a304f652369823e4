// Package local measures the shm and memory stores.
package local

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/store/memory"
	"github.com/larder/larder/store/shm"
)

const ttl = time.Hour

var ctx = context.Background()

// keys is a set of keys, in both forms that peers want, and an order of visits.
type keys struct {
	strings []string
	bytes   [][]byte
	order   *[visits]int32
	label   string
}

const visits = 1 << 21

type distribution string

const (
	zipf    distribution = "Zipf"
	uniform distribution = "uniform"
)

// newKeys returns keys of one length that differ at the end.
func newKeys(n, length int, d distribution) *keys {
	return keysNamed(n, d, func(i int) string { return fmt.Sprintf("k%0*d", length-1, i) })
}

// realKey returns a key of 20 to 40 bytes that differs in the middle, as an
// application's do.
func realKey(i int) string {
	shapes := [...]string{"user:%07d:profile", "catalog:product:%d:price:eur", "tenant:acme:order:%d:summary:v2", "session:%08x:cart"}
	return fmt.Sprintf(shapes[i%len(shapes)], i)
}

func keysNamed(n int, d distribution, name func(i int) string) *keys {
	k := &keys{order: new([visits]int32), label: fmt.Sprintf("%s %s keys", count(n), d)}
	for i := range n {
		key := name(i)
		k.strings, k.bytes = append(k.strings, key), append(k.bytes, []byte(key))
	}
	random := rand.New(rand.NewPCG(1, 2))
	ranks, byRank := rand.NewZipf(random, 1.01, 1, uint64(n-1)), random.Perm(n)
	for i := range k.order {
		k.order[i] = random.Int32N(int32(n))
		if d == zipf {
			k.order[i] = int32(byRank[ranks.Uint64()])
		}
	}
	return k
}

func standardKeys() *keys { return newKeys(10_000, 16, zipf) }

func (k *keys) str(i int) string { return k.strings[k.order[i&(visits-1)]] }
func (k *keys) raw(i int) []byte { return k.bytes[k.order[i&(visits-1)]] }

func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// by ends the label of a row.
func by(goroutines int) string {
	if goroutines == 1 {
		return ", 1 goroutine"
	}
	return fmt.Sprintf(", %d goroutines", goroutines)
}

// randomBytes is not zeros, which the kernel would back with one shared page.
func randomBytes(n int) []byte {
	b := make([]byte, n)
	measure.Must(rand.NewChaCha8([32]byte{}).Read(b))
	return b
}

type flat struct {
	ID     int64
	Name   string
	Seats  int
	Active bool
}

type line struct {
	SKU      string
	Quantity int
	Cents    int64
}

type nested struct {
	ID       int64
	Customer flat
	Labels   []string
	Lines    []line
}

var (
	flatValue   = flat{ID: 12345, Name: "business", Seats: 200, Active: true}
	nestedValue = nested{
		ID: 7, Customer: flatValue, Labels: []string{"gift", "express", "paid"},
		Lines: []line{{"A-100", 1, 1999}, {"B-220", 3, 450}, {"C-305", 2, 12000}, {"D-410", 10, 99}, {"E-512", 1, 5400}},
	}
	mapValue = func() map[string]float64 {
		rates, random := map[string]float64{}, rand.New(rand.NewPCG(3, 4))
		for i := range 160 {
			rates[string([]byte{'A' + byte(i/26), 'A' + byte(i%26), 'X'})] = float64(random.IntN(1e8)) / 1e5
		}
		return rates
	}()
)

var tables int

func tableName() string {
	tables++
	return fmt.Sprintf("bench-%d-%d", os.Getpid(), tables)
}

func openTable(name string, o shm.Options) *larder.Cache {
	return measure.Must(larder.New(measure.Must(shm.Open(name, o)), larder.Options{}))
}

func newShm(size int64) *larder.Cache { return openTable(tableName(), shm.Options{Size: size}) }

func newMemory(items int) *larder.Cache {
	return measure.Must(larder.New(measure.Must(memory.New(memory.Options{MaxItems: items})), larder.Options{}))
}

func fill[V any](c *larder.Cache, k *keys, v V, opts ...larder.Option) *larder.Cache {
	for _, key := range k.strings {
		measure.Check(larder.Set(ctx, c, key, v, ttl, opts...))
	}
	return c
}
