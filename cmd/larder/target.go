package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/origin"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
)

const (
	tableScheme  = "shm://"
	defaultStore = tableScheme + "default"
)

// target is the store and scope that the global flags name.
type target struct {
	url   string // may hold a password, so it is never printed
	dir   string
	scope []string
}

func newTarget(root *cobra.Command) *target {
	t, flags := new(target), root.PersistentFlags()
	flags.StringVar(&t.url, "store", "", "the store's `URL`: shm://NAME or redis://HOST:PORT/DB?app=NAME (default $LARDER_STORE, or "+defaultStore+")")
	flags.StringVar(&t.dir, "dir", "", "the `directory` of the tables (default $LARDER_DIR, or the system's)")
	flags.StringArrayVar(&t.scope, "scope", nil, "one `part` of a scope; repeat it to nest, as in --scope tenant --scope 42")
	// These are not the flags' defaults, which help would print.
	t.url, t.dir = cmp.Or(os.Getenv("LARDER_STORE"), defaultStore), os.Getenv("LARDER_DIR")
	return t
}

// access is what a command does to its store.
type access int

const (
	readOnly  access = iota // never makes, resets, changes or keeps alive a table
	readWrite               // joins a table, and makes the default one
)

// connection is a cache on the target's store, in its scope.
type connection struct {
	*larder.Cache
	store  store.Store
	table  *shm.Store // the store if it is a table, or else nil
	client io.Closer  // the Redis client, or nil on a table
	name   string     // describes the store, with no password
}

// maxValue returns the most bytes that the store takes in a value.
func (c *connection) maxValue() int { return c.store.Traits().MaxValue }

// noTimeout turns off the cache's limits on a load. With the defaults, a slow
// command would lose its lease and be run again by those who wait for it.
const noTimeout = 10 * 365 * 24 * time.Hour

// use calls f with a connection, and closes it afterwards.
func (t *target) use(a access, f func(*connection) error) error {
	c, err := t.open(a)
	if err != nil {
		return err
	}
	if c.client != nil {
		defer c.client.Close()
	}
	// Early refresh is off, so that a command runs only once its output has expired.
	cache, err := larder.New(c.store, larder.Options{LockWait: noTimeout, LoadTimeout: noTimeout, Beta: -1, OnError: warn})
	if err != nil {
		return errors.Join(err, c.store.Close())
	}
	c.Cache = cache.Scope(t.scope...)
	if a == readWrite {
		err = c.checkNotTiered()
	}
	if err == nil {
		err = f(c)
	}
	return cmp.Or(err, cache.Close())
}

// open returns a connection whose Cache is yet to be made.
func (t *target) open(a access) (*connection, error) {
	name, isTable := strings.CutPrefix(t.url, tableScheme)
	if !isTable {
		return openRedis(t.url)
	}
	table, err := t.openTable(name, a)
	if err != nil {
		return nil, err
	}
	return &connection{store: table, table: table, name: t.url}, nil
}

func (t *target) openTable(name string, a access) (*shm.Store, error) {
	open := shm.Join
	switch {
	case a == readOnly:
		open = shm.Observe
	case t.url == defaultStore:
		return shm.Open(name, shm.Options{Dir: t.dir, Keep: true})
	}
	table, err := open(name, shm.Options{Dir: t.dir})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missingTable(t.url)
	}
	return table, err
}

// checkNotTiered fails on a table that holds a tiered service's copies. The
// service's entries and locks are in Redis, where nothing done here would reach.
func (c *connection) checkNotTiered() error {
	if c.table == nil {
		return nil
	}
	url, tiered, err := origin.Of(context.Background(), c.table)
	if err != nil || !tiered {
		return err
	}
	return fmt.Errorf("%s only holds copies for a tiered service, whose entries are in Redis; use --store '%s'",
		c.name, cmp.Or(url, "redis://HOST:PORT/DB?app=NAME"))
}

// warnIfTiered explains why a service's entries were not found in its table.
func (c *connection) warnIfTiered() {
	if err := c.checkNotTiered(); err != nil {
		warn(err)
	}
}

// tableName is for the commands that have no meaning on Redis.
func (t *target) tableName(cmd *cobra.Command) (string, error) {
	name, isTable := strings.CutPrefix(t.url, tableScheme)
	if !isTable {
		return "", fmt.Errorf("%s works only on a table; give --store shm://NAME", cmd.Name())
	}
	return name, nil
}

// missingTable is the URL of a table that is not there to use.
type missingTable string

func (url missingTable) Error() string {
	return fmt.Sprintf("no live table %[1]s; see 'larder list', start its service, or run 'larder create --store %[1]s'", string(url))
}

// errNoDefaultTable means that nothing has made the default table yet, so it reads as
// an empty one.
const errNoDefaultTable = missingTable(defaultStore)
