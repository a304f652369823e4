package entry

import (
	"cmp"
	"context"
	"time"

	"github.com/larder/larder/store"
)

// Tag is a tag as an entry or a lease records it.
//
// In the store, a tag is an empty record, and Invalidate deletes it. An entry
// records the version of each of its tags before its value is loaded, and is
// valid while they all still have that version. Versions never recur, so the
// loss of a tag's record invalidates and never revives.
type Tag struct {
	Name    string
	Version uint64
}

// AnyTag names a tag that every Invalidate in its scope deletes, before any
// other. A load that will learn its tags from its result records this one.
const AnyTag = ""

// TagMargin keeps a tag alive for longer than an entry written just after it.
const TagMargin = 500 * time.Millisecond

// AddTTL adds two durations that are not negative, stopping at Forever.
func AddTTL(a, b time.Duration) time.Duration { return min(a, store.Forever-b) + b }

// TagKey returns the key of a tag's record.
func TagKey(scope store.Scope, name string) store.Key {
	return store.Key{Space: store.Tags, Scope: scope, Name: name}
}

// EnsureTags returns the tags' versions, making the records that are missing.
// Each is kept as x says, and for TagMargin more.
func (s *Store) EnsureTags(ctx context.Context, scope store.Scope, names []string, x store.Extension) ([]Tag, error) {
	if len(names) == 0 {
		return nil, nil
	}
	x = s.forTags(x)
	create := store.Write{Item: store.Item{Pinned: x.Pin}, TTL: x.TTL, If: store.IfAbsent, Reserved: x.Reserved}
	tags, errs := make([]Tag, len(names)), make([]error, len(names))
	s.Each(len(names), func(i int) {
		key, tag := TagKey(scope, names[i]), &tags[i]
		tag.Name = names[i]
		for tag.Version == 0 && errs[i] == nil {
			tag.Version, errs[i] = s.Extend(ctx, key, x)
			if tag.Version == 0 && errs[i] == nil {
				tag.Version, errs[i] = s.Set(ctx, key, create)
			}
		}
	})
	return tags, cmp.Or(errs...)
}

// ExtendTags keeps tags as EnsureTags does, and reports whether all were still
// valid. It never gets a cached answer, so with a zero x it is also the way to
// check them.
func (s *Store) ExtendTags(ctx context.Context, scope store.Scope, tags []Tag, x store.Extension) (bool, error) {
	if len(tags) == 0 {
		return true, nil
	}
	x = s.forTags(x)
	for _, tag := range tags {
		x.Version = tag.Version
		if version, err := s.Extend(ctx, TagKey(scope, tag.Name), x); version == 0 {
			return false, err
		}
	}
	return true, nil
}

// forTags returns the extension for the tags of an entry that is kept as x says.
func (s *Store) forTags(x store.Extension) store.Extension {
	if x.Pin && !x.Reserved {
		s.sweeper.pinsTags.Store(true)
	}
	x.TTL = AddTTL(x.TTL, TagMargin)
	return x
}

// TagVersions holds the versions that PeekTags has seen, by key.
type TagVersions map[store.Key]uint64

// PeekTags reports whether tags are valid, with no side effect. It asks the store
// only where seen, which may be nil, does not already have the version.
func (s *Store) PeekTags(ctx context.Context, scope store.Scope, tags []Tag, seen TagVersions) (bool, error) {
	for _, tag := range tags {
		key := TagKey(scope, tag.Name)
		if version, ok := seen[key]; ok && version == tag.Version {
			continue
		}
		e, found, err := s.Peek(ctx, key)
		if err != nil || !found || e.Version != tag.Version {
			return false, err
		}
		if seen != nil {
			seen[key] = e.Version
		}
	}
	return true, nil
}
