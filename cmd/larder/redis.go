package main

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/larder/larder/store/redisstore"
)

const (
	maxRedisValue = 4 << 20

	// redisTimeout is longer than a service's, since every call here is cold.
	redisTimeout = 5 * time.Second
)

// errStoreURL stands for the parsers' own errors, which quote parts of the
// URL. In one that is malformed, any part may be the password.
var errStoreURL = errors.New("--store or LARDER_STORE is not a store's URL; write shm://NAME or " +
	"redis://HOST:PORT/DB?app=NAME, with known options only and any password percent-encoded")

// redisServer is a Redis URL taken apart.
type redisServer struct {
	client    redis.UniversalClient
	host, app string
}

func parseRedisURL(text string) (redisServer, error) {
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" {
		return redisServer{}, errStoreURL
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return redisServer{}, errStoreURL
	}
	app, isCluster := query.Get("app"), query.Get("cluster") == "true"
	query.Del("app")
	if isCluster {
		query.Del("cluster")
	}
	u.RawQuery = query.Encode()

	logging.Disable()
	var client redis.UniversalClient
	switch {
	case isCluster:
		client, err = newClient(u, redis.ParseClusterURL, redis.NewClusterClient)
	case query.Has("master_name"):
		client, err = newClient(u, redis.ParseFailoverURL, redis.NewFailoverClient)
	default:
		client, err = newClient(u, redis.ParseURL, redis.NewClient)
	}
	if err == nil && app == "" {
		client.Close()
		err = errors.New("the Redis URL names no app; add ?app=NAME, with the name that the service gives redisstore.New")
	}
	return redisServer{client: client, host: u.Host + u.Path, app: app}, err
}

func newClient[O any, C redis.UniversalClient](u *url.URL, parse func(string) (O, error), build func(O) C) (redis.UniversalClient, error) {
	options, err := parse(u.String())
	if err != nil {
		return nil, errStoreURL
	}
	return build(options), nil
}

func (r redisServer) open() (*redisstore.Store, error) {
	return redisstore.New(r.client, r.app, redisstore.Options{Timeout: redisTimeout, Bytes: maxRedisValue})
}

func (r redisServer) String() string {
	return escape(fmt.Sprintf("Redis at %s, app %s", r.host, r.app))
}
