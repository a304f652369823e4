package redisstore

import (
	"slices"
	"sync"
	"time"
)

const (
	// journalSize is how many changes of each kind a journal holds.
	// It bounds the memory, and the work that each process gives a server that has
	// just come back.
	journalSize = 10_000

	// An idle process looks for a restart or a failover this often, until its last
	// invalidation is as old as Redis's snapshots get by default.
	idleCheckEvery = 3 * time.Second
	idleChecksFor  = time.Hour
)

// journal remembers the latest invalidations that Redis has acknowledged, since
// Redis may yet lose them: it can restart from a snapshot, or fail over to a
// replica that lags. A server whose history has changed is sent them again before
// its answers are believed.
//
// A repeated delete removes only a record that was written in an earlier
// millisecond than it first ran. Such a record exists only if the delete was lost,
// so repeating one is harmless, at any time and in any order.
type journal struct {
	mu sync.Mutex
	// Each kind has a ring, or the others' numbers would push out the callers' removals.
	removals, chores, others ring
	latest                   micros // when the newest was asked for
}

// invalidation is an operation that ended a record.
type invalidation struct {
	key   string
	verb  verb
	term  string
	ranAt micros // on the server's clock, and never later than it ran
}

// ring holds the latest journalSize invalidations, in no order.
type ring struct {
	all  []invalidation
	next int // the oldest, once the ring is full
}

func (r *ring) add(i invalidation) {
	if len(r.all) < journalSize {
		r.all = append(r.all, i)
		return
	}
	r.all[r.next] = i
	r.next = (r.next + 1) % journalSize
}

// record remembers what an answered call has ended.
func (j *journal) record(c *call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, op := range c.operations {
		if op.reply != replyYes {
			continue
		}
		switch {
		case op.isChore:
			j.chores.add(invalidation{key: op.key, verb: verbDelete, ranAt: c.ranAt})
		case op.verb == verbDelete || op.verb == verbFlush:
			j.removals.add(invalidation{key: op.key, verb: verbDelete, ranAt: c.ranAt})
		case op.verb == verbSet && op.term == "":
			j.others.add(invalidation{key: op.key, verb: verbDelete, ranAt: c.ranAt})
		case op.verb == verbRelease || op.verb == verbWithdraw:
			j.others.add(invalidation{key: op.key, verb: op.verb, term: op.term})
		default:
			continue
		}
		j.latest = max(j.latest, op.asked)
	}
}

func (j *journal) isRecent() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.latest != 0 && monotonic()-j.latest < microsOf(idleChecksFor)
}

// operations returns an operation that repeats each invalidation.
func (j *journal) operations() []*operation {
	j.mu.Lock()
	all := slices.Concat(j.removals.all, j.chores.all, j.others.all)
	j.mu.Unlock()
	operations := make([]*operation, len(all))
	for n, i := range all {
		if i.verb == verbDelete {
			i.term = writtenBefore(i.ranAt)
		}
		operations[n] = &operation{verb: i.verb, key: i.key, term: i.term, isReplay: true}
	}
	return operations
}

// repeatJournal runs this server's share of the journal. It goes round the queue,
// whose batches may be waiting for the health check that called it.
func (e *epoch) repeatJournal() error {
	for some := range slices.Chunk(e.shareOf(e.store.journal.operations()), maxBatchOperations) {
		b := &batch{request: request{operations: some}}
		if err := e.exchange(e.ctx, func(ctx *stepContext) error { return e.sendWrites(ctx, b) }); err != nil {
			return err
		}
	}
	return nil
}
