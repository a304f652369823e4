package larder

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/load"
	"github.com/larder/larder/store"
)

// Invalidate removes the entries of this scope that have any of the tags, and
// keeps out the results of loads with those tags that are under way. Its cost
// does not depend on how many entries there are. It works even if ctx has ended.
func (c *Cache) Invalidate(ctx context.Context, tags ...string) error {
	const op = "invalidate"
	start := c.startTime()
	var anyErr error
	if slices.ContainsFunc(tags, c.isValidName) {
		// This one goes first, in a call of its own: see lateTags in internal/load.
		anyErr = c.store.Delete(load.WithoutCancel(ctx), entry.TagKey(c.scope, entry.AnyTag))
	}
	err := c.remove(ctx, op, store.Tags, tags)
	c.eachGroup(func(g *load.Group) { g.Invalidated(c.scope, tags) })
	return c.observe(ctx, start, op, only(tags), Done, cmp.Or(err, c.fail(op, only(tags), anyErr)))
}

// checkTags checks tags, and returns them sorted and without repeats.
func (c *Cache) checkTags(tags []string) ([]string, error) {
	if err := c.checkNames(tags...); err != nil {
		return nil, fmt.Errorf("a tag: %w", err)
	}
	tags = slices.Compact(slices.Sorted(slices.Values(tags)))
	if size, fit := entry.TagsFit(tags); !fit {
		return nil, fmt.Errorf("%w: the tags take %d bytes and the limit is %d", ErrInvalidKey, size, store.MaxMeta)
	}
	return tags, nil
}
