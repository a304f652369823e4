package larder

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// GetMany returns the values of those keys that have one.
func GetMany[V any](ctx context.Context, c *Cache, keys []string, opts ...Option) (map[string]V, error) {
	if err := c.checkNames(keys...); err != nil {
		return nil, c.fail("get many", "", err)
	}
	values, readOnly := make(map[string]V, len(keys)), isReadOnly(opts)
	var failure error
	readMany(ctx, c, keys, readOnly, func(name string, r *reading[V]) {
		c.countRead(r.found)
		if r.orInterval(ctx, c, name, readOnly); r.found {
			values[name] = r.value
		} else if failure == nil {
			failure = c.fail("get many", name, r.err)
		}
	})
	if failure != nil {
		return nil, failure
	}
	return values, nil
}

// readMany is reading.read for several keys, in one round trip and one more for
// their tags. It calls each once for every name, and for those that it did not
// find, last and in order.
func readMany[V any](ctx context.Context, c *Cache, names []string, readOnly bool, each func(string, *reading[V])) {
	type asked struct {
		note    *note
		found   bool
		pending *reading[V]   // if the entry is tagged or of no use
		entry   *stampedEntry // if it is tagged
	}
	var keys []store.Key
	var all []asked
	r := new(reading[V])
	for i, name := range names {
		n := c.recall(name)
		if r.found = false; r.recall(c, n, readOnly) {
			each(name, r)
			continue
		}
		if keys == nil {
			keys, all = make([]store.Key, 0, len(names)-i), make([]asked, 0, len(names)-i)
		}
		keys, all = append(keys, c.key(store.Entries, name)), append(all, asked{note: n})
	}
	var tags []tag
	err := c.stamped(ctx, keys, func(i int, got store.Entry, v slot.Validity) {
		e := stampedEntry{got, v}
		a := &all[i]
		*r = reading[V]{}
		if r.version, r.err = e.Version, r.parse(e.Meta); r.err == nil && len(r.tags) == 0 {
			r.accept(c, keys[i].Name, &e, a.note, readOnly)
		} else if r.err == nil {
			a.entry, tags = new(e), append(tags, r.tags...)
			a.entry.Value = slices.Clone(e.Value)
		}
		if a.found = r.found; a.found {
			each(keys[i].Name, r)
		} else {
			a.pending = new(*r)
		}
	})
	var records tagRecords
	if err == nil && len(tags) > 0 {
		records, err = c.readTags(ctx, tags)
	}
	for i, a := range all {
		if a.found {
			continue
		}
		if *r = (reading[V]{}); a.pending != nil {
			*r = *a.pending
		}
		if a.entry != nil && records.confirm(r.tags) {
			r.accept(c, keys[i].Name, a.entry, a.note, readOnly)
		}
		if !r.found && err != nil {
			r.err = err
		}
		each(keys[i].Name, r)
	}
}

// SetMany is Set for each key. It is not atomic: it stores all that it can,
// and returns one of the errors.
func SetMany[V any](ctx context.Context, c *Cache, values map[string]V, ttl time.Duration, opts ...Option) error {
	if len(values) == 0 {
		return c.fail("set many", "", cmp.Or(checkDuration("the ttl", ttl), c.interrupted(ctx)))
	}
	var failure error
	for names := range slices.Chunk(slices.Collect(maps.Keys(values)), fanOut) {
		drafts := make([]draft, len(names))
		for i, name := range names {
			drafts[i] = draft{name: name, buffer: buffers.Get().(*[]byte)}
			prepare(c, &drafts[i], values[name], ttl, opts)
		}
		c.each(len(drafts), func(i int) { drafts[i].err = c.set(ctx, &drafts[i]) })
		for i := range drafts {
			failure = cmp.Or(failure, drafts[i].err)
			buffers.Put(drafts[i].buffer)
		}
	}
	return failure
}

