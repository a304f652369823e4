package larder_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/larder/larder"
)

func ExampleRemember() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	for range 2 {
		plan, err := larder.Remember(ctx, cache, "plan:42", 5*time.Minute, func(ctx context.Context) (Plan, error) {
			fmt.Println("asking the database")
			return loadPlan(ctx)
		})
		fmt.Println(plan.Seats, err)
	}
	// Output:
	// asking the database
	// 20 <nil>
	// 20 <nil>
}

func ExampleRememberMany() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	check(larder.Set(ctx, cache, "price:jam", 450, time.Hour))

	keys := []string{"price:jam", "price:tea", "price:gone"}
	prices, err := larder.RememberMany(ctx, cache, keys, time.Hour, func(_ context.Context, missing []string) (map[string]int, error) {
		fmt.Println("one query for", missing)
		return map[string]int{"price:tea": 300}, nil
	})
	fmt.Println(prices, err)
	// Output:
	// one query for [price:tea price:gone]
	// map[price:jam:450 price:tea:300] <nil>
}

func ExampleMissTTL() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	for range 2 {
		_, err := larder.Remember(ctx, cache, "plan:99", time.Hour, func(context.Context) (Plan, error) {
			fmt.Println("asking the database")
			return Plan{}, larder.ErrNotFound
		}, larder.MissTTL(time.Minute))
		fmt.Println(errors.Is(err, larder.ErrNotFound))
	}
	// Output:
	// asking the database
	// true
	// true
}

func ExampleTimeout() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()
	slowQuery := make(chan struct{})

	request, leave := context.WithCancel(ctx)
	_, err := larder.Remember(request, cache, "report", time.Hour, func(context.Context) (string, error) {
		leave() // the client hangs up, and the load goes on
		<-slowQuery
		return "done", nil
	}, larder.Timeout(30*time.Second))
	fmt.Println(errors.Is(err, context.Canceled))

	close(slowQuery)
	fmt.Println(larder.Remember(ctx, cache, "report", time.Hour, func(context.Context) (string, error) {
		return "loaded twice", nil
	}))
	// Output:
	// true
	// done <nil>
}

func ExampleTTLFrom() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	type Token struct{ ExpiresIn time.Duration }
	_, err := larder.Remember(ctx, cache, "token", time.Hour, func(context.Context) (Token, error) {
		return Token{ExpiresIn: 10 * time.Minute}, nil
	}, larder.TTLFrom(func(t Token) time.Duration { return t.ExpiresIn - time.Minute }))
	check(err)

	entry, _, err := cache.Inspect(ctx, "token")
	fmt.Println(entry.TTL.Round(time.Minute), err)
	// Output: 9m0s <nil>
}

func ExampleTagsFrom() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	byName := larder.TagsFrom(func(p Plan) []string { return []string{"plans:" + p.Name} })
	_, err := larder.Remember(ctx, cache, "plan:42", time.Hour, loadPlan, byName)
	check(err)

	check(cache.Invalidate(ctx, "plans:team"))
	_, found, err := larder.Get[Plan](ctx, cache, "plan:42")
	fmt.Println(found, err)
	// Output: false <nil>
}

func ExampleFlexible() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	const fresh, stale = time.Minute, time.Hour
	plan, err := larder.Flexible(ctx, cache, "plan:42", fresh, stale, loadPlan)
	fmt.Println(plan.Seats, err) // after the first minute, this returns at once and reloads behind it
	// Output: 20 <nil>
}

func ExampleInterval() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	stop, err := larder.Interval(cache, "rates", 30*time.Second, func(context.Context) (map[string]float64, error) {
		return map[string]float64{"EUR": 0.92}, nil // one worker runs this every 30 s
	})
	check(err)
	defer stop()

	rates, found, err := larder.Get[map[string]float64](ctx, cache, "rates")
	fmt.Println(rates["EUR"], found, err)
	// Output: 0.92 true <nil>
}

func ExampleMaxAge() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	// If the loader fails for five minutes, readers get its error and not the old plan.
	stop, err := larder.Interval(cache, "plan:42", time.Minute, loadPlan, larder.MaxAge(5*time.Minute))
	check(err)
	defer stop()
	fmt.Println(larder.Get[Plan](ctx, cache, "plan:42"))
	// Output: {team 20} true <nil>
}

func ExampleCache_Intervals() {
	ctx, cache := context.Background(), newCache()
	defer cache.Close()

	stop, err := larder.Interval(cache, "plan:42", time.Minute, loadPlan)
	check(err)
	defer stop()
	_, _, err = larder.Get[Plan](ctx, cache, "plan:42") // this waits for the first run
	check(err)

	intervals, err := cache.Intervals(ctx)
	fmt.Println(intervals[0].Key, intervals[0].Every, err)
	// Output: plan:42 1m0s <nil>
}
