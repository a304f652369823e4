package redisstore

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/store"
)

// maxScriptBytes is the largest body that goes through the script. Lua hashes
// and copies each string, so a larger one is uploaded by SET and then renamed.
const maxScriptBytes = 4 << 10

// replyYes says that an operation took effect. One that did not has an empty reply.
const replyYes = "1"

// replyNoUpload says that a set did not run, since the server had evicted its upload.
const replyNoUpload = "no upload"

func (s *Store) newOperation(v verb, key store.Key) *operation {
	return &operation{verb: v, key: s.keys.entry(key), asked: monotonic()}
}

// Set implements store.Store. If it fails with ErrUnavailable and had no
// condition, the key is deleted once Redis is back.
func (s *Store) Set(ctx context.Context, key store.Key, w store.Write) (uint64, error) {
	writes := [...]direct.Write{{Key: key, Write: w}}
	s.setMany(ctx, writes[:])
	return writes[0].Version, writes[0].Err
}

// setMany is the store's direct.Writer. A version only has to differ from the
// others of its key, so the writes share theirs, and with it most of their arguments.
func (s *Store) setMany(ctx context.Context, writes []direct.Write) {
	independent, dependent := s.versions.independent(), randomID()
	all, operations := make([]operation, len(writes)), make([]*operation, len(writes))
	asked, bodies := monotonic(), make([]byte, 0, bodyBytes(writes))
	for i := range writes {
		w, op := &writes[i], &all[i]
		w.Version = dependent
		if w.If == store.Always || w.If == store.IfAbsent {
			w.Version = independent
		}
		op.verb, op.key, op.ttl, op.asked = verbSet, s.keys.entry(w.Key), millis(w.TTL), asked
		if i > 0 && w.Version == writes[i-1].Version {
			op.id = all[i-1].id
		} else {
			op.id = digits(w.Version)
		}
		op.term, op.flags = conditionTerm(w.If, w.Match), flags(w.Format, w.Pinned)
		op.mustKeep = w.Pinned && !w.Reserved
		bodies = s.addValue(op, w, bodies)
		operations[i] = op
	}
	s.start(ctx, operations)
	s.resendEvicted(ctx, operations)
	for i, op := range operations {
		w := &writes[i]
		reply, err := op.wait(ctx)
		if reply == replyNoUpload { // ctx ended before resendEvicted saw this
			err = ctx.Err()
		}
		w.Err = err
		if reply == replyYes {
			op.epoch.sweepIfNeeded(w.Key, w.Pinned, w.TTL)
		} else {
			w.Version = 0
		}
	}
}

// resendEvicted replaces each set whose upload was evicted by one that needs none, and
// starts those. On a full server, the uploads of one batch can evict each other.
func (s *Store) resendEvicted(ctx context.Context, sets []*operation) {
	var again []*operation
	for i, op := range sets {
		if op.upload == nil {
			continue
		}
		if reply, _ := op.wait(ctx); reply == replyNoUpload {
			sets[i] = op.withoutUpload()
			again = append(again, sets[i])
		}
	}
	if len(again) > 0 {
		s.start(ctx, again)
	}
}

// addValue gives op a copy of a write's value and meta. It appends a small one to
// bodies, which it returns.
func (s *Store) addValue(op *operation, w *direct.Write, bodies []byte) []byte {
	switch size := bodySize(&w.Item); {
	case len(w.Value) > s.options.Bytes && w.Key.Space.HoldsValues():
		op.unsent = fmt.Errorf("%w: it has %d bytes and the limit is %d; raise redisstore.Options.Bytes",
			store.ErrValueTooLarge, len(w.Value), s.options.Bytes)
	case size > maxScriptBytes:
		op.extraKey = s.keys.upload(op.key, op.id)
		op.upload = appendBody(make([]byte, sizeAt, sizeAt+size), &w.Item)
		s.sizes.of(w.Key).learn(len(op.upload))
	default:
		bodies = appendBody(bodies, &w.Item)
		op.body = bodies[len(bodies)-size:]
	}
	return bodies
}

