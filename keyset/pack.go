package keyset

import (
	"bytes"
	"encoding/hex"
	"slices"
)

// Times, numbers and UUIDs travel as the database's own text, since that is
// lossless. Packing keeps their cursors short all the same.
//
// A character of the alphabet takes one nibble, which is its index. Any other
// takes three: the escape, then the two halves of its byte. An escape also pads
// the last byte.
const (
	alphabet = "0123456789-:. +"
	escape   = 15
	uuidSize = 16
)

// nibbles maps each character to its index in the alphabet, or to the escape.
var nibbles = func() (table [256]byte) {
	for c := range table {
		table[c] = escape
	}
	for i, c := range alphabet {
		table[c] = byte(i)
	}
	return table
}()

// shorten returns the shortest encoding of text, built in scratch if it fits.
func shorten(scratch, text []byte) (kind, []byte) {
	if id, ok := parseUUID(text); ok {
		return tagUUID, id
	}
	if packed := pack(scratch, text); len(packed) < len(text) {
		return tagPacked, packed
	}
	return kindText, text
}

// pack appends the nibbles of text to packed.
func pack(packed, text []byte) []byte {
	// Most text is all of the alphabet, which goes quicker in pairs.
	for len(text) >= 2 && nibbles[text[0]] != escape && nibbles[text[1]] != escape {
		packed = append(packed, nibbles[text[0]]<<4|nibbles[text[1]])
		text = text[2:]
	}
	var pending, count uint // nibbles that are yet to be appended
	for _, c := range text {
		if nibble := nibbles[c]; nibble != escape {
			pending, count = pending<<4|uint(nibble), count+1
		} else {
			pending, count = pending<<12|escape<<8|uint(c), count+3
		}
		for ; count >= 2; count -= 2 {
			packed = append(packed, byte(pending>>(4*(count-2))))
		}
	}
	if count == 1 {
		packed = append(packed, byte(pending<<4|escape))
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
			continue
		}
		if i+2 < halves { // Otherwise the escape is padding.
			text = append(text, half(i+1)<<4|half(i+2))
		}
		i += 2
	}
	return text
}

// looksLikeUUID is a quick test that every UUID in its usual form passes.
func looksLikeUUID(text []byte) bool {
	return len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-'
}

// parseUUID accepts only the spelling that formatUUID gives back.
func parseUUID(text []byte) ([]byte, bool) {
	if !looksLikeUUID(text) {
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
