package memory_test

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
)

func TestSizeMayExceedTheHostsMemory(t *testing.T) {
	if policy, _ := os.ReadFile("/proc/sys/vm/overcommit_memory"); runtime.GOOS != "linux" || strconv.IntSize < 64 || string(policy) == "2\n" {
		t.Skip("this system does not overcommit so much")
	}
	s, err := memory.New(memory.Options{Size: 32 << 30})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	rewrite(t, s, "1", 1)
	if e, _, err := s.Peek(t.Context(), store.Key{Name: "k"}); string(e.Value) != "1" {
		t.Errorf("got %q: %v", e.Value, err)
	}
}

// The two expiries lie on either side of a multiple of 2^32. On a 32-bit system,
// half of one with half of the other would be in the past.
func TestARenewedLockNeverLooksFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx, key := openTable(t, memory.Options{}), t.Context(), store.Key{Space: store.Locks, Name: "l"}
		ttl := (store.Now() | math.MaxUint32).Sub(store.Now())
		lock, _, err := s.Acquire(ctx, key, store.Claim{TTL: ttl})
		if err != nil {
			t.Fatal(err)
		}
		var renewer sync.WaitGroup
		defer renewer.Wait()
		renewer.Go(func() {
			for i := range time.Duration(200_000) {
				if stood, err := s.Renew(ctx, key, lock.Token, ttl+i%2); !stood {
					t.Errorf("the lock was lost: %v", err)
					return
				}
			}
		})
		for range 200_000 {
			if holder, err := s.Holder(ctx, key); holder.Token != lock.Token {
				t.Fatalf("the lock looks free: %v", err)
			}
		}
	})
}

func TestALoadAllocatesNothingInTheStore(t *testing.T) {
	s, key := openTable(t, memory.Options{}), store.Key{Name: "k"}
	var seen uint64
	n := testing.AllocsPerRun(100, func() {
		lease, _, _ := s.Acquire(t.Context(), key, store.Claim{TTL: time.Hour, Seen: seen})
		seen, _ = s.Set(t.Context(), key, store.Write{TTL: time.Hour, If: store.IfLeased, Match: lease.Token})
	})
	if n != 0 || seen == 0 {
		t.Errorf("it made %v allocations, and stored version %d", n, seen)
	}
}
