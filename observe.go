package larder

import (
	"context"
	"fmt"
	"time"

	"github.com/larder/larder/internal/cpu"
)

// Event describes one call of the cache to Options.Observe.
type Event struct {
	Op   string // the call in lower case: "get", "remember", "remember many", ...
	Name string // from Named
	Key  string // empty for a call on several keys

	// Scope is shared between events, so it must not be changed.
	Scope []string

	Outcome  Outcome
	Start    time.Time
	Duration time.Duration
	Err      error // what the call returned
}

// Outcome says where a call's answer came from. A batch has the last in this
// list that any of its keys had, except that Loaded outranks Waited.
type Outcome uint8

// The outcomes.
const (
	Hit    Outcome = iota // the cache had the answer, which may be a remembered ErrNotFound
	Stale                 // Flexible returned an old value
	Miss                  // there was no value, and the call neither loaded nor waited
	Loaded                // the call ran its loader
	Waited                // the call waited for another's load
	Done                  // the call was not a read
)

// String returns the outcome's name in lower case.
func (o Outcome) String() string {
	if names := [...]string{"hit", "stale", "miss", "loaded", "waited", "done"}; int(o) < len(names) {
		return names[o]
	}
	return fmt.Sprintf("Outcome(%d)", uint8(o))
}

// and returns the outcome of a batch in which both occurred.
func (o Outcome) and(other Outcome) Outcome {
	if o == Loaded || other == Loaded {
		return Loaded
	}
	return max(o, other)
}

func hitOrMiss(found bool) Outcome {
	if found {
		return Hit
	}
	return Miss
}

// Named returns a view of the same keys whose events carry the name, so that
// each use of a cache can have its own hit rate.
func (c *Cache) Named(name string) *Cache {
	view := *c
	view.isView, view.name = true, name
	return &view
}

// startTime begins a call. It reads the clock only if somebody observes.
func (c *core) startTime() (start cpu.Moment) {
	if c.observer != nil {
		start = cpu.Now()
	}
	return start
}

// observe ends a call, and returns err.
func (c *Cache) observe(ctx context.Context, start cpu.Moment, op, key string, outcome Outcome, err error) error {
	if c.observer != nil {
		c.emit(ctx, start, op, key, outcome, err)
	}
	return err
}

// observeHit is observe for a hit. As a statement of its own, it spares the value
// that is returned a second copy.
func (c *Cache) observeHit(ctx context.Context, start cpu.Moment, op, key string) {
	if c.observer != nil {
		c.emit(ctx, start, op, key, Hit, nil)
	}
}

// emit is apart from observe so that the compiler inlines that.
func (c *Cache) emit(ctx context.Context, start cpu.Moment, op, key string, outcome Outcome, err error) {
	took := start.Elapsed()
	c.observer(ctx, Event{Op: op, Name: c.name, Key: key, Scope: c.parts, Outcome: outcome, Start: start.Time(), Duration: took, Err: err})
}

// finish is observe for a call whose error does not yet name its operation and key.
func (c *Cache) finish(ctx context.Context, start cpu.Moment, op, key string, outcome Outcome, err error) error {
	if err != nil {
		err = c.fail(op, key, err)
	}
	return c.observe(ctx, start, op, key, outcome, err)
}

// only returns the name for an event or an error, if there is just one.
func only(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return ""
}
