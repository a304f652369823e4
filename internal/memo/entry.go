package memo

import (
	"strings"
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
	name  string
	scope string
	Value any // a *V, which points into the entry's own allocation

	Stamp slot.Stamp

	// From FastFrom until FastUntil, the entry needs no refresh, and is valid if
	// its stamps are.
	FastFrom, FastUntil store.Instant

	Sharing codec.Sharing

	// OtherStamps are those of the entry's tags, and for a variant those of the
	// key's own entry.
	OtherStamps []slot.Stamp

	ValidUntil store.Instant // 0 if only the store can tell whether it is valid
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
	again := allocate(e.hash, e.scope, e.name, *e.Value.(*V))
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
	e.hash, e.scope, e.Value = hash, scope, &whole.value
	if len(name) <= len(whole.key) {
		e.name = unsafe.String(&whole.key[0], copy(whole.key[:], name))
	} else {
		e.name = strings.Clone(name)
	}
	return e
}

// Use reports whether the entry's stamps are all valid, and counts a use of each
// record in the store. Call it only before ValidUntil.
func (e *Entry) Use() bool {
	if !e.Stamp.Valid() {
		return false
	}
	e.Stamp.Use()
	for _, stamp := range e.OtherStamps {
		if !stamp.Valid() {
			return false
		}
		stamp.Use()
	}
	return true
}
