package codec

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	instantSize = 12 // seconds and nanoseconds
	offsetSize  = 4
	maxZones    = 2048 // Real zones need fewer; damaged data must not fill memory.
)

// A zone is what a stored time's offset, abbreviation and location name mean here.
type zone struct {
	offset       int
	local        bool
	named, fixed *time.Location // named is nil if this host has no such location.
}

// zones spares each read a LoadLocation, which opens a file.
var zones snapshot[string, zone]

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
	name := t.Location().String()
	if name == abbreviation {
		if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() {
			return ""
		}
	}
	return name
}

func parseTime(b []byte) (_ time.Time, ok bool) {
	if len(b) != instantSize && len(b) <= instantSize+offsetSize {
		return time.Time{}, false
	}
	t := time.Unix(int64(binary.BigEndian.Uint64(b)), int64(binary.BigEndian.Uint32(b[8:])))
	if len(b) == instantSize {
		return t.UTC(), true
	}
	z := zoneOf(b[instantSize:])
	if z.named != nil {
		t = t.In(z.named)
	}
	// This host's Local, or its rules for the location, may not be the writer's.
	if _, offset := t.Zone(); offset != z.offset || z.named == nil && !z.local {
		t = t.In(z.fixed)
	}
	return t, true
}

func zoneOf(b []byte) zone {
	z, ok := zones.all()[string(b)]
	if ok {
		return z
	}
	name, abbreviation, _ := strings.Cut(string(b[offsetSize:]), "\x00")
	z.offset, z.local = int(int32(binary.BigEndian.Uint32(b))), name == "Local"
	z.fixed = time.FixedZone(abbreviation, z.offset)
	if name != "" && !z.local {
		z.named, _ = time.LoadLocation(name)
	}
	if len(zones.all()) < maxZones {
		zones.put(string(b), z)
	}
	return z
}

// printTime takes any year. RFC 3339 has no seconds in an offset, so such a time is shown in UTC.
func printTime(enc *jsontext.Encoder, t time.Time) error {
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC()
	}
	return enc.WriteToken(jsontext.String(t.Format(time.RFC3339Nano)))
}
