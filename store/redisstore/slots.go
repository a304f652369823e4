package redisstore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/pause"
)

const (
	maxPasses = 6

	// reloadPause gives the cluster client the time to learn of a new master.
	reloadPause = 100 * time.Millisecond
)

var errSlotsMoving = errors.New("the cluster kept moving slots, so keys may have been missed; call again when it is done")

// untilSlotsHoldStill repeats a pass over all masters until one has met every key.
//
// A key that moves from a master that has yet to be scanned to one that has been
// is missed. So a pass counts only if the slots were laid out alike before and
// after it. Keys of a slot that is left migrating move with no change to the
// layout, but only one way, so a second pass meets them.
func (s *Store) untilSlotsHoldStill(ctx context.Context, pass func(masters []*server) error) error {
	steady := 0
	for range maxPasses {
		masters, err := s.router.masters(ctx)
		if err != nil {
			return err
		}
		if s.router.cluster == nil {
			return pass(masters)
		}
		before := readLayout(ctx, masters)
		if err := pass(masters); err != nil {
			return err
		}
		after := readLayout(ctx, masters)
		if after.hasOtherMasters || !slices.Equal(before.masters, after.masters) {
			steady = 0
			s.router.cluster.ReloadState(ctx)
			pause.For(ctx, reloadPause)
			continue
		}
		steady++
		if !after.mayBeMigrating || steady == 2 {
			return nil
		}
	}
	return unavailable(errSlotsMoving)
}

// layout is what the masters say about their own slots.
type layout struct {
	masters         []string // each one's epoch and slots, with those that are on the move
	mayBeMigrating  bool
	hasOtherMasters bool // a node that was not asked has slots, or is importing one
}

func readLayout(ctx context.Context, masters []*server) layout {
	var l layout
	asked, holders := map[string]bool{}, map[string]bool{}
	for _, server := range masters {
		nodes, err := server.clusterNodes(ctx)
		if err != nil {
			// A master that is down fails the pass. One that refuses cannot tell.
			return layout{mayBeMigrating: true}
		}
		for line := range strings.Lines(nodes) {
			// The fields are id, address, flags, master, two times, epoch, link, slots.
			fields := strings.Fields(line)
			if len(fields) < 8 {
				continue
			}
			id, flags, epoch, slots := fields[0], fields[2], fields[6], fields[8:]
			if len(slots) > 0 {
				holders[id] = true
			}
			if !strings.Contains(flags, "myself") {
				continue
			}
			asked[id] = true
			l.masters = append(l.masters, epoch+" "+strings.Join(slots, " "))
			for _, slot := range slots {
				l.mayBeMigrating = l.mayBeMigrating || strings.HasPrefix(slot, "[")
				if _, target, ok := strings.Cut(slot, "->-"); ok {
					holders[strings.TrimSuffix(target, "]")] = true
				}
			}
		}
	}
	for id := range holders {
		l.hasOtherMasters = l.hasOtherMasters || !asked[id]
	}
	return l
}

func (s *server) clusterNodes(ctx context.Context) (string, error) {
	e, err := s.ready(ctx)
	if err != nil {
		return "", err
	}
	reply, err := ask(ctx, e, func(ctx context.Context, pipe redis.Pipeliner) *redis.StringCmd { return pipe.ClusterNodes(ctx) })
	if err != nil {
		return "", err
	}
	return reply.Val(), nil
}
