package larder_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/larder/larder"
)

type Plan struct {
	Name  string
	Seats int
}

func loadPlan(context.Context) (Plan, error) { return Plan{Name: "team", Seats: 20}, nil }

func newCache() *larder.Cache {
	cache, err := larder.New(nil, larder.Options{})
	check(err)
	return cache
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func ExampleNew() {
	cache, err := larder.New(nil, larder.Options{LockWait: time.Second}) // nil: private to this process
	check(err)
	fmt.Println(cache.Close())
	// Output: <nil>
}

func ExampleCache_Close() {
	ctx, cache := context.Background(), newCache()

	check(cache.Close())
	_, _, err := larder.Get[string](ctx, cache, "motd")
	fmt.Println(errors.Is(err, larder.ErrClosed))
	// Output: true
}

func ExampleGet() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "plan:42", Plan{Name: "team", Seats: 20}, time.Hour))

	plan, found, err := larder.Get[Plan](ctx, cache, "plan:42")
	check(err)
	fmt.Println(plan, found)
	// Output: {team 20} true
}

func ExampleSet() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "motd", "Hello", larder.Forever))
	fmt.Println(larder.Get[string](ctx, cache, "motd"))
	// Output: Hello true <nil>
}

func ExampleAdd() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	fmt.Println(larder.Add(ctx, cache, "owner", "worker 1", time.Minute))
	fmt.Println(larder.Add(ctx, cache, "owner", "worker 2", time.Minute))
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleCache_Delete() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "plan:42", Plan{Name: "team"}, time.Hour))
	check(cache.Delete(ctx, "plan:42"))
	fmt.Println(larder.Get[Plan](ctx, cache, "plan:42"))
	// Output: { 0} false <nil>
}

func ExampleCache_GetBytes() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "page:/", []byte("<h1>Jam</h1>"), time.Minute))

	buffer := make([]byte, 0, 4096) // reuse it, and a read allocates nothing
	page, found, err := cache.GetBytes(ctx, "page:/", buffer)
	fmt.Println(string(page), found, err)
	// Output: <h1>Jam</h1> true <nil>
}

func ExampleGetMany() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.SetMany(ctx, cache, map[string]int{"stock:jam": 3, "stock:tea": 0}, time.Minute))
	fmt.Println(larder.GetMany[int](ctx, cache, []string{"stock:jam", "stock:tea", "stock:oil"}))
	// Output: map[stock:jam:3 stock:tea:0] <nil>
}

func ExampleSetMany() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	prices := map[string]int{"price:jam": 450, "price:tea": 300}
	check(larder.SetMany(ctx, cache, prices, time.Hour, larder.Tags("prices")))
	fmt.Println(larder.Get[int](ctx, cache, "price:tea"))
	// Output: 300 true <nil>
}

func ExampleReadOnly() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "rates", map[string]float64{"EUR": 0.92}, time.Hour))

	rates, _, err := larder.Get[map[string]float64](ctx, cache, "rates", larder.ReadOnly())
	fmt.Println(rates["EUR"], err) // other callers share this map, so do not change it
	// Output: 0.92 <nil>
}

func ExampleNewCodec() {
	ctx := context.Background()

	type Secret struct{ key []byte }
	secrets := larder.NewCodec(
		func(s *Secret) ([]byte, error) { return s.key, nil },
		func(b []byte, s *Secret) error { s.key = b; return nil },
	)
	cache, err := larder.New(nil, larder.Options{Codecs: []larder.Codec{secrets}})
	check(err)
	defer cache.Close()

	check(larder.Set(ctx, cache, "signing", &Secret{key: []byte("k1")}, time.Hour))
	secret, _, err := larder.Get[*Secret](ctx, cache, "signing")
	fmt.Println(string(secret.key), err)
	// Output: k1 <nil>
}

func ExampleCache_Scope() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	acme, globex := cache.Scope("tenant", "acme"), cache.Scope("tenant", "globex")
	check(larder.Set(ctx, acme, "seats", 20, time.Hour))

	fmt.Println(larder.Get[int](ctx, acme, "seats"))
	fmt.Println(larder.Get[int](ctx, globex, "seats"))
	// Output:
	// 20 true <nil>
	// 0 false <nil>
}

func ExampleCache_Flush() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	tenant := cache.Scope("tenant", "acme")
	check(larder.Set(ctx, tenant, "plan", "team", time.Hour))
	check(tenant.Flush(ctx))
	_, found, err := larder.Get[string](ctx, tenant, "plan")
	fmt.Println(found, err)
	// Output: false <nil>
}

func ExampleCache_Invalidate() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "plan:42", "team", time.Hour, larder.Tags("billing")))
	check(larder.Set(ctx, cache, "invoice:7", "paid", time.Hour, larder.Tags("billing")))

	check(cache.Invalidate(ctx, "billing"))
	fmt.Println(larder.GetMany[string](ctx, cache, []string{"plan:42", "invoice:7"}))
	// Output: map[] <nil>
}

func ExampleTags() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "menu", "jam, tea", time.Hour, larder.Tags("products", "layout")))
	check(cache.Invalidate(ctx, "layout")) // any one of its tags removes an entry
	_, found, err := larder.Get[string](ctx, cache, "menu")
	fmt.Println(found, err)
	// Output: false <nil>
}

func ExampleCache_Named() {
	ctx := context.Background()

	cache, err := larder.New(nil, larder.Options{Observe: func(_ context.Context, e larder.Event) {
		fmt.Println(e.Name, e.Op, e.Outcome)
	}})
	check(err)
	defer cache.Close()

	plans := cache.Named("plans")
	for range 2 {
		_, err := larder.Remember(ctx, plans, "plan:42", time.Hour, loadPlan)
		check(err)
	}
	// Output:
	// plans remember loaded
	// plans remember hit
}

func ExampleCache_Stats() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	for range 3 {
		_, err := larder.Remember(ctx, cache, "plan:42", time.Hour, loadPlan)
		check(err)
	}
	stats, err := cache.Stats(ctx)
	fmt.Println(stats.Hits, stats.Misses, stats.Loads, stats.Entries, err)
	// Output: 2 1 1 1 <nil>
}

func ExampleCache_Inspect() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "plan:42", Plan{Name: "team", Seats: 20}, time.Hour, larder.Tags("billing")))

	entry, _, err := cache.Inspect(ctx, "plan:42")
	fmt.Println(entry.JSON, entry.Tags, entry.TTL.Round(time.Minute), err)
	// Output: {"Name":"team","Seats":20} [billing] 1h0m0s <nil>
}

func ExampleCache_Keys() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.SetMany(ctx, cache, map[string]int{"stock:jam": 3, "price:jam": 450}, time.Hour))
	for info, err := range cache.Keys(ctx, "stock:") {
		fmt.Println(info.Key, err)
	}
	// Output: stock:jam <nil>
}

func ExampleCache_AllKeys() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache.Scope("tenant", "acme"), "plan", "team", time.Hour))
	for info, err := range cache.AllKeys(ctx, "") {
		fmt.Println(info.Scope, info.Key, err)
	}
	// Output: [tenant acme] plan <nil>
}
