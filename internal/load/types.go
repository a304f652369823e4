package load

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/flight"
	"github.com/larder/larder/store"
)

// Config is what the loads of one cache have in common.
type Config struct {
	LockWait    time.Duration
	LoadTimeout time.Duration
	Counters    *store.Counters
	Background  *Background

	// Report hears the errors that have no caller to return to.
	Report func(op string, key store.Key, err error)
}

// Group is one process's loads on one store.
type Group struct {
	Config
	Store *entry.Store

	leaseTerm time.Duration // from the store's traits
	seed      maphash.Seed
	flights   flight.List[store.Key, progress]
	unguarded atomic.Int64 // flights with no lease to go by; while 0, writes need not look
	sightings sightings
}

// NewGroup returns the group for a store.
func NewGroup(s store.Store, c Config) *Group {
	return &Group{Config: c, Store: entry.NewStore(s), leaseTerm: s.Traits().LeaseTerm, seed: maphash.MakeSeed()}
}

// Call is what one call of the cache asks of its loads, through all their rounds.
type Call struct {
	Op       string        // its name in errors
	Tags     []string      // for every result
	LateTags bool          // a result may bring tags of its own
	TTL      time.Duration // about how long the results will be kept
	Pinned   bool          // the results are an interval's

	Timeout time.Duration // in place of LoadTimeout, if it is not 0
	Detach  bool          // the load may outlive its caller
	Recover bool          // the loader cannot harm its caller, which Detach implies; see recovering

	// StoreErr is why the caller's lookup failed. The store is not asked again.
	StoreErr error

	// StillDue, if it is not nil, is asked once the leases are held. If it says
	// no, they are given back and nothing is loaded.
	StillDue func(ctx context.Context) bool

	// OnRun, if it is not nil, hears how the loader did, while the key's lease still
	// stands. It is called once more if the result then cannot be stored.
	OnRun func(ctx context.Context, s *entry.Store, key store.Key, took time.Duration, err error)

	waitUntil time.Time // when waiting for other processes ends; set by the first wait
	rounds    int
	lastOp    *Op
}

// spareOps holds Ops that are zero.
var spareOps = sync.Pool{New: func() any { return new(Op) }}

func (c *Call) newOp() *Op {
	c.rounds++
	c.lastOp = spareOps.Get().(*Op)
	return c.lastOp
}

// Recycle ends a call for one key, and reports whether its memory and its Result's
// may be used again. They may not if a waiter, a renewal or a detached loader
// can still read them.
func (c *Call) Recycle() bool {
	op := c.lastOp
	if c.rounds != 1 || c.Detach || op.stopRenewal != nil || op.oneFlight.WasShared() {
		return false
	}
	*op = Op{}
	spareOps.Put(op)
	return true
}

// Waited reports whether the call has waited for another's load.
func (c *Call) Waited() bool { return !c.waitUntil.IsZero() }

// Key is a key that a call has to load. Pass the same Key to each round.
type Key struct {
	store.Key
	Seen uint64 // the version of an entry that is of no use, or 0
	Base uint64 // for a variant, the lineage of the key's own entry

	// Refresh says that the caller can do without the result, as when it has a value
	// already. It then loads only if it wins the lease at once, and waits for nobody.
	Refresh bool

	// Alone says that results are not being shared. The caller then loads for
	// itself and waits for nobody. It stores its result if it won the lease.
	Alone bool

	flight   *attempt
	mode     joinMode
	loading  bool      // it was among the Names of the last round
	result   *Result   // of a flight that the caller shared
	waitedOn store.Key // the key, once the caller has waited for a flight of it
	outraced int       // times that the store had an entry which a lookup then did not find
}

// Result returns what came of the last round. Call it only if Load succeeded.
func (k *Key) Result() *Result {
	if k.loading {
		return k.flight.Data.result
	}
	return cmp.Or(k.result, &noResult)
}

var noResult Result

// Ran reports whether the caller's own loader was asked for the key in the last round.
func (k *Key) Ran() bool { return k.loading }

// StoreErr returns why the store failed the flight that the caller led, if it did.
func (k *Key) StoreErr() error {
	if k.mode != lead {
		return nil
	}
	return k.flight.Data.storeErr
}

// Loader returns a Result for each name, in order.
type Loader interface {
	Load(ctx context.Context, names []string) ([]Result, error)
}

// Outcome says how the load of one key ended.
type Outcome uint8

// The outcomes.
const (
	Retry      Outcome = iota // nothing came of it, so look the key up again
	Loaded                    // there is a value for everybody
	Absent                    // the origin has no such thing; with a TTL, that is remembered
	Private                   // the value, or else Err, is for the loader's caller only, and the old one goes
	Unstorable                // likewise, but Err says why, and the old value stays
	Failed                    // the loader returned Err
)

// Result is what a loader gave for one key.
type Result struct {
	Outcome Outcome
	Format  store.Format
	Value   []byte // encoded; its spare capacity is the protocol's to use
	TTL     time.Duration
	Fresh   time.Duration // for Flexible, the part of TTL before the value is stale
	Tags    []string      // beyond the call's
	Err     error

	// Original points to the loader's value as it was, if it gave one.
	Original any
}

var errOwnKey = errors.New("a load asked for the key that it is loading")

// Interrupted is why a caller stopped, as opposed to a loader's error.
type Interrupted struct{ Cause error }

func (i Interrupted) Error() string { return i.Cause.Error() }
func (i Interrupted) Unwrap() error { return i.Cause }

func (g *Group) interruption(ctx context.Context) error {
	if g.Background.Closed() {
		return Interrupted{store.ErrClosed}
	}
	if err := ctx.Err(); err != nil {
		return Interrupted{err}
	}
	return nil
}

// attempt is a flight of this package.
type attempt = flight.Flight[store.Key, progress]

// progress is the state of a flight.
type progress struct {
	op *Op // the leader's; its tags are set before token is

	// token is the lease that the flight holds or is blocked by. While that lease
	// stands, nobody has written the key.
	token atomic.Uint64

	// unguarded is set if there is no lease to go by. Then only this process's
	// own writes can void the flight, which they do by taking it off the list.
	unguarded atomic.Bool

	base   uint64  // the Key's Base
	result *Result // for the waiters, once the flight has finished

	// Only the leader uses these.
	key      *Key
	state    state
	took     time.Duration
	storeErr error

	// These are from lineageToKeep.
	lineage     uint64
	lineageTags []entry.Tag
}

type state uint8

const (
	started   state = iota
	leased          // it holds the lease, and may store
	blocked         // another process holds the lease
	noLease         // it loads, but stores nothing and releases nothing
	committed       // its write has ended the lease
	finished
)
