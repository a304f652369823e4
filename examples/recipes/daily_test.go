package recipes_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/larder/larder"
)

func runDaily(ctx context.Context, cache *larder.Cache, name string, now time.Time, job func(context.Context) error) error {
	doneKey := name + ":" + now.UTC().Format(time.DateOnly)
	return cache.WithLock(ctx, name, func(ctx context.Context, _ uint64) error {
		if _, done, err := larder.Get[bool](ctx, cache, doneKey); done || err != nil {
			return err
		}
		if err := job(ctx); err != nil {
			return err
		}
		return larder.Set(context.WithoutCancel(ctx), cache, doneKey, true, 48*time.Hour, larder.Pinned())
	})
}

func Example_dailyJob() {
	cache := newCache()
	defer cache.Close()

	monday := time.Date(2026, time.March, 2, 9, 0, 0, 0, time.UTC)
	for _, now := range []time.Time{monday, monday.Add(time.Hour), monday.AddDate(0, 0, 1)} {
		sendReport := func(context.Context) error {
			_, err := fmt.Println("report for", now.Weekday())
			return err
		}
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() { check(runDaily(ctx, cache, "report", now, sendReport)) })
		}
		workers.Wait()
	}
	// Output:
	// report for Monday
	// report for Tuesday
}
