package redisstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

const (
	// lanes is how many pipelines may be under way. Requests that come
	// meanwhile gather into the next, so nobody ever waits for a timer.
	lanes = 3

	// A pipeline stops growing at either size, to stay well within the budget.
	batchKeys  = 256
	batchBytes = 1 << 20
)

// request is keys to read with MGET, and calls of the script.
type request struct {
	keys  []string
	calls []call
}

// answer has a value for each of a request's keys, and a reply for each call.
type answer struct {
	values  []any
	replies []*redis.Cmd
	clock   clock // its server time is set only if there were keys
}

// batch is the requests of one pipeline.
type batch struct {
	request
	bytes int // in the calls' arguments
	done  chan struct{}

	// Set before done is closed.
	answer
	err error
}

func (b *batch) add(r request) {
	b.keys, b.calls = append(b.keys, r.keys...), append(b.calls, r.calls...)
	for _, c := range r.calls {
		for _, arg := range c.args {
			text, _ := arg.(string)
			b.bytes += len(text)
		}
	}
}

type queue struct {
	mu      sync.Mutex
	busy    int // lanes
	waiting []*batch
}

// ask sends a request, together with those of other goroutines.
func (l *link) ask(ctx context.Context, r request) (answer, error) {
	p, err := l.admit(ctx)
	if err != nil {
		return answer{}, err
	}
	return l.send(ctx, p, r)
}

func (l *link) send(ctx context.Context, p *period, r request) (answer, error) {
	// A read that finds a lane free spares itself two goroutine switches, if
	// the client can end it in time. It does not notice a cancellation.
	deadline, hasDeadline := ctx.Deadline()
	direct := l.single != nil && r.calls == nil && (!hasDeadline || time.Until(deadline) > l.budget)

	p.mu.Lock()
	hasLane := p.busy < lanes
	if hasLane {
		p.busy++
	}
	if hasLane && direct {
		p.mu.Unlock()
		defer func() {
			if b := p.next(); b != nil {
				go l.drive(p, b)
			}
		}()
		return l.roundTrip(p, r)
	}
	b := p.open(hasLane)
	key, call := len(b.keys), len(b.calls)
	b.add(r)
	p.mu.Unlock()
	if hasLane {
		go l.drive(p, b)
	}

	select {
	case <-b.done:
	case <-p.ctx.Done():
		return answer{}, context.Cause(p.ctx)
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}
	if b.err != nil {
		return answer{}, b.err
	}
	a := answer{values: b.values[key:][:len(r.keys)], replies: b.replies[call:][:len(r.calls)], clock: b.clock}
	a.clock.received = store.Now() // this goroutine may have been paused since
	return a, nil
}

// open returns a batch with room, which waits its turn unless it has a lane.
// The caller holds the lock.
func (q *queue) open(hasLane bool) *batch {
	if n := len(q.waiting); n > 0 && !hasLane {
		if last := q.waiting[n-1]; len(last.keys)+len(last.calls) < batchKeys && last.bytes < batchBytes {
			return last
		}
	}
	b := &batch{done: make(chan struct{})}
	if !hasLane {
		q.waiting = append(q.waiting, b)
	}
	return b
}

// next returns a lane's next batch, or frees the lane.
func (q *queue) next() *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.busy--
		return nil
	}
	b := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return b
}

func (l *link) drive(p *period, b *batch) {
	for ; b != nil && p.ctx.Err() == nil; b = p.next() {
		b.answer, b.err = l.roundTrip(p, b.request)
		close(b.done)
	}
}

var errShortReply = errors.New("MGET did not answer for every key")

// roundTrip sends one pipeline within the budget, or trips the breaker.
func (l *link) roundTrip(p *period, r request) (a answer, err error) {
	ctx := p.limit(l.budget)
	var pipe redis.Pipeliner
	if l.single != nil {
		pipe = l.single.Pipeline()
	} else {
		// A cluster client may read on past the deadline; the callers need not wait.
		pipe = l.client.Pipeline()
		defer context.AfterFunc(ctx, func() { _ = l.trip(p, ctx.Err()) })()
	}

	var values *redis.SliceCmd
	var now *redis.TimeCmd
	if len(r.keys) > 0 {
		values, now = pipe.MGet(ctx, r.keys...), pipe.Time(ctx)
	}
	a.replies = make([]*redis.Cmd, len(r.calls))
	for i, c := range r.calls {
		a.replies[i] = script.EvalSha(ctx, pipe, c.keys, c.args...)
	}
	a.clock.sent = store.Now()
	if err = exec(ctx, pipe); err == nil {
		// A server forgets its scripts when it restarts, and a replica never had them.
		for i, c := range r.calls {
			if redis.HasErrorPrefix(a.replies[i].Err(), "NOSCRIPT") {
				a.replies[i] = script.Eval(ctx, pipe, c.keys, c.args...)
			}
		}
		err = exec(ctx, pipe)
	}
	if err != nil {
		return a, l.trip(p, err)
	}
	a.clock.received = store.Now()
	if values != nil {
		a.values, a.clock.server = values.Val(), now.Val().UnixMicro()
		if err = errors.Join(values.Err(), now.Err()); err == nil && len(a.values) != len(r.keys) {
			err = errShortReply
		}
	}
	return a, classify(err)
}

// exec returns only an outage. A refusal stays with its command.
func exec(ctx context.Context, pipe redis.Pipeliner) error {
	commands, err := pipe.Exec(ctx)
	for i := 0; err != nil && i < len(commands); i++ {
		if isOutage(commands[i].Err()) {
			return commands[i].Err()
		}
	}
	if isOutage(err) {
		return err
	}
	return nil
}
