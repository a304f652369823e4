package keyset

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/larder/larder/cursor"
)

// A sort value can be of any length, and a cursor must fit in a URL. A long
// position is first compressed. If that is not enough, each long value gives
// way to an excerpt: its first characters, and a digest of the whole.
//
// The next statement looks the whole value up in the boundary row, and the
// digest confirms that it has not changed. If the row is gone, the prefix takes
// the value's place. That is exact unless another row could sort between the
// two, which the audit finds out, and then the cursor is refused.
const (
	// shortPayload makes a token of 1,380 characters, so that a Link header
	// with two of them stays under the 4 KiB that proxies allow.
	shortPayload = 1000
	// maxCompressible is about the most that DEFLATE can fit in a token.
	maxCompressible = 1 << 20
	// prefixLength is in characters for text, and otherwise in bytes.
	prefixLength = 200
)

var errBoundaryGone = fmt.Errorf("%w: its row has been deleted or changed, and had a value too long to keep; start again", cursor.ErrInvalid)

// seal returns the cursor for p, which has a key.
func (r *pageRequest) seal(p position) (string, error) {
	codec := r.list.codec
	payload := p.appendTo(make([]byte, 0, 64))
	if len(payload) <= shortPayload {
		return codec.Seal(r.label, payload)
	}
	payload = shortest(p)
	last := len(p.key) - 1
	if len(payload) > shortPayload {
		p.key = slices.Clone(p.key)
		for i, v := range p.key[:last] {
			p.key[i] = v.excerpt()
		}
		payload = shortest(p)
	}
	token, err := codec.Seal(r.label, payload)
	if err != nil && !p.key[last].literal {
		// The unique column is what finds the row again, so it is cut last.
		p.key[last] = p.key[last].excerpt()
		token, err = codec.Seal(r.label, shortest(p))
	}
	if err != nil {
		return "", fmt.Errorf("keyset: the values of %q are too long; sort by fewer, and end the order in a short unique column: %w", names(r.list.order), err)
	}
	return token, nil
}

// shortest returns p's payload, compressed if that helps.
func shortest(p position) []byte {
	plain := p.appendTo(nil)
	if len(plain) <= shortPayload || len(plain) > maxCompressible {
		return plain
	}
	if deflated := p.deflated(); len(deflated) < len(plain) {
		return deflated
	}
	return plain
}

// excerpt returns an excerpt of v if v is long, and otherwise v.
func (v value) excerpt() value {
	if v.isExcerpt() || len(v.data) <= prefixLength {
		return v
	}
	excerpt := value{kind: kindBytesExcerpt, number: digest(v.data), data: v.data[:prefixLength]}
	switch {
	case v.literal:
		excerpt.kind, excerpt.data = kindDigest, nil
	case v.kind == kindText:
		end := 0
		for range prefixLength {
			_, size := utf8.DecodeRune(v.data[end:])
			end += size
		}
		if end == len(v.data) {
			return v
		}
		excerpt.kind, excerpt.data = kindTextExcerpt, v.data[:end]
	}
	return excerpt
}

func (v value) isExcerpt() bool {
	return v.kind == kindTextExcerpt || v.kind == kindBytesExcerpt || v.kind == kindDigest
}

func digest(data []byte) int64 {
	sum := sha256.Sum256(data)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// lookUpWholeValue is an expression for the value that column i's excerpt was
// cut from, or else for its prefix.
func (w *sqlWriter) lookUpWholeValue(i int) string {
	lookup := "(SELECT " + w.column(i) + w.from() + w.ties(func(j int) bool { return !w.key[j].isExcerpt() })
	if w.key[i].kind == kindDigest {
		return lookup + " LIMIT 1)"
	}
	return "COALESCE(" + lookup + " AND " + w.hasPrefix(i) + " LIMIT 1), " + w.placeholder(i) + ")"
}

func (w *sqlWriter) hasPrefix(i int) string {
	return w.leftPart(i, prefixLength) + " = " + w.placeholder(i)
}

func (w *sqlWriter) leftPart(i, length int) string {
	return "SUBSTR(" + w.column(i) + ", 1, " + strconv.Itoa(length) + ")"
}

// nearPrefix is an expression that is NULL if the prefix of column i can stand
// for the whole value, because no row can sort between the two.
//
// Under a collation, such a row need not have the same bytes as the prefix. But
// it sorts after the prefix while its own first characters do not.
func (w *sqlWriter) nearPrefix(i int) string {
	if w.key[i].kind == kindDigest {
		return "1"
	}
	start := w.leftPart(i, prefixLength/2)
	text := "(SELECT 1" + w.from() + w.ties(func(j int) bool { return j < i }) + " AND (" + w.hasPrefix(i) +
		" OR " + w.column(i) + " >= " + w.placeholder(i) + " AND (" + start + " <= " + w.placeholder(i)
	if w.dialect == SQLite && w.key[i].kind == kindTextExcerpt {
		// SQLite's functions drop the column's collation, which may be NOCASE.
		text += " OR " + start + " COLLATE NOCASE <= " + w.placeholder(i)
	}
	return text + ")) LIMIT 1)"
}
