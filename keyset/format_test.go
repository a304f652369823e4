package keyset

import (
	"bytes"
	"database/sql"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder/cursor"
)

// These vectors are versions 1 and 2 of the format. Cursors in users' hands depend on
// them: add vectors for a new version, and never change these.

func text(s string) value { return value{kind: kindText, data: []byte(s)} }

func samePosition(a, b position) bool {
	return a.backward == b.backward && a.inclusive == b.inclusive && a.rowCursor == b.rowCursor && slices.EqualFunc(a.key, b.key, value.equal)
}

func TestPayloadFormatIsPinned(t *testing.T) {
	for vector, p := range map[string]position{
		"04" + "00":                         {key: []value{{}}},
		"05" + "21d704":                     {key: []value{{kind: kindInt, number: -300}}, backward: true},
		"06" + "920180808080808080f07f":     {key: []value{{kind: kindFloat, number: int64(math.Float64bits(1))}}, inclusive: true},
		"07" + "236869":                     {key: []value{text("hi")}, backward: true, inclusive: true},
		"04" + "24ff00" + "35312e35":        {key: []value{{kind: kindBytes, data: []byte{255, 0}}, {kind: kindDecimal, data: []byte("1.5")}}},
		"04" + "b7012026a01a02f5403b4c5def": {key: []value{text("2026-01-02T03:4.5 +")}},
		"04" + "3612b34f":                   {key: []value{{kind: kindTime, data: []byte("12:34")}}},
		"04" + "8802" + "00112233445566778899aabbccddeeff": {key: []value{text("00112233-4455-6677-8899-aabbccddeeff")}},

		"0801" + "1102": {key: []value{intValue(1)}, rowCursor: true},
		"0900" + "aa01" + "00000000000000076869" + "9b01" + "0000000000000008ff" + "8c01" + "0000000000000009": {
			key: []value{
				{kind: kindTextExcerpt, number: 7, data: []byte("hi")}, {kind: kindBytesExcerpt, number: 8, data: []byte{255}}, {kind: kindDigest, number: 9},
			},
			backward: true,
		},
	} {
		if got := hex.EncodeToString(p.appendTo(nil)); got != vector {
			t.Errorf("%v is written as %s, want %s", p, got, vector)
		}
		payload, _ := hex.DecodeString(vector)
		if got, err := parsePosition(payload, nullableOrder(len(p.key))); err != nil || !samePosition(got, p) {
			t.Errorf("%s is read as %v, %v; want %v", vector, got, err, p)
		}
	}
}

func TestCompressedPayloadAndExcerptArePinned(t *testing.T) {
	payload, _ := hex.DecodeString("0802" + "3bcc9891898000")
	if got, err := parsePosition(payload, nullableOrder(1)); err != nil || !got.key[0].equal(text("hihihihihihi")) {
		t.Errorf("got %v, %v", got, err)
	}
	want := value{kind: kindTextExcerpt, number: 8237284267948292059, data: bytes.Repeat([]byte("é"), 200)}
	if got := text(strings.Repeat("é", 300)).excerpt(); !got.equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPostgresTimeKeepsTheWallClockAndTheOffset(t *testing.T) {
	for want, at := range map[string]time.Time{
		"2026-01-02 03:04:05.678901+00":  time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC),
		"0009-01-02 03:04:05-11":         time.Date(9, 1, 2, 3, 4, 5, 0, time.FixedZone("", -11*3600)),
		"2026-01-02 03:04:05.5+05:30:00": time.Date(2026, 1, 2, 3, 4, 5, 5e8, time.FixedZone("", 19800)),
		"0044-03-15 00:00:00+00 BC":      time.Date(-43, 3, 15, 0, 0, 0, 0, time.UTC),
		"10000-01-01 00:00:00+00":        time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC),
	} {
		if got := string(appendPostgresTime(nil, at)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func nullableOrder(columns int) []Column {
	return slices.Repeat([]Column{Asc("v").NullsLast()}, columns)
}

func TestIssuedCursorStillOpens(t *testing.T) {
	const token = "AQGi1UwK5UpNh0nPuOaoAL8adZkeBHfkHgMXHnf4p5n88nj2y90k_C5Fk6wuXPF1-nztO4k3eA"
	codec, _ := cursor.New([]byte("0123456789abcdef0123456789abcdef"), cursor.Options{})
	l, _ := New(codec, "orders", Postgres, Desc("created_at").NullsFirst(), Asc("id").Unique())
	args := []any{
		7, "open", 1.5, true, nil, []byte{1}, time.Unix(1, 2), []int{1, 2}, map[string]int{"a": 1}, sql.Named("n", 1), Unbound(0),
	}
	q, err := l.Build(Request{Cursor: token}, "SELECT 1", args...)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := q.Args[len(args):], []any{"2026-01-02 03:04:05.678901+00", int64(42)}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzPayload(f *testing.F) {
	for _, seed := range []string{"", "1", "2026-01-02T03:04:05Z", "00112233-4455-6677-8899-aabbccddeeff", "00112233-44556-677-8899-aabbccddeeff", "\x04\x0f\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = parsePosition(data, nullableOrder(2)) // must not panic
		got, err := parsePosition(position{key: []value{text(string(data))}}.appendTo(nil), nullableOrder(1))
		if err != nil || !bytes.Equal(got.key[0].data, data) {
			t.Errorf("%q came back as %v, %v", data, got, err)
		}
	})
}
