package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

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
		a.replies[i] = script.EvalSha(ctx, pipe, c.keys, l.withDeadline(ctx, c.args)...)
	}
	a.clock.sent = store.Now()
	err = exec(ctx, pipe)
	for try := 0; err == nil && try < 2 && l.resend(ctx, pipe, r.calls, a.replies); try++ {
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
		} else if err == nil {
			l.ahead.Store(a.clock.server - int64(a.clock.received)/1000)
		}
	}
	return a, classify(err)
}

// withDeadline adds the server's time after which the script refuses a call.
func (l *link) withDeadline(ctx context.Context, args []any) []any {
	deadline, _ := ctx.Deadline()
	return append(slices.Clip(args), deadline.UnixMicro()+l.ahead.Load())
}

// resend queues again the calls that did not run, and reports whether any.
func (l *link) resend(ctx context.Context, pipe redis.Pipeliner, calls []call, replies []*redis.Cmd) bool {
	for i, c := range calls {
		switch err := replies[i].Err(); {
		case redis.HasErrorPrefix(err, "NOSCRIPT"):
			// A server forgets its scripts when it restarts, and a replica never had them.
		case redis.HasErrorPrefix(err, "LATE"):
			// We are still waiting, so it was not late: the clocks disagree.
			server, _ := strconv.ParseInt(strings.TrimPrefix(err.Error(), "LATE "), 10, 64)
			l.ahead.Store(server - time.Now().UnixMicro())
		default:
			continue
		}
		replies[i] = script.Eval(ctx, pipe, c.keys, l.withDeadline(ctx, c.args)...)
	}
	return pipe.Len() > 0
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
