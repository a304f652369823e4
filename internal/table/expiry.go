package table

import "github.com/larder/larder/store"

// Each shard finds its expired records through a binary tree. A leaf covers a
// few buckets, and no record under a node expires sooner than the node says.
// Nodes hold urgency, the distance from store.Never, so that zero means never.
// A record that goes or gets a later expiry leaves its leaf too urgent, until
// reap visits it.

const bucketsPerLeaf = 2

func urgencyOf(expires store.Instant) uint64 { return uint64(store.Never - max(expires, 0)) }

func (s *shard) leaves() int { return len(s.urgency) / 2 }

func (s *shard) leafOf(p place) int { return s.leaves() + p.bucket()/bucketsPerLeaf }

func (s *shard) noteExpiry(p place, expires store.Instant) {
	urgency := urgencyOf(expires)
	for node := s.leafOf(p); s.urgency[node] < urgency; node /= 2 {
		s.urgency[node] = urgency
		step()
		if node == 1 {
			s.t.control.urgency[s.number].Store(urgency)
			step()
			return
		}
	}
}

// due reports whether the shard may hold an expired record. It needs no lock.
func (s *shard) due(now store.Instant) bool {
	return s.t.control.urgency[s.number].Load() >= urgencyOf(now)
}

// reap removes the expired records, other than the one at keep, under the most
// urgent leaf.
func (s *shard) reap(now store.Instant, keep place) {
	node := 1
	for node < s.leaves() {
		if node *= 2; s.urgency[node+1] > s.urgency[node] {
			node++
		}
	}
	var urgency uint64
	first := (node - s.leaves()) * bucketsPerLeaf
	for p := range s.occupied(first, first+bucketsPerLeaf) {
		if expires := s.recordAt(p).expires; expires <= now && p != keep {
			s.remove(p)
		} else {
			urgency = max(urgency, urgencyOf(expires))
		}
	}
	for s.urgency[node] = urgency; node > 1; node /= 2 {
		step()
		s.urgency[node/2] = max(s.urgency[node], s.urgency[node^1])
	}
	step()
	s.t.control.urgency[s.number].Store(s.urgency[1])
	step()
}
