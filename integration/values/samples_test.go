//go:build linux

package values

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/larder/larder"
)

// Commit e2c54f0 wrote the fixtures with these samples, and passed their reads.
// Neither is ever rewritten.

type Audit struct {
	By string    `json:"by,omitempty"`
	At time.Time `json:"at"`
}

type status int

func (s status) MarshalText() ([]byte, error)  { return []byte("closed"[:s]), nil }
func (s *status) UnmarshalText(b []byte) error { *s = status(len(b)); return nil }

type ledger struct {
	*Audit
	ID      int64 `json:"id,string"`
	Status  status
	Wait    time.Duration
	Blob    []byte
	Empty   []string `json:",omitempty"`
	ByDay   map[int]float64
	Hosts   map[netip.Addr]net.IP
	Total   *big.Int
	Body    json.RawMessage
	Amount  json.Number
	Extra   any
	Entries []ledger
	Hook    func() `json:"-"`
}

type sample struct {
	write func(c *larder.Cache)
	read  func(t *testing.T, c *larder.Cache)
}

func sampleOf[W, R any](key string, written W, read R, opts ...larder.Option) sample {
	return sample{
		write: func(c *larder.Cache) { check(larder.Set(ctx, c, key, written, larder.Forever, opts...)) },
		read:  func(t *testing.T, c *larder.Cache) { equal(t, get[R](t, c, key), read) },
	}
}

func samples() []sample {
	audit := Audit{"ada", time.Unix(1e9, 5).UTC()}
	full := ledger{
		Audit: &audit, ID: math.MaxInt64, Status: 6, Wait: time.Second, Blob: []byte{0xff}, Empty: []string{},
		ByDay: map[int]float64{-1: 0.1}, Hosts: map[netip.Addr]net.IP{netip.IPv6Loopback(): net.IPv6loopback},
		Total: new(big.Int).Lsh(big.NewInt(1), 100), Body: []byte(`{"a":1.50}`), Amount: "1.50",
		Extra: []any{int64(1<<53 + 1), 0.5, nil}, Entries: []ledger{{ID: 1, Amount: "0"}},
	}
	return []sample{
		sampleOf("struct", full, full),
		sampleOf("tagged", &audit, audit, larder.Tags("audits")),
		sampleOf("struct as map", audit, map[string]any{"by": "ada", "at": "2001-09-09T01:46:40.000000005Z"}),
		sampleOf("map as struct", map[string]string{"BY": "ada"}, Audit{By: "ada"}),
		sampleOf("given as JSON", json.RawMessage(`{"by": "ada"}`), Audit{By: "ada"}),
		sampleOf("whole float in any", map[string]any{"a": 10.0}, map[string]any{"a": int64(10)}),
		sampleOf("text marshaler", status(6), status(6)),
		sampleOf("nil pointer", (*Audit)(nil), (*Audit)(nil)),
		sampleOf("string", "\xff", "\xff"),
		sampleOf("bytes", []byte{0}, []byte{0}),
		sampleOf("nil bytes", []byte(nil), []byte(nil)),
		{
			write: func(c *larder.Cache) { must(c.Increment(ctx, "counter", 42, larder.Forever)) },
			read: func(t *testing.T, c *larder.Cache) {
				equal(t, get[int](t, c, "counter"), 42)
				equal(t, must(c.Increment(ctx, "counter", 1, larder.Forever)), 43)
			},
		},
		{
			write: func(c *larder.Cache) {
				must(larder.Remember(ctx, c.Scope("tenant"), "loaded", larder.Forever, constant(audit)))
			},
			read: func(t *testing.T, c *larder.Cache) {
				equal(t, get[Audit](t, c.Scope("tenant"), "loaded"), audit)
				_, _, err := larder.Get[ledger](ctx, c.Scope("tenant"), "loaded")
				equal(t, errors.Is(err, larder.ErrWrongType), true)
			},
		},
	}
}
