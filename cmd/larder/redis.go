package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/larder/larder/internal/redisurl"
	"github.com/larder/larder/store/redisstore"
)

// redisTimeout is longer than a service's, since every call here is cold.
const redisTimeout = 5 * time.Second

// openRedis returns a connection whose Cache is yet to be made.
func openRedis(url string) (*connection, error) {
	logging.Disable() // the client would repeat each error on its own lines
	server, err := redisurl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("--store or LARDER_STORE is not shm://NAME, and %w", err)
	}
	if server.App == "" {
		server.Client.Close()
		return nil, errors.New("the Redis URL names no app; add ?app=NAME, with the name that the service gives redisstore.New")
	}
	s, err := redisstore.New(server.Client, server.App, redisstore.Options{Timeout: redisTimeout, Evictable: server.Evictable})
	if err != nil {
		server.Client.Close()
		return nil, err
	}
	name := escape(fmt.Sprintf("Redis at %s, app %s", server.Address, server.App))
	return &connection{store: s, client: server.Client, name: name}, nil
}
