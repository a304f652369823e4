package redisstore

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key, dst []byte) (e store.Entry, found bool, err error) {
	err = s.read(ctx, []string{s.keys.entry(key)}, s.sizes.of(key), func(_ int, r record) {
		e, found = r.entry(dst), true
	})
	return e, found, err
}

// GetMany implements store.Store. If one master of a cluster is down, it still
// reads the keys of the others.
func (s *Store) GetMany(ctx context.Context, keys []store.Key, found func(int, store.Entry)) error {
	if len(keys) == 0 {
		return s.admit(ctx)
	}
	var buffer []byte
	return s.read(ctx, s.keys.entries(keys), s.sizes.of(keys[0]), func(i int, r record) {
		e := r.entry(buffer[:0])
		buffer = e.Value
		found(i, e)
	})
}

// Peek implements store.Store.
func (s *Store) Peek(ctx context.Context, key store.Key) (store.Entry, bool, error) {
	return s.Get(ctx, key, nil)
}

// read calls found for each Redis key that holds a record. It reads as many keys
// at a time as should make a reply of maxBatchBytes.
func (s *Store) read(ctx context.Context, names []string, size *sizeGuess, found func(int, record)) error {
	var failure error
	for from := 0; from < len(names); {
		if err := s.admit(ctx); err != nil {
			return err
		}
		each := size.bytes()
		count := min(max(maxBatchBytes/each, 1), maxBatchKeys, len(names)-from)
		some := names[from:][:count]
		parts := []readPart{{server: s.router.single, keys: some}}
		if s.router.cluster != nil {
			var err error
			if parts, err = s.router.split(ctx, some); err != nil {
				return err
			}
		}
		for i := range parts {
			parts[i].submit(ctx, each, len(parts) == 1)
		}
		largest := 0
		for i := range parts {
			n, err := parts[i].collect(ctx, from, found)
			largest = max(largest, n)
			failure = cmp.Or(failure, err)
		}
		if failure == nil {
			size.learn(largest)
		} else if s.router.single != nil {
			break
		}
		from += count
	}
	return failure
}

// readPart is the keys of a read that one server has.
type readPart struct {
	server  *server
	keys    []string
	indexes []int // of each key in the read; nil if the part is all of it

	batch  *batch
	offset int
	err    error
}

// split divides keys among a cluster's masters.
func (r *router) split(ctx context.Context, keys []string) ([]readPart, error) {
	var parts []readPart
	for i, key := range keys {
		if err := r.store.checkNoRemovalQueued(key); err != nil {
			parts = append(parts, readPart{err: err})
			continue
		}
		server, err := r.serverOf(ctx, key)
		if err != nil {
			return nil, err
		}
		n := slices.IndexFunc(parts, func(p readPart) bool { return p.server == server })
		if n < 0 {
			n = len(parts)
			parts = append(parts, readPart{server: server})
		}
		parts[n].keys = append(parts[n].keys, key)
		parts[n].indexes = append(parts[n].indexes, i)
	}
	return parts, nil
}

// submit has the part sent. One that is alone in its read may be sent by the caller itself.
func (p *readPart) submit(ctx context.Context, bytesEach int, alone bool) {
	if p.err != nil {
		return
	}
	e, err := p.server.ready(ctx)
	if err != nil {
		p.err = err
		return
	}
	r := request{keys: p.keys, bytes: len(p.keys) * bytesEach}
	inline := e.patience(0, r.bytes)
	if deadline, ok := ctx.Deadline(); !alone || (ok && time.Until(deadline) < inline) {
		inline = 0
	}
	p.batch, p.offset, p.err = e.submit(r, inline)
}

// collect waits for the part's values, and returns the size of the largest.
func (p *readPart) collect(ctx context.Context, firstIndex int, found func(int, record)) (largest int, err error) {
	if p.err != nil {
		return 0, p.err
	}
	if err := p.batch.wait(ctx); err != nil {
		return 0, err
	}
	now, restoredBefore := p.server.clock.now(), p.server.health.Load().restoredBefore
	var r record
	for i, text := range p.batch.values[p.offset:][:len(p.keys)] {
		largest = max(largest, len(text))
		if !r.parse(text, now) || !r.isWhole() {
			err = cmp.Or(err, p.batch.refusals[p.keys[i]])
			continue
		}
		r.restored = r.writtenMillis < restoredBefore
		if r.restored && p.server.store.keys.isTag(p.keys[i]) {
			// The tag's entries may be on masters that did not restart. Those that
			// are older than this may have been invalidated.
			r.written = now.instant(restoredBefore)
		}
		if p.indexes != nil {
			i = p.indexes[i]
		}
		found(firstIndex+i, r)
	}
	return largest, err
}

