package larder

import (
	"context"
	"errors"

	"github.com/larder/larder/internal/load"
	"github.com/larder/larder/store"
)

// Delete removes keys, and keeps out the results of their loads that are under
// way. It does so even if ctx has ended, as when a client leaves after COMMIT.
func (c *Cache) Delete(ctx context.Context, keys ...string) error {
	start := c.startTime()
	err := c.remove(ctx, "delete", store.Entries, keys)
	for _, key := range keys {
		c.loads.Wrote(c.scope, key)
	}
	return c.observe(ctx, start, "delete", only(keys), Done, err)
}

// remove deletes all the valid names, even if one is not.
func (c *Cache) remove(ctx context.Context, op string, space store.Space, names []string) error {
	keys := make([]store.Key, 0, len(names))
	var invalid error
	for _, name := range names {
		if c.isValidName(name) {
			keys = append(keys, c.key(space, name))
			c.count(store.Wrote)
		} else if invalid == nil {
			invalid = c.fail(op, name, c.checkNames(name))
		}
	}
	return errors.Join(invalid, c.fail(op, only(names), c.store.Delete(load.WithoutCancel(ctx), keys...)))
}

// Flush removes the entries, counters and rate limits of this scope and of those
// nested in it, and keeps out the results of their loads that are under way. It
// leaves held locks, interval registrations and other apps' keys alone. It
// visits the whole store, and does so even if ctx has ended.
func (c *Cache) Flush(ctx context.Context) error {
	start := c.startTime()
	err := c.checkNames("-") // the scope must leave room for some key
	if err == nil {
		err = c.store.Flush(load.WithoutCancel(ctx), c.scope)
		c.eachGroup(func(g *load.Group) { g.Flushed(c.scope) })
	}
	return c.finish(ctx, start, "flush", "", Done, err)
}
