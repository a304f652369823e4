package redisstore

import (
	"context"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// Acquire implements store.Store.
func (s *Store) Acquire(ctx context.Context, key store.Key, c store.Claim) (store.Lease, store.Outcome, error) {
	// A claim that is turned away here was never sent, and leaves nothing to withdraw.
	if _, err := s.link.admit(ctx); err != nil {
		return store.Lease{}, 0, err
	}
	operation, id := "lease", newID()
	if key.Space == store.Locks {
		operation = "lock"
	}
	reply, err := s.run(ctx, s.call(operation, key, id, digits(c.Seen), millis(c.TTL), hex.EncodeToString(c.Meta)))
	if err != nil {
		if !errors.Is(err, store.ErrFull) {
			withdrawal := s.call("withdraw", key, id)
			s.link.spawn(func() { s.link.deliver(withdrawal) })
		}
		return store.Lease{}, 0, err
	}
	if reply == "present" {
		return store.Lease{}, store.Present, nil
	}
	return parseClaim(reply)
}

func parseClaim(reply string) (lease store.Lease, outcome store.Outcome, err error) {
	word, rest, _ := strings.Cut(reply, " ")
	if outcome = store.Held; word == "granted" {
		outcome = store.Granted
	}
	token, meta, _ := strings.Cut(rest, " ")
	if lease.Token, err = strconv.ParseUint(token, 10, 64); err == nil {
		lease.Meta, err = hex.AppendDecode(nil, []byte(meta))
	}
	return lease, outcome, classify(err)
}

// deliver makes a call as soon as Redis answers. It gives up only if Redis is
// down when the link closes.
func (l *link) deliver(c call) {
	// A server that refuses only writes would have each try open the breaker.
	for delay := probeEvery; ; {
		if p := l.current.Load(); p.ctx.Err() == nil {
			if _, err := l.send(context.Background(), p, request{calls: []call{c}}); err == nil {
				return
			}
			delay = min(4*delay, time.Minute)
		}
		if !pause.For(l.life, delay) {
			return
		}
	}
}

// Holder implements store.Store.
func (s *Store) Holder(ctx context.Context, key store.Key) (lease store.Lease, err error) {
	err = s.read(ctx, []string{s.keys.lease(s.keys.entry(key))}, func(_ int, r record) {
		lease = store.Lease{Token: r.version, Meta: r.entry(nil).Meta}
	})
	return lease, err
}

// Renew implements store.Store.
func (s *Store) Renew(ctx context.Context, key store.Key, token uint64, ttl time.Duration) (bool, error) {
	stood, err := s.runForNumber(ctx, "renew", key, digits(token), millis(ttl))
	return stood != 0, err
}

// Release implements store.Store.
func (s *Store) Release(ctx context.Context, key store.Key, token uint64) (bool, error) {
	stood, err := s.runForNumber(ctx, "release", key, digits(token))
	return stood != 0, err
}
