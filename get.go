package larder

import (
	"context"
	"fmt"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/store"
)

// Get returns a key's value and whether there is one. A value that cannot be
// read as a V gives ErrWrongType.
func Get[V any](ctx context.Context, c *Cache, key string, opts ...Option) (V, bool, error) {
	n := c.recall(key)
	if n != nil {
		if v, ok := n.value.(*V); ok && c.serves(n, n.trusted, opts) {
			return *v, true, nil
		}
	}
	return get[V](ctx, c, key, n, opts)
}

func get[V any](ctx context.Context, c *Cache, key string, n *note, opts []Option) (V, bool, error) {
	var r reading[V]
	if err := c.checkNames(key); err != nil {
		return r.value, false, c.fail("get", key, err)
	}
	r.readNoted(ctx, c, key, n, isReadOnly(opts))
	c.countRead(r.found)
	r.orInterval(ctx, c, key, isReadOnly(opts))
	return r.value, r.found, c.fail("get", key, r.err)
}

// GetBytes appends a []byte or string value to dst. It returns dst as it was
// if there is none, though it may have written to its spare capacity.
func (c *Cache) GetBytes(ctx context.Context, key string, dst []byte) ([]byte, bool, error) {
	if c.table != nil && c.validName(key) {
		switch value, found, sure := c.table.AppendRaw(c.scope, key, c.hash(key), dst); {
		case found:
			c.count(store.Hit)
			return value, true, nil
		case sure && c.registered.Load() == 0:
			c.count(store.Miss)
			return dst, false, nil
		}
	}
	value, found, err := c.getBytes(ctx, key, dst)
	if !found {
		return dst, false, c.fail("get", key, err)
	}
	return value, true, nil
}

var errNotRaw = fmt.Errorf("%w: it is not a []byte or a string", ErrWrongType)

func (c *Cache) getBytes(ctx context.Context, name string, dst []byte) ([]byte, bool, error) {
	if err := c.checkNames(name); err != nil {
		return nil, false, err
	}
	e, found, err := c.store.Get(ctx, c.key(store.Entries, name), dst)
	if found && err == nil && len(e.Meta) > 0 {
		found, err = c.current(ctx, e.Meta, new(meta))
	}
	found = found && err == nil
	c.countRead(found)
	if !found {
		var l *loaded
		if l, err = c.loadInterval(ctx, name, err); l == nil {
			return nil, false, err
		}
		dst = append(dst, l.item.Value...)
		e.Format, e.Value = l.item.Format, dst
	}
	if e.Format >= store.JSON {
		return nil, false, errNotRaw
	}
	return e.Value, true, nil
}

// serves is the hit path. It reports whether a note's value can be returned as
// it is before until, and if so counts the hit.
func (c *core) serves(n *note, until store.Instant, opts []Option) bool {
	if n.sharing != codec.Immutable && !isReadOnly(opts) {
		return false
	}
	if !c.clock.Far(cpu.Ticks(), int64(until)) && c.clock.Passed(int64(until)) {
		return false
	}
	if !n.holds() {
		return false
	}
	c.count(store.Hit)
	return true
}

func (c *core) countRead(found bool) {
	if found {
		c.count(store.Hit)
	} else {
		c.count(store.Miss)
	}
}
