package codec

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type Base struct {
	Note string `json:"note,omitempty"`
	Refs []int  `json:"refs,omitempty"`
}

type inner struct{ Deep []string }

type rates map[string]float64

// record has one of most things, and rapid can generate it.
type record struct {
	*Base
	inner
	I     int64
	U     uint64
	F     float32
	Flag  bool   `json:",string"`
	ID    *int64 `json:"id,string,omitempty"`
	Wait  time.Duration
	Blob  []byte `json:",omitempty"`
	Sum   [4]byte
	Text  *string        `json:",omitempty"`
	List  []string       `json:",omitempty"`
	Zero  []int8         `json:",omitzero"`
	ByInt map[int16]Base `json:",omitempty"`
	Rates rates
	Grid  [2][]*Base
}

type node struct {
	Next *node
	Kids []node `json:",omitempty"`
}

type value any

type special struct {
	At    time.Time
	Addr  map[netip.Addr]netip.Prefix
	IP    net.IP
	Raw   stdjson.RawMessage
	Num   stdjson.Number
	Nums  map[stdjson.Number]stdjson.Number
	Any   any
	Named value
	V2    streamed
	Opt   optional[int]
	Skip  func() `json:"-"`
}

type streamed struct{ n int }

func (s streamed) MarshalJSONTo(e *jsontext.Encoder) error { return json.MarshalEncode(e, s.n) }
func (s *streamed) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	return json.UnmarshalDecode(d, &s.n)
}

type optional[T any] struct{ p *T }

func (o optional[T]) MarshalJSON() ([]byte, error)  { return json.Marshal(o.p) }
func (o *optional[T]) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &o.p) }

// stamped overrides the marshalers of the time that it embeds.
type stamped struct {
	time.Time
	N int
}

func (s stamped) MarshalJSON() ([]byte, error)  { return json.Marshal(s.N) }
func (s *stamped) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &s.N) }

type stampedOf[T any] struct {
	time.Time
	N T
}

func (s stampedOf[T]) MarshalJSON() ([]byte, error)  { return json.Marshal(s.N) }
func (s *stampedOf[T]) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &s.N) }

type event struct {
	time.Time
	Name string
}

type eventOf[T any] struct {
	time.Time
	Name T
}

type writeOnly int

func (writeOnly) MarshalText() ([]byte, error) { return nil, nil }

// positive writes values that it will not read, and panics on empty text.
type positive int

func (p positive) MarshalText() ([]byte, error) { return fmt.Append(nil, int(p)), nil }
func (p *positive) UnmarshalText(b []byte) error {
	if b[0] == '-' {
		return errors.New("negative")
	}
	n, err := strconv.Atoi(string(b))
	*p = positive(n)
	return err
}

// retainer keeps the bytes that it is lent.
type retainer []byte

func (r retainer) MarshalJSON() ([]byte, error)  { return r, nil }
func (r *retainer) UnmarshalJSON(b []byte) error { *r = b; return nil }

type box[T any] struct{ X T }
