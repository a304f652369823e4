package redisstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// reconnectAfter is the pause between attempts to reach a server that is down.
const reconnectAfter = 50 * time.Millisecond

// server is one master, and its breaker. The breaker is open while the current
// epoch has ended.
type server struct {
	store *Store
	node  *redis.Client // the caller's client, or a cluster's client for this master
	view  *redis.Client // node, obeying deadlines

	// sender carries the batches. It is view unless that would go round a
	// cluster client's redirections or the caller's hooks.
	sender redis.UniversalClient

	// slotted says that the keys of one command must share a slot. A server that
	// a plain client reaches may turn out to be a cluster of one node.
	slotted atomic.Bool

	current atomic.Pointer[epoch]
	health  atomic.Pointer[health]
	clock   serverClock
}

func newServer(owner *Store, node *redis.Client) *server {
	s := &server{store: owner, node: node, view: viewOf(node), sender: owner.client}
	if owner.router.cluster != nil {
		s.slotted.Store(true)
	} else if !losesHooks(node, s.view) {
		s.sender = s.view
	}
	s.health.Store(new(health))
	s.current.Store(s.newEpoch())
	return s
}

// start begins one epoch after another, in the background so that no caller
// pays for finding out that the server is still down. Callers wait for the first.
func (s *server) start() {
	life := s.store.background.Context()
	first := s.current.Load()
	started := s.store.background.Go(func() {
		for e := first; ; e = s.newEpoch() {
			e.begin()
			e.awaitEnd()
			e.end(store.ErrClosed) // if it had not ended, the store has closed
			if !pause.For(life, reconnectAfter) || s.store.router.retireIfReplaced(s) {
				return
			}
		}
	})
	if !started {
		first.end(store.ErrClosed)
	}
}

// ready returns the current epoch once it serves callers, or why it does not.
func (s *server) ready(ctx context.Context) (*epoch, error) {
	e := s.current.Load()
	if !isClosed(e.serving) {
		select {
		case <-e.serving:
		case <-e.ctx.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return e, e.err()
}

// turnsOutReplica waits a little for the first health check, since a client's
// options do not show ReplicaOnly.
func (s *server) turnsOutReplica() bool {
	ctx, cancel := context.WithTimeout(context.Background(), s.store.options.Timeout)
	defer cancel()
	_, _ = s.ready(ctx) // a server that is down is no reason to refuse the client
	return s.health.Load().replica
}

// epoch is a stretch of time in which a server answers. Round trips that hang
// stay behind with it, and do not hold up the next.
type epoch struct {
	*server
	ctx     context.Context // its cause is why the epoch ended
	cancel  context.CancelCauseFunc
	serving chan struct{} // closed once the backlog has been replayed

	mu            sync.Mutex // guards the queues and their batches
	reads, writes queue

	wroteQuickly atomic.Bool // the last batch of writes took less than quickRoundTrip

	watchdog  watchdog
	checking  sync.Mutex // held for a health check
	replaying sync.Mutex // held to replay the backlog
}

func (s *server) newEpoch() *epoch {
	e := &epoch{server: s, serving: make(chan struct{})}
	e.reads.maxInFlight, e.writes.maxInFlight = maxReadsInFlight, 1
	e.ctx, e.cancel = context.WithCancelCause(s.store.background.Context())
	return e
}

// begin makes e the current epoch, and either lets it serve or ends it.
func (e *epoch) begin() {
	err := e.connect()
	e.current.Store(e)
	if err == nil {
		// Callers have failed, and added to the backlog, until this moment. From
		// here on they wait, so this replay is short and is the last.
		err = e.replay()
	}
	if err != nil {
		e.end(err)
		return
	}
	close(e.serving)
}

func (e *epoch) connect() error {
	if err := e.awaitProbe(); err != nil {
		return err
	}
	if err := e.checkHealth(func(*health) bool { return true }); err != nil {
		return err
	}
	return e.replay()
}

// awaitEnd returns when the epoch has ended. Meanwhile it keeps checking the server
// for a process that is idle, since others depend on its journal being repeated.
func (e *epoch) awaitEnd() {
	for pause.For(e.ctx, idleCheckEvery) {
		if e.store.journal.isRecent() {
			_ = e.ensureHealth() // a failure has ended the epoch
		}
	}
}

// err returns why the epoch has ended, or nil.
func (e *epoch) err() error {
	switch {
	case e.ctx.Err() == nil:
		return nil
	case e.store.background.Closed():
		return store.ErrClosed
	}
	return context.Cause(e.ctx)
}

// end opens the breaker, and fails every batch. The next epoch begins only after
// the writes among them are in the backlog.
func (e *epoch) end(cause error) {
	if isTimeout(cause) {
		cause = fmt.Errorf("no answer within %v", e.store.options.Timeout)
	}
	cause = unavailable(cause)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, b := range e.writes.inFlight {
		e.store.recordUnanswered(b)
	}
	for _, b := range append(e.reads.takeAll(), e.writes.takeAll()...) {
		for _, op := range b.operations {
			op.err = e.store.recordFailure(op, cause)
		}
		b.finish(cause)
	}
	e.cancel(cause)
}
