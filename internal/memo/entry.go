package memo

import (
	"time"
	"unsafe"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// Entry is a decoded value and what is known of its entry in the store. It never
// changes once it is in the memo. The fields that a hit reads come first.
type Entry struct {
	key   string // the scope, then the name
	Value any    // a *V, which points into the entry's own allocation
	Stamp slot.Stamp

	// Until ValidUntil, the entry is valid if its stamps are. It is 0 if only the
	// store can tell. From FastFrom until FastUntil it also needs no refresh.
	ValidUntil, FastFrom, FastUntil store.Instant

	scopeLen  uint16
	Sharing   codec.Sharing
	hasOthers bool // spares a hit the cache line that others is in

	// others are the stamps of the entry's tags, and for a variant those of the
	// key's own entry.
	others []slot.Stamp
	Info

	hash uint64
	cost int
}

// Info is what the cache's policies need to know of an entry.
type Info struct {
	Version          uint64
	Written, Expires store.Instant
	Took, Fresh      time.Duration
	Tags             []entry.Tag
	Base             uint64 // for a variant, the lineage of the key's own entry
	Kind             entry.Kind
	Pinned, Restored bool
}

// New returns an entry for v, whose exported fields the caller sets.
func New[V any](hash uint64, scope, name string, v V, plan *codec.Plan[V], tags []entry.Tag) *Entry {
	e := allocate(hash, scope, name, v)
	e.cost = plan.Footprint(e.Value.(*V)) + overhead + len(scope) + len(name)
	for _, tag := range tags {
		e.cost += len(tag.Name) + tagOverhead
	}
	return e
}

// Again is New for the key and the value of e, which must be a V.
func Again[V any](e *Entry) *Entry {
	again := allocate(e.hash, e.key[:e.scopeLen], e.key[e.scopeLen:], *e.Value.(*V))
	again.cost = e.cost
	return again
}

const (
	inlineKey   = 48
	overhead    = int(unsafe.Sizeof(Entry{}) + inlineKey + unsafe.Sizeof(bucket{})/maxLoad)
	tagOverhead = 2 * int(unsafe.Sizeof(entry.Tag{})+unsafe.Sizeof(slot.Stamp{}))
)

func allocate[V any](hash uint64, scope, name string, v V) *Entry {
	// One allocation keeps all that a hit reads in neighbouring cache lines.
	whole := &struct {
		value V
		key   [inlineKey]byte
		Entry
	}{value: v}
	e := &whole.Entry
	e.hash, e.scopeLen, e.Value = hash, uint16(len(scope)), &whole.value
	key := append(append(whole.key[:0], scope...), name...)
	e.key = unsafe.String(&key[0], len(key))
	return e
}

func (e *Entry) hasKey(scope, name string) bool {
	return int(e.scopeLen) == len(scope) && e.key[len(scope):] == name && (scope == "" || e.key[:len(scope)] == scope)
}

// SetOtherStamps gives the entry the stamps that must be valid beside its own.
func (e *Entry) SetOtherStamps(stamps []slot.Stamp) { e.others, e.hasOthers = stamps, len(stamps) > 0 }

// Use reports whether the entry's stamps are all valid, and counts a use of each
// record in the store. Call it only before ValidUntil.
func (e *Entry) Use() bool {
	if !e.Stamp.Valid() {
		return false
	}
	e.Stamp.Use()
	for i := 0; e.hasOthers && i < len(e.others); i++ {
		if !e.others[i].Valid() {
			return false
		}
		e.others[i].Use()
	}
	return true
}
