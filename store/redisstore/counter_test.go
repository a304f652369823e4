package redisstore_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
)

// The script adds in two parts, of which the lower has nine digits.
func TestSumsAreExactAtEveryBoundary(t *testing.T) {
	t.Parallel()
	ctx, s, key := t.Context(), open(t, testredis.Start(t).Client(t), "app", patient), store.Key{Name: "n"}
	increment := func(old string, by int64) (int64, error) {
		_, err := s.Set(ctx, key, store.Write{Item: store.Item{Format: store.JSON, Value: []byte(old)}, TTL: time.Hour})
		must(t, err)
		return s.Increment(ctx, key, by, time.Hour, nil)
	}
	numbers := []int64{0, math.MinInt64}
	for _, n := range []int64{1, 1e9 - 1, 1e14 - 1, 1<<53 + 1, 1e18, math.MaxInt64} {
		numbers = append(numbers, n, -n)
	}
	for _, old := range numbers {
		for _, by := range numbers {
			want := new(big.Int).Add(big.NewInt(old), big.NewInt(by))
			sum, err := increment(big.NewInt(old).String(), by)
			if !want.IsInt64() {
				is(t, err, store.ErrOverflow)
			} else if e, _, _ := s.Get(ctx, key, nil); sum != want.Int64() || string(e.Value) != want.String() {
				t.Errorf("%d + %d is %d, stored as %q; error %v", old, by, sum, e.Value, err)
			}
		}
	}
	for _, old := range []string{"9223372036854775808", "-9223372036854775809", "99999999999999999999"} {
		_, err := increment(old, 0)
		is(t, err, store.ErrWrongType)
	}
}
