//go:build linux

package proof

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
)

var (
	// oneShard is small enough to copy at every step.
	oneShard = shm.Options{Size: 128 << 10, Rows: 48, Keep: true}

	// twoShards is the smallest table that has more than one.
	twoShards = shm.Options{Size: 4 << 20, Rows: 1024, Bytes: 1 << 20, Keep: true}
)

// pageValue is the size of a value that, with a short key, fills a page.
const pageValue = 4020

func key(i int) string { return "key" + strconv.Itoa(i) }

// sealed returns a value of at least 8 bytes that ends with a hash of the key
// and of the rest, so that a torn, cut or misplaced one shows.
func sealed(key string, size int, nonce uint64) []byte {
	body := bytes.Repeat(binary.LittleEndian.AppendUint64(nil, nonce), size/8+1)[:max(size-8, 0)]
	return binary.LittleEndian.AppendUint64(body, xxh3.Hash(body)^xxh3.HashString(key))
}

// reseal turns a value that was sealed for one key into one for another.
func reseal(value []byte, from, to string) {
	seal := value[len(value)-8:]
	binary.LittleEndian.PutUint64(seal, binary.LittleEndian.Uint64(seal)^xxh3.HashString(from)^xxh3.HashString(to))
}

// getSealed reports whether the key has a value, and panics if that is torn.
func (c cache) getSealed(key string) bool {
	value := c.get(key)
	if n := len(value) - 8; value != nil && (n < 0 || binary.LittleEndian.Uint64(value[n:]) != xxh3.Hash(value[:n])^xxh3.HashString(key)) {
		panic("the value of " + key + " is torn")
	}
	return value != nil
}

// fill writes the keys from 0 up to n.
func (c cache) fill(n, size int) {
	for i := range n {
		c.put(key(i), sealed(key(i), size, uint64(i)))
	}
}

// count returns how many of the keys from 0 up to n have a value.
func (c cache) count(n int) (found int) {
	for i := range n {
		if c.getSealed(key(i)) {
			found++
		}
	}
	return found
}

// neighbours returns n keys whose hashes pass a test. The top bits of a hash
// pick its shard, and the top bits of its lower half its bucket.
func (c cache) neighbours(n int, wanted func(hash uint64) bool) (keys []string) {
	for i := 0; len(keys) < n; i++ {
		if wanted(table.Hash(direct.Table(c.store).Header().Seed, key(i))) {
			keys = append(keys, key(i))
		}
	}
	return keys
}

func inFirstShard(hash uint64) bool  { return hash < 1<<63 }
func inSecondShard(hash uint64) bool { return !inFirstShard(hash) }

// capacity is how many tiny values a table holds, and how many of a page each.
type capacity struct{ rows, pages int }

// capacity flushes the table and overfills it, twice.
func (c cache) capacity() capacity {
	holds := func(size int) int {
		check(c.Flush(ctx))
		c.fill(c.store.Options().Rows+8, size)
		return c.stats().Entries
	}
	return capacity{holds(8), holds(pageValue)}
}

// hasCapacity compares a table with a new one, allowing a page for locks. With
// several shards the keys decide where a few more lie idle; Check is exact.
func (c cache) hasCapacity(t *testing.T, fresh capacity) {
	t.Helper()
	if got := c.capacity(); got.rows != fresh.rows || got.pages < fresh.pages-fresh.pages/50-1 {
		t.Fatalf("the table holds %+v, but a new one %+v", got, fresh)
	}
}

// contents describes each entry by a hash of its value, each lock by its fence,
// and each entry and rate limit by its expiry.
type contents map[string]string

func (c cache) contents() contents {
	all := contents{}
	for listed, err := range c.store.Scan(ctx, store.Entries, "", "") {
		entry, _, peekErr := c.store.Peek(ctx, must(listed, err).Key)
		name := strings.Join(append(listed.Key.Scope.Parts(), listed.Key.Name), "/")
		all[name] = fmt.Sprintf("%x pinned=%t", xxh3.Hash(must(entry, peekErr).Value), entry.Pinned)
		all["expiry of "+name] = fmt.Sprint(entry.Expires)
	}
	for listed, err := range c.store.Scan(ctx, store.Limits, "", "") {
		all["limit "+listed.Key.Name] = fmt.Sprint(must(listed, err).Expires)
	}
	for _, lock := range must(c.Locks(ctx)) {
		all["lock "+lock.Name] = strconv.FormatUint(lock.Fence, 10)
	}
	return all
}
