package larder_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/larder/larder"
)

func newCache() *larder.Cache {
	cache, err := larder.New(nil, larder.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return cache
}

func ExampleInterval() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	stop, err := larder.Interval(cache, "rates", 30*time.Second, func(context.Context) (map[string]float64, error) {
		return map[string]float64{"EUR": 0.92}, nil // one worker runs this every 30 s
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer stop()

	rates, found, err := larder.Get[map[string]float64](ctx, cache, "rates", larder.ReadOnly())
	fmt.Println(rates["EUR"], found, err)
	// Output: 0.92 true <nil>
}

func ExampleCache_Invalidate() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	tenant := cache.Scope("tenant", "42")
	fmt.Println(larder.Set(ctx, tenant, "plan", "team", time.Hour, larder.Tags("billing")))
	fmt.Println(tenant.Invalidate(ctx, "billing"))
	_, found, _ := larder.Get[string](ctx, tenant, "plan")
	fmt.Println(found)
	// Output:
	// <nil>
	// <nil>
	// false
}

func ExampleCache_Increment() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	for range 3 {
		attempts, err := cache.Increment(ctx, "logins:ada", 1, time.Minute)
		fmt.Println(attempts <= 2, err)
	}
	// Output:
	// true <nil>
	// true <nil>
	// false <nil>
}

func ExampleCache_TryLock() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	lock, err := cache.TryLock(ctx, "invoices", time.Minute)
	if err != nil {
		log.Print(err)
		return
	}
	_, err = cache.TryLock(ctx, "invoices", time.Minute)
	fmt.Println(errors.Is(err, larder.ErrLocked), lock.Release(ctx))
	// Output: true <nil>
}
