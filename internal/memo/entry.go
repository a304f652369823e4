package memo

import (
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// Entry is a decoded value and what is known of its entry in the store. Once it is
// in the memo, only used changes.
type Entry struct {
	Value any // a *V, which points into the entry's own allocation
	Stamp slot.Stamp

	// Until ValidUntil, the entry is valid if its stamps are. It is 0 if only the
	// store can tell. From FastFrom until FastUntil it also needs no refresh.
	ValidUntil, FastFrom, FastUntil store.Instant

	hash              uint64
	scopeLen, nameLen uint16
	Sharing           codec.Sharing
	HasOthers         bool // spares a hit a look at the details

	used atomic.Bool // it was asked for since the memo's hand last passed

	// The name and then the scope lie here as far as they fit, and else in the details.
	shortKey [52]byte

	*details
}

// None stands for no entry. It has no value, and is never valid.
var None = &Entry{details: new(details)}

// details lies apart from its entry, so that what hits read is dense in the
// processor's cache.
type details struct {
	Info
	longName   string
	wholeScope store.Scope

	// others are the stamps of the entry's tags, and for a variant those of the
	// key's own entry.
	others []slot.Stamp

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

// New returns an entry for v, which was decoded from r. The caller sets its exported fields.
func New[V any](hash uint64, scope store.Scope, name string, v V, plan *codec.Plan[V], r *entry.Record) *Entry {
	e := allocate(hash, scope, name, v)
	size := plan.Footprint(e.Value.(*V))
	if plan.Sharing(r.Format) == codec.Opaque {
		size = max(size, len(r.Value)) // a footprint cannot look into private maps and closures
	}
	e.cost = size + overhead + len(scope) + len(name)
	for _, tag := range r.Parsed.Tags {
		e.cost += len(tag.Name) + tagOverhead
	}
	return e
}

// Again is New for the key and the value of e, which must be a V. The new entry
// must not point into e, or a key would keep all that it ever had.
func Again[V any](e *Entry) *Entry {
	again := allocate(e.hash, e.wholeScope, e.name(), *e.Value.(*V))
	again.cost = e.cost
	return again
}

const (
	overhead    = int(unsafe.Sizeof(Entry{}) + unsafe.Sizeof(details{}) + unsafe.Sizeof(bucket{})/maxLoad)
	tagOverhead = 2 * int(unsafe.Sizeof(entry.Tag{})+unsafe.Sizeof(slot.Stamp{}))
)

func allocate[V any](hash uint64, scope store.Scope, name string, v V) *Entry {
	// One allocation keeps all that a hit reads in neighbouring cache lines.
	whole := &struct {
		value V
		Entry
	}{value: v}
	e := &whole.Entry
	e.details, e.Value, e.hash = new(details), &whole.value, hash
	e.scopeLen, e.nameLen = uint16(len(scope)), uint16(len(name))
	copy(e.shortKey[copy(e.shortKey[:], name):], scope)
	if len(name) > len(e.shortKey) {
		e.longName = strings.Clone(name)
	}
	e.wholeScope = scope
	return e
}

func (e *Entry) name() string {
	if int(e.nameLen) <= len(e.shortKey) {
		return unsafe.String(&e.shortKey[0], e.nameLen)
	}
	return e.longName
}

func (e *Entry) scope() store.Scope {
	if int(e.nameLen)+int(e.scopeLen) <= len(e.shortKey) {
		return store.Scope(unsafe.String(&e.shortKey[0], e.nameLen+e.scopeLen)[e.nameLen:])
	}
	return e.wholeScope
}

// SetOtherStamps gives the entry the stamps that must be valid beside its own.
func (e *Entry) SetOtherStamps(stamps []slot.Stamp) { e.others, e.HasOthers = stamps, len(stamps) > 0 }

// UseOthers reports whether the other stamps are all valid, and counts a use of
// each of their records. Call it only before ValidUntil.
func (e *Entry) UseOthers() bool {
	for i := range e.others {
		if !e.others[i].Valid() {
			return false
		}
		e.others[i].Use()
	}
	return true
}
