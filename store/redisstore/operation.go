package redisstore

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder/larder/store"
)

// verb is a kind of operation, as script.lua knows it.
type verb string

const (
	verbSet       verb = "set"
	verbDelete    verb = "delete"
	verbFlush     verb = "flush"
	verbIncrement verb = "increment"
	verbThrottle  verb = "throttle"
	verbExtend    verb = "extend"
	verbLease     verb = "lease"
	verbLock      verb = "lock"
	verbRenew     verb = "renew"
	verbRelease   verb = "release"
	verbWithdraw  verb = "withdraw"
	verbCancel    verb = "cancel"
	verbReap      verb = "reap"
	verbReapLease verb = "reapLease"
	verbRetire    verb = "retire"
)

// changesLease reports whether the verb is about a key's lease, not its entry.
func (v verb) changesLease() bool {
	switch v {
	case verbLease, verbLock, verbRenew, verbRelease, verbWithdraw, verbReapLease:
		return true
	}
	return false
}

// isClaim reports whether the verb asks for a lease or a lock.
func (v verb) isClaim() bool { return v == verbLease || v == verbLock }

// onlyRemoves reports whether the verb is better run late than never.
func (v verb) onlyRemoves() bool {
	switch v {
	case verbDelete, verbFlush, verbRelease, verbWithdraw, verbCancel:
		return true
	}
	return false
}

// operation is one change to a key. It shares no memory with its caller, who may
// leave before it is sent. script.lua says what each verb makes of the fields.
type operation struct {
	verb  verb
	key   string // the entry's Redis key
	id    string
	ttl   int64  // in milliseconds
	term  string // a condition, or an amount
	flags string
	body  []byte

	extraKey string // a third key, in the same slot
	upload   []byte // a large record, which goes to extraKey ahead of the script

	asked    micros // when the call was made
	isReplay bool
	isChore  bool // no caller asked for this removal by name
	mustKeep bool // it is refused on a server that could evict what it writes

	ticket

	// Set before the batch is done.
	reply string
	err   error
}

func (op *operation) bytes() int { return len(op.key) + len(op.body) + len(op.upload) }

// mustRunOnce reports whether a second run of op would count again, or would take the
// first run's work for another caller's: it is an increment, a throttle, or the
// conditional write of an Add, an Update or a Take.
func (op *operation) mustRunOnce() bool {
	switch op.verb {
	case verbSet, verbDelete:
		return !op.isChore && (strings.HasPrefix(op.term, termVersion) || strings.HasPrefix(op.term, termAbsent))
	}
	return op.verb == verbIncrement || op.verb == verbThrottle
}

// withoutUpload returns a new operation like op, whose body holds all of its record.
func (op *operation) withoutUpload() *operation {
	whole := &operation{verb: op.verb, key: op.key, id: op.id, ttl: op.ttl, term: op.term, flags: op.flags, body: op.body, asked: op.asked}
	if op.upload != nil {
		whole.body = op.upload[sizeAt:]
	}
	return whole
}

// withdrawal returns the operation that undoes a claim.
func (op *operation) withdrawal() *operation {
	return &operation{verb: verbWithdraw, key: op.key, term: op.id}
}

// A term that is a condition is a letter, and then what it refers to.
const (
	termAbsent        = "a"
	termLeased        = "l"
	termVersion       = "v"
	termWrittenBefore = "b" // this Unix millisecond
	termOlder         = "o" // than this many milliseconds, or not independent, or by this writer
)

// writtenBefore returns the term for records from before a time on the server's clock.
func writtenBefore(t micros) string { return termWrittenBefore + t.millisText() }

func conditionTerm(condition store.Condition, match uint64) string {
	if condition == store.Always {
		return ""
	}
	letters := [...]string{store.IfAbsent: termAbsent, store.IfLeased: termLeased, store.IfVersion: termVersion}
	return letters[condition] + digits(match)
}

// forever is store.Forever as the script takes it.
const forever = 0

// millis rounds a ttl up.
func millis(ttl time.Duration) int64 {
	if ttl == store.Forever {
		return forever
	}
	return int64((ttl-1)/time.Millisecond + 1)
}

// versions makes the versions of entries and the tokens of leases. Being random,
// they do not recur after a restart, a failover or a step of the clock.
//
// A replayed delete has to tell what it may spare, so there are two kinds. A
// write that owes nothing to the past, a Set or an Add, has a version that starts
// with 999 and then with five digits that stand for its writer.
type versions struct {
	base  uint64
	count atomic.Uint64
}

const (
	firstVersion      = 1e18 // the least number with 19 digits
	firstIndependent  = 999e16
	writers           = 1e5
	versionsPerWriter = 1e11
)

func (v *versions) init() {
	v.base = firstIndependent + rand.Uint64N(writers)*versionsPerWriter
	v.count.Store(rand.Uint64N(versionsPerWriter))
}

// independent returns a version for a Set or an Add.
func (v *versions) independent() uint64 { return v.base + v.count.Add(1)%versionsPerWriter }

// prefix is what this store's independent versions start with.
func (v *versions) prefix() string { return digits(v.base)[:8] }

// randomID returns a token, or the version of a write that is not independent.
func randomID() uint64 { return firstVersion + rand.Uint64N(firstIndependent-firstVersion) }
