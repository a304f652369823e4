package keyset

import (
	"encoding/binary"
	"fmt"

	"github.com/larder/larder/cursor"
)

// position is where a page starts. The zero value is the start of the list.
type position struct {
	key       []value // the sort values of the boundary row
	backward  bool
	inclusive bool // the boundary row itself belongs to the page
}

// A cursor's payload is one byte, version<<2 | inclusive<<1 | backward, then
// for each sort value a uvarint, length<<4 | tag, and that many bytes.
//
// Issued cursors must open in every later release: a change here, in pack.go
// or in binding.go needs a new version.
const (
	payloadVersion = 1
	flagBackward   = 1
	flagInclusive  = 2

	// Tags are the kinds, and two shorter spellings of text.
	tagPacked kind = 7
	tagUUID   kind = 8
)

var errPayload = fmt.Errorf("%w: holds no position in this list", cursor.ErrInvalid)

func (p position) appendTo(b []byte) []byte {
	head := byte(payloadVersion << 2)
	if p.backward {
		head |= flagBackward
	}
	if p.inclusive {
		head |= flagInclusive
	}
	b = append(b, head)
	scratch := make([]byte, 0, 64)
	for _, v := range p.key {
		tag, body := v.kind, v.data
		switch v.kind {
		case kindInt, kindFloat:
			body = binary.AppendVarint(scratch, v.number)
		case kindTime, kindSessionTime:
			body = pack(scratch, v.data)
		case kindText:
			tag, body = shorten(scratch, v.data)
		}
		b = append(binary.AppendUvarint(b, uint64(len(body))<<4|uint64(tag)), body...)
	}
	return b
}

func parsePosition(b []byte, order []Column) (position, error) {
	if len(b) == 0 || b[0]>>2 != payloadVersion {
		return position{}, errPayload
	}
	p := position{key: make([]value, len(order)), backward: b[0]&flagBackward != 0, inclusive: b[0]&flagInclusive != 0}
	b = b[1:]
	for i, c := range order {
		head, n := binary.Uvarint(b)
		if n <= 0 || head>>4 > uint64(len(b)-n) {
			return position{}, errPayload
		}
		end := n + int(head>>4)
		v, ok := parseValue(kind(head&15), b[n:end:end])
		if !ok || v.kind == kindNull && !c.nullable {
			return position{}, errPayload
		}
		p.key[i], b = v, b[end:]
	}
	if len(b) > 0 {
		return position{}, errPayload
	}
	return p, nil
}

func parseValue(tag kind, body []byte) (v value, ok bool) {
	switch tag {
	case kindInt, kindFloat:
		number, n := binary.Varint(body)
		return value{kind: tag, number: number}, n > 0
	case kindTime, kindSessionTime:
		return value{kind: tag, data: unpack(body)}, true
	case tagPacked:
		return value{kind: kindText, data: unpack(body)}, true
	case tagUUID:
		if len(body) != uuidSize {
			return value{}, false
		}
		return value{kind: kindText, data: formatUUID(body)}, true
	default:
		return value{kind: tag, data: body}, tag <= kindDecimal
	}
}
