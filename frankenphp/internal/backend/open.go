// Package backend is the extension without its C: it opens caches and maps
// Laravel's keys, values and locks to Larder's.
//
// Strings that its callers pass lie in PHP's memory, and are valid only during
// the call. This package copies each before the cache can keep it.
package backend

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/external"
	"github.com/larder/larder/internal/redisurl"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/tiered"
)

// ctx is every call's context. PHP has none, and the store bounds its own calls.
var ctx = context.Background()

// config is a store's part of Laravel's config/cache.php.
type config struct {
	Name        string  `json:"name"`
	Dir         string  `json:"dir"`
	Keep        bool    `json:"keep"`
	Size        size    `json:"size"`
	Rows        size    `json:"rows"`
	Bytes       size    `json:"bytes"`
	Redis       string  `json:"redis"`
	MaxStale    Seconds `json:"max_stale"`
	LockWait    Seconds `json:"lock_wait"`
	LoadTimeout Seconds `json:"load_timeout"`
}

// unquoted returns a JSON number or string as text, since Laravel's env() returns
// numbers as strings. A null or an empty string gives "0", which is the default.
func unquoted(value []byte) string {
	text := strings.Trim(string(value), `"`)
	if text == "null" || text == "" {
		return "0"
	}
	return text
}

// size is a number, or text such as "64MiB".
type size int64

func (s *size) UnmarshalJSON(text []byte) error {
	n, err := humanize.ParseBytes(unquoted(text))
	// The parser drops commas, and would read 1,5GB as 15GB.
	if err != nil || n > math.MaxInt64 || slices.Contains(text, ',') {
		return fmt.Errorf("%s is not a size, such as 1000 or \"64MiB\"", text)
	}
	*s = size(n)
	return nil
}

// Seconds is a duration as PHP gives it. Infinity is larder.Forever.
type Seconds float64

// UnmarshalJSON implements json.Unmarshaler.
func (s *Seconds) UnmarshalJSON(text []byte) error {
	n, err := strconv.ParseFloat(unquoted(text), 64)
	if err != nil {
		return fmt.Errorf("%s is not a number of seconds", text)
	}
	*s = Seconds(n)
	return nil
}

func (s Seconds) duration() time.Duration {
	if float64(s) >= larder.Forever.Seconds() {
		return larder.Forever
	}
	return time.Duration(float64(s) * float64(time.Second))
}

// Cache is one configured cache, which all of a process's PHP threads share.
type Cache struct {
	cache    *larder.Cache
	external external.Cache
	store    store.Store           // for locks, which have owners here
	client   redis.UniversalClient // nil unless the store is tiered
	nextRuns sync.Map              // intervalID to the time.Time before which no run is due
}

// Open opens the cache that a JSON object describes.
func Open(description string) (*Cache, error) {
	var o config
	decoder := json.NewDecoder(strings.NewReader(description))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&o); err != nil {
		return nil, fmt.Errorf("larder: the store's configuration: %w", err)
	}
	table, err := shm.Open(o.Name, shm.Options{Size: int64(o.Size), Rows: int(o.Rows), Bytes: int(o.Bytes), Dir: o.Dir, Keep: o.Keep})
	if err != nil {
		return nil, fmt.Errorf("larder: %w", err)
	}
	c := &Cache{store: table}
	if o.Redis != "" {
		err = c.addRedis(o)
	}
	if err == nil {
		c.cache, err = larder.New(c.store, larder.Options{LockWait: o.LockWait.duration(), LoadTimeout: o.LoadTimeout.duration(), OnError: logError})
	}
	if err != nil {
		return nil, errors.Join(err, c.store.Close(), c.closeClient())
	}
	c.external = external.Of(c.cache)
	return c, nil
}

// addRedis puts Redis behind the table.
func (c *Cache) addRedis(o config) error {
	server, err := redisurl.Parse(o.Redis)
	if err != nil {
		return fmt.Errorf("larder: the store's redis option: %w", err)
	}
	c.client = server.Client
	far, err := redisstore.New(c.client, cmp.Or(server.App, o.Name), redisstore.Options{Bytes: int(o.Bytes), Evictable: server.Evictable})
	if err != nil {
		return err
	}
	both, err := tiered.New(c.store, far, tiered.Options{MaxStale: o.MaxStale.duration()})
	if err != nil {
		return errors.Join(err, far.Close())
	}
	c.store = both
	return nil
}

// logError leaves a PHP loader's failure to Laravel's exception handler.
func logError(err error) {
	if _, known := errors.AsType[external.Failure](err); !known {
		slog.Error("larder", "error", err)
	}
}

// Close closes the cache and its store.
func (c *Cache) Close() error { return errors.Join(c.cache.Close(), c.closeClient()) }

func (c *Cache) closeClient() error {
	if c.client == nil {
		return nil
	}
	return c.client.Close()
}
