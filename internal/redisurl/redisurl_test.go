package redisurl_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/redisurl"
	"github.com/larder/larder/internal/testredis"
)

func parse(t *testing.T, url string) redisurl.Server {
	t.Helper()
	server, err := redisurl.Parse(url)
	if err != nil {
		t.Fatalf("%s: %v", url, err)
	}
	t.Cleanup(func() { server.Client.Close() })
	return server
}

// write makes a call that only a master takes, and only with its password.
func write(t *testing.T, url string) error {
	t.Helper()
	return parse(t, url).Client.Set(t.Context(), "key", "value", 0).Err()
}

func TestEachSpellingOfAPasswordAndSchemeConnects(t *testing.T) {
	addr := testredis.Start(t, "requirepass p@ss", "user ada on >own ~* +@all").Addr
	for _, start := range []string{"redis://:p%40ss@", "redis://p%40ss@", "redis://ada:own@", "valkey://p%40ss@", "VALKEY://ada:own@"} {
		if err := write(t, start+addr+"/1?app=shop"); err != nil {
			t.Errorf("%s: %v", start, err)
		}
	}
	if write(t, "redis://wrong@"+addr) == nil {
		t.Error("a wrong password was taken")
	}
}

func TestValkeysMeansTLS(t *testing.T) {
	server := parse(t, "valkeys://secret@cache.example:6380/2?app=shop")
	if server.Client.(*redis.Client).Options().TLSConfig == nil {
		t.Error("the client does not use TLS")
	}
	if server.App != "shop" || server.Address != "cache.example:6380/2" {
		t.Errorf("the app is %q and the address %q", server.App, server.Address)
	}
}

func TestPasswordsReachASentinelAndItsMaster(t *testing.T) {
	group := testredis.StartGroup(t)
	master, sentinel := group.Master.Client(t), group.Sentinel.Client(t)
	name := group.Options().MasterName
	must := func(reply *redis.Cmd) {
		t.Helper()
		if err := reply.Err(); err != nil {
			t.Fatal(err)
		}
	}
	must(sentinel.Do(t.Context(), "sentinel", "set", name, "down-after-milliseconds", 600_000))
	for _, c := range []struct{ ofMaster, ofSentinel, credentials, parameters string }{
		{">m", "nopass", ":m@", ""},
		{">m", "nopass", "", "&password=m"},
		{"nopass", ">s", ":s@", ""},
		{">both", ">both", "both@", ""},
		{">m", ">s", ":m@", "&sentinel_password=s"},
		{">m", ">s", ":s@", "&password=m"},
	} {
		must(master.Do(t.Context(), "acl", "setuser", "default", "resetpass", c.ofMaster))
		must(sentinel.Do(t.Context(), "acl", "setuser", "default", "resetpass", c.ofSentinel))
		if err := write(t, "redis://"+c.credentials+group.Sentinel.Addr+"?master_name="+name+c.parameters); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAnErrorQuotesNoPartOfTheURL(t *testing.T) {
	for _, url := range []string{
		"hunter2", "redis://:hunter/2@host", "redis://:%hunter@host", "redis://:hunter#2@host", "redis://host?hunter2=1",
		"redis://host/hunter2?master_name=main", "redis://host?cluster=true&hunter2=1", "hunter2://host",
	} {
		if _, err := redisurl.Parse(url); !errors.Is(err, redisurl.ErrInvalid) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
