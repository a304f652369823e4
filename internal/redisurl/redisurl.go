// Package redisurl turns a URL into a Redis client, for the programs that are
// configured with one. It accepts what go-redis does, and also the forms that
// redis-cli and hosting services use:
//
//	redis://USER:PASSWORD@HOST:PORT/DB?app=NAME     also rediss, valkey, valkeys and unix
//	redis://PASSWORD@HOST:PORT?app=NAME
//	redis://HOST:PORT?cluster=true&app=NAME
//	redis://:PASSWORD@SENTINEL:PORT?master_name=NAME&app=NAME
package redisurl

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// ErrInvalid stands for the parsers' own errors, which quote parts of the URL.
// In a malformed URL, any part may be the password.
var ErrInvalid = errors.New("not a Redis URL; write redis://USER:PASSWORD@HOST:PORT/DB?app=NAME, " +
	"with known options only and the password percent-encoded")

// Server is what a URL names.
type Server struct {
	Client  redis.UniversalClient // not yet connected, and the caller's to close
	App     string                // the app parameter, or ""
	Address string                // the host, port and path, with no credentials

	Evictable bool // it has evictable=true, for redisstore.Options
}

// Parse returns the server that a URL names, or ErrInvalid.
func Parse(text string) (Server, error) {
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" {
		return Server{}, ErrInvalid
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Server{}, ErrInvalid
	}
	switch u.Scheme {
	case "valkey":
		u.Scheme = "redis"
	case "valkeys":
		u.Scheme = "rediss"
	}
	// As for redis-cli, a single word before the "@" is a password.
	if _, hasPassword := u.User.Password(); u.User != nil && !hasPassword {
		u.User = url.UserPassword("", u.User.Username())
	}
	app := remove(query, "app")
	evictable, err := strconv.ParseBool(cmp.Or(remove(query, "evictable"), "false"))
	if err != nil {
		return Server{}, ErrInvalid
	}
	client, err := newClient(u, query)
	if err != nil {
		return Server{}, ErrInvalid
	}
	return Server{Client: client, App: app, Address: u.Host + u.Path, Evictable: evictable}, nil
}

func newClient(u *url.URL, query url.Values) (redis.UniversalClient, error) {
	if query.Has("master_name") {
		return newFailoverClient(u, query)
	}
	if query.Get("cluster") == "true" {
		query.Del("cluster")
		options, err := redis.ParseClusterURL(withQuery(u, query))
		if err != nil {
			return nil, err
		}
		return redis.NewClusterClient(options), nil
	}
	options, err := redis.ParseURL(withQuery(u, query))
	if err != nil {
		return nil, err
	}
	return redis.NewClient(options), nil
}

// newFailoverClient gives the credentials before the "@" to both the Sentinels
// and the master, where go-redis gives them to the Sentinels alone. A server
// that needs no password accepts any. The password parameter overrides them for
// the master, and sentinel_password for the Sentinels.
func newFailoverClient(u *url.URL, query url.Values) (redis.UniversalClient, error) {
	sentinelsDiffer := query.Has("sentinel_password")
	sentinelUsername := remove(query, "sentinel_username")
	sentinelPassword := remove(query, "sentinel_password")
	options, err := redis.ParseFailoverURL(withQuery(u, query))
	if err != nil {
		return nil, err
	}
	if !query.Has("password") {
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
	}
	if sentinelsDiffer {
		options.SentinelUsername, options.SentinelPassword = sentinelUsername, sentinelPassword
	}
	return redis.NewFailoverClient(options), nil
}

// remove returns a parameter of ours, which go-redis would refuse as unknown.
func remove(query url.Values, name string) string {
	value := query.Get(name)
	query.Del(name)
	return value
}

func withQuery(u *url.URL, query url.Values) string {
	changed := *u
	changed.RawQuery = query.Encode()
	return changed.String()
}
