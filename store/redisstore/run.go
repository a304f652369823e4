package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/larder/larder/store"
)

// ticket is a caller's side of an operation. The goroutine that sends the
// operation never looks at it.
type ticket struct {
	epoch  *epoch
	batch  *batch
	unsent error // why it has no batch
}

// run makes one change, and returns the script's reply.
func (s *Store) run(ctx context.Context, op *operation) (string, error) {
	s.start(ctx, []*operation{op})
	return op.wait(ctx)
}

// start hands operations to their servers, in order and in as few requests as it
// can. It leaves out those that are already unsent. The caller waits for each.
func (s *Store) start(ctx context.Context, operations []*operation) {
	refusal := s.admit(ctx)
	for _, op := range operations {
		op.unsent = cmp.Or(op.unsent, refusal)
		if op.unsent == nil {
			op.epoch, op.unsent = s.route(ctx, op)
		}
	}
	for i, first := range operations {
		if first.batch != nil || first.unsent != nil {
			continue
		}
		r := gather(operations[i:])
		var inline time.Duration
		if len(r.operations) == len(operations) {
			inline = first.epoch.inlineTime(ctx, r)
		}
		b, _, err := first.epoch.submit(r, inline)
		for _, op := range r.operations {
			op.batch = b
			if err != nil {
				op.unsent = s.turnAway(op, err)
			}
		}
	}
}

// route returns the epoch in which to send op.
func (s *Store) route(ctx context.Context, op *operation) (*epoch, error) {
	e, err := s.epochOf(ctx, op.key)
	if err == nil && !op.verb.onlyRemoves() {
		err = s.checkNoRemovalQueued(op.key)
	}
	if err == nil && op.mustKeep {
		err = e.checkKeeps(ctx)
	}
	if err != nil {
		return nil, s.turnAway(op, err)
	}
	return e, nil
}

// gather returns a request with the first operation, and with as many of the others
// that go the same way as a batch has room for.
func gather(operations []*operation) request {
	r := request{operations: operations[:1:1], bytes: operations[0].bytes()}
	for i, op := range operations[1:] {
		if op.epoch != operations[0].epoch || op.unsent != nil {
			continue
		}
		next := request{operations: operations[i+1:][:1], bytes: op.bytes()}
		if !r.hasRoomFor(next) {
			break
		}
		r.operations = append(r.operations, op)
		r.bytes += next.bytes
	}
	return r
}

// wait returns the result of an operation that was started, or the context's error.
func (op *operation) wait(ctx context.Context) (string, error) {
	if op.unsent != nil {
		return "", op.unsent
	}
	if err := op.batch.wait(ctx); err != nil && !isClosed(op.batch.done) {
		op.epoch.withdraw(op)
		return "", err
	}
	if errors.Is(op.err, errMaxMemory) {
		op.epoch.sweepWhenFull()
	}
	return op.reply, op.err
}

const (
	// A write that took less than this shows that Redis is near and idle.
	quickRoundTrip = micros(500)

	// briefInline is how late a write may notice that its context has ended.
	briefInline = 25 * time.Millisecond
)

// inlineTime returns for how long r's caller may be kept sending it. When that
// time is up the write is sent again on another connection, so a brief attempt is
// made only where it is very likely to be enough, and repeating it is safe.
func (e *epoch) inlineTime(ctx context.Context, r request) time.Duration {
	isRisky := func(op *operation) bool { return op.upload != nil || e.health.Load().mayLoseReceipt(op, 0) }
	switch patience := e.patience(0, r.bytes); {
	case ctx.Done() == nil:
		return patience
	case e.wroteQuickly.Load() && !e.health.Load().hasExpired() && !slices.ContainsFunc(r.operations, isRisky):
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
func (e *epoch) checkKeeps(ctx context.Context) error {
	if e.store.options.Evictable {
		return nil
	}
	if e.health.Load().hasExpired() { // the policy may have been changed while nothing was sent
		if err := e.await(ctx, e.ensureHealth); err != nil {
			return err
		}
	}
	if h := e.health.Load(); h.evictsAny() {
		return fmt.Errorf("the maxmemory-policy of Redis is %s, which can evict locks, counters and pinned entries; "+
			"choose noeviction or a volatile-* policy, or set redisstore.Options.Evictable (in a URL, evictable=true)", h.policy)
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
