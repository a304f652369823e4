package redisstore_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
)

// vector is a pinned entry of version 1 of the format that never expires.
const vector = `larder1 jp 4821735096127364051 01700000000000 00000000000000 000000007 00002 01fe {"a":1}`

func TestTheStoredFormatIsStable(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), testredis.Start(t).Client(t)
	s := open(t, client, "app", patient)
	must(t, client.Set(ctx, "app:old", vector, 0).Err())
	e, found, err := s.Get(ctx, store.Key{Name: "old"}, []byte("dst"))
	must(t, err)
	if !found || string(e.Value) != `dst{"a":1}` || string(e.Meta) != "\x01\xfe" || e.Format != store.JSON || !e.Pinned ||
		e.Version != 4821735096127364051 || e.Expires != store.Never || e.Written.Sub(1.7e18).Abs() > patient.Timeout {
		t.Errorf("got %+v", e)
	}

	e.Value = e.Value[len("dst"):]
	scope := store.Scope("").Child("tenant", "a/b:{c}")
	for name, key := range map[string]store.Key{
		"app:user:1/profile":                          {Name: "user:1/profile"},
		"app:%23%7B100%25%7D":                         {Name: "#{100%}"},
		"app:#entry/tenant/a%2Fb%3A%7Bc%7D:rates:usd": {Scope: scope, Name: "rates:usd"},
		"app:#tag:users":                              {Space: store.Tags, Name: "users"},
		"app:#interval:rates":                         {Space: store.Intervals, Name: "rates"},
	} {
		version, err := s.Set(ctx, key, store.Write{Item: e.Item, TTL: store.Forever})
		must(t, err)
		want := fmt.Sprintf(`^larder1 jp %d \d{14} 0{14} 000000007 00002 01fe \{"a":1\}$`, version)
		if got := client.Get(ctx, name).Val(); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s holds %q", name, got)
		}
	}
	lock, _, err := s.Acquire(ctx, store.Key{Space: store.Locks, Name: "job"}, store.Claim{TTL: time.Hour})
	must(t, err)
	if !strings.HasPrefix(client.Get(ctx, "app:#lease:{app:#lock:job}").Val(), fmt.Sprintf("larder1 sp %019d ", lock.Token)) {
		t.Errorf("no lock among %q", client.Keys(ctx, "*").Val())
	}
}

func eachKindOfReader(t *testing.T, test func(*testing.T, redis.UniversalClient)) {
	t.Parallel()
	t.Run("standalone", func(t *testing.T) { test(t, testredis.Start(t).Client(t)) })
	t.Run("cluster", func(t *testing.T) { test(t, testredis.StartCluster(t).Client(t)) })
}

func TestGetAndAcquireAgreeOnEveryDamagedRecord(t *testing.T) {
	eachKindOfReader(t, func(t *testing.T, client redis.UniversalClient) {
		texts := []string{vector + "x", "larder2" + vector[7:], strings.Replace(vector, "4821735096127364051", strings.Repeat("0", 19), 1)}
		for i := range len(vector) {
			texts = append(texts, vector[:i], vector[:i]+vector[i+1:])
			for _, c := range []string{"0", "9", " ", "F", "s", "\x00"} {
				texts = append(texts, vector[:i]+c+vector[i+1:])
			}
		}
		ctx, s, pipe := t.Context(), open(t, client, "app", patient), client.Pipeline()
		keys, found, misses := make([]store.Key, len(texts)), make([]bool, len(texts)), 0
		for i, text := range texts {
			keys[i].Name = strconv.Itoa(i)
			pipe.Set(ctx, "app:"+keys[i].Name, text, 0)
		}
		_, err := pipe.Exec(ctx)
		must(t, err)
		must(t, s.GetMany(ctx, keys, func(i int, _ store.Entry) { found[i] = true }))
		for i, text := range texts {
			_, outcome, err := s.Acquire(ctx, keys[i], store.Claim{TTL: time.Second})
			must(t, err)
			if found[i] != (outcome == store.Present) {
				t.Errorf("%q: found is %v and the outcome %v", text, found[i], outcome)
			}
			if !found[i] {
				misses++
			}
		}
		if misses < len(texts)/2 || misses == len(texts) {
			t.Errorf("%d of %d were misses", misses, len(texts))
		}
	})
}

func TestRememberHealsAForeignKey(t *testing.T) {
	eachKindOfReader(t, func(t *testing.T, client redis.UniversalClient) {
		ctx, c := t.Context(), newCache(t, client)
		must(t, client.Set(ctx, "app:text", "junk", 0).Err())
		must(t, client.HSet(ctx, "app:hash", "a", 1).Err())
		must(t, client.RPush(ctx, "app:#lease:{app:leased}", 1).Err())
		for _, key := range []string{"text", "hash", "leased"} {
			holds(t, c, key, "")
			_, err := larder.Remember(ctx, c, key, time.Hour, constant("v"))
			must(t, err)
			holds(t, c, key, "v")
		}
	})
}

func TestFlushLeavesOtherAppsAndForeignKeysAlone(t *testing.T) {
	eachKindOfReader(t, func(t *testing.T, client redis.UniversalClient) {
		ctx, own, other := t.Context(), newCache(t, client), cacheOn(t, open(t, client, "app2", patient))
		foreign := []string{"foreign", "app", "app:foreign", "app:#junk"}
		for _, key := range foreign {
			must(t, client.Set(ctx, key, "v", 0).Err())
		}
		set(t, own, "k", "v")
		set(t, other, "k", "v")
		must(t, own.Flush(ctx))
		holds(t, own, "k", "")
		holds(t, other, "k", "v")
		for _, key := range foreign {
			must(t, client.Get(ctx, key).Err())
		}
	})
}

func TestKeysWithBracesWorkOnACluster(t *testing.T) {
	t.Parallel()
	ctx, root := t.Context(), newCache(t, testredis.StartCluster(t).Client(t))
	keys := []string{"{", "{a}", "{a}{b}", "{}", "}", "}{"}
	for _, c := range []*larder.Cache{root, root.Scope("{s}", "}")} {
		_, err := larder.RememberMany(ctx, c, keys, time.Hour, func(_ context.Context, missing []string) (map[string]int, error) {
			values := map[string]int{}
			for _, key := range missing {
				values[key] = 1
			}
			return values, nil
		}, larder.Tags(keys...))
		must(t, err)
		var listed []string
		for info, err := range c.Keys(ctx, "") {
			must(t, err)
			if sum, err := c.Increment(ctx, info.Key, 1, time.Hour); sum != 2 {
				t.Errorf("%q came to %d with error %v", info.Key, sum, err)
			}
			lock, err := c.TryLock(ctx, info.Key, time.Hour)
			must(t, err)
			must(t, lock.Extend(ctx, time.Hour))
			must(t, lock.Release(ctx))
			listed = append(listed, info.Key)
		}
		slices.Sort(listed)
		if !slices.Equal(listed, keys) {
			t.Errorf("the keys are %q", listed)
		}
		must(t, c.Invalidate(ctx, keys...))
		must(t, c.Delete(ctx, keys...))
		must(t, c.Flush(ctx))
	}
}
