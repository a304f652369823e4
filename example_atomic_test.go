package larder_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/larder/larder"
)

func ExampleTake() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	const userID = 7
	check(larder.Set(ctx, cache, "code:493817", userID, 10*time.Minute))

	fmt.Println(larder.Take[int](ctx, cache, "code:493817"))
	fmt.Println(larder.Take[int](ctx, cache, "code:493817"))
	// Output:
	// 7 true <nil>
	// 0 false <nil>
}

func ExampleUpdate() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	for _, item := range []string{"jam", "tea"} {
		fmt.Println(larder.Update(ctx, cache, "cart:7", time.Hour, func(cart []string, _ bool) ([]string, error) {
			return append(cart, item), nil // it may run again, so it must do nothing else
		}))
	}
	// Output:
	// [jam] <nil>
	// [jam tea] <nil>
}

func ExampleCache_Touch() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "session:abc", "user:7", time.Minute))
	fmt.Println(cache.Touch(ctx, "session:abc", 30*time.Minute))

	check(cache.Delete(ctx, "session:abc")) // the user logs out
	fmt.Println(cache.Touch(ctx, "session:abc", 30*time.Minute))
	// Output:
	// true <nil>
	// false <nil>
}

func ExamplePinned() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	first, err := larder.Add(ctx, cache, "payment:8f2c", "started", 24*time.Hour, larder.Pinned())
	if errors.Is(err, larder.ErrFull) {
		return // refuse the request, since it could not be told from a repeat
	}
	fmt.Println(first, err)
	// Output: true <nil>
}

func ExampleCache_Increment() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	fmt.Println(cache.Increment(ctx, "views:jam", 1, 24*time.Hour))
	fmt.Println(cache.Increment(ctx, "views:jam", 10, 24*time.Hour))
	fmt.Println(larder.Get[int64](ctx, cache, "views:jam"))
	// Output:
	// 1 <nil>
	// 11 <nil>
	// 11 true <nil>
}

func ExampleCache_Allow() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	for range 3 {
		quota, err := cache.Allow(ctx, "login:user:7", 2, time.Hour)
		check(err)
		fmt.Println(quota.Allowed, quota.Remaining, quota.RetryAfter.Round(time.Minute))
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 30m0s
}

func ExampleCache_WithLock() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	err := cache.WithLock(ctx, "invoices", func(ctx context.Context, _ uint64) error {
		fmt.Println("only one worker is here")
		return context.Cause(ctx) // ctx ends if the lock is lost, so pass it on to the work
	})
	fmt.Println(err)
	// Output:
	// only one worker is here
	// <nil>
}

func ExampleCache_TryLock() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	lock, err := cache.TryLock(ctx, "invoices", time.Minute)
	check(err)

	_, err = cache.TryLock(ctx, "invoices", time.Minute)
	fmt.Println(errors.Is(err, larder.ErrLocked), lock.Release(ctx))
	// Output: true <nil>
}

func ExampleCache_Lock() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	patience, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	lock, err := cache.Lock(patience, "invoices", time.Minute)
	check(err)
	fmt.Println(lock.Release(ctx))
	// Output: <nil>
}

func ExampleLock_Extend() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	lock, err := cache.TryLock(ctx, "invoices", time.Minute)
	check(err)
	fmt.Println(lock.Extend(ctx, time.Hour))
	// Output: <nil>
}

func ExampleLock_Release() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	lock, err := cache.TryLock(ctx, "invoices", time.Minute)
	check(err)
	fmt.Println(lock.Release(ctx), errors.Is(lock.Release(ctx), larder.ErrLockLost))
	// Output: <nil> true
}

func ExampleLock_Fence() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	first, err := cache.TryLock(ctx, "invoices", time.Minute)
	check(err)
	check(first.Release(ctx))

	second, err := cache.TryLock(ctx, "invoices", time.Minute)
	check(err)
	fmt.Println(second.Fence() > first.Fence())
	// Output: true
}

func ExampleCache_Locks() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	_, err := cache.TryLock(ctx, "invoices", time.Minute)
	check(err)
	locks, err := cache.Locks(ctx)
	fmt.Println(locks[0].Name, err)
	// Output: invoices <nil>
}
