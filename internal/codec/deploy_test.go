package codec

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

func TestReaderTakesAnEntryWithEveryFieldItNeeds(t *testing.T) {
	type reordered struct {
		R []*int64 `json:"refs"`
		N string   `json:"note"`
	}
	type lenient struct {
		Note  string `json:"note"`
		Added int    `larder:"optional"`
	}
	type needy struct {
		Base
		Added int
	}
	base := Base{"n", []int{1}}
	readsAs(t, base, reordered{[]*int64{new(int64(1))}, "n"})
	readsAs(t, record{Base: &base, List: []string{"skipped"}}, base)
	readsAs(t, base, struct{ *Base }{&base})
	readsAs(t, base, lenient{Note: "n"})
	readsAs(t, map[string]any{"note": "n", "refs": []int(nil)}, Base{Note: "n"})
	wrongType[needy](t, base)
	wrongType[box[[]needy]](t, box[[]Base]{[]Base{base}})
	wrongType[Base](t, record{})
	wrongType[struct{ *Base }](t, lenient{})
}

func TestRetypedFieldIsExactOrRefused(t *testing.T) {
	readsAs(t, box[int64]{200}, box[uint8]{200})
	readsAs(t, box[int64]{1 << 53}, box[float64]{1 << 53})
	readsAs(t, box[float64]{0.5}, box[float32]{0.5})
	wrongType[box[int8]](t, box[int]{200})
	wrongType[box[uint]](t, box[int]{-1})
	wrongType[box[int64]](t, box[uint64]{math.MaxUint64})
	wrongType[box[float64]](t, box[int64]{1<<53 + 1})
	wrongType[box[float64]](t, box[int64]{math.MaxInt64})
	wrongType[box[float32]](t, box[float64]{0.1})
	wrongType[box[int]](t, box[float64]{1.5})
	wrongType[box[string]](t, box[int]{1})
	wrongType[box[int]](t, box[*int]{})
	wrongType[box[[2]int]](t, box[[]int]{[]int{1}})
	wrongType[box[[2]byte]](t, box[[3]byte]{})
	wrongType[box[*url.URL]](t, box[netip.Addr]{netip.MustParseAddr("97.98.99.100")})
	wrongType[map[float32]int](t, map[float64]int{0.1: 1})
}

func TestAFieldAddedBehindJSONMarshalersIsNoFalseZero(t *testing.T) {
	old := basket{owner: "ada"}
	type first = basket
	type basket struct {
		first
		Paid bool
	}
	wrongType[basket](t, old)
}

func TestShapesTellReadersApart(t *testing.T) {
	type lenient struct {
		X int `larder:"optional"`
	}
	seen := map[uint64]bool{0: true}
	for i, shape := range []uint64{
		For[int](nil).Shape(), For[int8](nil).Shape(), For[[]int](nil).Shape(), For[[2]int](nil).Shape(),
		For[box[int]](nil).Shape(), For[box[*int]](nil).Shape(), For[lenient](nil).Shape(), For[struct{ Y int }](nil).Shape(),
		For[box[time.Time]](nil).Shape(), For[box[struct{}]](nil).Shape(), For[box[big.Int]](nil).Shape(), For[box[big.Rat]](nil).Shape(),
		For[message](nil).Shape(), For[message](withMessages).Shape(), For[stdjson.RawMessage](nil).Shape(), For[[]byte](nil).Shape(),
	} {
		if seen[shape] {
			t.Errorf("shape %d is not distinct", i)
		}
		seen[shape] = true
	}
	equal(t, For[struct{ X int }](withMessages).Shape(), For[box[int]](nil).Shape())
}

func TestJSONShapesAreThoseOfTheFirstRelease(t *testing.T) {
	got := fmt.Sprintf("%x %x %x %x", For[record](nil).jsonShape(), For[special](nil).jsonShape(), For[node](nil).jsonShape(), For[rates](nil).jsonShape())
	equal(t, got, "77a4d1e42153e19c a10e2f7729bfcd8a 7ce9eda4b9df6c37 0")
}

func fromJSON(text string) Raw { return Raw{[]byte(text), store.JSON} }

func TestJSONEntriesAreReadThroughTheirUnmarshalers(t *testing.T) {
	readsAs(t, fromJSON(`{"note":"n","id":"5","Flag":"true","Wait":7}`), record{Base: &Base{Note: "n"}, ID: new(int64(5)), Flag: true, Wait: 7})
	readsAs(t, fromJSON(`{"Raw":null,"Num":1.50,"Nums":{"1":"","":2},"Any":[1.0,1.5,9007199254740993],"Named":2,"V2":7}`), special{
		Num: "1.50", Nums: map[stdjson.Number]stdjson.Number{"1": "", "": "2"}, Any: []any{int64(1), 1.5, int64(9007199254740993)}, Named: int64(2), V2: streamed{7},
	})
	readsAs(t, fromJSON(`"level 3"`), level(3))
	readsAs(t, fromJSON("null"), optional[int]{})
	readsAs(t, fromJSON("null"), stdjson.RawMessage(nil))
	readsAs(t, "level 3", level(3))
	wrongType[int](t, fromJSON(" null"))
	wrongType[Base](t, fromJSON("null"))
	wrongType[time.Time](t, fromJSON("null"))
	wrongType[int8](t, fromJSON("300"))
	wrongType[any](t, fromJSON("1e999"))
	wrongType[positive](t, fromJSON(`""`))
	wrongType[Base](t, []byte("{}"))
	if _, err := decode(For[box[int]](nil), []byte(`{"X":1}`), store.JSON, For[Base](nil).jsonShape()); !errors.Is(err, store.ErrWrongType) {
		t.Errorf("an entry of another shape: %v", err)
	}
}
