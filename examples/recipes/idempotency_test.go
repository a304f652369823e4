package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder"
)

var errInProgress = errors.New("the first request is still running") // answer 409

func chargeOnce(ctx context.Context, requests *larder.Cache, key string, charge func() string) (string, error) {
	first, err := larder.Add(ctx, requests, "claim:"+key, true, 24*time.Hour, larder.Pinned())
	if err != nil {
		return "", err
	}
	if first {
		receipt := charge()
		return receipt, larder.Set(context.WithoutCancel(ctx), requests, "receipt:"+key, receipt, 24*time.Hour, larder.Pinned())
	}
	receipt, found, err := larder.Get[string](ctx, requests, "receipt:"+key)
	if err == nil && !found {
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

func TestRetryIsNotChargedWhenTheReceiptCouldNotBeStored(t *testing.T) {
	cache := newCache()
	defer cache.Close()
	charges := 0
	charge := func() string {
		charges++
		return strings.Repeat("too long to store", 1<<20)
	}
	if _, err := chargeOnce(ctx, cache, "key-2", charge); !errors.Is(err, larder.ErrValueTooLarge) {
		t.Fatalf("the first request: got %v", err)
	}
	if _, err := chargeOnce(ctx, cache, "key-2", charge); !errors.Is(err, errInProgress) || charges != 1 {
		t.Errorf("the retry: got %v, after %d charges", err, charges)
	}
}
