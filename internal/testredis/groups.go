package testredis

import (
	"testing"

	"github.com/redis/go-redis/v9"
)

// StartReplica runs a replica of s until the test ends.
func (s *Server) StartReplica(tb testing.TB) *Server {
	tb.Helper()
	replica := Start(tb)
	replica.Do(tb, "replicaof", "127.0.0.1", s.Port()) // not in its file, so it restarts as a master
	replica.AwaitSync(tb)
	return replica
}

// AwaitSync returns once a replica is in step with its master.
func (s *Server) AwaitSync(tb testing.TB) {
	tb.Helper()
	Eventually(tb, "the replica is in step", func() bool { return s.Info(tb, "master_link_status") == "up" })
}

// Group is a master, its replica, and a sentinel that promotes the replica
// when the master is killed.
type Group struct{ Master, Replica, Sentinel *Server }

const groupName = "main"

// StartGroup runs a Sentinel group until the test ends.
func StartGroup(tb testing.TB) *Group {
	tb.Helper()
	g := &Group{Master: Start(tb)}
	g.Replica = g.Master.StartReplica(tb)
	master := "127.0.0.1 " + g.Master.Port()
	g.Sentinel = start(tb, []string{"--sentinel"}, "sentinel monitor "+groupName+" "+master+" 1",
		"sentinel down-after-milliseconds "+groupName+" 2000", "sentinel failover-timeout "+groupName+" 3000")
	sentinel := redis.NewSentinelClient(&redis.Options{Addr: g.Sentinel.Addr})
	defer sentinel.Close()
	Eventually(tb, "the sentinel knows the replica", func() bool {
		known := sentinel.Replicas(tb.Context(), groupName).Val()
		return len(known) > 0 && known[0]["master-link-status"] == "ok"
	})
	return g
}

// Options returns the options of a client that follows the master.
func (g *Group) Options() *redis.FailoverOptions {
	return &redis.FailoverOptions{MasterName: groupName, SentinelAddrs: []string{g.Sentinel.Addr}}
}

// Client returns a client with the default options, until the test ends.
func (g *Group) Client(tb testing.TB) *redis.Client {
	return closing(tb, redis.NewFailoverClient(g.Options()))
}
