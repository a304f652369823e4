package keyset

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
)

// Times, numbers and UUIDs travel as the database's own text, since that is
// lossless. Packing keeps their cursors short all the same.
//
// A character of the alphabet takes half a byte: its index. Any other is an
// escape and then its two halves. An escape also fills an odd last byte.
const (
	alphabet = "0123456789-:. +"
	escape   = 15
	uuidSize = 16
)

// shorten returns the shortest spelling of text, built in scratch if it fits.
func shorten(scratch, text []byte) (kind, []byte) {
	if id, ok := parseUUID(text); ok {
		return tagUUID, id
	}
	if packed := pack(scratch, text); len(packed) < len(text) {
		return tagPacked, packed
	}
	return kindText, text
}

func pack(halves, text []byte) []byte {
	for _, c := range text {
		if i := strings.IndexByte(alphabet, c); i >= 0 {
			halves = append(halves, byte(i))
		} else {
			halves = append(halves, escape, c>>4, c&15)
		}
	}
	halves = append(halves, escape)
	packed := halves[:len(halves)/2]
	for i := range packed {
		packed[i] = halves[2*i]<<4 | halves[2*i+1]
	}
	return packed
}

func unpack(packed []byte) []byte {
	half := func(i int) byte { return packed[i/2] >> (4 - i%2*4) & 15 }
	halves := 2 * len(packed)
	text := make([]byte, 0, halves)
	for i := 0; i < halves; i++ {
		if half(i) != escape {
			text = append(text, alphabet[half(i)])
		} else if i += 2; i < halves {
			text = append(text, half(i-1)<<4|half(i))
		}
	}
	return text
}

// parseUUID accepts only the spelling that formatUUID gives back.
func parseUUID(text []byte) ([]byte, bool) {
	if len(text) != 36 || text[8] != '-' {
		return nil, false
	}
	id, err := hex.AppendDecode(nil, bytes.ReplaceAll(text, []byte("-"), nil))
	return id, err == nil && len(id) == uuidSize && bytes.Equal(formatUUID(id), text)
}

func formatUUID(id []byte) []byte {
	text := hex.AppendEncode(make([]byte, 0, 36), id)
	for _, at := range []int{8, 13, 18, 23} {
		text = slices.Insert(text, at, '-')
	}
	return text
}
