// Package flight records who is loading what in this process, so that callers
// who want the same key share one attempt. It knows nothing of stores.
package flight

import (
	"maps"
	"sync"
)

// Flight is one attempt at a key. One caller leads it, and any others wait.
type Flight[K comparable, T any] struct {
	Key  K
	Data T // the waiters may read what the leader wrote here once Done is closed

	shard    *shard[K, T]
	hash     uint64
	done     chan struct{} // made when somebody first waits
	finished bool
	found    bool // its list has given it to somebody
}

// List holds the flights that a caller may join. The zero value is empty.
type List[K comparable, T any] struct {
	shards [16]shard[K, T]
}

type shard[K comparable, T any] struct {
	mu     sync.Mutex
	byHash map[uint64]*Flight[K, T]
	_      [48]byte // gives each shard a cache line
}

func (l *List[K, T]) shardOf(hash uint64) *shard[K, T] { return &l.shards[hash%uint64(len(l.shards))] }

// Join returns the listed flight of own's key. If there is none, it lists own
// and returns that, for the caller to lead.
func (l *List[K, T]) Join(hash uint64, own *Flight[K, T]) *Flight[K, T] {
	s := l.shardOf(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.byHash[hash]; f != nil && f.Key == own.Key {
		f.found = true
		return f
	}
	if s.byHash == nil {
		s.byHash = map[uint64]*Flight[K, T]{}
	}
	own.shard, own.hash = s, hash
	s.byHash[hash] = own // another key with this hash merely gets no more waiters
	return own
}

// Find returns the listed flight of a key, or nil.
func (l *List[K, T]) Find(hash uint64, key K) *Flight[K, T] {
	s := l.shardOf(hash)
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.byHash[hash]; f != nil && f.Key == key {
		f.found = true
		return f
	}
	return nil
}

// ForgetIf is Forget for each listed flight that matches.
func (l *List[K, T]) ForgetIf(matches func(*Flight[K, T]) bool) {
	for i := range l.shards {
		s := &l.shards[i]
		s.mu.Lock()
		maps.DeleteFunc(s.byHash, func(_ uint64, f *Flight[K, T]) bool { return matches(f) })
		s.mu.Unlock()
	}
}

// Forget takes a flight off its list. It goes on, but gets no more waiters.
func (f *Flight[K, T]) Forget() {
	f.shard.mu.Lock()
	defer f.shard.mu.Unlock()
	f.unlist()
}

func (f *Flight[K, T]) unlist() {
	if f.shard.byHash[f.hash] == f {
		delete(f.shard.byHash, f.hash)
	}
}

// Finish forgets a flight and wakes its waiters. The leader calls it once. It
// does nothing for a flight that was never listed.
func (f *Flight[K, T]) Finish() {
	if f.shard == nil {
		return
	}
	f.shard.mu.Lock()
	defer f.shard.mu.Unlock()
	f.unlist()
	f.finished = true
	if f.done != nil {
		close(f.done)
	}
}

// WasShared reports whether anybody but the leader may know of a finished flight.
func (f *Flight[K, T]) WasShared() bool { return f.found }

// Done returns a channel that is closed when a listed flight has finished.
func (f *Flight[K, T]) Done() <-chan struct{} {
	f.shard.mu.Lock()
	defer f.shard.mu.Unlock()
	if f.done == nil {
		f.done = make(chan struct{})
		if f.finished {
			close(f.done)
		}
	}
	return f.done
}
