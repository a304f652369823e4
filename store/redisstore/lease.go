package redisstore

import (
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/larder/larder/store"
)

// Acquire implements store.Store. A lease that is granted to a caller who has
// left, or whose reply is lost, is ended as soon as Redis answers.
func (s *Store) Acquire(ctx context.Context, key store.Key, c store.Claim) (store.Lease, store.Outcome, error) {
	isLock := key.Space == store.Locks
	op := s.newOperation(verbLease, key)
	if isLock {
		op.verb, op.mustKeep = verbLock, true
	}
	id := randomID()
	op.id, op.ttl = digits(id), millis(c.TTL)
	if c.Seen != 0 {
		op.term = digits(c.Seen)
	}
	// The lease's value is the claim's id, by which it can be withdrawn.
	item := store.Item{Value: []byte(op.id), Meta: c.Meta}
	op.body = appendBody(make([]byte, 0, bodySize(&item)), &item)
	reply, err := s.run(ctx, op)
	if err != nil {
		return store.Lease{}, 0, err
	}
	word, rest, _ := strings.Cut(reply, " ")
	switch word {
	case "present":
		return store.Lease{}, store.Present, nil
	case "held":
		lease, err := parseHolder(rest)
		return lease, store.Held, unavailable(err)
	case "fence":
		op.epoch.sweepIfNeeded(key, true, c.TTL)
		id, err = strconv.ParseUint(rest, 10, 64)
	}
	return store.Lease{Token: id, Meta: slices.Clone(c.Meta)}, store.Granted, unavailable(err)
}

// parseHolder reads a lease's token and its meta in hex.
func parseHolder(reply string) (store.Lease, error) {
	tokenText, metaText, _ := strings.Cut(reply, " ")
	token, tokenErr := strconv.ParseUint(tokenText, 10, 64)
	meta, metaErr := hex.AppendDecode(nil, []byte(metaText))
	return store.Lease{Token: token, Meta: meta}, cmp.Or(tokenErr, metaErr)
}

// withdraw follows an operation whose caller has left, and undoes it if it is a
// claim. Nobody waits for that.
func (e *epoch) withdraw(op *operation) {
	if !op.verb.isClaim() {
		return
	}
	withdrawal := op.withdrawal()
	if _, _, err := e.submit(request{operations: []*operation{withdrawal}}, 0); err != nil {
		_ = e.store.turnAway(withdrawal, err) // it is in the backlog now
	}
}

// Holder implements store.Store.
func (s *Store) Holder(ctx context.Context, key store.Key) (lease store.Lease, err error) {
	var size sizeGuess
	size.learn(0) // a lease is small
	err = s.read(ctx, []string{s.keys.lease(s.keys.entry(key))}, &size, func(_ int, r record) {
		lease = store.Lease{Token: r.version, Meta: r.entry(nil).Meta}
	})
	return lease, err
}

// Renew implements store.Store.
func (s *Store) Renew(ctx context.Context, key store.Key, token uint64, ttl time.Duration) (bool, error) {
	op := s.newOperation(verbRenew, key)
	op.term, op.ttl = digits(token), millis(ttl)
	reply, err := s.run(ctx, op)
	if reply == replyYes {
		op.epoch.sweepIfNeeded(key, key.Space == store.Locks, ttl)
	}
	return reply == replyYes, err
}

// Release implements store.Store. It works even if ctx has ended. If it fails with
// ErrUnavailable, the lease is ended once Redis is back.
func (s *Store) Release(ctx context.Context, key store.Key, token uint64) (bool, error) {
	op := s.newOperation(verbRelease, key)
	op.term = digits(token)
	reply, err := s.run(context.WithoutCancel(ctx), op)
	return reply == replyYes, err
}