// RememberMany is Remember for several keys. It first loads, in one call, the
// missing keys that nobody else is loading, and then waits for the rest. Keys
// that the loader leaves out are absent from the result, and are not cached.
func RememberMany[V any](ctx context.Context, c *Cache, keys []string, ttl time.Duration, load func(ctx context.Context, missing []string) (map[string]V, error), opts ...Option) (map[string]V, error) {
	j, pick, err := newJob[V](c, "remember many", ttl, opts)
	if err = cmp.Or(c.checkNames(keys...), checkDuration("the ttl", ttl), err); err != nil {
		return nil, c.fail(j.op, "", err)
	}
	produce := func(ctx context.Context, flights []*flight) error {
		return produceMany(ctx, j, flights, load, lifetime{ttl: ttl}, pick)
	}
	b := batch[V]{job: j, readOnly: isReadOnly(opts), values: make(map[string]V, len(keys)), wants: map[string]*want{}}
	for first := true; len(keys) > 0; first = false {
		missing, early, err := b.read(ctx, keys, first)
		switch {
		case err != nil:
		case len(missing) == 0:
			keys = b.refreshEarly(ctx, early, produce)
		default:
			if err = j.round(ctx, missing, produce); err == nil {
				keys, err = b.collect(missing)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return b.values, nil
}

// batch is the progress of a RememberMany.
type batch[V any] struct {
	*job
	readOnly bool
	values   map[string]V
	wants    map[string]*want
}

// read takes what the store has. It returns the rest, each key once, and on the
// first read also the keys that it volunteers to refresh.
func (b *batch[V]) read(ctx context.Context, names []string, first bool) (missing, early []*want, err error) {
	var failure error
	readMany(ctx, b.Cache, names, b.readOnly, func(name string, r *reading[V]) {
		if first {
			b.countRead(r.found)
		}
		w := b.wants[name]
		if r.found {
			b.values[name] = r.value
		}
		if first && w != nil || r.found && (!first || !b.volunteers(&r.facts)) {
			return
		}
		if w == nil {
			w = &want{name: name}
			b.wants[name] = w
		}
		if w.seen = r.version; r.found {
			early = append(early, w)
			return
		}
		missing = append(missing, w)
		if r.err != nil && !isMismatch(r.err) {
			failure = r.err
		}
	})
	return missing, early, b.fail(b.op, "", b.noteFailure(failure))
}

// refreshEarly returns the keys to read again, whose values may have expired
// during a refresh that did not replace them.
func (b *batch[V]) refreshEarly(ctx context.Context, wants []*want, produce producer) (again []string) {
	if len(wants) == 0 {
		return nil
	}
	if err := b.refresh(ctx, produce, wants...); ctx.Err() == nil {
		b.report("refresh", wants[0].name, err)
	}
	for _, w := range wants {
		if delete(b.values, w.name); !w.ranLoad() {
			w.flight = new(flight)
		}
	}
	again, _ = b.collect(wants)
	return again
}

// collect takes the results of landed flights, and returns the keys to read again.
func (b *batch[V]) collect(wants []*want) (again []string, err error) {
	for _, w := range wants {
		var r reading[V]
		switch l := w.flight.result; {
		case w.flight.err != nil:
			return nil, w.flight.err
		case l != nil && l.absent:
			continue
		case l != nil:
			r.take(l, b.readOnly)
		}
		if r.found {
			b.values[w.name] = r.value
		} else {
			again = append(again, w.name)
		}
	}
	return again, nil
}

func produceMany[V any](ctx context.Context, j *job, flights []*flight, load func(context.Context, []string) (map[string]V, error), life lifetime, pick func(V) time.Duration) error {
	names := make([]string, len(flights))
	for i, f := range flights {
		names[i] = f.key.Name
	}
	j.count(store.Load)
	values, err := load(ctx, names)
	if err != nil {
		return err
	}
	for _, f := range flights {
		if v, ok := values[f.key.Name]; !ok {
			f.result = &loaded{absent: true}
		} else if err := deliver(j, f, v, life, pick); err != nil {
			return err
		}
	}
	return nil
}
