package table

import (
	"math/rand/v2"
	"testing"

	"github.com/larder/larder/internal/mapping"
)

func TestTheShortcutToAHomeBucketAgreesWithItsShard(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limits := range []Limits{{Size: minSize}, {Size: 7 << 20, Rows: 3000}, {Size: 100 << 20}} {
		h, err := Plan(limits)
		if err != nil {
			t.Fatal(err)
		}
		m, err := mapping.Private(int(h.Size))
		if err != nil {
			t.Fatal(err)
		}
		table := Attach(m, h, Config{})
		for range 1000 {
			hash := random.Uint64()
			if s := table.shardOf(hash); table.home(hash) != &s.buckets[s.home(hash)] {
				t.Fatalf("with %+v they differ for the hash %x", limits, hash)
			}
		}
	}
}
