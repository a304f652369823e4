package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A packed value is a version byte and then MessagePack, with these extensions.
const (
	version = 1

	tagTime     = 't'
	tagPointer  = 'p' // a pointer to what it holds, which would read as a nil pointer
	tagTypedNil = '0' // a nil slice, map or []byte inside an interface
	tagNumber   = 'n'
	tagRaw      = 'r'
	tagCodec    = 'C'
	tagBinary   = 'B'
	tagGob      = 'G'
	tagText     = 'T'
	tagJSON     = 'J'

	ext8, ext32 = 0xc7, 0xc9 // MessagePack's headers of an extension
)

const (
	maxDepth = 9000    // below the JSON library's limit, so that every value can be shown
	maxSize  = 1 << 30 // the most that any store takes; it stops a value whose parts are shared many times over
)

var (
	errTooDeep   = fmt.Errorf("nested more than %d deep", maxDepth)
	errTooLarge  = fmt.Errorf("larger than %d MiB", maxSize>>20)
	errMisfit    = errors.New("the stored value is of another type, or out of range")
	errDamaged   = errors.New("the stored value is damaged")
	errKeysMerge = errors.New("two keys of a map would come back as one")
)

func appendExtension(b []byte, tag byte, payload []byte) []byte {
	if len(payload) <= math.MaxUint8 {
		b = append(b, ext8, byte(len(payload)))
	} else {
		b = binary.BigEndian.AppendUint32(append(b, ext32), uint32(len(payload)))
	}
	return append(append(b, tag), payload...)
}

// extension splits off the extension that b starts with. If there is none, tag is 0.
func extension(b []byte) (tag byte, payload, rest []byte) {
	var size uint32
	switch {
	case len(b) > 2 && b[0] == ext8:
		size, rest = uint32(b[1]), b[2:]
	case len(b) > 5 && b[0] == ext32:
		size, rest = binary.BigEndian.Uint32(b[1:]), b[5:]
	}
	if uint64(size) >= uint64(len(rest)) {
		return 0, nil, b
	}
	return rest[0], rest[1 : 1+size], rest[1+size:]
}
