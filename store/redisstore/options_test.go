package redisstore_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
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
		if says(t, err, "WRONGPASS"); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

func TestAUserLimitedToTheAppsKeysCanWork(t *testing.T) {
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
