package codec

import (
	stdjson "encoding/json"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

func TestSharing(t *testing.T) {
	for want, all := range map[Sharing][]Sharing{
		Immutable: {For[string](nil).Sharing(store.Packed), For[[2]box[time.Time]](nil).Sharing(store.Packed), For[netip.Addr](nil).Sharing(store.Packed), For[stamped](nil).Sharing(store.Packed)},
		Copyable:  {For[record](nil).Sharing(store.Packed), For[node](nil).Sharing(store.Packed), For[any](nil).Sharing(store.Packed), For[net.IP](nil).Sharing(store.Packed), For[stdjson.RawMessage](nil).Sharing(store.Packed)},
		Opaque:    {For[big.Int](nil).Sharing(store.Packed), For[[]box[*big.Int]](nil).Sharing(store.Packed), For[optional[int]](nil).Sharing(store.Packed)},
	} {
		for i, got := range all {
			if got != want {
				t.Errorf("case %d: sharing %d, want %d", i, got, want)
			}
		}
	}
}

func TestOnlyFlatValuesThatAreStoredWholeAreVerbatim(t *testing.T) {
	type partial struct {
		Kept int
		Lost int `larder:"-"`
	}
	type hidden struct {
		lost int `json:"-"`
	}
	for want, all := range map[bool][]bool{
		true: {For[string](nil).Verbatim(), For[level](nil).Verbatim(), For[[2]box[complex64]](nil).Verbatim(), For[box[[4]byte]](nil).Verbatim()},
		false: {
			For[[]int](nil).Verbatim(), For[*int](nil).Verbatim(), For[any](nil).Verbatim(), For[func()](nil).Verbatim(), For[Raw](nil).Verbatim(),
			For[box[time.Time]](nil).Verbatim(), For[box[positive]](nil).Verbatim(), For[message](withMessages).Verbatim(),
			For[box[partial]](nil).Verbatim(), For[hidden](nil).Verbatim(),
		},
	} {
		if i := slices.Index(all, !want); i >= 0 {
			t.Errorf("case %d: want %t", i, want)
		}
	}
	readsAs(t, hidden{1}, hidden{})
}

// defaulted is plain, so its unmarshaler is called only for a JSON entry.
type defaulted struct{ Tags []string }

func (*defaulted) UnmarshalJSON([]byte) error { return nil }

func TestOnlyAJSONEntryCanFillWhatCopyWouldMiss(t *testing.T) {
	type scratch struct {
		Lines []int `larder:"-"`
	}
	equal(t, For[defaulted](nil).Sharing(store.Packed), Copyable)
	equal(t, For[defaulted](nil).Sharing(store.JSON), Opaque)
	equal(t, For[scratch](nil).Sharing(store.JSON), Opaque)
	equal(t, For[record](nil).Sharing(store.JSON), Copyable)
	copiesApart(t, defaulted{[]string{"a"}})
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

func copiesApart[V any](t *testing.T, v V) {
	t.Helper()
	kept := must(convert[V](v))
	dup := kept
	For[V](nil).Detach(&dup)
	equal(t, dup, v)
	wreck(reflect.ValueOf(&dup))
	equal(t, kept, v)
}

func TestCopySharesNothing(t *testing.T) {
	copiesApart(t, record{Base: &Base{Refs: []int{1}}, inner: inner{[]string{"a"}}, Rates: manyRates()})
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
	must(convert[V](v))
	before, kept := liveBytes(), make([]V, 100)
	for i := range kept {
		kept[i] = must(convert[V](v))
	}
	actual := (liveBytes() - before) / len(kept)
	if got := For[V](nil).Footprint(&kept[0]); got > 2*actual || actual > 2*got {
		t.Errorf("%T: footprint %d, measured %d", v, got, actual)
	}
}

func TestFootprintIsWithinTwofold(t *testing.T) {
	footprintIsClose(t, manyRates())
	footprintIsClose(t, sampleOrder().User)
	footprintIsClose(t, make([]box[int], 500))
	footprintIsClose(t, sampleOrder())
	footprintIsClose(t, map[string]any{"a": 1, "b": []any{strings.Repeat("x", 5000)}})
	footprintIsClose(t, new(big.Int).Lsh(big.NewInt(1), 20000))
}

func TestAStringThatIsKeptHoldsLittleMemory(t *testing.T) {
	before, kept := liveBytes(), make([]string, 100)
	for i := range kept {
		kept[i] = must(convert[[]string](strings.Fields(strings.Repeat("word ", 10_000))))[5000]
	}
	if each := (liveBytes() - before) / len(kept); each > 4*chunkSize {
		t.Errorf("each string holds %d bytes", each)
	}
	runtime.KeepAlive(kept)
}

func liveBytes() int {
	var s runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&s)
	return int(s.HeapAlloc)
}
