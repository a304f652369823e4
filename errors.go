package larder

import (
	"errors"
	"fmt"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/store"
)

// Errors to test for with errors.Is. A loader's own error is returned as it is.
var (
	// ErrInvalidKey means that a key, tag or lock name is empty or too long.
	ErrInvalidKey = errors.New("invalid key")

	// ErrInvalidTTL means that a duration is under 1 ms, or a lock's is Forever.
	ErrInvalidTTL = errors.New("invalid duration")

	// ErrUnsupportedValue means that part of a value would be lost in the cache.
	ErrUnsupportedValue = codec.ErrUnsupported

	// ErrValueTooLarge means that an encoded value is over the store's limit.
	ErrValueTooLarge = store.ErrValueTooLarge

	// ErrWrongType means that the stored value cannot be read as the type asked for.
	ErrWrongType = store.ErrWrongType

	// ErrOverflow means that an increment would leave the range of int64.
	ErrOverflow = store.ErrOverflow

	// ErrFull means that there is no room for something that is never evicted.
	ErrFull = store.ErrFull

	// ErrUnavailable means that the store did not answer in time. A write that
	// gets it may or may not have happened.
	ErrUnavailable = store.ErrUnavailable

	// ErrLocked means that someone else holds the lock.
	ErrLocked = errors.New("lock is held")

	// ErrLockLost means that the lock expired, or was released already.
	ErrLockLost = errors.New("lock was lost")

	// ErrClosed means that the cache is closed.
	ErrClosed = store.ErrClosed
)

var (
	errOwnKey = errors.New("a load asked for the key that it is loading")
	errGoexit = errors.New("the loader called runtime.Goexit")
)

// isMismatch tells an entry that is of no use from a store that failed.
func isMismatch(err error) bool { return errors.Is(err, ErrWrongType) }

// fail counts an error and names its operation and key. It passes nil through.
func (c *Cache) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, ErrLocked) {
		c.count(store.Failure)
	}
	return c.explain(op, name, err)
}

func (c *Cache) explain(op, name string, err error) error {
	if name != "" {
		op += fmt.Sprintf(" %.100q", name)
	}
	if c.scope != "" {
		op += fmt.Sprintf(" in scope %.100q", c.scope.Parts())
	}
	return fmt.Errorf("larder: %s: %w", op, err)
}

// report gives OnError an error that has no caller to return to.
func (c *Cache) report(op, name string, err error) {
	if err != nil && c.life.Err() == nil {
		c.options.OnError(c.fail(op, name, err))
	}
}

func (c *Cache) validName(name string) bool { return name != "" && len(name) <= c.maxName }

func (c *Cache) checkNames(names ...string) error {
	for _, name := range names {
		switch {
		case c.validName(name):
		case name == "":
			return fmt.Errorf("%w: it is empty", ErrInvalidKey)
		case c.depth > store.MaxDepth:
			return fmt.Errorf("%w: its scope has %d parts and the limit is %d", ErrInvalidKey, c.depth, store.MaxDepth)
		default:
			return fmt.Errorf("%w: it has %d bytes with its scope and the limit is %d",
				ErrInvalidKey, len(name)+store.MaxKey-c.maxName, store.MaxKey)
		}
	}
	return nil
}

// checkScope refuses a scope that leaves no room for any key.
func (c *Cache) checkScope() error { return c.checkNames("-") }

func checkDuration(what string, d time.Duration) error {
	switch {
	case d >= time.Millisecond:
		return nil
	case d > 0:
		return fmt.Errorf("%w: %s is %v, which is under 1ms; did you mean %d*time.Second?", ErrInvalidTTL, what, d, d)
	default:
		return fmt.Errorf("%w: %s is %v; it must be at least 1ms, and for no end it is larder.Forever", ErrInvalidTTL, what, d)
	}
}
