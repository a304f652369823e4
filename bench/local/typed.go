package local

import (
	"bytes"
	"slices"

	"github.com/coocood/freecache"
	"github.com/go-json-experiment/json"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// Typed times structs and maps, with and without the help of the memo.
func Typed() {
	measure.SpeedTable("Typed hits, against the fastest of otter, theine and ristretto")
	small, k := newKeys(100, 16, uniform), standardKeys()
	typedHit("Flat struct", small, flatValue, 0)
	typedHit("Flat struct", newKeys(10_000, 16, uniform), flatValue, 0)
	typedHit("Flat struct", newKeys(1_000_000, 16, zipf), flatValue, 0)
	typedHit("Flat struct", newKeys(1_000_000, 16, uniform), flatValue, 0)
	typedHit("Flat struct, 500 B keys", newKeys(10_000, 500, zipf), flatValue, 0)
	typedHit("Flat struct with two tags", k, flatValue, 0, larder.Tags("plans", "tenant"))
	typedHit("Nested struct, `ReadOnly`", k, nestedValue, 0, larder.ReadOnly())
	typedHit("Nested struct, copied", k, nestedValue, 0)
	typedHit("160-entry map, `ReadOnly`", small, mapValue, 2, larder.ReadOnly())

	c := newShm(0)
	defer c.Close()
	text := measure.Must(json.Marshal(mapValue))
	t := measure.Compare(1, rememberHits(c, small, mapValue), measure.Each(func(int) {
		var m map[string]float64
		measure.Check(json.Unmarshal(text, &m))
	}))
	measure.SpeedRow("160-entry map, copied", t[0], "decoding it", t[1], 10)

	measure.CostTable("Typed reads that miss the memo, and typed writes")
	typedMiss("Flat struct", newKeys(1_000_000, 16, uniform), flatValue)
	typedMiss("Nested struct", newKeys(500_000, 16, uniform), nestedValue)
	typedMiss("160-entry map", newKeys(50_000, 16, uniform), mapValue)
}

// typedHit applies a target to otter, and otherwise shows the fastest peer.
func typedHit[V any](name string, k *keys, v V, target float64, opts ...larder.Option) {
	c := newShm(int64(max(32<<20, 400*len(k.strings))))
	defer c.Close()
	theine, closeTheine := theineHits(k, v)
	defer closeTheine()
	ristretto, closeRistretto := ristrettoHits(k, v)
	defer closeRistretto()
	ours := rememberHits(c, k, v, opts...)
	ours(0, visits)
	t := measure.Compare(1, ours, otterHits(k, v), theine, ristretto)
	best := slices.Index(t[1:], slices.Min(t[1:]))
	if target > 0 {
		best = 0
	}
	measure.SpeedRow(name+", "+k.label, t[0], []string{"otter", "theine", "ristretto"}[best], t[1+best], target)
}

// typedMiss uses so many keys that the memo holds under a tenth of them.
func typedMiss[V any](name string, k *keys, v V) {
	text := measure.Must(json.Marshal(v))
	size := 2 * len(k.strings) * (len(text) + 128)
	c, free := fill(newShm(int64(size)), k, v), freecache.NewCache(size)
	defer c.Close()
	for _, key := range k.bytes {
		measure.Check(free.Set(key, text, int(ttl.Seconds())))
	}
	get := func(from, n int) {
		for i := range n {
			_, found, _ := larder.Get[V](ctx, c, k.str(from+i))
			measure.Expect(found)
		}
	}
	get(0, len(k.strings)/4)
	t := measure.Compare(1, get, reader(len(text), func(from, n int, buffer []byte) {
		for i := range n {
			var v V
			measure.Check(json.Unmarshal(measure.Must(free.GetWithBuf(k.raw(from+i), buffer)), &v))
		}
	}))
	measure.CostRow("`Get`: "+name+", "+k.label, t[0], "freecache and decoding", t[1], 1.2)

	t = measure.Compare(1, func(from, n int) {
		for i := range n {
			measure.Check(larder.Set(ctx, c, k.str(from+i), v, ttl))
		}
	}, func(from, n int) {
		var buffer bytes.Buffer
		for i := range n {
			buffer.Reset()
			measure.Check(json.MarshalWrite(&buffer, &v))
			measure.Check(free.Set(k.raw(from+i), buffer.Bytes(), int(ttl.Seconds())))
		}
	})
	measure.CostRow("`Set`: "+name+", "+k.label, t[0], "encoding and freecache", t[1], 1.2)
}
