//go:build linux

package proof

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/larder/larder"
)

// churnKeys is more than twoShards has rows for.
const churnKeys = 1500

// churner makes its values beforehand, so that it spends its time in the table.
type churner struct {
	cache
	rand   *rand.Rand
	values [64][]byte
}

func newChurner(c cache, seed uint64) *churner {
	ch := &churner{cache: c, rand: random(seed)}
	for i := range ch.values {
		ch.values[i] = sealed("", 8+ch.rand.IntN(4<<(i%16)), ch.rand.Uint64())
	}
	return ch
}

// churn makes one random change, or reads. One key gets half of the traffic,
// so that readers meet writers.
func (c *churner) churn() {
	r := c.rand
	name, value := key(r.IntN(1+r.IntN(2)*(churnKeys-1))), c.values[r.IntN(len(c.values))]
	reseal(value, "", name)
	defer reseal(value, name, "")
	var err error
	switch r.IntN(12) {
	case 0:
		err = c.Delete(ctx, name)
	case 1:
		err = larder.Set(ctx, c.Cache, name, value, time.Millisecond)
	case 2:
		_, err = c.Increment(ctx, "counter", 1, larder.Forever)
	case 3:
		var lock *larder.Lock
		if lock, err = c.TryLock(ctx, key(r.IntN(8)), 10*time.Millisecond); err == nil {
			err = lock.Release(ctx)
		}
	case 4:
		_, err = larder.Remember(ctx, c.Cache, name, time.Hour, func(context.Context) ([]byte, error) { return value, nil })
	case 5, 6, 7:
		c.getSealed(name)
	default:
		err = larder.Set(ctx, c.Cache, name, value, time.Hour)
	}
	if !errors.Is(err, larder.ErrLocked) && !errors.Is(err, larder.ErrLockLost) {
		check(err)
	}
}

var startChurning = define("churn", func(seed uint64) bool {
	c := newChurner(own, seed)
	c.churn()
	go func() {
		for {
			c.churn()
		}
	}()
	return true
})
