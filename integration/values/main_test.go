//go:build linux

package values

import (
	"context"
	"reflect"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/tiered"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func constant[V any](v V) func(context.Context) (V, error) {
	return func(context.Context) (V, error) { return v, nil }
}

func get[V any](t *testing.T, c *larder.Cache, key string) V {
	t.Helper()
	v, found, err := larder.Get[V](ctx, c, key)
	if !found || err != nil {
		t.Fatalf("Get(%q) found %t, with error %v", key, found, err)
	}
	return v
}

// onEveryStore runs test with two caches on the same data, as two processes would have.
func onEveryStore(t *testing.T, o larder.Options, test func(t *testing.T, a, b *larder.Cache)) {
	server, dir := testredis.Start(t), t.TempDir()
	far := func(app string) *redisstore.Store {
		return must(redisstore.New(server.Client(t), app, redisstore.Options{Timeout: time.Minute}))
	}
	near := func() store.Store { return must(memory.New(memory.Options{})) }
	for name, open := range map[string]func() store.Store{
		"memory": sync.OnceValue(near),
		"shm":    func() store.Store { return must(shm.Open("values", shm.Options{Dir: dir, Size: 4 << 20})) },
		"redis":  func() store.Store { return far("plain") },
		"tiered": func() store.Store { return must(tiered.New(near(), far("tiered"), tiered.Options{})) },
	} {
		t.Run(name, func(t *testing.T) {
			a := must(larder.New(open(), o))
			defer a.Close()
			b := must(larder.New(open(), o))
			defer b.Close()
			test(t, a, b)
		})
	}
}

// versions returns v as the loading caller gets it, as another process does, and from that one's memo.
func versions[V any](t *testing.T, a, b *larder.Cache, key string, v V) []V {
	t.Helper()
	loaded, err := larder.Remember(ctx, a, key, time.Hour, constant(v))
	if err != nil {
		t.Fatal(err)
	}
	return []V{loaded, get[V](t, b, key), get[V](t, b, key)}
}

func survives[V any](t *testing.T, a, b *larder.Cache, key string, v V) {
	t.Helper()
	for _, got := range versions(t, a, b, key, v) {
		equal(t, got, v)
	}
}
