package redisstore

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/larder/larder/store"
)

// maxScriptBytes is the largest record that goes through the script. Lua hashes
// and copies each string, so a larger one is uploaded by SET and then renamed.
const maxScriptBytes = 4 << 10

// replyYes says that an operation took effect. One that did not has an empty reply.
const replyYes = "1"

func (s *Store) newOperation(v verb, key store.Key) *operation {
	return &operation{verb: v, key: s.keys.entry(key), asked: monotonic()}
}

// run makes one change, and returns the script's reply. If mustKeep is true, the
// change is refused on a server that could evict it.
func (s *Store) run(ctx context.Context, op *operation, mustKeep bool) (string, error) {
	if err := s.admit(ctx); err != nil {
		return "", err
	}
	e, err := s.epochOf(ctx, op.key)
	if err != nil {
		return "", s.turnAway(op, err)
	}
	if mustKeep {
		if err := e.checkKeeps(); err != nil {
			return "", err
		}
	}
	b, _, err := e.submit(request{operations: []*operation{op}, bytes: op.bytes()}, e.inlineTime(ctx, op))
	if err != nil {
		return "", s.turnAway(op, err)
	}
	if err := b.wait(ctx); err != nil && !isClosed(b.done) {
		e.withdraw(op)
		return "", err
	}
	return op.reply, op.err
}

const (
	// A write that took less than this shows that Redis is near and idle.
	quickRoundTrip = micros(500)

	// briefInline is how late a write may notice that its context has ended.
	briefInline = 25 * time.Millisecond
)

// inlineTime returns for how long op's caller may be kept sending it. When that
// time is up the write is sent again on another connection, so a brief attempt is
// made only where it is very likely to be enough, and repeating it is safe.
func (e *epoch) inlineTime(ctx context.Context, op *operation) time.Duration {
	switch patience := e.patience(0, op.bytes()); {
	case ctx.Done() == nil:
		return patience
	case e.wroteQuickly.Load() && op.upload == nil && (op.verb != verbIncrement || !e.health.Load().evictsReceipts()):
		return min(patience, briefInline)
	}
	return 0
}

// turnAway records the failure of an operation that was never sent.
func (s *Store) turnAway(op *operation, cause error) error {
	err := s.recordFailure(op, cause)
	if op.needsReplay() && errors.Is(cause, store.ErrUnavailable) {
		if server, err := s.router.serverOf(s.background.Context(), op.key); err == nil {
			server.replayIfUp()
		}
	}
	return err
}

// checkKeeps returns an error if a pinned record would not be safe on the server.
func (e *epoch) checkKeeps() error {
	if e.store.options.Evictable {
		return nil
	}
	// The policy may have been changed while nothing was sent. If the check fails
	// it ends the epoch, which the caller finds out next.
	_ = e.ensureHealth()
	if h := e.health.Load(); h.evictsAny() {
		return fmt.Errorf("the maxmemory-policy of Redis is %s, which can evict locks, counters and pinned entries; "+
			"choose noeviction or a volatile-* policy, or set redisstore.Options.Evictable", h.policy)
	}
	return nil
}

