package redisstore

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/larder/larder/store"
)

var conditions = [...]string{store.Always: "always", store.IfAbsent: "absent", store.IfLeased: "leased", store.IfVersion: "version"}

// Set implements store.Store.
func (s *Store) Set(ctx context.Context, key store.Key, w store.Write) (uint64, error) {
	if len(w.Value) > s.options.Bytes && key.Space.HoldsValues() {
		return 0, fmt.Errorf("%w: it has %d bytes and the limit is %d; raise redisstore.Options.Bytes",
			store.ErrValueTooLarge, len(w.Value), s.options.Bytes)
	}
	flags := formats[w.Format:][:1] + pinFlag(w.Pinned)
	return s.runForNumber(ctx, "set", key, conditions[w.If], digits(w.Match), flags, millis(w.TTL), hex.EncodeToString(w.Meta), string(w.Value))
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, keys ...store.Key) error {
	return s.remove(ctx, "delete", keys)
}

// remove goes on past a key that Redis refuses.
func (s *Store) remove(ctx context.Context, operation string, keys []store.Key) error {
	var refusal error
	err := s.inBatches(len(keys), func(from, to int) error {
		calls := make([]call, to-from)
		for i := range calls {
			calls[i] = s.call(operation, keys[from+i], newID())
		}
		a, err := s.link.ask(ctx, request{calls: calls})
		for _, reply := range a.replies {
			refusal = cmp.Or(refusal, reply.Err())
		}
		return err
	})
	return cmp.Or(err, classify(refusal))
}

// Increment implements store.Store.
func (s *Store) Increment(ctx context.Context, key store.Key, by int64, ttl time.Duration, meta []byte) (int64, error) {
	reply, err := s.run(ctx, s.call("increment", key, newID(), by, millis(ttl), hex.EncodeToString(meta)))
	switch {
	case err != nil:
		return 0, err
	case reply == "conflict":
		return 0, store.ErrConflict
	case reply == "overflow":
		return 0, fmt.Errorf("%w: adding %d", store.ErrOverflow, by)
	}
	sum, err := strconv.ParseInt(reply, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: it is not an integer", store.ErrWrongType)
	}
	return sum, nil
}

// Extend implements store.Store.
func (s *Store) Extend(ctx context.Context, key store.Key, x store.Extension) (uint64, error) {
	return s.runForNumber(ctx, "extend", key, digits(x.Version), millis(x.TTL), pinFlag(x.Pin), x.Exact)
}

// DeleteIf implements store.Store.
func (s *Store) DeleteIf(ctx context.Context, key store.Key, condition store.Condition, match uint64) (bool, error) {
	held, err := s.runForNumber(ctx, "deleteIf", key, conditions[condition], digits(match))
	return held != 0, err
}

// Throttle implements store.Store.
func (s *Store) Throttle(ctx context.Context, key store.Key, step, window time.Duration) (time.Duration, bool, error) {
	reply, err := s.run(ctx, s.call("throttle", key, newID(), int64(step/time.Second), int64(step%time.Second), int64(window/time.Second), int64(window%time.Second)))
	if err != nil {
		return 0, false, err
	}
	var added bool
	var seconds, nanoseconds time.Duration
	_, err = fmt.Sscan(reply, &added, &seconds, &nanoseconds)
	return seconds*time.Second + nanoseconds, added, classify(err)
}
