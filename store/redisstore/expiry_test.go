package redisstore_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/redisstore"
)

func TestNothingStaysBehindWhenTaggedKeysExpire(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), testredis.Start(t, "hz 100").Client(t)
	s := open(t, client, "app", redisstore.Options{Timeout: 3 * time.Second})
	c := cacheOn(t, s)
	for round := range 14 {
		values := map[string]int{}
		for i := range 200 {
			values[strconv.Itoa(round*200+i)] = i
		}
		must(t, larder.SetMany(ctx, c, values, 200*time.Millisecond, larder.Tags(strconv.Itoa(round%7))))
	}
	_, err := c.Increment(ctx, "counter", 1, time.Second)
	must(t, err)
	for _, space := range []store.Space{store.Entries, store.Locks} {
		_, _, err = s.Acquire(ctx, store.Key{Space: space, Name: "never released"}, store.Claim{TTL: time.Second})
		must(t, err)
	}
	testredis.Eventually(t, "Redis is empty", func() bool {
		size, err := client.DBSize(ctx).Result()
		return err == nil && size == 0
	})
}

func TestALeaseNeitherDiesWithTheValueNorProlongsIt(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), testredis.Start(t).Client(t)
	s, key := open(t, client, "app", patient), store.Key{Name: "k"}
	version, err := s.Set(ctx, key, store.Write{TTL: 300 * time.Millisecond})
	must(t, err)
	lease, _, err := s.Acquire(ctx, key, store.Claim{TTL: time.Hour, Seen: version})
	must(t, err)
	testredis.Eventually(t, "the value is gone", func() bool { return client.Exists(ctx, "app:k").Val() == 0 })
	if version, err = s.Set(ctx, key, store.Write{TTL: time.Hour, If: store.IfLeased, Match: lease.Token}); version == 0 {
		t.Errorf("the load was not stored; error %v", err)
	}
}

func TestAReplyThatArrivesPastTheExpiryIsAMiss(t *testing.T) {
	t.Parallel()
	const ttl = 500 * time.Millisecond
	proxy := testredis.Start(t).Proxy(t)
	c := newCache(t, proxy.Client(t))
	must(t, larder.Set(t.Context(), c, "k", "v", ttl))
	proxy.Stall(testredis.All)
	time.AfterFunc(ttl+10*time.Millisecond, proxy.Mend)
	holds(t, c, "k", "")
}

func TestFencesGrowWhenTheServersClockIsBehindTheLast(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), testredis.Start(t).Client(t)
	const ahead = "larder1 sp 0009000000000000000 01700000000000 00000000000000 000000000 00000  "
	must(t, client.Set(ctx, "app:#lock:l", ahead, 0).Err())
	lock, err := newCache(t, client).TryLock(ctx, "l", time.Hour)
	must(t, err)
	if lock.Fence() != 9e15+1 {
		t.Errorf("the fence is %d", lock.Fence())
	}
}
