package codec

import (
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSharing(t *testing.T) {
	for want, all := range map[Sharing][]Sharing{
		Immutable: {jsonFor[string]().Sharing(), jsonFor[[2]box[time.Time]]().Sharing(), jsonFor[netip.Addr]().Sharing(), jsonFor[stamped]().Sharing()},
		Copyable:  {jsonFor[record]().Sharing(), jsonFor[node]().Sharing(), jsonFor[any]().Sharing(), jsonFor[net.IP]().Sharing(), jsonFor[stdjson.RawMessage]().Sharing()},
		Opaque:    {jsonFor[big.Int]().Sharing(), jsonFor[[]box[*big.Int]]().Sharing(), jsonFor[optional[int]]().Sharing()},
	} {
		for i, got := range all {
			if got != want {
				t.Errorf("case %d: sharing %d, want %d", i, got, want)
			}
		}
	}
}

// wreck zeroes everything that can be reached from v.
func wreck(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		wreck(v.Elem())
	case reflect.Slice, reflect.Array:
		for _, e := range v.Seq2() {
			wreck(e)
		}
	case reflect.Map:
		for _, e := range v.Seq2() {
			wreck(e)
		}
		v.Clear()
	case reflect.Struct:
		for _, f := range v.Fields() {
			wreck(f)
		}
	}
	if v.CanSet() {
		v.SetZero()
	}
}

func copiesApart[V any](t rapid.TB, v V) {
	t.Helper()
	kept := trip(t, v)
	dup := jsonFor[V]().Copy(&kept)
	equal(t, dup, v)
	wreck(reflect.ValueOf(&dup))
	equal(t, kept, v)
}

func TestCopySharesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { copiesApart(t, records().Draw(t, "r")) })
	copiesApart[any](t, map[string]any{"a": []any{map[string]any{"b": "c"}, []any{}, nil}})
	copiesApart(t, box[value]{[]any{"a"}})
	copiesApart(t, []net.IP{net.ParseIP("192.0.2.1"), nil})
	copiesApart(t, stdjson.RawMessage(`[1]`))
	copiesApart(t, &node{Next: &node{Kids: []node{{}}}})
}

func manyRates() rates {
	m := rates{}
	for i := range 160 {
		m[fmt.Sprint("C", i)] = 1.2345 * float64(i)
	}
	return m
}

func footprintIsClose[V any](t *testing.T, v V) {
	t.Helper()
	live := func() int {
		var s runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the library's pools
		runtime.ReadMemStats(&s)
		return int(s.HeapAlloc)
	}
	trip(t, v)
	before, kept := live(), make([]V, 100)
	for i := range kept {
		kept[i] = trip(t, v)
	}
	actual := (live() - before) / len(kept)
	if got := jsonFor[V]().Footprint(&kept[0]); got > 2*actual || actual > 2*got {
		t.Errorf("%T: footprint %d, measured %d", v, got, actual)
	}
}

func TestFootprintIsWithinTwofold(t *testing.T) {
	footprintIsClose(t, manyRates())
	footprintIsClose(t, make([]box[int], 500))
	footprintIsClose(t, sampleOrder())
	footprintIsClose(t, map[string]any{"a": 1, "b": []any{strings.Repeat("x", 5000)}})
	footprintIsClose(t, new(big.Int).Lsh(big.NewInt(1), 20000))
}
