package redisstore

import (
	"encoding/hex"
	"strings"
	"time"

	"github.com/larder/larder/store"
)

// An entry or a lease is a string with a header of fixed width, then its meta
// in hex, a space, and its value:
//
//	larder1 j- 4821735096127364051 01798875168000 01798878768000 000000007 00000  {"a":1}
//
// The header holds the format's version, the value's format, 'p' if it is
// pinned, the version, when it was written and when it expires (Unix
// milliseconds on the server; 0 is never), and the bytes in value and meta.
//
// script.lua writes records. It and parseRecord must accept the very same
// strings, or a key could be a miss that no load may fill.
const (
	magic      = "larder1 "
	headerSize = 77
	formats    = "bnsjm" // indexed by store.Format
)

// record is a parsed entry or lease, with its times on this host's clock.
type record struct {
	format           store.Format
	pinned           bool
	version          uint64
	written, expires store.Instant
	size             int
	meta             string // in hex
	value            string
}

// clock relates the server's time to this host's. The server was asked after
// sent, so times come out early by the request's journey, and never late.
type clock struct {
	server         int64 // Unix microseconds
	sent, received store.Instant
}

func (c clock) instant(serverMillis uint64) store.Instant {
	const reach = int64(store.Forever / time.Microsecond)
	ahead := min(max(int64(serverMillis)*1000-c.server, -reach), reach)
	return c.sent.Add(time.Duration(ahead) * time.Microsecond)
}

// parseRecord reports false for a string that is foreign, damaged or expired.
// If whole is false, text ends before the value.
func parseRecord(text string, whole bool, c clock) (r record, ok bool) {
	if len(text) < headerSize || !strings.HasPrefix(text, magic) {
		return r, false
	}
	rest := text[len(magic):]
	format := strings.IndexByte(formats, rest[0])
	r.format, r.pinned = store.Format(format), rest[1] == 'p'
	ok = format >= 0 && (r.pinned || rest[1] == '-') && rest[2] == ' '
	rest = rest[3:]
	number := func(width int) uint64 {
		n, isNumber := parseDigits(rest[:width])
		rest, ok = rest[width+1:], ok && isNumber && rest[width] == ' '
		return n
	}
	r.version, r.written, r.expires = number(19), c.instant(number(14)), store.Never
	if expires := number(14); expires != 0 {
		r.expires = c.instant(expires)
	}
	r.size = int(number(9))
	metaSize := int(number(5))
	var spaced bool
	r.meta, r.value, spaced = strings.Cut(rest, " ")
	return r, ok && spaced && r.version != 0 && r.expires > c.received &&
		len(r.meta) == 2*metaSize && isHex(r.meta) && (len(r.value) == r.size || !whole)
}

// parseDigits takes up to 19. Five calls of strconv.ParseUint would show in a hit.
func parseDigits(s string) (n uint64, ok bool) {
	for _, c := range []byte(s) {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	return n, true
}

func isHex(s string) bool {
	for _, c := range []byte(s) {
		if c-'0' > 9 && c-'a' > 5 {
			return false
		}
	}
	return true
}

// entry appends the value to dst, and puts the meta in the space after it.
func (r *record) entry(dst []byte) store.Entry {
	both := append(append(dst, r.value...), r.meta...)
	end := len(dst) + len(r.value)
	n, _ := hex.Decode(both[end:], both[end:]) // parseRecord has checked it
	e := store.Entry{Version: r.version, Written: r.written, Expires: r.expires}
	e.Value, e.Format, e.Pinned = both[:end], r.format, r.pinned
	if n > 0 {
		e.Meta = both[end : end+n]
	}
	return e
}
