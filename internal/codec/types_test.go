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

type box[T any] struct{ X T }

type Base struct {
	Note string `json:"note,omitempty"`
	Refs []int  `json:"refs,omitempty"`
}

type inner struct{ Deep []string }

type rates map[string]float64

// record, node and special have pinned shapes, so their fields cannot change.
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

// stamped has JSON marshalers of its own, and the others of the time that it embeds.
type stamped struct {
	time.Time
	n int64
}

func (s stamped) MarshalJSON() ([]byte, error) { return json.Marshal([2]int64{s.Unix(), s.n}) }
func (s *stamped) UnmarshalJSON(b []byte) error {
	var parts [2]int64
	err := json.Unmarshal(b, &parts)
	s.Time, s.n = time.Unix(parts[0], 0).UTC(), parts[1]
	return err
}

// day is a time whose own text drops the hour.
type day time.Time

func (d day) MarshalText() ([]byte, error) { return []byte(time.Time(d).Format(time.DateOnly)), nil }
func (d *day) UnmarshalText(b []byte) error {
	t, err := time.Parse(time.DateOnly, string(b))
	*d = day(t)
	return err
}

// level is an integer whose JSON is a word.
type level int

func (l level) MarshalText() ([]byte, error) { return fmt.Append(nil, "level ", int(l)), nil }
func (l *level) UnmarshalText(b []byte) error {
	_, err := fmt.Sscanf(string(b), "level %d", (*int)(l))
	return err
}

// positive fails to write 0, writes values that it will not read, and panics on empty text.
type positive struct{ n int }

var errZero = errors.New("zero")

func (p positive) MarshalText() ([]byte, error) {
	if p.n == 0 {
		return nil, errZero
	}
	return fmt.Append(nil, p.n), nil
}

func (p *positive) UnmarshalText(b []byte) (err error) {
	if b[0] == '-' {
		return errors.New("negative")
	}
	p.n, err = strconv.Atoi(string(b))
	return err
}

// retainer keeps the bytes that it is lent, and its own address.
type retainer struct {
	data []byte
	self *retainer
	hits int `larder:"-"`
}

func (r *retainer) MarshalBinary() ([]byte, error) { return r.data, nil }
func (r *retainer) UnmarshalBinary(b []byte) error { r.data, r.self = b, r; return nil }

// message stands for a generated type, which needs a Codec.
type message struct {
	Text  string
	state int
}

type wire interface{ wire() *string }

func (m *message) wire() *string { return &m.Text }

func messageCodec() Codec {
	return NewCodec(
		func(w wire) ([]byte, error) { return []byte(*w.wire()), nil },
		func(b []byte, w wire) error { *w.wire() = string(b); return nil })
}
