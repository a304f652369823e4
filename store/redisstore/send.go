package redisstore

import (
	"cmp"
	"context"
	_ "embed" // for script.lua
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

//go:embed script.lua
var scriptSource string

// scriptHash is boxed once, and not for each call.
var scriptHash any = redis.NewScript(scriptSource).Hash()

const (
	// A call may be sent again for Timeout and this much more.
	resendMargin = 1500 * time.Millisecond

	// A receipt outlasts that by this much.
	receiptMargin = 500 * time.Millisecond

	// maxRounds bounds how often one attempt sends a call that did not run.
	maxRounds = 6
)

func (s *Store) receiptTTL() time.Duration { return s.options.Timeout + resendMargin + receiptMargin }

// call is one run of the script, for one or more operations.
type call struct {
	epoch      *epoch
	operations []*operation
	receipt    string // its Redis key; empty for a call that declares one key only

	command    *redis.StringCmd
	patience   time.Duration
	firstSent  micros // 0 until it is written to a connection
	evictions  int64  // the server's count of them, as it was known at firstSent
	isCopy     bool   // it has been written more than once
	inDoubt    bool   // it may have run, though no reply came
	ranAlone   bool   // its operations were sent one by one, and left no receipt
	sendSource bool   // the server does not have the script

	mayHoldBack, heldBack bool // see sendWrites

	answered bool
	ranAt    micros   // on the server's clock, and never later than it ran
	replies  []string // one for each operation, unless refusal is set
	refusal  error
}

// plan divides a batch into calls. The operations on one key always share one,
// which keeps them in order.
func (e *epoch) plan(b *batch) {
	var calls []*call
	if e.slotted.Load() {
		byKey := map[string]*call{}
		for _, op := range b.operations {
			if byKey[op.key] == nil {
				byKey[op.key] = e.newCall(op.key, nil)
				calls = append(calls, byKey[op.key])
			}
			byKey[op.key].operations = append(byKey[op.key].operations, op)
		}
	} else {
		calls = []*call{e.newCall(b.operations[0].key, b.operations)}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	b.calls = calls
}

func (e *epoch) newCall(firstKey string, operations []*operation) *call {
	return &call{epoch: e, operations: operations, receipt: e.store.keys.newReceipt(firstKey)}
}

// sendWrites makes one attempt at a batch of writes. It returns nil once each
// call has been answered.
//
// A call that finds itself on a new connection is held back until the next attempt,
// which first checks the server. Otherwise: Delete succeeds, the server restarts
// from a snapshot so quickly that no call fails, and Increment adds to the deleted
// counter, which makes it too new for the journal to remove. A copy of a call is also
// held back if the server may have evicted its receipt, which that check tells.
func (e *epoch) sendWrites(ctx *stepContext, b *batch) error {
	if b.heldBack {
		if err := e.checkBeforeResending(b); err != nil {
			return err
		}
	}
	if b.calls == nil {
		e.plan(b)
	}
	err := e.sendCalls(ctx, b.calls, !b.heldBack)
	if hasCode(err, "CROSSSLOT") && len(b.calls) == 1 {
		e.slotted.Store(true)
		e.plan(b)
		err = e.sendCalls(ctx, b.calls, !b.heldBack)
	}
	b.heldBack = errors.Is(err, errNewConnection)
	return err
}

// checkBeforeResending makes the health check for which a batch was held back.
func (e *epoch) checkBeforeResending(b *batch) error {
	if slices.ContainsFunc(b.calls, (*call).needsEvictionCount) {
		return e.checkHealth(func(*health) bool { return true })
	}
	return e.confirmSameProcess()
}

func (e *epoch) sendCalls(ctx *stepContext, calls []*call, mayHoldBack bool) error {
	for round := range maxRounds {
		pipe := e.sender.Pipeline()
		if e.sender != e.view {
			// This client sends a whole pipeline again, after a pause, if its first
			// command gets TRYAGAIN. One with a single key never does.
			pipe.PTTL(ctx, calls[0].operations[0].key)
		}
		for _, c := range calls {
			if !c.answered {
				c.patience, c.mayHoldBack = ctx.patience<<round, mayHoldBack
				c.enqueue(ctx, pipe)
			}
		}
		sent := monotonic()
		failure := exec(ctx, pipe)
		received := monotonic()
		e.wroteQuickly.Store(failure == nil && received-sent < quickRoundTrip)
		for _, c := range calls {
			if c.answered {
				continue
			}
			if failure != nil && (c.command.Err() != nil || c.command.Val() == "") {
				c.inDoubt = c.inDoubt || (c.firstSent != 0 && !isReply(c.command.Err()))
			} else if err := c.readReply(ctx, sent, received); err != nil {
				return err
			}
		}
		if failure != nil || !slices.ContainsFunc(calls, func(c *call) bool { return !c.answered }) {
			return failure
		}
		if slices.ContainsFunc(calls, func(c *call) bool { return c.heldBack && !c.answered }) {
			return errNewConnection
		}
	}
	return errNeverRan
}

// enqueue adds the call to a pipeline, in the form that script.lua describes.
func (c *call) enqueue(ctx context.Context, pipe redis.Pipeliner) {
	s := c.epoch.store
	args := make([]any, 3, 5+3*len(c.operations))
	args[0], args[1] = "evalsha", scriptHash
	if c.sendSource {
		args[0], args[1] = "eval", scriptSource
	}
	first, leases := c.operations[0], s.keys.leases(c.operations)
	switch {
	case c.receipt != "":
		// A cluster client routes by the first key, and does not look behind a pointer.
		args = append(args, c.receipt)
		for i, op := range c.operations {
			args = append(args, &op.key, &leases[i])
		}
		for _, op := range c.operations {
			if op.extraKey != "" {
				args = append(args, &op.extraKey)
			}
			if op.upload != nil {
				pipe.Set(ctx, op.extraKey, op.upload, s.receiptTTL())
			}
		}
	case first.verb.changesLease():
		args = append(args, leases[0])
	default:
		args = append(args, first.key)
	}
	args[2] = len(args) - 3
	args = append(args, (*header)(c))
	for _, op := range c.operations {
		args = append(args, op.body)
	}
	if c.receipt == "" {
		args = append(args, first.key, leases[0])
	}
	c.command = redis.NewStringCmd(ctx, args...)
	_ = pipe.Process(ctx, c.command) // a pipeline only queues it
}

// readReply leaves the call unanswered if it did not run and can be sent again.
// An error fails the whole batch.
func (c *call) readReply(ctx *stepContext, sent, received micros) error {
	reply, err := c.command.Result()
	switch {
	case err == nil:
		return c.readResult(reply, sent, received)
	case hasCode(err, "NOSCRIPT"):
		// A server forgets its scripts when it restarts, and a replica never had them.
		c.sendSource = true
		return nil
	case hasCode(err, "ASK ", "TRYAGAIN") && c.receipt != "":
		return c.runInMigratingSlot(ctx)
	case mentions(err, "OOM command not allowed"):
		c.answered, c.refusal = true, errMaxMemory
		return nil
	case hasNoOwner(err) && !c.inDoubt && c.epoch.store.router.cluster != nil:
		c.answered, c.refusal = true, errNoOwner
		return nil
	case hasCode(err, "CROSSSLOT"):
		return err // sendWrites divides the batch by key
	case !isPermanent(err) && slices.ContainsFunc(c.operations, (*operation).needsReplay):
		// A server that takes no writes for now may go on serving what these
		// operations were to remove, so it counts as down until they are replayed.
		return err
	}
	c.answered, c.refusal = true, unavailable(err)
	return nil
}

// readResult takes the server's time and then, unless the call was late, a line
// for each operation.
func (c *call) readResult(reply string, sent, received micros) error {
	timeLine, lines, ran := strings.Cut(reply, "\n")
	reading, err := parseTime(timeLine)
	if err != nil {
		return errBadReply
	}
	c.epoch.clock.observe(reading, sent, received)
	if !ran {
		if !c.inDoubt {
			c.firstSent = 0 // it has not run, and its callers are still waiting
		} else if !c.heldBack {
			return errLostReply
		}
		return c.epoch.err()
	}
	c.replies = strings.Split(lines, "\n")
	if len(c.replies) != len(c.operations) {
		return errBadReply
	}
	c.answered, c.ranAt = true, reading
	if c.isCopy { // the answer may be from a receipt
		c.ranAt = c.epoch.clock.earliest(c.firstSent)
	}
	return nil
}

// parseTime reads the seconds and microseconds that TIME returned.
func parseTime(line string) (micros, error) {
	secondsText, fractionText, _ := strings.Cut(line, " ")
	seconds, err1 := strconv.ParseInt(secondsText, 10, 64)
	fraction, err2 := strconv.ParseInt(fractionText, 10, 64)
	return micros(seconds*1e6 + fraction), cmp.Or(err1, err2)
}

// deliver gives each operation its result. The caller holds the epoch's lock.
func (c *call) deliver() {
	for i, op := range c.operations {
		switch {
		case errors.Is(c.refusal, errNoOwner):
			op.err = c.epoch.store.recordFailure(op, c.refusal)
		case c.refusal != nil:
			op.err = c.refusal
		case c.replies[i] == "full":
			op.err = errMaxMemory
		case c.replies[i] == "conflict":
			op.err = store.ErrConflict
		default:
			op.reply = c.replies[i]
		}
	}
	c.epoch.store.journal.record(c)
}
