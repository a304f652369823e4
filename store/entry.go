package store

import (
	"math"
	"time"

	"github.com/larder/larder/internal/slot"
)

// Forever is the ttl of what does not expire.
const Forever time.Duration = math.MaxInt64

// Never is the Instant at which something that does not expire expires.
const Never Instant = math.MaxInt64

// Instant is a time on this host's clock, in Unix nanoseconds.
type Instant int64

// Now returns the current Instant.
func Now() Instant { return Instant(time.Now().UnixNano()) }

// Add returns the Instant d later, or Never if that is out of range.
func (t Instant) Add(d time.Duration) Instant {
	if d > 0 && t > Never-Instant(d) {
		return Never
	}
	return t + Instant(d)
}

// Sub returns the time from u until t, which is Forever if t is Never.
func (t Instant) Sub(u Instant) time.Duration {
	if t == Never {
		return Forever
	}
	return time.Duration(t - u)
}

// Format says how to read an item's Value.
type Format uint8

// The formats. Their numbers are part of the stored formats.
const (
	Bytes    Format = iota // a []byte as it is
	NilBytes               // a nil []byte; Value is empty
	String                 // a string as it is
	JSON                   // anything else
)

// MaxMeta is the most bytes in an item's or a claim's Meta.
const MaxMeta = 16 << 10

// Item is what the cache gives a store to keep.
type Item struct {
	Value  []byte
	Meta   []byte // the cache's notes: shape, load time, tags
	Format Format
	Pinned bool // never evicted
}

// Entry is an item as a store holds it.
type Entry struct {
	Item
	Version uint64 // never 0, and never the same for two writes of one key
	Written Instant
	Expires Instant

	// Before WitnessUntil, and while Witness holds, Get would return this
	// version again. A store that cannot vouch for that leaves both zero.
	Witness      slot.Witness
	WitnessUntil Instant
}

// Listing is an entry without its Value, or a lock with its token as Version.
type Listing struct {
	Key Key
	Entry
	Size int // bytes in the value
}

// Write is an item and the terms on which to store it.
type Write struct {
	Item
	TTL   time.Duration
	If    Condition
	Match uint64 // the version or token that If refers to
}

// Condition says when a Write takes effect.
type Condition uint8

// The conditions.
const (
	Always   Condition = iota
	IfAbsent           // there is no entry, or its version is Match
	IfLeased           // the lease whose token is Match stands
)

// Claim asks for a lease.
type Claim struct {
	TTL  time.Duration
	Seen uint64 // the version of an entry that the caller has no use for, or 0
	Meta []byte // shown to those who find the lease held
}

// Lease is the right to load a key or, in the Locks space, a lock. A lock is
// pinned, outlives its process, and has a token that grows with each holder,
// across restarts of the store too: at least the store's clock in microseconds.
type Lease struct {
	Token uint64 // never 0, and never the same for two leases of one key
	Meta  []byte
}

// Outcome is the answer to a Claim.
type Outcome uint8

// The outcomes.
const (
	Present Outcome = iota // the key has an entry other than the one seen; this is checked first
	Held                   // someone else's lease stands
	Granted
)
