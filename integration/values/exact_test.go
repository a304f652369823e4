//go:build linux

package values

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"gorm.io/gorm"

	"github.com/larder/larder"
)

type account struct {
	TenantID  int  `json:"-"`
	Suspended bool `json:"-"`
}

type secret string

func (secret) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (s *secret) UnmarshalText(b []byte) error { *s = secret(b); return nil }

type sealed struct{ text string }

func (sealed) MarshalText() ([]byte, error)    { return []byte("***"), nil }
func (s *sealed) UnmarshalText(b []byte) error { s.text = string(b); return nil }

type settings struct {
	Notify bool `json:",omitempty"`
}

func (s *settings) UnmarshalJSON(b []byte) error {
	type plain settings
	s.Notify = true
	return json.Unmarshal(b, (*plain)(s))
}

type color int

func (color) MarshalJSON() ([]byte, error) { return []byte(`"red"`), nil }

type token struct{ data []byte }

func (t token) MarshalBinary() ([]byte, error)  { return t.data, nil }
func (t *token) UnmarshalBinary(b []byte) error { t.data = b; return nil }

func TestAValueComesBackAsItWentIn(t *testing.T) {
	type row struct {
		gorm.Model
		Key   uuid.UUID
		Note  sql.NullString
		Price decimal.Decimal
		From  netip.Addr
		Count *big.Int
	}
	at := time.Unix(1e9, 5).UTC()
	onEveryStore(t, larder.Options{}, func(t *testing.T, a, b *larder.Cache) {
		survives(t, a, b, "fields hidden from JSON", account{TenantID: 7, Suspended: true})
		survives(t, a, b, "redacted text", secret("hunter2"))
		survives(t, a, b, "defaults in an unmarshaler", settings{Notify: false})
		survives(t, a, b, "cut string", []string{"é"[:1]})
		survives(t, a, b, "floats and a time in any", map[string]any{"a": 10.0, "b": 10.5, "at": at})
		survives(t, a, b, "raw JSON", json.RawMessage(` { "a": 1.0 }`))
		survives(t, a, b, "raw JSON in a field", struct{ Body json.RawMessage }{[]byte(`{ "a": 1.0 }`)})
		survives(t, a, b, "URL", must(url.Parse("https://ada:pw@example.com/a%2Fb?q=1")))
		survives(t, a, b, "enum", color(2))
		survives(t, a, b, "enums", []color{2})
		survives(t, a, b, "binary marshalers", token{[]byte{0xff}})
		survives(t, a, b, "empty number", struct{ N json.Number }{})
		survives(t, a, b, "libraries' types", row{
			gorm.Model{ID: 1, CreatedAt: at, DeletedAt: gorm.DeletedAt{Time: at, Valid: true}},
			uuid.New(), sql.NullString{Valid: true}, decimal.RequireFromString("12.50"), netip.IPv6Loopback(), big.NewInt(-1),
		})
		for _, got := range versions(t, a, b, "zero decimal", row{}) {
			equal(t, got.Price.IsZero(), true)
		}
	})
}

func TestNaNAndACutStringLeaveABatchWhole(t *testing.T) {
	type summary struct {
		Title   string
		Average float64
	}
	onEveryStore(t, larder.Options{}, func(t *testing.T, a, b *larder.Cache) {
		got := must(larder.RememberMany(ctx, a, []string{"odd", "plain"}, time.Hour, func(context.Context, []string) (map[string]summary, error) {
			return map[string]summary{"odd": {"é"[:1], math.NaN()}, "plain": {"a", 1}}, nil
		}))
		equal(t, got["plain"], summary{"a", 1})
		for _, odd := range []summary{got["odd"], get[summary](t, b, "odd")} {
			equal(t, odd.Title == "\xc3" && math.IsNaN(odd.Average), true)
		}
		shown, _, err := b.Inspect(ctx, "odd")
		equal(t, must(shown.JSON, err), `{"Title":"ww==","Average":"NaN"}`)
	})
}

func TestATimeKeepsItsSummerTime(t *testing.T) {
	winter := time.Date(2026, 1, 15, 9, 0, 0, 0, must(time.LoadLocation("Europe/Zurich")))
	onEveryStore(t, larder.Options{}, func(t *testing.T, a, b *larder.Cache) {
		for _, got := range versions(t, a, b, "meeting", winter) {
			equal(t, got.AddDate(0, 6, 0).String(), "2026-07-15 09:00:00 +0200 CEST")
		}
	})
}

func TestAValueThatWouldChangeIsNotCached(t *testing.T) {
	var told atomic.Int32
	onError := func(err error) {
		if errors.Is(err, larder.ErrUnsupportedValue) {
			told.Add(1)
		}
	}
	onEveryStore(t, larder.Options{OnError: onError}, func(t *testing.T, a, _ *larder.Cache) {
		told.Store(0)
		v := sealed{"hunter2"}
		equal(t, errors.Is(larder.Set(ctx, a, "k", v, time.Hour), larder.ErrUnsupportedValue), true)
		equal(t, must(larder.Remember(ctx, a, "k", time.Hour, constant(v))), v)
		equal(t, told.Load(), 1)
		_, found, err := a.Inspect(ctx, "k")
		equal(t, must(found, err), false)
	})
}

func TestTwoReleasesEachLoadOnce(t *testing.T) {
	type first struct{ Name string }
	type added struct{ Name, Region string }
	type renamed struct{ Title string }
	type retyped struct{ Name int }
	onEveryStore(t, larder.Options{}, func(t *testing.T, a, b *larder.Cache) {
		readInTurn(t, a.Scope("added"), b.Scope("added"), first{"a"}, added{"a", "eu"})
		readInTurn(t, a.Scope("renamed"), b.Scope("renamed"), first{"a"}, renamed{"a"})
		readInTurn(t, a.Scope("retyped"), b.Scope("retyped"), first{"a"}, retyped{1})
	})
}

func readInTurn[A, B any](t *testing.T, a, b *larder.Cache, old A, next B) {
	t.Helper()
	var loads atomic.Int32
	readersOfA, readersOfB := readers(a, old, &loads), readers(b, next, &loads)
	for call := range readersOfA {
		loads.Store(0)
		for range 500 {
			equal(t, readersOfA[call](), old)
			equal(t, readersOfB[call](), next)
		}
		if loads.Load() > 2 {
			t.Errorf("%s of %T and %T: %d loads", call, old, next, loads.Load())
		}
	}
}

// readers returns each way to read v through c, on a key of its own.
func readers[V any](c *larder.Cache, v V, loads *atomic.Int32) map[string]func() V {
	load := func(ctx context.Context) (V, error) {
		loads.Add(1)
		return v, ctx.Err()
	}
	loadMany := func(ctx context.Context, keys []string) (map[string]V, error) {
		loaded, err := load(ctx)
		return map[string]V{keys[0]: loaded}, err
	}
	start := sync.OnceFunc(func() { must(larder.Interval(c, "interval", time.Hour, load)) })
	return map[string]func() V{
		"Interval": func() V {
			start()
			v, _, err := larder.Get[V](ctx, c, "interval")
			return must(v, err)
		},
		"Remember":     func() V { return must(larder.Remember(ctx, c, "one", time.Hour, load)) },
		"RememberMany": func() V { return must(larder.RememberMany(ctx, c, []string{"many"}, time.Hour, loadMany))["many"] },
		"Flexible":     func() V { return must(larder.Flexible(ctx, c, "flexible", time.Hour, 2*time.Hour, load)) },
	}
}
