package codec

import (
	stdjson "encoding/json"
	"flag"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// Set before parsing, so that -rapid.seed still overrides it.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func trip[V any](t rapid.TB, v V) (out V) {
	t.Helper()
	c := jsonFor[V]()
	data, err := c.Append(nil, v)
	if err != nil {
		t.Fatalf("Append: %v", err)
	}
	if err := c.Decode(data, c.Shape(), &out); err != nil {
		t.Fatalf("Decode(%.200s): %v", data, err)
	}
	clear(data)
	return out
}

func equal[V any](t rapid.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func survives[V any](t rapid.TB, v V) {
	t.Helper()
	equal(t, trip(t, v), v)
}

func refusal[V any](v V) error {
	_, err := jsonFor[V]().Append(nil, v)
	return err
}

func read[V any](data string, shape uint64) (v V, err error) {
	err = jsonFor[V]().Decode([]byte(data), shape, &v)
	return v, err
}

func records() *rapid.Generator[record] {
	return rapid.Custom(func(t *rapid.T) record {
		r := rapid.Make[record]().Draw(t, "record")
		r.Deep = rapid.SliceOf(rapid.String()).Draw(t, "deep")
		return r
	})
}

func TestRecordsSurvive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { survives(t, records().Draw(t, "r")) })
}

func TestNilEmptyAndZeroStayApart(t *testing.T) {
	survives(t, record{})
	survives(t, record{Base: &Base{}})
	survives(t, record{Text: new(""), ID: new(int64(0))})
	survives(t, record{Blob: []byte{}, List: []string{}, Zero: []int8{}, ByInt: map[int16]Base{}, Rates: rates{}})
	survives(t, map[string][]Base{"a": {{Refs: []int{}}, {}}})
	survives(t, node{Next: &node{Kids: []node{}}})
	survives(t, []int(nil))
	survives(t, (*Base)(nil))
	survives(t, optional[int]{})
}

func TestSpecialTypesSurvive(t *testing.T) {
	survives(t, special{})
	survives(t, special{
		At:   time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC),
		Addr: map[netip.Addr]netip.Prefix{netip.MustParseAddr("192.0.2.1"): netip.MustParsePrefix("192.0.2.0/24")},
		IP:   net.ParseIP("192.0.2.1"), Raw: stdjson.RawMessage(`{"a":1.50}`),
		Num: "123456789012345678901234567890", Nums: map[stdjson.Number]stdjson.Number{"1": "2.0", "": "x"},
		Any: []any{int64(math.MinInt64), 1.5}, Named: map[string]any{"n": int64(math.MaxInt64)},
		V2: streamed{7}, Opt: optional[int]{new(0)},
	})
	survives(t, record{I: math.MinInt64, U: math.MaxUint64, F: math.MaxFloat32})
	survives(t, new(big.Int).Lsh(big.NewInt(1), 200))
	survives(t, stamped{N: 3})
	survives(t, stampedOf[int]{N: 3})
	survives(t, struct{ time.Time }{time.Unix(5, 0).UTC()})
	survives(t, retainer(`"kept"`))
}

func TestTimeKeepsItsInstant(t *testing.T) {
	for offset, want := range map[int]int{19800: 19800, -17762: 0} {
		in := time.Date(1850, 1, 2, 3, 4, 5, 6, time.FixedZone("", offset))
		out := trip(t, box[time.Time]{in}).X
		if _, got := out.Zone(); !out.Equal(in) || got != want {
			t.Errorf("%v came back as %v", in, out)
		}
	}
}

func TestInterfacesHoldPlainData(t *testing.T) {
	in := []any{1, uint8(2), 3.0, 1e30, float32(0.5), stdjson.Number("4"), []string{"a"}, map[string]int{"b": 5}, new("c"), []int(nil), []int{}}
	want := []any{int64(1), int64(2), int64(3), 1e30, 0.5, int64(4), []any{"a"}, map[string]any{"b": int64(5)}, "c", nil, []any{}}
	equal(t, trip(t, in), want)
}

func TestAppendKeepsPrefix(t *testing.T) {
	data, err := jsonFor[box[stdjson.Number]]().Append([]byte("head"), box[stdjson.Number]{"5"})
	equal(t, err, nil)
	equal(t, string(data), `head{"X":5}`)
}

