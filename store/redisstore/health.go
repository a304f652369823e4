package redisstore

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A health check that is this old is made again in the background.
	checkEvery = micros(time.Second / time.Microsecond)

	// One that is this old, because nothing was sent, is made again first.
	checkExpires = 2 * checkEvery
)

// health is what INFO last said. Where INFO is not allowed, it is mostly zero.
type health struct {
	checked     micros
	connections uint32 // connectionChanges before the check

	runID          string
	history        string // changes at a restart or a promotion; set once the journal was repeated for it
	replica        bool
	policy         string // maxmemory-policy
	hasMaxMemory   bool
	evictions      int64  // keys that the server has evicted
	restoredBefore uint64 // records written before this Unix millisecond outlived a restart
}

// evictsAny reports whether the server may evict keys that have no Redis TTL.
func (h *health) evictsAny() bool { return h.hasMaxMemory && strings.HasPrefix(h.policy, "allkeys-") }

// evictsByTTL reports whether a Redis TTL may be what lets the server evict a
// key. An unknown policy is taken for the default of the managed services.
func (h *health) evictsByTTL() bool {
	return h.policy == "" || strings.HasPrefix(h.policy, "volatile-")
}

func (h *health) evictsReceipts() bool { return h.evictsAny() || h.evictsByTTL() }

// mayLoseReceipt reports whether op must not run twice, and the server may have evicted
// the proof that it has run, since its count of evictions was before. An eviction could
// come just after a health check, so an increment does not rely on that count.
func (h *health) mayLoseReceipt(op *operation, before int64) bool {
	mayHaveEvicted := h.policy == "" || h.evictions != before
	return h.evictsReceipts() && op.mustRunOnce() && (mayHaveEvicted || op.verb == verbIncrement)
}

func (h *health) hasExpired() bool { return monotonic()-h.checked > checkExpires }

// ensureHealth is called before each batch.
func (e *epoch) ensureHealth() error {
	switch age := monotonic() - e.health.Load().checked; {
	case age > checkExpires:
		return e.checkHealth((*health).hasExpired)
	case age > checkEvery && e.checking.TryLock():
		go func() {
			defer e.checking.Unlock()
			_ = e.check() // a failure has ended the epoch
		}()
	}
	return nil
}

// confirmSameProcess is called before a reply to a read is believed. A restart
// can be so quick that no call fails, but it shows as a new connection.
func (e *epoch) confirmSameProcess() error {
	changes := connectionChanges(e.node)
	isOutdated := func(h *health) bool { return h.predates(changes) }
	if !isOutdated(e.health.Load()) {
		return nil
	}
	return e.checkHealth(isOutdated)
}

func (s *server) hasNewConnection() bool {
	return s.health.Load().predates(connectionChanges(s.node))
}

func (h *health) predates(connections uint32) bool { return int32(connections-h.connections) > 0 }

// checkHealth makes a check unless another goroutine's has made it needless.
func (e *epoch) checkHealth(isNeeded func(*health) bool) error {
	e.checking.Lock()
	defer e.checking.Unlock()
	if !isNeeded(e.health.Load()) {
		return e.err()
	}
	return e.check()
}

// check ends the epoch unless the server is fit to use. The caller holds e.checking.
func (e *epoch) check() error {
	var found *health
	var loading bool
	err := e.exchange(e.ctx, func(ctx *stepContext) error {
		connections := connectionChanges(e.node)
		pipe := e.view.Pipeline()
		reply := pipe.Info(ctx)
		now, err := e.timed(ctx, pipe)
		if err != nil {
			return err
		}
		info := parseInfo(reply.Val())
		found, loading = info.health(now, e.health.Load()), info["loading"] == "1"
		found.checked, found.connections = monotonic(), connections
		// A cluster's replica sends clients on to its master.
		if e.store.router.cluster == nil && info["role"] != "master" {
			found.replica = e.refusesWrites(ctx) || info["role"] != ""
		}
		return nil
	})
	if err != nil {
		e.end(err)
		return e.err()
	}
	previous := e.health.Load()
	switch {
	case found.replica:
		err = errReplica
	case loading:
		err = errLoading
	case found.history != previous.history:
		err = e.repeatJournal()
	}
	if err != nil {
		found.history = previous.history
	}
	e.health.Store(found)
	e.nameDatabase(found.runID)
	if err != nil {
		e.end(err)
	}
	return e.err()
}

// refusesWrites deletes a key that never exists. On a refusal go-redis closes
// the connection, so that its next one can find the new master.
func (e *epoch) refusesWrites(ctx context.Context) bool {
	pipe := e.view.Pipeline()
	pipe.Del(ctx, e.store.keys.channel())
	_, err := pipe.Exec(ctx)
	return redis.IsReadOnlyError(err)
}

// nameDatabase keeps Store.Database up to date for a Sentinel client.
func (s *server) nameDatabase(runID string) {
	if options := s.node.Options(); options.Addr == sentinelAddr && runID != "" {
		name := fmt.Sprint(runID, "/", options.DB, "/", s.store.App())
		s.store.router.database.Store(&name)
	}
}

// info is the fields of a reply to INFO.
type info map[string]string

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

func (i info) number(name string) int64 {
	n, _ := strconv.ParseInt(i[name], 10, 64) // a field that is missing counts as 0
	return n
}

func (i info) health(now micros, previous *health) *health {
	h := &health{runID: i["run_id"], policy: i["maxmemory_policy"], hasMaxMemory: i.number("maxmemory") > 0}
	h.history, h.evictions = h.runID+i["master_replid"], i.number("evicted_keys")
	switch {
	case h.runID == "" || i["uptime_in_seconds"] == "":
	case h.runID == previous.runID:
		h.restoredBefore = previous.restoredBefore
	default:
		h.restoredBefore = i.startedBy(now, previous.runID != "")
	}
	return h
}

// startedBy returns the millisecond that divides this process's records from an
// earlier one's. INFO gives only the second in which it started. What was written
// in that second is distrusted if there is a sign of an earlier process.
func (i info) startedBy(now micros, sawAnother bool) uint64 {
	reported := now
	if precise := i.number("server_time_usec"); precise != 0 {
		reported = micros(precise) // the reading that the uptime was worked out from
	}
	second := int64(reported)/1e6 - i.number("uptime_in_seconds")
	if sawAnother || i.number("rdb_last_load_keys_loaded") > 0 {
		return uint64(min((second+1)*1000, int64(now)/1000))
	}
	return uint64(second * 1000)
}
