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
func (t *Table) Increment(ctx context.Context, key store.Key, by int64, ttl time.Duration, meta []byte) (sum int64, err error) {
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	var item store.Item
	p, now := c.find(0), t.now(ttl)
	expires := now.Add(ttl)
	if r := c.live(p); r != nil {
		value, has := t.contents(c.load(p).Address())
		if !bytes.Equal(has, meta) {
			return 0, store.ErrConflict
		}
		if sum, err = strconv.ParseInt(text(value), 10, 64); err != nil || r.format != store.JSON {
			return 0, errNotInteger
		}
		item.Meta, expires = meta, r.expires
	}
	if (sum+by > sum) != (by > 0) {
		return 0, fmt.Errorf("%w: %d%+d", store.ErrOverflow, sum, by)
	}
	var digits [20]byte
	item.Value, item.Format, item.Pinned = strconv.AppendInt(digits[:0], sum+by, 10), store.JSON, true
	if _, err := c.put(p, 0, &item, now, expires); err != nil {
		return 0, err
	}
	return sum + by, nil
}

// contents returns a record's value and meta, to the holder of its lock.
func (t *Table) contents(address uint32) (value, meta []byte) {
	r, room := t.inPage(address)
	if !t.plausible(r) {
		// No read finds this entry, so after ErrConflict the caller would retry for ever.
		panic(damage("a counter has an impossible length"))
	}
	keyLen, n := r.keyShape.length(), int(r.valueLen)+int(r.metaLen)
	if keyLen+n <= room {
		value = r.bytes(keyLen, n)
	} else {
		from := t.open(address, r)
		from.skip(keyLen)
		if value = from.appendTo(nil, n); from.lost {
			panic(errBrokenChain)
		}
	}
	return value[:r.valueLen], value[r.valueLen:]
}
