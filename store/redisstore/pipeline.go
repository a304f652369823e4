package redisstore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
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

	valueBytes atomic.Int64 // the mean in the last batch, as a guess at the next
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
		last := q.waiting[n-1]
		if len(last.keys)+len(last.calls) < batchKeys && last.bytes+len(last.keys)*int(q.valueBytes.Load()) < batchBytes {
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
		keys, places := distinct(b.keys)
		if b.answer, b.err = l.roundTrip(p, request{keys, b.calls}); b.err == nil {
			b.values = p.spread(b.values, places)
		}
		close(b.done)
	}
}

// distinct returns each key once, and where each of the given keys is among
// those. Many readers of one large value then cost one copy of it.
func distinct(all []string) (keys []string, places []int) {
	seen, places := make(map[string]int, len(all)), make([]int, len(all))
	for i, key := range all {
		if _, ok := seen[key]; !ok {
			seen[key], keys = len(keys), append(keys, key)
		}
		places[i] = seen[key]
	}
	return keys, places
}

// spread undoes distinct, and notes how large the values were.
func (q *queue) spread(values []any, places []int) []any {
	all, bytes := make([]any, len(places)), 0
	for i, place := range places {
		all[i] = values[place]
	}
	for _, value := range values {
		text, _ := value.(string)
		bytes += len(text)
	}
	if len(values) > 0 {
		q.valueBytes.Store(int64(bytes / len(values)))
	}
	return all
}
