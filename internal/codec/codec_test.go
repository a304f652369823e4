package codec

import (
	stdjson "encoding/json"
	"errors"
	"flag"
	"io"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/larder/larder/store"
)

func TestMain(m *testing.M) {
	// Set before parsing, so that -rapid.seed still overrides it.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var withMessages = must(NewRegistry([]Codec{messageCodec()}, MaxSize))

// convert stores v and reads it as an R.
func convert[R, V any](v V) (R, error) {
	data, format, err := For[V](withMessages).Append(nil, &v)
	if err != nil {
		return *new(R), err
	}
	defer clear(data)
	return decode(For[R](withMessages), data, format, 0)
}

func decode[V any](p *Plan[V], data []byte, format store.Format, jsonShape uint64) (v V, err error) {
	err = p.Decode(&v, data, format, jsonShape)
	return v, err
}

func equal[V any](t rapid.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func readsAs[R, V any](t rapid.TB, v V, want R) {
	t.Helper()
	got, err := convert[R](v)
	if err != nil {
		t.Fatalf("%T as %T: %v", v, want, err)
	}
	equal(t, got, want)
}

func survives[V any](t rapid.TB, v V) {
	t.Helper()
	readsAs(t, v, v)
}

func wrongType[R, V any](t *testing.T, v V) {
	t.Helper()
	if got, err := convert[R](v); !errors.Is(err, store.ErrWrongType) {
		t.Errorf("%#v read as %#v, %v; want ErrWrongType", v, got, err)
	}
}

func refusal[V any](v V) error {
	_, _, err := For[V](nil).Append(nil, &v)
	return err
}

func TestNilEmptyAndZeroStayApart(t *testing.T) {
	survives(t, record{})
	survives(t, record{Base: &Base{}, Text: new(""), ID: new(int64(0))})
	survives(t, record{Blob: []byte{}, List: []string{}, Zero: []int8{}, ByInt: map[int16]Base{}, Rates: rates{}})
	survives(t, []**[]int{nil, new(*[]int), new(new([]int)), new(&[]int{})})
	survives(t, []*any{nil, new(any), new(any([]any(nil)))})
	survives(t, []any{nil, []any(nil), []any{}, []byte(nil), []byte{}, map[string]any(nil), map[string]any{}})
	survives(t, []*url.URL{nil, {}})
	survives(t, (*Base)(nil))
	survives(t, optional[int]{})
}

func TestSpecialTypesSurvive(t *testing.T) {
	survives(t, special{})
	survives(t, special{
		At:   time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC),
		Addr: map[netip.Addr]netip.Prefix{netip.MustParseAddr("192.0.2.1"): netip.MustParsePrefix("192.0.2.0/24")},
		IP:   net.ParseIP("192.0.2.1"), Raw: stdjson.RawMessage(` {"a": 1.50}`),
		Num: "123456789012345678901234567890", Nums: map[stdjson.Number]stdjson.Number{"1": "2.0", "": "x"},
		Any: []any{int64(math.MinInt64), 1.0, stdjson.Number("1.50")}, Named: map[string]any{"n": int64(math.MaxInt64)},
		V2: streamed{7}, Opt: optional[int]{new(0)},
	})
	survives(t, level(3))
	survives(t, uint64(math.MaxUint64))
	survives(t, day(time.Unix(1e9, 5).UTC()))
	survives(t, new(big.Int).Lsh(big.NewInt(1), 200))
	survives(t, must(url.Parse("https://ada:secret@example.com/a%2Fb?q=1#top")))
	survives(t, regexp.MustCompile(`a+(b|c)`))
	survives(t, stamped{time.Unix(5, 0).UTC(), 3})
	survives(t, map[optional[int]]bool{{}: true})
}

func TestMarshalersMayRearrangePrivateState(t *testing.T) {
	equal(t, must(convert[*big.Rat](new(big.Rat))).Sign(), 0)
	equal(t, must(convert[*big.Float](big.NewFloat(1.5))).String(), "1.5")
	equal(t, must(convert[*big.Int](new(big.Int).Sub(big.NewInt(1), big.NewInt(1)))).Sign(), 0)

	in := &retainer{data: []byte("kept"), hits: 3}
	in.self = in
	out := must(convert[*retainer](in))
	if string(out.data) != "kept" || out.self != out || out.hits != 0 {
		t.Errorf("got %+v at %p", out, out)
	}
}

func TestJSONTextComesBackByteForByte(t *testing.T) {
	for _, text := range []stdjson.RawMessage{nil, {}, []byte("null"), []byte(" null"), []byte(" 5\n"), []byte(`{"a": 1, "a": 2}`), []byte(`{"a": "\u00e9"}`), []byte("{\xff")} {
		survives(t, text)
		survives(t, &text)
		survives(t, jsontext.Value(text))
		survives(t, box[stdjson.RawMessage]{text})
	}
}

func TestJSONTextAndOtherTypesReadEachOther(t *testing.T) {
	readsAs(t, jsontext.Value(`{"NOTE": "n", "extra": 1}`), Base{Note: "n"})
	readsAs(t, new(stdjson.RawMessage(`{"note": "n"}`)), Base{Note: "n"})
	readsAs(t, stdjson.RawMessage("null"), (*Base)(nil))
	readsAs(t, Base{Note: "n"}, stdjson.RawMessage(`{"note":"n","refs":null}`))
	wrongType[box[stdjson.RawMessage]](t, box[string]{"1"})
}

func TestHiddenAndShadowedFieldsSurvive(t *testing.T) {
	type Self struct{ *Self }
	type Name struct{ Name string }
	type twin struct{ Note string }
	type hiding struct {
		Base
		twin `json:"-"`
		*Name
		time.Time
		Note  string `json:"note"`
		Alias int    `json:"Flag"`
		Flag  bool   `json:"-"`
		Dash  int    `json:"-,"` //nolint:staticcheck // This is how encoding/json names a field "-".
	}
	v := hiding{Base{Note: "a"}, twin{"b"}, &Name{"c"}, time.Unix(5, 0).UTC(), "d", 1, true, 2}
	survives(t, v)
	survives(t, hiding{})
	survives(t, Self{&Self{&Self{}}})
	readsAs(t, v, map[string]any{
		".Base.Note": "a", "refs": nil, "Note": "b", "Name": "c", "Time": v.Time, "note": "d", "Flag": int64(1), ".Flag": true, "-": int64(2),
	})
}

func TestLeftOutFieldsComeBackZero(t *testing.T) {
	type session struct {
		Kept    int
		Skipped []int      `larder:"-"`
		Mutex   sync.Mutex `json:"-"`
		Hook    func()     `json:"-"`
		Writer  io.Writer  `json:"-"`
		private int        `json:"-"`
		_       int
	}
	readsAs(t, &session{Kept: 1, Skipped: []int{2}, Hook: func() {}, Writer: io.Discard, private: 3}, &session{Kept: 1})
}

func TestTimeKeepsItsZone(t *testing.T) {
	zones := []*time.Location{time.UTC, time.Local, time.FixedZone("CET", 3600), time.FixedZone("UTC", 0), time.FixedZone("", -17762)}
	for _, name := range []string{"Europe/Zurich", "CET", "Etc/GMT+5", "America/New_York"} {
		zones = append(zones, must(time.LoadLocation(name)))
	}
	for _, zone := range zones {
		for _, year := range []int{-5, 1850, 2024, 20000} {
			in := time.Date(year, 1, 2, 3, 4, 5, 6, zone)
			out := must(convert[time.Time](in))
			equal(t, out.AddDate(0, 6, 0).String(), in.AddDate(0, 6, 0).String())
			equal(t, out.Location().String(), zone.String())
			equal(t, out.Location() == time.Local, zone == time.Local)
		}
	}
}

func TestTimeKeepsItsOffsetInAZoneThatDiffersHere(t *testing.T) {
	for _, name := range []string{"Mars/Olympus", "Europe/Zurich", "Local"} {
		out, _ := parseTime([]byte(strings.Repeat("\x00", 12) + "\x00\x00\x01\x2c" + name + "\x00MST"))
		equal(t, out.String(), "1970-01-01 00:05:00 +0005 MST")
	}
}

func TestInterfacesHoldPlainData(t *testing.T) {
	type object map[string]any
	at := time.Unix(5, 6).UTC()
	readsAs(t,
		[]any{1, uint8(200), 3.0, float32(0.5), "\xff", []byte{1}, at, []string{"a"}, map[string]int{"b": 5}, object{"c": []time.Time{at}}},
		[]any{int64(1), int64(200), 3.0, 0.5, "\xff", []byte{1}, at, []any{"a"}, map[string]any{"b": int64(5)}, map[string]any{"c": []any{at}}})
	readsAs[any](t, any(3.0), 3.0)
	readsAs[any](t, any(3), int64(3))
}

func TestIntegersAtTheTopAreDecimal(t *testing.T) {
	data, format, _ := For[time.Duration](nil).Append([]byte("head"), new(time.Duration(-42)))
	equal(t, Raw{data, format}, Raw{[]byte("head-42"), store.JSON})
	readsAs(t, any(uint8(7)), Raw{[]byte("7"), store.JSON})
	readsAs(t, Raw{[]byte("7"), store.JSON}, 7.0)
}

func TestTextAndBytesAreStoredAsTheyAreInsideAnInterfaceToo(t *testing.T) {
	readsAs(t, any("text"), Raw{[]byte("text"), store.String})
	readsAs(t, value([]byte("bytes")), Raw{[]byte("bytes"), store.Bytes})
	readsAs(t, any([]byte(nil)), Raw{nil, store.NilBytes})
}

func TestCodecComesFirstAtAnyDepth(t *testing.T) {
	type Message = message
	type wrapper struct {
		*Message
		Extra  int
		Hidden *message `json:"-"`
		ByKey  map[string][]message
	}
	survives(t, &message{})
	readsAs(t, &message{"a", 1}, message{"a", 0})
	survives(t, wrapper{&message{Text: "a"}, 1, &message{Text: "b"}, map[string][]message{"k": {{Text: "c"}}}})

	upper := must(NewRegistry([]Codec{NewCodec(
		func(b *Base) ([]byte, error) { return []byte(b.Note), nil },
		func(data []byte, b *Base) error { b.Note = strings.ToUpper(string(data)); return nil })}, MaxSize))
	data, format, _ := For[[]Base](upper).Append(nil, &[]Base{{Note: "a"}})
	equal(t, must(decode(For[[]Base](upper), data, format, 0)), []Base{{Note: "A"}})
	wrongType[[]Base](t, Raw{data, format})
	wrongType[[]message](t, Raw{data, format})
}

func TestBadCodecsAreRefused(t *testing.T) {
	byValue := NewCodec(func(Base) ([]byte, error) { return nil, nil }, func([]byte, Base) error { return nil })
	for _, c := range []Codec{{}, NewCodec[*Base](nil, nil), byValue} {
		if _, err := NewRegistry([]Codec{c}, MaxSize); err == nil {
			t.Errorf("accepted a codec of %v", c.typ)
		}
	}
}

func TestFaultsOfATypeAreNamed(t *testing.T) {
	type typo struct {
		A int `larder:"optinal"`
	}
	for want, err := range map[string]error{
		".X: a func":                     For[box[func()]](nil).Err(),
		".X[]: a chan":                   For[box[[]chan int]](nil).Err(),
		".X: interface error":            For[box[error]](nil).Err(),
		".X.state: an unexported field":  For[box[*message]](nil).Err(),
		"for *codec.message to Options.": For[[]message](nil).Err(),
		".inner: an unexported field":    For[struct{ *inner }](nil).Err(),
		"a map key of type *int":         For[map[*int]int](nil).Err(),
		"a map key of type interface":    For[map[any]int](nil).Err(),
		`larder:"optinal"`:               For[typo](nil).Err(),
	} {
		if !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

func TestFaultsOfAValueAreNamed(t *testing.T) {
	type loop *loop
	type partial struct {
		Kept int
		Lost int `larder:"-"`
	}
	type event struct {
		time.Time
		name string
	}
	type linked struct {
		*url.URL
		name string
	}
	ring, self := &node{}, loop(nil)
	ring.Next, self = ring, &self
	wide := map[string]any{"pad": make([]any, 1000)}
	wide["a"], wide["b"] = wide, wide

	for i, c := range []struct {
		err  error
		want string
	}{
		{refusal(event{name: "a"}), "do not give back"},
		{refusal(linked{&url.URL{}, "a"}), "panicked"},
		{refusal(box[positive]{positive{0}}), ".X: zero"},
		{refusal(box[positive]{positive{-1}}), ".X: negative"},
		{refusal(box[any]{map[string]any{"k": []any{Base{}}}}), `.X["k"][0]: this codec.Base inside`},
		{refusal(box[any]{[]uint64{math.MaxUint64}}), ".X[0]: this integer"},
		{refusal(box[any]{map[int]int{}}), ".X: this map[int]int"},
		{refusal(box[any]{level(1)}), ".X: this codec.level"},
		{refusal(box[any]{new("a")}), ".X: this *string"},
		{refusal(box[any]{func() {}}), ".X: this func()"},
		{refusal(map[partial]int{{1, 1}: 1, {1, 2}: 2}), "two keys"},
		{refusal(ring), ".Next...: cycle"},
		{refusal(wide), "cycle"},
		{refusal(self), "cycle"},
	} {
		if !errors.Is(c.err, ErrUnsupported) || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("case %d: error %v, want one with %q", i, c.err, c.want)
		}
	}
}

func TestPartsThatAreSharedAreNoCycle(t *testing.T) {
	shared, chain := &node{}, &node{}
	for range 2 * trackFrom {
		chain = &node{Next: chain, Kids: []node{{Next: shared}, {Next: shared}}}
	}
	survives(t, chain)
}

func TestDepthIsRefusedOrReadable(t *testing.T) {
	type nest []nest
	var v nest
	for range maxDepth {
		v = nest{v}
	}
	survives(t, v)
	must(convert[any](v))
	must(convert[jsontext.Value](v))
	if err := refusal(nest{v}); !errors.Is(err, errTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
	deeper := Raw{[]byte("\x01" + strings.Repeat("\x91", maxDepth+1) + "\xc0"), store.Packed}
	wrongType[nest](t, deeper)
	wrongType[any](t, deeper)
}

func TestLeavesAtTheDepthLimitAreReadByAnyReader(t *testing.T) {
	type level struct {
		Next []level
		Name string
	}
	v := []level{{Name: "last"}}
	for range maxDepth/2 - 1 {
		v = []level{{Next: v}}
	}
	survives(t, v)
	must(convert[any](v))
	if err := refusal(box[[]level]{v}); !errors.Is(err, errTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
}

func refusedEarly[V any](t *testing.T, v V) {
	t.Helper()
	p := For[V](must(NewRegistry(nil, 1<<10)))
	before := allocatedBytes()
	_, _, err := p.Append(nil, &v)
	if used := allocatedBytes() - before; !errors.Is(err, store.ErrValueTooLarge) || !errors.Is(err, ErrUnsupported) || used > 1<<20 {
		t.Errorf("%T: %v, after %d bytes were allocated", v, err, used)
	}
}

func TestAHugeValueIsRefusedBeforeItIsEncoded(t *testing.T) {
	text := strings.Repeat("1", 4<<20)
	refusedEarly(t, text)
	refusedEarly(t, []byte(text))
	refusedEarly(t, stdjson.RawMessage(text))
	refusedEarly(t, box[string]{text})
	refusedEarly(t, box[[]byte]{[]byte(text)})
	refusedEarly(t, new([4 << 20]byte))
	refusedEarly(t, []any{text})
	refusedEarly(t, map[string]string{"k": text})
	refusedEarly(t, make([]float64, 1<<20))
	refusedEarly(t, slices.Repeat([][]float64{make([]float64, 900)}, 900))
}

// basket goes through JSON, which drops an empty list.
type basket struct {
	Items []string
	owner string
}

type basketJSON struct {
	Items []string `json:",omitempty"`
	Owner string
}

func (b basket) MarshalJSON() ([]byte, error) { return stdjson.Marshal(basketJSON{b.Items, b.owner}) }
func (b *basket) UnmarshalJSON(text []byte) error {
	var j basketJSON
	err := stdjson.Unmarshal(text, &j)
	*b = basket{j.Items, j.Owner}
	return err
}

func TestMarshalersMayNotTurnAnExportedEmptyIntoNil(t *testing.T) {
	survives(t, basket{nil, "ada"})
	survives(t, basket{[]string{"jam"}, "ada"})
	if err := refusal(basket{[]string{}, "ada"}); !errors.Is(err, ErrUnsupported) {
		t.Errorf("an empty list that comes back nil: %v", err)
	}
}

func TestJSONShowsAnyValue(t *testing.T) {
	type shown struct {
		*Base
		Cut   string
		Float [3]float32
		At    time.Time
		Keys  map[box[float64]]map[int]bool
		Raw   []stdjson.RawMessage
		Text  positive
		Any   any
	}
	v := shown{
		&Base{Note: "é"}, "\xc3", [3]float32{0.1, float32(math.NaN()), float32(math.Inf(-1))}, time.Date(12345, 1, 2, 3, 4, 5, 0, time.UTC),
		map[box[float64]]map[int]bool{{1}: {2: true}}, []stdjson.RawMessage{[]byte("[1, 2]"), []byte("{")}, positive{5}, []byte(nil),
	}
	equal(t, string(must(JSON(must(convert[Raw](v)).Data, store.Packed))), `{"note":"é","refs":null,"Cut":"ww==","Float":[0.1,"NaN","-Infinity"],`+
		`"At":"12345-01-02T03:04:05Z","Keys":{"{\"X\":1}":{"2":true}},"Raw":[[1,2],"{"],"Text":"5","Any":null}`)
	equal(t, string(must(JSON([]byte("\xc3"), store.String))), `"ww=="`)
}

func TestFlatValuesStayOffTheHeap(t *testing.T) {
	type point struct {
		X, Y int
		At   time.Time
	}
	in, buffer := point{1, 2, time.Now()}, make([]byte, 0, 100)
	equal(t, testing.AllocsPerRun(100, func() {
		p := For[point](nil)
		data, format, _ := p.Append(buffer, &in)
		out := must(decode(p, data, format, 0))
		p.Detach(&out)
	}), 0)
}