// bodyBytes returns the room that addValue needs for all of the writes.
func bodyBytes(writes []direct.Write) (total int) {
	for i := range writes {
		if size := bodySize(&writes[i].Item); size <= maxScriptBytes {
			total += size
		}
	}
	return total
}

// Delete implements store.Store. It works even if ctx has ended. If it fails with
// ErrUnavailable, the keys are deleted once Redis is back.
func (s *Store) Delete(ctx context.Context, keys ...store.Key) error {
	ctx = context.WithoutCancel(ctx)
	if len(keys) == 0 {
		return s.admit(ctx)
	}
	operations := make([]*operation, len(keys))
	for i, key := range keys {
		operations[i] = s.newOperation(verbDelete, key)
		operations[i].isChore = key == entry.TagKey(key.Scope, entry.AnyTag)
	}
	s.start(ctx, operations)
	// The last error, since the queue of removals may have filled up on the way.
	var failure error
	for _, op := range operations {
		_, err := op.wait(ctx)
		failure = cmp.Or(err, failure)
	}
	s.wakeSweeper()
	return failure
}

// DeleteIf implements store.Store.
func (s *Store) DeleteIf(ctx context.Context, key store.Key, condition store.Condition, match uint64) (bool, error) {
	op := s.newOperation(verbDelete, key)
	op.term = conditionTerm(condition, match)
	if op.needsReplay() {
		ctx = context.WithoutCancel(ctx)
	}
	reply, err := s.run(ctx, op)
	s.wakeSweeper()
	return reply == replyYes, err
}

// Increment implements store.Store.
func (s *Store) Increment(ctx context.Context, key store.Key, by int64, ttl time.Duration, meta []byte) (int64, error) {
	op := s.newOperation(verbIncrement, key)
	op.id, op.ttl = digits(randomID()), millis(ttl)
	op.term, op.body = strconv.FormatInt(by, 10), hex.AppendEncode(nil, meta)
	op.mustKeep = true
	reply, err := s.run(ctx, op)
	switch {
	case err != nil:
		return 0, err
	case reply == "overflow":
		return 0, fmt.Errorf("%w: adding %d", store.ErrOverflow, by)
	}
	sum, err := strconv.ParseInt(reply, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: it is not an integer", store.ErrWrongType)
	}
	op.epoch.sweepIfNeeded(key, true, 0) // an entry that was there keeps its own ttl, whatever this call's is
	return sum, nil
}

// Extend implements store.Store.
func (s *Store) Extend(ctx context.Context, key store.Key, x store.Extension) (uint64, error) {
	op := s.newOperation(verbExtend, key)
	op.ttl = millis(x.TTL)
	if x.Version != 0 {
		op.term = digits(x.Version)
	}
	if x.Pin {
		op.flags += "p"
	}
	if x.PlainOnly {
		op.flags += "o"
	}
	if x.Exact {
		op.flags += "x"
	}
	op.mustKeep = x.Pin && !x.Reserved
	reply, err := s.run(ctx, op)
	if reply == "" {
		return 0, err
	}
	op.epoch.sweepIfNeeded(key, x.Pin || x.Exact, x.TTL)
	version, err := strconv.ParseUint(reply, 10, 64)
	return version, unavailable(err)
}

// Throttle implements store.Store.
func (s *Store) Throttle(ctx context.Context, key store.Key, step, window time.Duration) (time.Duration, bool, error) {
	op := s.newOperation(verbThrottle, key)
	op.id = digits(randomID())
	// The step and the window each go as seconds and nanoseconds, since Lua's numbers are floats.
	op.ttl, op.term = int64(step/time.Second), strconv.FormatInt(int64(step%time.Second), 10)
	op.flags, op.body = strconv.FormatInt(int64(window/time.Second), 10), strconv.AppendInt(nil, int64(window%time.Second), 10)
	reply, err := s.run(ctx, op)
	if err != nil {
		return 0, false, err
	}
	nanoseconds, added := strings.CutPrefix(reply, "+")
	backlog, err := strconv.ParseInt(nanoseconds, 10, 64)
	return time.Duration(backlog), added, unavailable(err)
}
