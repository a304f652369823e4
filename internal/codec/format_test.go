package codec

import (
	stdjson "encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

// everything has each form that the format defines. The fixture was written from it.
type everything struct {
	*Base
	Hidden   bool `json:"-"`
	Integers [3]int64
	Unsigned uint64
	Small    float32
	Complex  complex128
	Cut      string
	Bytes    []byte
	Long     stdjson.RawMessage
	Number   stdjson.Number
	Keyed    map[box[int]]**int
	Times    []time.Time
	Any      any
	Codec    *message
	Binary   netip.Addr
	Gob      *big.Int
	Text     positive
	JSON     optional[int]
}

func fixture() everything {
	at := time.Unix(1e9, 5)
	return everything{
		Hidden: true, Integers: [3]int64{1, -200, math.MinInt64}, Unsigned: math.MaxUint64, Small: 0.1, Complex: 1 + 2i,
		Cut: "\xc3", Bytes: []byte{0}, Long: []byte(strings.Repeat(" ", 300) + "1"), Number: "1.50",
		Keyed: map[box[int]]**int{{1}: new(*int)},
		Times: []time.Time{at.UTC(), at.In(time.FixedZone("X", -61)), at.In(must(time.LoadLocation("Europe/Zurich")))},
		Any:   []any{nil, []any(nil), []byte(nil), map[string]any(nil), map[string]any{"a": 1.0}},
		Codec: &message{Text: "m"}, Binary: netip.MustParseAddr("192.0.2.1"), Gob: big.NewInt(-7), Text: positive{5}, JSON: optional[int]{new(6)},
	}
}

// The fixtures are never rewritten. A change that fails here needs a new version.
func TestThePackedFormat(t *testing.T) {
	readsAs(t, Raw{must(os.ReadFile("testdata/packed1.bin")), store.Packed}, fixture())
	data := must(os.ReadFile("testdata/packed2.bin"))
	readsAs(t, Raw{data, store.Packed}, fixture())
	readsAs(t, fixture(), Raw{data, store.Packed})
	equal(t, fmt.Sprintf("%x", For[everything](withMessages).Shape()), "a00d5f4fd8090f74")

	for n := range data {
		wrongType[everything](t, Raw{data[:n], store.Packed})
	}
	wrongType[everything](t, Raw{append(data, 0), store.Packed})
	data[0]++
	wrongType[everything](t, Raw{data, store.Packed})
}
