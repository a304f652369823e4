package table

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/larder/larder/store"
)

var errNotInteger = fmt.Errorf("%w: it is not an integer", store.ErrWrongType)

// Increment implements store.Store. A counter is rewritten like any entry, so
// readers and the memo need no special case.
func (t *Table) Increment(ctx context.Context, key store.Key, by int64, ttl time.Duration, meta []byte) (int64, error) {
	return t.increment(ctx, &key, t.hash(&key), by, ttl, meta, 0)
}

// AddTo is to Increment as Write is to Set, for an entry with no metadata.
func (t *Table) AddTo(ctx context.Context, scope store.Scope, name string, hash uint64, by int64, ttl time.Duration) (int64, error) {
	return t.increment(ctx, &store.Key{Scope: scope, Name: name}, hash, by, ttl, nil, 1)
}

// increment adds count to the shard's writes if it succeeds.
func (t *Table) increment(ctx context.Context, key *store.Key, hash uint64, by int64, ttl time.Duration, meta []byte, count uint64) (sum int64, err error) {
	var c change
	if err := c.begin(ctx, t, key, hash, ttl); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	item := store.Item{Format: store.JSON, Pinned: true}
	p, expires := c.find(0), c.now.Add(ttl)
	if r := c.live(p); r != nil {
		value, storedMeta := c.contents(p)
		if !bytes.Equal(storedMeta, meta) {
			return 0, store.ErrConflict
		}
		sum, err = strconv.ParseInt(text(value), 10, 64)
		if err != nil || r.format != store.JSON {
			return 0, errNotInteger
		}
		item.Meta, expires = meta, r.expiry()
	}
	if (sum+by > sum) != (by > 0) {
		return 0, fmt.Errorf("%w: %d%+d", store.ErrOverflow, sum, by)
	}
	var digits [20]byte
	item.Value = strconv.AppendInt(digits[:0], sum+by, 10)
	if _, err := c.put(p, 0, &item, expires); err != nil {
		return 0, err
	}
	c.writes += count
	return sum + by, nil
}
