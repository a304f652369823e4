package larder

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/larder/larder/store"
)

// Option changes one call. The zero value changes nothing.
type Option struct {
	tags      []string
	ttlFrom   any // func(V) time.Duration
	maxAge    time.Duration
	hasMaxAge bool
	readOnly  bool
}

// Tags marks what a call stores, so that Invalidate can remove it. A tag
// belongs to its scope. Readers need not name the tags.
func Tags(tags ...string) Option { return Option{tags: tags} }

// TTLFrom lets the value pick its ttl in place of the call's. With zero or
// less, the value is not stored. For Flexible it picks the fresh time.
func TTLFrom[V any](ttl func(V) time.Duration) Option { return Option{ttlFrom: ttl} }

// MaxAge makes Interval drop a value whose last good load is older than d. Other
// calls ignore it.
func MaxAge(d time.Duration) Option { return Option{maxAge: d, hasMaxAge: true} }

// ReadOnly promises that the caller will not change the result, so that it can
// be shared with other such callers and not copied.
func ReadOnly() Option { return Option{readOnly: true} }

func isReadOnly(opts []Option) bool {
	for i := range opts {
		if opts[i].readOnly {
			return true
		}
	}
	return false
}

// tagsOf returns the tags in opts, checked, sorted and without repeats.
func (c *Cache) tagsOf(opts []Option) ([]string, error) {
	var tags []string
	size := metaOverhead
	for i := range opts {
		for _, tag := range opts[i].tags {
			tags, size = append(tags, tag), size+len(tag)+tagOverhead
		}
	}
	if err := c.checkNames(tags...); err != nil {
		return nil, fmt.Errorf("a tag: %w", err)
	}
	if size > store.MaxMeta {
		return nil, fmt.Errorf("%w: the tags take %d bytes and the limit is %d", ErrInvalidKey, size, store.MaxMeta)
	}
	slices.Sort(tags)
	return slices.Compact(tags), nil
}

// ttlFromOf returns the function of the last TTLFrom in opts, or nil.
func ttlFromOf[V any](opts []Option) (func(V) time.Duration, error) {
	var pick func(V) time.Duration
	for i := range opts {
		if opts[i].ttlFrom == nil {
			continue
		}
		var ok bool
		if pick, ok = opts[i].ttlFrom.(func(V) time.Duration); !ok {
			return nil, fmt.Errorf("%w: the function given to TTLFrom must take the value's type, %v", ErrWrongType, reflect.TypeFor[V]())
		}
	}
	return pick, nil
}
