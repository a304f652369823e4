package table

import "github.com/larder/larder/store"

// Each shard finds its expired records through a binary tree. A leaf covers a
// few buckets, and no record under a node expires sooner than the node says.
// Nodes hold urgency, the distance from store.Never, so that zero means never.
// A record that goes or gets a later expiry leaves its leaf too urgent, until
// reap visits it.

const bucketsPerLeaf = 2

func urgencyOf(expires store.Instant) uint64 { return uint64(store.Never - max(expires, 0)) }

func (s *shard) leaves() int { return len(s.expiryTree) / 2 }

func (s *shard) leafOf(p place) int { return s.leaves() + p.bucket()/bucketsPerLeaf }

// trackExpiry makes the nodes above p at least as urgent as an expiry.
func (s *shard) trackExpiry(p place, expires store.Instant) {
	urgency := urgencyOf(expires)
	for node := s.leafOf(p); s.expiryTree[node] < urgency; node /= 2 {
		s.expiryTree[node] = urgency
		crashPoint()
		if node == 1 {
			s.t.control.soonest[s.number].Store(urgency)
			crashPoint()
			return
		}
	}
}

// due reports whether the shard may hold an expired record. It needs no lock.
func (s *shard) due(now store.Instant) bool {
	return s.t.control.soonest[s.number].Load() >= urgencyOf(now)
}

// reap removes the expired records under the most urgent leaf, and reports
// whether there were any.
func (s *shard) reap(now store.Instant) (freed bool) {
	node := 1
	for node < s.leaves() {
		node *= 2
		if s.expiryTree[node+1] > s.expiryTree[node] {
			node++
		}
	}
	var urgency uint64
	first := (node - s.leaves()) * bucketsPerLeaf
	for p := range s.occupied(first, first+bucketsPerLeaf) {
		if expires := s.recordAt(p).expiry(); expires <= now {
			s.remove(p)
			freed = true
		} else {
			urgency = max(urgency, urgencyOf(expires))
		}
	}
	s.expiryTree[node] = urgency
	for ; node > 1; node /= 2 {
		crashPoint()
		s.expiryTree[node/2] = max(s.expiryTree[node], s.expiryTree[node^1])
	}
	crashPoint()
	s.t.control.soonest[s.number].Store(s.expiryTree[1])
	crashPoint()
	return freed
}