// runAll runs operations that all belong to this server. It returns an error only
// if the epoch or ctx ends: a refusal stays with its operation.
func (e *epoch) runAll(ctx context.Context, operations []*operation) error {
	for some := range slices.Chunk(operations, maxBatchOperations) {
		b, _, err := e.submit(request{operations: some}, 0)
		if err != nil {
			return err
		}
		if err := b.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Set implements store.Store. If it fails with ErrUnavailable and had no
// condition, the key is deleted once Redis is back.
func (s *Store) Set(ctx context.Context, key store.Key, w store.Write) (uint64, error) {
	if len(w.Value) > s.options.Bytes && key.Space.HoldsValues() {
		return 0, fmt.Errorf("%w: it has %d bytes and the limit is %d; raise redisstore.Options.Bytes",
			store.ErrValueTooLarge, len(w.Value), s.options.Bytes)
	}
	version := randomID()
	if w.If == store.Always || w.If == store.IfAbsent {
		version = s.versions.independent()
	}
	op := s.newOperation(verbSet, key)
	op.id, op.ttl, op.term, op.flags = digits(version), millis(w.TTL), conditionTerm(w.If, w.Match), flags(w.Format, w.Pinned)
	if record := encodeRecord(&w.Item); len(record) > maxScriptBytes {
		op.extraKey, op.upload = s.keys.upload(op.key, op.id), record
		s.sizes.of(key).learn(len(record))
	} else {
		op.body = record[sizeAt:]
	}
	reply, err := s.run(ctx, op, w.Pinned && !w.Reserved)
	if reply != replyYes {
		return 0, err
	}
	s.noteWrite(key, w.Pinned, w.TTL)
	return version, nil
}

// Delete implements store.Store. It works even if ctx has ended. If it fails with
// ErrUnavailable, the keys are deleted once Redis is back.
func (s *Store) Delete(ctx context.Context, keys ...store.Key) error {
	ctx = context.WithoutCancel(ctx)
	if len(keys) == 1 {
		_, err := s.DeleteIf(ctx, keys[0], store.Always, 0)
		return err
	}
	if err := s.admit(ctx); err != nil {
		return err
	}
	operations := make([]*operation, len(keys))
	var batches []*batch
	for i, key := range keys {
		op := s.newOperation(verbDelete, key)
		operations[i] = op
		e, err := s.epochOf(ctx, op.key)
		var b *batch
		if err == nil {
			b, _, err = e.submit(request{operations: operations[i : i+1], bytes: op.bytes()}, 0)
		}
		if err != nil {
			op.err = s.turnAway(op, err)
		} else {
			batches = append(batches, b)
		}
	}
	for _, b := range batches {
		<-b.done
	}
	s.noteRemoval()
	// The last error, since the queue of removals may have filled up on the way.
	var failure error
	for _, op := range operations {
		failure = cmp.Or(op.err, failure)
	}
	return failure
}

// DeleteIf implements store.Store.
func (s *Store) DeleteIf(ctx context.Context, key store.Key, condition store.Condition, match uint64) (bool, error) {
	op := s.newOperation(verbDelete, key)
	op.term = conditionTerm(condition, match)
	if op.needsReplay() {
		ctx = context.WithoutCancel(ctx)
	}
	reply, err := s.run(ctx, op, false)
	s.noteRemoval()
	return reply == replyYes, err
}

// Increment implements store.Store.
func (s *Store) Increment(ctx context.Context, key store.Key, by int64, ttl time.Duration, meta []byte) (int64, error) {
	op := s.newOperation(verbIncrement, key)
	op.id, op.ttl, op.term, op.body = digits(randomID()), millis(ttl), strconv.FormatInt(by, 10), hex.AppendEncode(nil, meta)
	reply, err := s.run(ctx, op, true)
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
	s.noteWrite(key, true, ttl)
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
	reply, err := s.run(ctx, op, x.Pin && !x.Reserved)
	if reply == "" {
		return 0, err
	}
	s.noteWrite(key, x.Pin || x.Exact, x.TTL)
	version, err := strconv.ParseUint(reply, 10, 64)
	return version, unavailable(err)
}

// Throttle implements store.Store.
func (s *Store) Throttle(ctx context.Context, key store.Key, step, window time.Duration) (time.Duration, bool, error) {
	op := s.newOperation(verbThrottle, key)
	op.id = digits(randomID())
	op.ttl, op.term = strconv.FormatInt(int64(step/time.Second), 10), strconv.FormatInt(int64(step%time.Second), 10)
	op.flags, op.body = strconv.FormatInt(int64(window/time.Second), 10), strconv.AppendInt(nil, int64(window%time.Second), 10)
	reply, err := s.run(ctx, op, false)
	if err != nil {
		return 0, false, err
	}
	nanoseconds, added := strings.CutPrefix(reply, "+")
	backlog, err := strconv.ParseInt(nanoseconds, 10, 64)
	return time.Duration(backlog), added, unavailable(err)
}
