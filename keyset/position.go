package keyset

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/larder/larder/cursor"
)

// position is where a page starts. With no key, it is the start of the list, or
// its end if backward.
type position struct {
	key       []value // the sort values of the boundary row
	backward  bool
	inclusive bool // the boundary row itself belongs to the page
	rowCursor bool // the request chooses the direction
}

// A cursor's payload, in version 1, is
//
//	one byte: version<<2 | inclusive<<1 | backward
//	for each sort value: a uvarint, length<<4 | tag, and that many bytes
//
// Version 2 has a second byte, deflated<<1 | rowCursor, and allows excerpts,
// whose bytes are an 8-byte digest and a prefix. If deflated is set, the sort
// values are compressed together (RFC 1951). A position is written in version 1
// when it can be, so that both releases read it during a deploy.
//
// Issued cursors must open in every later release: a change here, in pack.go,
// in excerpt.go or in binding.go needs a new version.
const (
	versionShift = 2
	tagBits      = 4

	flagBackward  = 1
	flagInclusive = 2

	flagRowCursor = 1
	flagDeflated  = 2

	// Tags are the kinds, and two shorter encodings of text.
	tagPacked kind = 7
	tagUUID   kind = 8

	digestSize = 8
)

var errPayload = fmt.Errorf("%w: holds no position in this list", cursor.ErrInvalid)

// appendTo appends p's payload to b.
func (p position) appendTo(b []byte) []byte {
	return appendKey(p.appendHeader(b, false), p.key)
}

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // Only a bad level is an error.
	return w
}}

// deflated returns p's payload, compressed.
func (p position) deflated() []byte {
	payload := bytes.NewBuffer(p.appendHeader(nil, true))
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(payload)
	// Writes to a buffer cannot fail.
	_, _ = w.Write(appendKey(nil, p.key))
	_ = w.Close()
	return payload.Bytes()
}

func (p position) appendHeader(b []byte, deflated bool) []byte {
	first := flag(p.backward, flagBackward) | flag(p.inclusive, flagInclusive)
	second := flag(p.rowCursor, flagRowCursor) | flag(deflated, flagDeflated)
	if second == 0 && !slices.ContainsFunc(p.key, value.isExcerpt) {
		return append(b, 1<<versionShift|first)
	}
	return append(b, 2<<versionShift|first, second)
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

func appendKey(b []byte, key []value) []byte {
	scratch := make([]byte, 0, 64)
	for _, v := range key {
		tag, body := v.kind, v.data
		switch v.kind {
		case kindInt, kindFloat:
			body = binary.AppendVarint(scratch, v.number)
		case kindTime, kindSessionTime:
			body = pack(scratch, v.data)
		case kindText:
			tag, body = shorten(scratch, v.data)
		case kindTextExcerpt, kindBytesExcerpt, kindDigest:
			body = append(binary.BigEndian.AppendUint64(scratch, uint64(v.number)), v.data...)
		}
		b = binary.AppendUvarint(b, uint64(len(body))<<tagBits|uint64(tag))
		b = append(b, body...)
	}
	return b
}

func parsePosition(payload []byte, order []Column) (position, error) {
	if len(payload) < 2 {
		return position{}, errPayload
	}
	first, values := payload[0], payload[1:]
	var second byte
	switch version := first >> versionShift; version {
	case 1:
	case 2:
		second, values = values[0], values[1:]
	default:
		return position{}, errPayload
	}
	var err error
	if second&flagDeflated != 0 {
		values, err = io.ReadAll(flate.NewReader(bytes.NewReader(values)))
		if err != nil {
			return position{}, errPayload
		}
	}
	p := position{backward: first&flagBackward != 0, inclusive: first&flagInclusive != 0, rowCursor: second&flagRowCursor != 0}
	p.key, err = parseKey(values, order)
	return p, err
}

func parseKey(b []byte, order []Column) ([]value, error) {
	key := make([]value, len(order))
	for i, c := range order {
		head, headSize := binary.Uvarint(b)
		tag, length := kind(head&(1<<tagBits-1)), head>>tagBits
		if headSize <= 0 || length > uint64(len(b)-headSize) {
			return nil, errPayload
		}
		end := headSize + int(length)
		v, ok := parseValue(tag, b[headSize:end:end])
		if !ok || (v.kind == kindNull && !c.nullable) {
			return nil, errPayload
		}
		key[i] = v
		b = b[end:]
	}
	if len(b) > 0 {
		return nil, errPayload
	}
	return key, nil
}

func parseValue(tag kind, body []byte) (v value, ok bool) {
	switch tag {
	case kindNull, kindText, kindBytes, kindDecimal:
		return value{kind: tag, data: body}, true
	case kindInt, kindFloat:
		number, n := binary.Varint(body)
		return value{kind: tag, number: number}, n > 0
	case kindTime, kindSessionTime:
		return value{kind: tag, data: unpack(body)}, true
	case tagPacked:
		return value{kind: kindText, data: unpack(body)}, true
	case tagUUID:
		if len(body) == uuidSize {
			return value{kind: kindText, data: formatUUID(body)}, true
		}
	case kindTextExcerpt, kindBytesExcerpt, kindDigest:
		if len(body) >= digestSize {
			return value{kind: tag, number: int64(binary.BigEndian.Uint64(body)), data: body[digestSize:]}, true
		}
	}
	return value{}, false
}
