package tiered

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/larder/larder/store"
)

// A copy is an entry of the near store, never pinned. Its Meta is a header and
// then the original's Meta. The header is a byte for its layout, a byte of flags,
// and four little-endian numbers: when Redis was asked, and the original's
// version, time of writing and expiry.
const (
	headerLayout = 1
	headerSize   = 2 + 4*8

	flagPinned   = 1
	flagRestored = 2
)

// copyOf returns the write that makes a copy, unless none can be kept.
func (s *Store) copyOf(e *store.Entry, asked store.Instant) (store.Write, bool) {
	meta := append(make([]byte, 0, headerSize+len(e.Meta)), headerLayout, 0)
	if e.Pinned {
		meta[1] |= flagPinned
	}
	if e.Restored {
		meta[1] |= flagRestored
	}
	for _, n := range [...]uint64{uint64(asked), e.Version, uint64(e.Written), uint64(e.Expires)} {
		meta = binary.LittleEndian.AppendUint64(meta, n)
	}
	w := store.Write{
		Item: store.Item{Value: e.Value, Format: e.Format, Meta: append(meta, e.Meta...)},
		TTL:  min(asked.Add(s.maxStale), e.Expires).Sub(store.Now()),
	}
	return w, w.TTL >= time.Millisecond && len(w.Meta) <= store.MaxMeta
}

// toOriginal turns a copy into its original, if it may still be served. The copy's
// own expiry does not settle that: its writer may have been paused, or have a
// longer MaxStale. It returns when the copy ends.
func (s *Store) toOriginal(e *store.Entry, now store.Instant) (until store.Instant, ok bool) {
	header := e.Meta
	if len(header) < headerSize || header[0] != headerLayout {
		return 0, false
	}
	number := func(i int) uint64 { return binary.LittleEndian.Uint64(header[2+8*i:]) }
	asked, expires := store.Instant(number(0)), store.Instant(number(3))
	until = min(asked.Add(s.maxStale), expires)
	if now >= until || now < asked { // the clock may have been set back
		return 0, false
	}
	e.Meta, e.Pinned, e.Restored = header[headerSize:], header[1]&flagPinned != 0, header[1]&flagRestored != 0
	e.Version, e.Written, e.Expires = number(1), store.Instant(number(2)), expires
	return until, true
}

// copyVersion returns the version that this host would serve, or 0.
func (s *Store) copyVersion(key store.Key) uint64 {
	e, found, err := s.near.Peek(context.Background(), s.home().copyKey(key))
	if _, ok := s.toOriginal(&e, store.Now()); err != nil || !found || !ok {
		return 0
	}
	return e.Version
}
