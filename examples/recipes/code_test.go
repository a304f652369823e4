package recipes_test

import (
	"context"
	"fmt"
	"time"

	"github.com/larder/larder"
)

func issueCode(ctx context.Context, codes *larder.Cache, email, code string) error {
	return larder.Set(ctx, codes, email, code, 10*time.Minute)
}

func redeemCode(ctx context.Context, codes *larder.Cache, email, guess string) (bool, error) {
	code, found, err := larder.Take[string](ctx, codes, email)
	return found && code == guess, err
}

func Example_oneTimeCode() {
	cache := newCache()
	defer cache.Close()
	codes := cache.Scope("codes")

	check(issueCode(ctx, codes, "ada@example.com", "492817"))
	fmt.Println(redeemCode(ctx, codes, "ada@example.com", "492817"))
	fmt.Println(redeemCode(ctx, codes, "ada@example.com", "492817"))
	// Output:
	// true <nil>
	// false <nil>
}
