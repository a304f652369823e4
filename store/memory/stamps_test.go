package memory_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
)

// rewrite writes the key "k" as an integer, past any cache and its memo.
func rewrite(t *testing.T, s store.Store, digits string, times int) {
	t.Helper()
	w := store.Write{Item: store.Item{Value: []byte(digits), Format: store.JSON}, TTL: time.Hour}
	for range times {
		if _, err := s.Set(t.Context(), store.Key{Name: "k"}, w); err != nil {
			t.Fatal(err)
		}
	}
}

func stampOf(t *testing.T, s *table.Table) slot.Stamp {
	t.Helper()
	stamp, found, err := s.Read(&store.Key{Name: "k"}, table.Hash(s.Header().Seed, "k"), nil, new(store.Entry))
	if !found {
		t.Fatalf("the key is absent: %v", err)
	}
	return stamp
}

func TestAShorterExpiryInvalidatesStamps(t *testing.T) {
	s := openTable(t, memory.Options{})
	rewrite(t, s, "1", 1)
	stamp := stampOf(t, s)
	for _, ttl := range []time.Duration{2 * time.Hour, time.Minute} {
		if _, err := s.Extend(t.Context(), store.Key{Name: "k"}, store.Extension{TTL: ttl, Exact: true}); err != nil {
			t.Fatal(err)
		}
		if stamp.Valid() != (ttl > time.Hour) {
			t.Errorf("with a ttl of %v, Valid is %v", ttl, stamp.Valid())
		}
	}
}

// A slot's generation has 16 bits, and a rewritten record alternates between
// two addresses. So after these counts the slot is as it was, bit for bit.
func TestTheMemoIsNotFooledWhenASlotRecurs(t *testing.T) {
	for _, rewrites := range []int{1 << 16, 1 << 20} {
		s, err := memory.New(memory.Options{})
		if err != nil {
			t.Fatal(err)
		}
		c, engine := over(t, s), direct.Table(s)
		rewrite(t, s, "1", 1)
		for range 100 {
			if n, _, err := larder.Get[int](t.Context(), c, "k"); n != 1 {
				t.Fatalf("got %d: %v", n, err)
			}
		}
		before := stampOf(t, engine).Word() &^ slot.Uses
		rewrite(t, s, "2", rewrites)
		if after := stampOf(t, engine).Word() &^ slot.Uses; after != before {
			t.Fatalf("the slot went from %#x to %#x, so this tests nothing", before, after)
		}
		if n, _, err := larder.Get[int](t.Context(), c, "k"); n != 2 {
			t.Errorf("after %d rewrites got %d: %v", rewrites, n, err)
		}
	}
}

func TestLacksNeverDeniesAKeyThatIsThere(t *testing.T) {
	const keys = 8000 // enough to overflow many buckets
	s, denied := openTable(t, memory.Options{Size: 1 << 20}), 0
	for i := range keys {
		if _, err := s.Set(t.Context(), store.Key{Name: strconv.Itoa(i)}, store.Write{TTL: time.Hour}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 2 * keys {
		key := store.Key{Name: strconv.Itoa(i)}
		if s.Lacks(table.Hash(s.Header().Seed, key.Name)) {
			denied++
			if _, found, _ := s.Peek(t.Context(), key); found {
				t.Fatalf("it denies key %d", i)
			}
		}
	}
	if denied < keys*8/10 {
		t.Errorf("it was sure of only %d of %d absent keys", denied, keys)
	}
}
