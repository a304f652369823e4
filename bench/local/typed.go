package local

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/coocood/freecache"
	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// Typed times hits on structs and maps, which the memo serves.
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
	typedHit("160-entry map, `ReadOnly`", small, mapValue, 2, larder.ReadOnly())

	c := newShm(0)
	defer c.Close()
	text := measure.Must(json.Marshal(mapValue))
	t := measure.Compare(1, rememberHits(c, small, mapValue), measure.Each(func(int) {
		var m map[string]float64
		measure.Check(json.Unmarshal(text, &m))
	}))
	measure.SpeedRow("160-entry map, copied", t[0], "decoding it", t[1], 10)
}

// invoice is a nested struct with times, a slice of structs and a map.
type invoice struct {
	ID          int64
	Customer    flat
	Issued, Due time.Time
	Labels      []string
	Lines       []line
	Notes       map[string]string
}

var invoiceValue = invoice{
	ID: 7, Customer: flatValue, Issued: time.Unix(1.7e9, 5).UTC(), Due: time.Unix(1.71e9, 0),
	Labels: nestedValue.Labels, Lines: slices.Concat(nestedValue.Lines, nestedValue.Lines[:3]),
	Notes: map[string]string{"channel": "web", "currency": "EUR", "warehouse": "north-2"},
}

// Values times what values cost to copy, and to encode and decode where the memo cannot help.
func Values() {
	measure.SpeedTable("Values that are copied, decoded and encoded")
	copiedHit("Nested struct of slices", nestedValue, func(v nested) nested {
		v.Labels, v.Lines = slices.Clone(v.Labels), slices.Clone(v.Lines)
		return v
	})
	copiedHit("Nested struct with times and a map", invoiceValue, func(v invoice) invoice {
		v.Labels, v.Lines, v.Notes = slices.Clone(v.Labels), slices.Clone(v.Lines), maps.Clone(v.Notes)
		return v
	})
	typedMiss("Flat struct", newKeys(1_000_000, 16, uniform), flatValue, 1.7, 1.7)
	typedMiss("Nested struct with times and a map", newKeys(250_000, 16, uniform), invoiceValue, 2.5, 2.5)
	typedMiss("160-entry map", newKeys(50_000, 16, uniform), mapValue, 2.5, 2)
}

// copiedHit compares a default hit with otter's and a deep copy written for the type.
func copiedHit[V any](name string, v V, deepCopy func(V) V) {
	c, k := newShm(32<<20), standardKeys()
	defer c.Close()
	peer := newOtter[string, V](2 * len(k.strings))
	var load otter.Loader[string, V] = otter.LoaderFunc[string, V](func(context.Context, string) (V, error) { return v, nil })
	for _, key := range k.strings {
		peer.Set(key, deepCopy(v))
	}
	ours := rememberHits(c, k, v)
	ours(0, visits/4)
	t := measure.Compare(1, ours, func(from, n int) {
		for i := range n {
			deepCopy(measure.Must(peer.Get(ctx, k.str(from+i), load)))
		}
	})
	measure.SpeedRow("Copied hit: "+name+", "+k.label, t[0], "otter and a hand-written copy", t[1], 1)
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
func typedMiss[V any](name string, k *keys, v V, getTarget, setTarget float64) {
	const peer = "freecache and msgpack"
	packed := measure.Must(msgpack.Marshal(v))
	size := 2 * len(k.strings) * (len(packed) + 128)
	c, free := fill(newShm(int64(size)), k, v), freecache.NewCache(size)
	defer c.Close()
	for _, key := range k.bytes {
		measure.Check(free.Set(key, packed, int(ttl.Seconds())))
	}
	get := func(from, n int) {
		for i := range n {
			_, found, _ := larder.Get[V](ctx, c, k.str(from+i))
			measure.Expect(found)
		}
	}
	get(0, len(k.strings)/4)
	t := measure.Compare(1, get, reader(len(packed), func(from, n int, buffer []byte) {
		for i := range n {
			var v V
			measure.Check(msgpack.Unmarshal(measure.Must(free.GetWithBuf(k.raw(from+i), buffer)), &v))
		}
	}))
	measure.SpeedRow("`Get`: "+name+", "+k.label, t[0], peer, t[1], getTarget)

	t = measure.Compare(1, func(from, n int) {
		for i := range n {
			measure.Check(larder.Set(ctx, c, k.str(from+i), v, ttl))
		}
	}, func(from, n int) {
		var buffer bytes.Buffer
		encoder := msgpack.NewEncoder(&buffer)
		for i := range n {
			buffer.Reset()
			measure.Check(encoder.Encode(&v))
			measure.Check(free.Set(k.raw(from+i), buffer.Bytes(), int(ttl.Seconds())))
		}
	})
	measure.SpeedRow("`Set`: "+name+", "+k.label, t[0], peer, t[1], setTarget)
}
