package codec

import (
	"bytes"
	"encoding/binary"

	"github.com/tinylib/msgp/msgp"
)

// A packedName is a field's name as it is stored. Names are most of a struct's
// bytes, so the usual one is written and compared as two words, with no call.
type packedName struct {
	text        []byte
	padded      [16]byte
	words, mask [2]uint64
}

func packName(name string) (n packedName) {
	n.text = msgp.AppendString(nil, name)
	for i := range copy(n.padded[:], n.text) {
		n.words[i/8] |= uint64(n.text[i]) << (i % 8 * 8)
		n.mask[i/8] |= 0xff << (i % 8 * 8)
	}
	return n
}

func (n *packedName) appendTo(b []byte) []byte {
	if len(n.text) > len(n.padded) {
		return append(b, n.text...)
	}
	return append(b, n.padded[:]...)[:len(b)+len(n.text)]
}

// begins reports whether b begins with the name.
func (n *packedName) begins(b []byte) bool {
	if len(n.text) > len(n.padded) || len(b) < len(n.padded) {
		return bytes.HasPrefix(b, n.text)
	}
	return binary.LittleEndian.Uint64(b)&n.mask[0] == n.words[0] && binary.LittleEndian.Uint64(b[8:])&n.mask[1] == n.words[1]
}
