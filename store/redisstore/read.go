package redisstore

import (
	"context"

	"github.com/larder/larder/store"
)

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key, dst []byte) (e store.Entry, found bool, err error) {
	err = s.read(ctx, []string{s.keys.entry(key)}, func(_ int, r record) { e, found = r.entry(dst), true })
	return e, found, err
}

// GetMany implements store.Store.
func (s *Store) GetMany(ctx context.Context, keys []store.Key, found func(int, store.Entry)) error {
	var buffer []byte
	return s.read(ctx, s.keys.entries(keys), func(i int, r record) {
		e := r.entry(buffer[:0])
		buffer = e.Value
		found(i, e)
	})
}

// Peek implements store.Store.
func (s *Store) Peek(ctx context.Context, key store.Key) (store.Entry, bool, error) {
	return s.Get(ctx, key, nil)
}

// read calls found for each Redis key that holds a record.
func (s *Store) read(ctx context.Context, names []string, found func(int, record)) error {
	if s.link.single == nil {
		// Each master has its own clock, and TIME cannot be routed by a key.
		return s.readByScript(ctx, "read", names, found)
	}
	return s.inBatches(len(names), func(from, to int) error {
		a, err := s.link.ask(ctx, request{keys: names[from:to]})
		if err != nil {
			return err
		}
		for i, value := range a.values {
			text, _ := value.(string) // MGET gives nil for a key of another type too
			if r, ok := parseRecord(text, true, a.clock); ok {
				found(from+i, r)
			}
		}
		return nil
	})
}

// readByScript is read through the operation "read", or through "describe",
// which leaves out the values.
func (s *Store) readByScript(ctx context.Context, operation string, names []string, found func(int, record)) error {
	args := []any{operation}
	return s.inBatches(len(names), func(from, to int) error {
		calls := make([]call, to-from)
		for i := range calls {
			calls[i] = call{keys: names[from+i:][:1], args: args}
		}
		a, err := s.link.ask(ctx, request{calls: calls})
		if err != nil {
			return err
		}
		for i, reply := range a.replies {
			pair, err := reply.Slice()
			if err != nil {
				return classify(err)
			}
			a.clock.server, _ = pair[0].(int64)
			text, _ := pair[1].(string)
			if r, ok := parseRecord(text, operation == "read", a.clock); ok {
				found(from+i, r)
			}
		}
		return nil
	})
}

// inBatches splits n keys into round trips, and stops at the first that fails.
func (s *Store) inBatches(n int, f func(from, to int) error) error {
	if s.link.life.Err() != nil {
		return store.ErrClosed
	}
	for from := 0; from < n; from += batchKeys {
		if err := f(from, min(from+batchKeys, n)); err != nil {
			return err
		}
	}
	return nil
}
