package store

import (
	"encoding/binary"
	"strings"
)

// Limits on a key, which the cache enforces. Outside the Entries and Locks
// spaces a name may be empty, or up to 64 bytes longer.
const (
	MaxKey   = 1024 // bytes in the name and the scope's parts together
	MaxDepth = 64   // parts in a scope
)

// Key names an entry or a lease. Two keys are the same only if all three
// fields are.
type Key struct {
	Space Space
	Scope Scope
	Name  string
}

// Space keeps Larder's own records apart from users' entries.
type Space uint8

// The spaces. Their numbers are part of the stored formats.
const (
	Entries   Space = iota // users' values and counters, and the leases of their loads
	Locks                  // leases only
	Tags                   // an entry's version is the tag's version
	Intervals              // schedules
	Variants               // a key's value in another release's shape, and the leases of its loads
	Limits                 // the records of Throttle

	// Spaces is how many spaces there are.
	Spaces = iota
)

// Flushed reports whether Flush empties the space.
func (s Space) Flushed() bool { return s != Locks && s != Intervals }

// HoldsValues reports whether users' values lie in the space, so that a store's
// limit on their size applies.
func (s Space) HoldsValues() bool { return s == Entries || s == Variants }

// Scope is a path of parts, each preceded by its length, so that one scope is
// a prefix of another exactly when the other is nested in it. The root is "".
type Scope string

// Child returns the scope that parts name inside s.
func (s Scope) Child(parts ...string) Scope {
	path := append(make([]byte, 0, 64), s...)
	for _, part := range parts {
		path = append(binary.AppendUvarint(path, uint64(len(part))), part...)
	}
	return Scope(path)
}

// Contains reports whether inner is s or is nested in it.
func (s Scope) Contains(inner Scope) bool {
	return strings.HasPrefix(string(inner), string(s))
}

// Parts returns the parts that s was made from, as far as it is well formed.
func (s Scope) Parts() []string {
	var parts []string
	for rest := []byte(s); len(rest) > 0; {
		part, after, ok := Cut(rest)
		if !ok {
			break
		}
		parts, rest = append(parts, string(part)), after
	}
	return parts
}

// Cut splits off the bytes that follow a uvarint length at the start of b.
func Cut(b []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n:][:length], b[n:][length:], true
}
