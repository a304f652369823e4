package codec

import (
	"bytes"
	"encoding/binary"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	instantSize = 12 // seconds and nanoseconds
	offsetSize  = 4
	maxZones    = 2048 // Real zones need fewer; damaged data must not fill memory.
)

// A zone is what a stored time's offset, abbreviation and location name mean here.
type zone struct{ named, fixed *time.Location }

var (
	zones     sync.Map // spares each read a LoadLocation, which opens a file
	zoneCount atomic.Int64
)

func appendTime(b []byte, t time.Time) []byte {
	payload := binary.BigEndian.AppendUint64(make([]byte, 0, 64), uint64(t.Unix()))
	payload = binary.BigEndian.AppendUint32(payload, uint32(t.Nanosecond()))
	if t.Location() != time.UTC {
		abbreviation, offset := t.Zone()
		payload = binary.BigEndian.AppendUint32(payload, uint32(offset))
		payload = append(append(payload, locationName(t, abbreviation)...), 0)
		payload = append(payload, abbreviation...)
	}
	return appendExtension(b, tagTime, payload)
}

// locationName is empty for a fixed zone, whose name, such as "CET", may also be a location's.
func locationName(t time.Time, abbreviation string) string {
	if t.Location() == time.Local {
		return "Local"
	}
	if name := t.Location().String(); name != abbreviation || !isFixed(t) {
		return name
	}
	return ""
}

// isFixed reports whether the offset of t's zone never changes.
func isFixed(t time.Time) bool {
	start, end := t.ZoneBounds()
	return start.IsZero() && end.IsZero()
}

// keepsAsKey reports whether t comes back ==, as a key must. In another zone it
// would have another *Location, and no stored time has a monotonic reading.
func keepsAsKey(t time.Time) bool { return t == t.UTC() || t == t.Local() } //nolint:staticcheck // that is how a map compares

func parseTime(b []byte) (time.Time, error) {
	if len(b) != instantSize && len(b) <= instantSize+offsetSize {
		return time.Time{}, errDamaged
	}
	t := time.Unix(int64(binary.BigEndian.Uint64(b)), int64(binary.BigEndian.Uint32(b[8:])))
	b = b[instantSize:]
	if len(b) == 0 {
		return t.UTC(), nil
	}
	offset := int(int32(binary.BigEndian.Uint32(b)))
	if !bytes.HasPrefix(b[offsetSize:], []byte("Local\x00")) {
		t = t.In(zoneOf(b, offset).named)
	}
	// This host's Local, or its rules for the location, may not be the writer's.
	if _, here := t.Zone(); here != offset {
		t = t.In(zoneOf(b, offset).fixed)
	}
	return t, nil
}

func zoneOf(b []byte, offset int) zone {
	if z, ok := zones.Load(string(b)); ok {
		return z.(zone)
	}
	name, abbreviation, _ := strings.Cut(string(b[offsetSize:]), "\x00")
	fixed := time.FixedZone(abbreviation, offset)
	named, err := time.LoadLocation(name)
	if name == "" || err != nil {
		named = fixed
	}
	if zoneCount.Add(1) <= maxZones {
		zones.Store(string(b), zone{named, fixed})
	}
	return zone{named, fixed}
}
