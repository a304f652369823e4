package codec

import (
	"database/sql"
	stdjson "encoding/json"
	"errors"
	"log/slog"
	"math/big"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

func refused[V any](t *testing.T, v V, want string) {
	t.Helper()
	if err := refusal(v); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), want) {
		t.Errorf("%+v: error %v, want one with %q", v, err, want)
	}
}

// account compares by its id, as entities do, and its JSON is for clients.
type account struct {
	ID        int
	Suspended bool   `json:"-"`
	Token     string `larder:"-"`
	revision  int
}

type plainAccount account

func (a account) Equal(other account) bool      { return a.ID == other.ID }
func (a account) Cmp(other account) int         { return a.ID - other.ID }
func (a account) MarshalJSON() ([]byte, error)  { return stdjson.Marshal(plainAccount(a)) }
func (a *account) UnmarshalJSON(b []byte) error { return stdjson.Unmarshal(b, (*plainAccount)(a)) }

func TestAnEntitysOwnComparisonExcusesNoLoss(t *testing.T) {
	survives(t, account{ID: 7})
	refused(t, account{ID: 7, Suspended: true}, "do not give back")
	refused(t, account{ID: 7, revision: 3}, "do not give back")
}

func TestANumberMayComeBackInAnotherForm(t *testing.T) {
	zero := big.NewFloat(1.5)
	zero.Sub(zero, zero) // its exponent is left over
	equal(t, must(convert[*big.Float](zero)).Sign(), 0)
}

func TestMarshalersMayNotWriteAFieldThatIsToBeLeftOut(t *testing.T) {
	refused(t, account{ID: 7, Token: "secret"}, "do not give back")
	refused(t, optional[account]{&account{Token: "secret"}}, "do not give back")
}

func TestATimeBehindMarshalersKeepsItsZone(t *testing.T) {
	at := time.Date(2024, 1, 5, 0, 0, 0, 0, must(time.LoadLocation("Europe/Zurich")))
	refused(t, optional[time.Time]{&at}, "do not give back")
	for _, at := range []time.Time{time.Now(), at.UTC(), at.In(time.FixedZone("", 19980))} {
		equal(t, must(convert[optional[time.Time]](optional[time.Time]{&at})).p.Equal(at), true)
	}
}

func TestOnlyMachineryIsLeftOutByItsJSONTag(t *testing.T) {
	type hidden[T any] struct {
		X T `json:"-"`
	}
	type rights struct {
		Admin bool
		mu    sync.Mutex //nolint:unused // it is what makes the type one that cannot be stored
	}
	refused(t, hidden[*rights]{&rights{Admin: true}}, ".X.mu: an unexported field")
	refused(t, hidden[*time.Location]{time.UTC}, "an unexported field")
	refused(t, hidden[*atomic.Int64]{}, "an unexported field")
	refused(t, hidden[map[any]int]{}, "a map key")

	readsAs(t, hidden[*sql.DB]{new(sql.DB)}, hidden[*sql.DB]{})
	readsAs(t, hidden[*slog.Logger]{slog.Default()}, hidden[*slog.Logger]{})
	readsAs(t, hidden[[]func()]{[]func(){nil}}, hidden[[]func()]{})
	readsAs(t, hidden[*sync.Pool]{new(sync.Pool)}, hidden[*sync.Pool]{})
}

func TestAKeyWithATimeIsFoundAgainOrRefused(t *testing.T) {
	day := time.Date(2024, 1, 5, 0, 0, 0, 0, must(time.LoadLocation("Europe/Zurich")))
	refused(t, map[time.Time]int{day: 7}, "[key]: this time")
	refused(t, map[box[time.Time]]int{{time.Now()}: 7}, "[key].X: this time")
	for _, key := range []time.Time{day.UTC(), day.Local(), {}} {
		equal(t, must(convert[map[time.Time]time.Time](map[time.Time]time.Time{key: day}))[key].Equal(day), true)
	}
}

// set can be stored only through its marshalers.
type set map[any]bool

func (set) MarshalText() ([]byte, error) { return nil, nil }
func (*set) UnmarshalText([]byte) error  { return nil }

func TestAPointerToANilWithMarshalersSurvives(t *testing.T) {
	survives(t, box[*set]{new(set)})
}

func TestJSONTextTellsWhenItIsARenderingOfAnotherValue(t *testing.T) {
	renders := func(data []byte, format store.Format, err error) bool {
		equal(t, err, nil)
		return For[stdjson.RawMessage](nil).Renders(data, format)
	}
	equal(t, renders(For[Base](nil).Append(nil, &Base{})), true)
	equal(t, renders(For[[]byte](nil).Append(nil, new([]byte("{}")))), true)
	for _, text := range []stdjson.RawMessage{nil, []byte("{}"), []byte("{")} {
		equal(t, renders(For[stdjson.RawMessage](nil).Append(nil, &text)), false)
	}
}
