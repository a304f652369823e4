package tiered

import (
	"context"
	"slices"
	"sync"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// A copy that is read in the last quarter of MaxStale is made again in the
// background, in batches, so that readers of a busy key never wait for Redis.
type renewals struct {
	mu      sync.Mutex
	due     map[store.Key]uint64 // the near store's version of each copy
	running bool
}

// renewAtOnce is how many copies are renewed together. Each has to be read before
// its lease lapses.
const renewAtOnce = 256

// serve is toOriginal for a copy that a caller is about to use. It limits valid to the
// time that the copy has left, and has an old one renewed.
func (s *Store) serve(key store.Key, e *store.Entry, valid *slot.Validity) bool {
	// No copy is served while a removal of its key is queued. Otherwise: this process's
	// Delete fails, another on the host copies the old value, and this one reads that.
	if s.far.Pending(key) {
		return false
	}
	seen, now := e.Version, store.Now()
	until, ok := s.toOriginal(e, now)
	valid.Until = min(valid.Until, until)
	if !ok || until == e.Expires {
		return ok
	}
	if due := until.Add(-s.maxStale / 4); now < due {
		valid.Until = min(valid.Until, due) // so that the cache asks again then
	} else {
		s.renewSoon(key, seen)
	}
	return true
}

func (s *Store) renewSoon(key store.Key, seen uint64) {
	r := &s.renewals
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.due == nil {
		r.due = map[store.Key]uint64{}
	}
	r.due[key] = seen
	if !r.running {
		r.running = s.background.Go(func() {
			for due := r.take(); due != nil; due = r.take() {
				s.renew(due)
			}
		})
	}
}

// take returns what is due, or nil to end the worker.
func (r *renewals) take() map[store.Key]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := r.due
	r.due, r.running = nil, due != nil
	return due
}

// renew makes the copies again. If anything fails, they are left to end at MaxStale.
func (s *Store) renew(due map[store.Key]uint64) {
	var misses []miss
	for key, seen := range due {
		misses = append(misses, miss{far: key, near: s.home().copyKey(key), seen: seen})
	}
	for some := range slices.Chunk(misses, renewAtOnce) {
		own, _ := s.takeLeases(context.Background(), some)
		if s.readFar(context.Background(), own, func(int, store.Entry, slot.Validity) {}) != nil {
			return
		}
		for _, m := range own {
			if m.leased { // it is gone from Redis, or no longer fits
				_ = s.dropCopy(context.Background(), m.far)
			}
		}
	}
}
