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

	flagsAt    = 1
	askedAt    = flagsAt + 1
	versionAt  = askedAt + 8
	writtenAt  = versionAt + 8
	expiresAt  = writtenAt + 8
	headerSize = expiresAt + 8

	flagPinned   = 1
	flagRestored = 2
)

// copyOf returns the write that makes a copy, unless none can be kept.
func (s *Store) copyOf(e *store.Entry, asked store.Instant) (store.Write, bool) {
	meta := append(make([]byte, 0, headerSize+len(e.Meta)), headerLayout, 0)
	if e.Pinned {
		meta[flagsAt] |= flagPinned
	}
	if e.Restored {
		meta[flagsAt] |= flagRestored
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
	number := func(at int) uint64 { return binary.LittleEndian.Uint64(header[at:]) }
	asked, expires := store.Instant(number(askedAt)), store.Instant(number(expiresAt))
	until = min(asked.Add(s.maxStale), expires)
	if now >= until || now < asked { // the clock may have been set back
		return 0, false
	}
	e.Meta = header[headerSize:]
	e.Pinned, e.Restored = header[flagsAt]&flagPinned != 0, header[flagsAt]&flagRestored != 0
	e.Version, e.Written, e.Expires = number(versionAt), store.Instant(number(writtenAt)), expires
	return until, true
}

// copyVersion returns the version that this host would serve, or 0.
func (s *Store) copyVersion(key store.Key) uint64 {
	e, found, err := s.near.Peek(context.Background(), s.home().copyKey(key))
	if err != nil || !found {
		return 0
	}
	if _, ok := s.toOriginal(&e, store.Now()); !ok {
		return 0
	}
	return e.Version
}
