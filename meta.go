package larder

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/larder/larder/store"
)

// meta is what the cache notes beside a value or a lease. It is stored as
// nothing at all if it is zero. Otherwise it is a version byte, three uvarints,
// and for each tag a length, a name and a uvarint version.
type meta struct {
	shape uint64        // of the structs that the value was written from
	delta time.Duration // how long the load took
	fresh time.Duration // Flexible's fresh time
	tags  []tag
}

const (
	metaVersion  = 1
	metaOverhead = 1 + 3*binary.MaxVarintLen64
	tagOverhead  = 2 + binary.MaxVarintLen64
)

var errMeta = fmt.Errorf("%w: it was not written by this version of Larder", ErrWrongType)

func (m *meta) appendTo(b []byte) []byte {
	if m.shape == 0 && m.delta == 0 && m.fresh == 0 && len(m.tags) == 0 {
		return b
	}
	b = append(b, metaVersion)
	for _, n := range [...]uint64{m.shape, uint64(m.delta), uint64(m.fresh)} {
		b = binary.AppendUvarint(b, n)
	}
	for _, t := range m.tags {
		b = append(binary.AppendUvarint(b, uint64(len(t.name))), t.name...)
		b = binary.AppendUvarint(b, t.version)
	}
	return b
}

func (m *meta) parse(b []byte) error {
	if len(b) == 0 {
		return nil
	}
	ok := b[0] == metaVersion
	b = b[1:]
	number := func() uint64 {
		n, length := binary.Uvarint(b)
		ok, b = ok && length > 0, b[max(length, 0):]
		return n
	}
	m.shape, m.delta, m.fresh = number(), time.Duration(number()), time.Duration(number())
	for ok && len(b) > 0 {
		var name []byte
		name, b, ok = store.Cut(b)
		m.tags = append(m.tags, tag{name: string(name), version: number()})
		ok = ok && len(name) > 0 && len(name) <= store.MaxKey
	}
	if !ok || m.delta < 0 || m.fresh < 0 {
		return errMeta
	}
	return nil
}
