package redisstore

import (
	"context"
	_ "embed" // for script.lua
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/store"
)

//go:embed script.lua
var source string

var script = redis.NewScript(source)

// receiptMargin is how long a receipt outlasts the budget in which its call
// can be resent.
const receiptMargin = 2 * time.Second

// call is one run of the script. It shares no memory with a caller, who may
// leave before it is sent.
type call struct {
	keys []string
	args []any
}

// newID names a call, and the version or lease that it makes. Being random, it
// does not recur after a restart, a failover or a step of the clock.
func newID() uint64 { return 1e18 + rand.Uint64N(9e18) }

func (s *Store) call(operation string, key store.Key, id uint64, args ...any) call {
	entry, idText := s.keys.entry(key), digits(id)
	return call{
		keys: []string{entry, s.keys.lease(entry), s.keys.receipt(entry, idText)},
		args: append([]any{operation, idText, millis(s.options.Timeout + receiptMargin), s.keys.channel()}, args...),
	}
}

// run makes one call, and returns its reply.
func (s *Store) run(ctx context.Context, c call) (string, error) {
	a, err := s.link.ask(ctx, request{calls: []call{c}})
	if err != nil {
		return "", err
	}
	reply, err := a.replies[0].Text()
	return reply, classify(err)
}

// runForNumber is run for an operation that answers with a version or a token.
func (s *Store) runForNumber(ctx context.Context, operation string, key store.Key, args ...any) (uint64, error) {
	reply, err := s.run(ctx, s.call(operation, key, newID(), args...))
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(reply, 10, 64)
	return n, classify(err)
}

// digits writes a version or a token as records hold it.
func digits(n uint64) string { return fmt.Sprintf("%019d", n) }

// millis rounds a ttl up. Forever is 0.
func millis(ttl time.Duration) int64 {
	if ttl == store.Forever {
		return 0
	}
	return int64((ttl-1)/time.Millisecond + 1)
}

func pinFlag(pinned bool) string {
	if pinned {
		return "p"
	}
	return "-"
}
