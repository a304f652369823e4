package larder

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/store"
)

// SetMany is Set for each key. It is not atomic: it stores all that it can,
// and returns one of the errors.
func SetMany[V any](ctx context.Context, c *Cache, values map[string]V, ttl time.Duration, opts ...Option) error {
	const op = "set many"
	start, names := c.startTime(), slices.Collect(maps.Keys(values))
	var s settings[V]
	invalid := cmp.Or(s.parse(c, opts), checkDuration("the ttl", ttl), codec.For[V](c.codecs).Err())
	if len(names) == 0 {
		if invalid == nil && c.background.Closed() {
			invalid = ErrClosed
		}
		return c.finish(ctx, start, op, "", Done, invalid)
	}

	var failure error
	writes := make([]pendingWrite, 0, min(len(names), 256))
	for chunk := range slices.Chunk(names, cap(writes)) {
		writes = writes[:len(chunk)]
		for i, name := range chunk {
			writes[i] = pendingWrite{name: name, hash: c.hash(name), buffer: buffers.Get().(*[]byte), err: invalid}
			s.prepare(c, &writes[i], new(values[name]), ttl)
		}
		rest := c.setTogether(ctx, writes)
		c.store.Each(len(rest), func(i int) { rest[i].err = c.set(ctx, rest[i]) })
		for i := range writes {
			failure = cmp.Or(failure, c.fail(op, writes[i].name, writes[i].err))
			buffers.Put(writes[i].buffer)
		}
	}
	return c.observe(ctx, start, op, only(names), Done, failure)
}

// setTogether makes, in one batch, the writes that need no other call of the store,
// if the store takes batches. It returns the rest.
func (c *Cache) setTogether(ctx context.Context, writes []pendingWrite) (rest []*pendingWrite) {
	var sent []*pendingWrite
	for i := range writes {
		if w := &writes[i]; c.store.SetMany != nil && w.isToBeMade() && len(w.tags) == 0 {
			sent = append(sent, w)
		} else {
			rest = append(rest, w)
		}
	}
	if len(sent) == 0 {
		return rest
	}
	batch := make([]direct.Write, len(sent))
	for i, w := range sent {
		_ = c.addMeta(ctx, w) // only tags can make it fail
		batch[i].Key, batch[i].Write = c.key(store.Entries, w.name), w.Write
	}
	c.store.SetMany(ctx, batch)
	var failed []*pendingWrite
	for i, w := range sent {
		w.err = batch[i].Err
		if w.err == nil {
			c.wrote(w.name)
		} else {
			failed = append(failed, w)
		}
	}
	c.store.Each(len(failed), func(i int) { failed[i].err = c.afterFailedSet(ctx, failed[i].name, failed[i].err, true) })
	return rest
}
