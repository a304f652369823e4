package testredis

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Cluster is three masters that share the slots.
type Cluster struct{ Masters [3]*Server }

// StartCluster runs a cluster until the test ends.
func StartCluster(tb testing.TB) *Cluster {
	tb.Helper()
	const slots = 16384
	ctx, c := tb.Context(), new(Cluster)
	for i := range c.Masters {
		c.Masters[i] = Start(tb, "cluster-enabled yes", "cluster-require-full-coverage no")
		node := c.Masters[i].Client(tb)
		must(tb, node.ClusterAddSlotsRange(ctx, i*slots/len(c.Masters), (i+1)*slots/len(c.Masters)-1).Err())
		must(tb, node.Do(ctx, "cluster", "set-config-epoch", i+1).Err())
		bus, err := node.ConfigGet(ctx, "cluster-port").Result()
		must(tb, err)
		for _, earlier := range c.Masters[:i] {
			must(tb, earlier.Client(tb).Do(ctx, "cluster", "meet", "127.0.0.1", portOf(c.Masters[i].Addr), bus["cluster-port"]).Err())
		}
	}
	for _, master := range c.Masters {
		node := master.Client(tb)
		Eventually(tb, "the cluster forms", func() bool {
			info := node.ClusterInfo(ctx).Val()
			return strings.Contains(info, "cluster_state:ok") && strings.Contains(info, "cluster_slots_ok:16384")
		})
	}
	return c
}

// Client returns a client with the default options, until the test ends.
func (c *Cluster) Client(tb testing.TB) *redis.ClusterClient {
	var addrs []string
	for _, master := range c.Masters {
		addrs = append(addrs, master.Addr)
	}
	return closing(tb, redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs}))
}

// Group is a master, its replica, and a sentinel that promotes the replica
// when the master is killed.
type Group struct{ Master, Replica, Sentinel *Server }

const groupName = "main"

// StartGroup runs a Sentinel group until the test ends.
func StartGroup(tb testing.TB) *Group {
	tb.Helper()
	g := &Group{Master: Start(tb, "repl-diskless-sync-delay 0")}
	master := "127.0.0.1 " + portOf(g.Master.Addr)
	g.Replica = Start(tb, "replicaof "+master)
	replica := g.Replica.Client(tb)
	Eventually(tb, "the replica is in step", func() bool {
		return strings.Contains(replica.Info(tb.Context(), "replication").Val(), "master_link_status:up")
	})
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