func TestLossesAreRefusedByName(t *testing.T) {
	type hidden struct{ A, b int }
	type shadow struct {
		Base
		Other string `json:"note"`
	}
	type Self struct{ *Self }
	type loop *loop
	ring := &node{}
	ring.Next = ring
	wide := map[string]any{"pad": make([]any, 1000)}
	wide["a"], wide["b"] = wide, wide
	var self any
	self = &self

	for i, c := range []struct {
		err  error
		want string
	}{
		{refusal(box[func()]{}), ".X: JSON cannot carry a func"},
		{refusal(box[[]chan int]{}), ".X[]: JSON cannot carry a chan"},
		{refusal(box[complex128]{}), ".X: JSON cannot carry a complex128"},
		{refusal(box[*hidden]{&hidden{b: 1}}), ".X.b: unexported"},
		{refusal(box[writeOnly]{}), ".X: codec.writeOnly has a marshaler but no unmarshaler"},
		{refusal(box[error]{}), ".X: interface error"},
		{refusal(shadow{}), `.Other: has the same JSON name, "note", as Base.Note`},
		{refusal(Self{}), "embeds itself"},
		{refusal(loop(nil)), "points only to itself"},
		{refusal(event{}), ".Name: hidden by"},
		{refusal(eventOf[int]{}), ".Name: hidden by"},
		{refusal(struct{ event }{}), ".event.Name: hidden by"},
		{refusal(struct{ *time.Time }{}), ".Time: its marshaler is promoted"},
		{refusal(struct{ *inner }{}), ".inner: an embedded pointer"},
		{refusal(map[*int]int{}), "map key *int"},
		{refusal(box[any]{map[string]any{"k": []any{Base{}}}}), `.X["k"][0]: this codec.Base inside`},
		{refusal(box[any]{time.Now()}), ".X: this time.Time"},
		{refusal(box[any]{[]byte{1}}), ".X: this []uint8"},
		{refusal(box[any]{uint64(math.MaxUint64)}), ".X: this uint64"},
		{refusal(box[any]{map[int]int{}}), ".X: this map[int]int"},
		{refusal(box[any]{positive(1)}), ".X: this codec.positive"},
		{refusal(box[any]{stdjson.Number("99999999999999999999")}), ".X: this json.Number"},
		{refusal(box[any]{func() {}}), "/X"},
		{refusal(box[*[]int]{new([]int)}), ".X: a pointer to a nil []int"},
		{refusal(box[float64]{math.NaN()}), "/X"},
		{refusal(box[any]{math.Inf(1)}), "/X"},
		{refusal(box[string]{"\xff"}), "/X"},
		{refusal(box[rates]{rates{"\xff": 1}}), "/X"},
		{refusal(box[positive]{-1}), "/X"},
		{refusal(ring), ".Next...: cycle"},
		{refusal(wide), "cycle"},
		{refusal(self), "cycle"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("case %d: error %v, want one with %q", i, c.err, c.want)
		}
	}
}

func TestDepthIsRefusedOrReadable(t *testing.T) {
	type nest []nest
	var v nest
	for range maxDepth - 1 {
		v = nest{v}
	}
	survives(t, v)
	if refusal(nest{v}) == nil {
		t.Error("accepted a value past the depth limit")
	}
}

func TestDecodeRefuses(t *testing.T) {
	fails := func(_ any, err error) bool { return err != nil }
	for name, failed := range map[string]bool{
		"another shape":     fails(read[box[int]](`{"X":1}`, jsonFor[Base]().Shape())),
		"null int":          fails(read[int](" null", 0)),
		"null struct":       fails(read[Base]("null", 0)),
		"null time":         fails(read[time.Time]("null", 0)),
		"null big.Int":      fails(read[big.Int]("null", 0)),
		"no data":           fails(read[any]("", 0)),
		"overflow":          fails(read[int8]("300", 0)),
		"huge number":       fails(read[any]("1e999", 0)),
		"unmarshaler panic": fails(read[positive](`""`, 0)),
	} {
		if !failed {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestMapsAndStructsReadEachOther(t *testing.T) {
	b, err := read[Base](`{"NOTE":"n","extra":1}`, 0)
	equal(t, err, nil)
	equal(t, b, Base{Note: "n"})
	m, err := read[map[string]any](`{"X":1}`, jsonFor[box[int]]().Shape())
	equal(t, err, nil)
	equal(t, m, map[string]any{"X": int64(1)})
}

func TestShapeIsPinned(t *testing.T) {
	got := fmt.Sprintf("%x %x %x", jsonFor[record]().Shape(), jsonFor[special]().Shape(), jsonFor[node]().Shape())
	equal(t, got, "77a4d1e42153e19c a10e2f7729bfcd8a 7ce9eda4b9df6c37")
}

func TestShapeSeesOnlyNamesAndKinds(t *testing.T) {
	type reordered struct {
		R []*int64 `json:"refs"`
		N *string  `json:"note"`
	}
	type unrolled struct {
		Kids []*node
		Next node
	}
	equal(t, jsonFor[*reordered]().Shape(), jsonFor[Base]().Shape())
	equal(t, jsonFor[struct{ Base }]().Shape(), jsonFor[Base]().Shape())
	equal(t, jsonFor[unrolled]().Shape(), jsonFor[node]().Shape())
	equal(t, jsonFor[map[string][]time.Time]().Shape(), 0)

	seen := map[uint64]bool{0: true}
	for i, shape := range []uint64{
		jsonFor[box[int]]().Shape(), jsonFor[box[float64]]().Shape(), jsonFor[box[string]]().Shape(), jsonFor[box[[]byte]]().Shape(),
		jsonFor[struct{ Y int }]().Shape(), jsonFor[struct{ X, Y int }]().Shape(), jsonFor[[]box[int]]().Shape(),
		jsonFor[box[[][][][]box[int]]]().Shape(), jsonFor[box[[][][][]box[bool]]]().Shape(), jsonFor[box[[][][]box[int]]]().Shape(),
	} {
		if seen[shape] {
			t.Errorf("shape %d is not distinct", i)
		}
		seen[shape] = true
	}
}

func TestLookupDoesNotAllocate(t *testing.T) {
	equal(t, testing.AllocsPerRun(10, func() { jsonFor[record]() }), 0)
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`null`, `[1e3,{"a":[]}]`, `{"refs":[],"id":"1","Grid":[[null],[]]}`, `{"Raw":[1],"Num":2,"Named":3,"At":"2020-01-01T00:00:00Z"}`, `{"Kids":[{`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		settles[any](t, data)
		settles[record](t, data)
		settles[special](t, data)
		settles[node](t, data)
	})
}

// settles checks that whatever data decodes to can be stored, and is then stable.
func settles[V any](t *testing.T, data string) {
	if v, err := read[V](data, 0); err == nil && len(data) < maxDepth/2 {
		survives(t, trip(t, v))
	}
}
