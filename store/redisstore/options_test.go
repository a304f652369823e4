package redisstore_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/redisstore"
)

func says(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that says %q", err, word)
		}
	}
}

func TestNewRefusesClientsThatCouldLag(t *testing.T) {
	t.Parallel()
	group := testredis.StartGroup(t)
	replicaOnly, addr := group.Options(), group.Master.Addr
	replicaOnly.ReplicaOnly = true
	for client, cause := range map[redis.UniversalClient]string{
		redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": addr}}):                     "Ring",
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}, ReadOnly: true}):       "replicas",
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}, RouteByLatency: true}): "replicas",
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}, RouteRandomly: true}):  "replicas",
		redis.NewFailoverClient(replicaOnly):                                                       "replicas",
	} {
		_, err := redisstore.New(client, "app", patient)
		says(t, err, cause)
		must(t, client.Close())
	}
	for _, client := range []redis.UniversalClient{nil, (*redis.Client)(nil), (*redis.ClusterClient)(nil)} {
		_, err := redisstore.New(client, "app", patient)
		says(t, err, "nil")
	}
}

func TestNewRefusesAClientSideCache(t *testing.T) {
	t.Parallel()
	options := &redis.Options{Addr: testredis.Start(t).Addr}
	config := reflect.ValueOf(options).Elem().FieldByName("ClientSideCacheConfig")
	if !config.IsValid() {
		t.Skip("this version of go-redis has no client-side cache")
	}
	config.Set(reflect.New(config.Type().Elem()))
	client := redis.NewClient(options)
	defer client.Close()
	_, err := redisstore.New(client, "app", patient)
	says(t, err, "client-side cache")
}

func TestNewNamesABadOption(t *testing.T) {
	t.Parallel()
	client := testredis.Start(t).Client(t)
	_, err := redisstore.New(client, "app", redisstore.Options{Timeout: 250})
	says(t, err, "Timeout", "250ns")
	_, err = redisstore.New(client, "app", redisstore.Options{Bytes: -1})
	says(t, err, "Bytes")
	for _, app := range []string{"", "app:x", "a*", "{app}", "a b"} {
		_, err = redisstore.New(client, app, patient)
		says(t, err, "app's name")
	}
}

func TestAnOversizedValueNamesBothSizesAndTheOption(t *testing.T) {
	t.Parallel()
	c := cacheOn(t, open(t, testredis.Start(t).Client(t), "app", redisstore.Options{Timeout: patient.Timeout, Bytes: 100}))
	set(t, c, "k", strings.Repeat("v", 100))
	err := larder.Set(t.Context(), c, "k", strings.Repeat("v", 101), time.Hour)
	is(t, err, larder.ErrValueTooLarge)
	says(t, err, "101", "100", "redisstore.Options.Bytes")
}

func TestAWrongPasswordIsAnErrorThatDoesNotShowIt(t *testing.T) {
	t.Parallel()
	client := redis.NewClient(&redis.Options{Addr: testredis.Start(t, "requirepass right").Addr, Password: "hunter2"})
	defer client.Close()
	c := newCache(t, client)
	_, _, getErr := larder.Get[string](t.Context(), c, "k")
	for _, err := range []error{getErr, c.Delete(t.Context(), "k"), c.Flush(t.Context())} {
		is(t, err, larder.ErrUnavailable)
		says(t, err, "WRONGPASS")
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

// addManualsUser runs the ACL SETUSER line of docs/redis.md.
func addManualsUser(t *testing.T, servers ...*testredis.Server) {
	manual, err := os.ReadFile("../../docs/redis.md")
	must(t, err)
	var command []any
	for word := range strings.FieldsSeq(regexp.MustCompile(`(?m)^ACL SETUSER .*$`).FindString(string(manual))) {
		command = append(command, word)
	}
	for _, server := range servers {
		server.Do(t, command...)
	}
}

func TestTheManualsACLUserIsRefusedNothing(t *testing.T) {
	t.Parallel()
	server, cluster := testredis.Start(t, "maxmemory-policy volatile-lru"), testredis.StartCluster(t)
	servers := append(cluster.Masters[:], server)
	addManualsUser(t, servers...)
	cluster.BeginMigration(t, "shop:moving")
	for _, client := range []redis.UniversalClient{
		redis.NewClient(&redis.Options{Addr: server.Addr, Username: "shop", Password: "PASSWORD", DB: 1}),
		redis.NewClusterClient(&redis.ClusterOptions{Addrs: cluster.Addrs(), Username: "shop", Password: "PASSWORD"}),
	} {
		useEveryCommand(t, open(t, client, "shop", patient))
		must(t, client.Close())
	}
	for _, server := range servers {
		refusals, err := server.Client(t).Do(t.Context(), "acl", "log").Slice()
		must(t, err)
		for _, refusal := range refusals {
			// go-redis announces itself with CLIENT, and needs no answer.
			if text := fmt.Sprint(refusal); !regexp.MustCompile(`object[: ]client`).MatchString(text) {
				t.Errorf("Redis refused %s", text)
			}
		}
	}
}

func useEveryCommand(t *testing.T, s *redisstore.Store) {
	ctx, c, noticed := t.Context(), cacheOn(t, s), make(chan bool, 100)
	s.Watch(func(store.Key, uint64) { noticed <- true }, func() {})
	set(t, c, "moving", "v")
	<-noticed
	must(t, larder.Set(ctx, c, "large", strings.Repeat("v", 1<<20), larder.Forever, larder.Tags("t")))
	for range 2 {
		_, err := c.Increment(ctx, "n", 1<<60, time.Hour)
		must(t, err)
	}
	_, _, err := s.Throttle(ctx, store.Key{Space: store.Limits, Name: "k"}, time.Second, time.Minute)
	must(t, err)
	lock, err := c.TryLock(ctx, "l", time.Hour)
	must(t, err)
	must(t, lock.Extend(ctx, time.Hour))
	must(t, lock.Release(ctx))
	for _, err := range c.Keys(ctx, "") {
		must(t, err)
	}
	must(t, c.Flush(ctx))
	holds(t, c, "moving", "")
	must(t, c.Close())
}

func TestAUserWithoutINFOOrNoticesCanWork(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t, "user worker on >secret ~app:* resetchannels +@all -@dangerous")
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "worker", Password: "secret", Protocol: 2})
	defer client.Close()
	c := newCache(t, client)
	set(t, c, "k", "v")
	holds(t, c, "k", "v")
	must(t, c.Flush(t.Context()))
	holds(t, c, "k", "")
}

func TestAUserWhoMayOnlyReadGoesOnReadingAfterARefusedDelete(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t, "user reader on >secret ~app:* +@all -@write")
	set(t, newCache(t, server.Client(t)), "k", "v")
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "reader", Password: "secret"})
	defer client.Close()
	c := newCache(t, client)
	err := c.Delete(t.Context(), "k")
	is(t, err, larder.ErrUnavailable)
	if strings.Contains(err.Error(), "queued") {
		t.Errorf("it promised a replay: %v", err)
	}
	holds(t, c, "k", "v")
}