// sendReads makes one attempt at a batch of reads.
func (e *epoch) sendReads(ctx context.Context, b *batch) error {
	keys, places := b.keys, []int(nil)
	if b.requests > 1 {
		keys, places = distinct(b.keys)
	}
	history := e.health.Load().history
	values, refusals, err := e.fetch(ctx, keys)
	if err != nil {
		return err
	}
	if err := e.confirmSameProcess(); err != nil {
		return err
	}
	if e.health.Load().history != history {
		return errNewHistory
	}
	b.values, b.refusals = values, refusals
	if len(keys) < len(b.keys) {
		b.values = make([]string, len(places))
		for i, place := range places {
			b.values[i] = values[place]
		}
	}
	return nil
}

// fetch returns each key's string. It is empty for a key that is absent or of
// another type, and for one whose slot has no owner, which is among the refusals.
func (e *epoch) fetch(ctx context.Context, keys []string) (values []string, refusals map[string]error, err error) {
	keysPerCommand := len(keys)
	if e.slotted.Load() {
		keysPerCommand = 1
	}
	pipe := e.sender.Pipeline()
	replies := make([]*redis.StringSliceCmd, 0, 1)
	for some := range slices.Chunk(keys, keysPerCommand) {
		replies = append(replies, enqueueMGet(ctx, pipe, some))
	}
	if err := exec(ctx, pipe); err != nil {
		return nil, nil, err
	}
	for i, reply := range replies {
		switch err := reply.Err(); {
		case keysPerCommand > 1 && (hasCode(err, "CROSSSLOT", "TRYAGAIN") || hasNoOwner(err)):
			e.slotted.Store(true)
			return e.fetch(ctx, keys)
		case hasNoOwner(err):
			if refusals == nil {
				refusals = map[string]error{}
			}
			refusals[keys[i]] = errNoOwner
			values = append(values, "")
		case err != nil:
			return nil, nil, err
		case values == nil:
			values = reply.Val()
		default:
			values = append(values, reply.Val()...)
		}
	}
	if len(values) != len(keys) {
		return nil, nil, errBadReply
	}
	return values, refusals, nil
}

// enqueueMGet is Pipeliner.MGet without an allocation to box each key and value.
func enqueueMGet(ctx context.Context, pipe redis.Pipeliner, keys []string) *redis.StringSliceCmd {
	args := append(make([]any, 0, 1+len(keys)), "mget", keys[0]) // a cluster client routes by that one
	for i := 1; i < len(keys); i++ {
		args = append(args, &keys[i])
	}
	reply := redis.NewStringSliceCmd(ctx, args...)
	_ = pipe.Process(ctx, reply) // a pipeline only queues it
	return reply
}

// distinct returns each key once, and where each of the given keys is among
// those. Many readers of one large value then cost one copy of it.
func distinct(all []string) (keys []string, places []int) {
	seen := make(map[string]int, len(all))
	keys, places = make([]string, 0, len(all)), make([]int, len(all))
	for i, key := range all {
		place, ok := seen[key]
		if !ok {
			place = len(keys)
			seen[key] = place
			keys = append(keys, key)
		}
		places[i] = place
	}
	return keys, places
}

// sizeGuesses remembers how large the values are under each family of keys. Redis
// answers nobody while it copies a reply, so a read of many large values has to
// be split before their sizes are known.
type sizeGuesses [256]sizeGuess

// of returns the guess for a key's family, which is its name up to the first digit or colon.
func (g *sizeGuesses) of(key store.Key) *sizeGuess {
	hash := uint8(key.Space)
	for _, c := range []byte(key.Name[:min(len(key.Name), 16)]) {
		if '0' <= c && c <= ':' {
			break
		}
		hash = hash*31 + c
	}
	return &g[hash]
}

// sizeGuess is 0 until something has been read.
type sizeGuess struct{ atomic.Int32 }

const (
	firstSizeGuess = 64 << 10
	leastSizeGuess = maxBatchBytes / maxBatchKeys
)

func (g *sizeGuess) bytes() int { return cmp.Or(int(g.Load()), firstSizeGuess) }

// learn lets the guess rise at once, and fall by half at a time.
func (g *sizeGuess) learn(bytes int) {
	old := int(g.Load())
	if guess := max(bytes, old/2, leastSizeGuess); guess != old {
		g.Store(int32(guess))
	}
}
