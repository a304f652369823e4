package redisstore

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// maxReadsInFlight is how many batches of reads a server may have under way.
	maxReadsInFlight = 3

	// A batch stops growing at any of these sizes, so that it holds the server
	// for a few milliseconds at most.
	maxBatchKeys       = 1024
	maxBatchOperations = 512
	maxBatchBytes      = 1 << 20

	// maxInlineBytes is the largest batch that a caller sends itself.
	maxInlineBytes = 256 << 10
)

// request is keys to read, or operations to run, but not both.
type request struct {
	keys       []string
	operations []*operation
	bytes      int // sent, or expected back
}

func (r *request) hasRoomFor(more request) bool {
	return len(r.keys)+len(more.keys) <= maxBatchKeys &&
		len(r.operations)+len(more.operations) <= maxBatchOperations &&
		r.bytes+more.bytes <= maxBatchBytes
}

// batch is the requests that share a round trip.
type batch struct {
	request
	requests int
	attempts int
	heldBack bool             // the last attempt ended with errNewConnection
	calls    []*call          // the operations, as they are being sent
	values   []string         // for each key; empty if it has none
	refusals map[string]error // of the keys that a cluster would not read

	done chan struct{}
	err  error // set before done is closed
}

func (b *batch) finish(err error) {
	b.err = err
	close(b.done)
}

// wait returns the batch's error, or the context's. The batch goes on without
// a caller who leaves.
func (b *batch) wait(ctx context.Context) error {
	if ctx.Done() == nil || isClosed(b.done) {
		<-b.done
		return b.err
	}
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// queue sends a batch at once if it may. Requests that come meanwhile gather
// into the next, so nobody ever waits for a timer.
type queue struct {
	maxInFlight int
	inFlight    []*batch
	waiting     []*batch
}

// add puts r in a batch, at the given offset among its keys. If mustSend is
// true, the batch is in flight and the caller has to send it.
func (q *queue) add(r request) (b *batch, offset int, mustSend bool) {
	if n := len(q.waiting); n > 0 && q.waiting[n-1].hasRoomFor(r) {
		b = q.waiting[n-1]
		offset = len(b.keys)
		b.keys = append(b.keys, r.keys...)
		b.operations = append(b.operations, r.operations...)
		b.bytes += r.bytes
		b.requests++
		return b, offset, false
	}
	b = &batch{request: request{slices.Clip(r.keys), slices.Clip(r.operations), r.bytes}, requests: 1, done: make(chan struct{})}
	if len(q.inFlight) == q.maxInFlight {
		q.waiting = append(q.waiting, b)
		return b, 0, false
	}
	q.inFlight = append(q.inFlight, b)
	return b, 0, true
}

// replace takes a batch out of flight, and returns the one to send next, if any.
func (q *queue) replace(b *batch) *batch {
	i := slices.Index(q.inFlight, b)
	if len(q.waiting) == 0 {
		q.inFlight = slices.Delete(q.inFlight, i, i+1)
		return nil
	}
	q.inFlight[i] = q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return q.inFlight[i]
}

func (q *queue) takeAll() []*batch {
	all := slices.Concat(q.inFlight, q.waiting)
	q.inFlight, q.waiting = nil, nil
	return all
}

func (e *epoch) queueFor(r request) *queue {
	if r.operations != nil {
		return &e.writes
	}
	return &e.reads
}

// submit sees to it that r is sent, and returns its batch and its offset among
// that batch's keys. An error means that the epoch had ended.
//
// If nothing is in the way, the calling goroutine makes the first attempt, for up
// to the time inline. That saves two goroutine switches, which on loopback take
// as long as the round trip, but the caller cannot leave meanwhile.
func (e *epoch) submit(r request, inline time.Duration) (b *batch, offset int, err error) {
	e.mu.Lock()
	if err := e.err(); err != nil {
		e.mu.Unlock()
		return nil, 0, err
	}
	b, offset, mustSend := e.queueFor(r).add(r)
	e.mu.Unlock()
	if !mustSend {
		return b, offset, nil
	}
	e.expect()
	next := b
	if inline > 0 && e.sender == e.view && r.bytes <= maxInlineBytes {
		next = e.attempt(b, inline)
	}
	if next == nil {
		e.settle()
	} else {
		go e.sendFrom(next)
	}
	return b, offset, nil
}

// sendFrom sends b, and then batches from its queue until that is empty.
func (e *epoch) sendFrom(b *batch) {
	defer e.settle()
	for b != nil {
		b = e.attempt(b, 0)
	}
}

// attempt tries b once. It returns the batch to try next, which may be b.
func (e *epoch) attempt(b *batch, inline time.Duration) *batch {
	if e.ensureHealth() != nil {
		return nil
	}
	ctx := &stepContext{Context: e.ctx, patience: e.patience(b.attempts, b.bytes)}
	b.attempts++
	if inline > 0 {
		ctx.limit = time.Now().Add(inline) // the watchdog cannot call this goroutine back
	}
	if e.sender != e.view {
		// This client ignores deadlines, and may have no timeouts of its own.
		limit := time.AfterFunc(e.patience(maxAttempts+1, b.bytes), func() { e.end(context.DeadlineExceeded) })
		defer limit.Stop()
	}
	var err error
	if b.operations != nil {
		err = e.sendWrites(ctx, b)
	} else {
		err = e.sendReads(ctx, b)
	}
	switch {
	case err == nil:
		e.signOfLife()
		return e.complete(b, nil)
	case e.err() != nil:
		return nil
	case errors.Is(err, errNewConnection):
		b.attempts-- // nothing has failed
		return b
	case b.attempts < maxAttempts && mayRetry(err):
		return b
	case b.operations == nil && (isTimeout(err) || !isOutage(err)):
		// The server answers others, or the watchdog would have ended the epoch.
		return e.complete(b, unavailable(err))
	}
	e.end(err)
	return nil
}

// complete hands a batch's results to its callers, unless the epoch has ended.
func (e *epoch) complete(b *batch, err error) (next *batch) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if isClosed(b.done) {
		return nil
	}
	for _, c := range b.calls {
		c.deliver()
	}
	b.finish(err)
	return e.queueFor(b.request).replace(b)
}

// drainWrites waits for the writes that have been submitted so far.
func (e *epoch) drainWrites() {
	e.mu.Lock()
	batches := slices.Concat(e.writes.inFlight, e.writes.waiting)
	e.mu.Unlock()
	for _, b := range batches {
		<-b.done
	}
}
