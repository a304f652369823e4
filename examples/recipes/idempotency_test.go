package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/larder/larder"
)

var errInProgress = errors.New("the first request is still running") // answer 409

func chargeOnce(ctx context.Context, requests *larder.Cache, key string, charge func() string) (string, error) {
	first, err := larder.Add(ctx, requests, key, "", 24*time.Hour, larder.Pinned())
	if err != nil {
		return "", err
	}
	if first {
		receipt := charge()
		return receipt, larder.Set(context.WithoutCancel(ctx), requests, key, receipt, 24*time.Hour, larder.Pinned())
	}
	receipt, _, err := larder.Get[string](ctx, requests, key)
	if err == nil && receipt == "" {
		return "", errInProgress
	}
	return receipt, err
}

func Example_idempotencyKey() {
	cache := newCache()
	defer cache.Close()
	requests := cache.Scope("idempotency", "tenant-42")

	chargeAgain := func() string { return "receipt 2" }
	charge := func() string {
		_, err := chargeOnce(ctx, requests, "key-1", chargeAgain) // an impatient retry
		fmt.Println(err)
		return "receipt 1"
	}
	fmt.Println(chargeOnce(ctx, requests, "key-1", charge))
	fmt.Println(chargeOnce(ctx, requests, "key-1", chargeAgain))
	// Output:
	// the first request is still running
	// receipt 1 <nil>
	// receipt 1 <nil>
}
