// Package memory is a store that is private to one process. It works on every
// operating system, and under the clock of testing/synctest.
package memory

import (
	"cmp"
	"fmt"

	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/mapping"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store"
)

// Options sets the store's limits. The zero value gives the defaults.
type Options struct {
	// MaxItems is the most entries. The default is 10,000.
	MaxItems int

	// Size is the ceiling on memory in bytes, which lies outside the Go heap
	// and is taken only as it is used. The default is 64 MiB. A value may take
	// a 32nd of it, or 1 MiB if that is more, but never over an eighth.
	Size int64
}

// Store implements store.Store.
type Store struct {
	engine
	shortcuts
}

// The aliases keep the embedded fields unexported.
type (
	engine    = store.Store
	shortcuts = direct.Handle
)

// New returns an empty store.
func New(o Options) (*Store, error) {
	if o.MaxItems < 0 {
		return nil, fmt.Errorf("memory: option MaxItems is %d; it must not be negative", o.MaxItems)
	}
	size := cmp.Or(o.Size, 64<<20)
	header, err := table.Plan(table.Limits{
		Size:  size,
		Rows:  int(min(int64(cmp.Or(o.MaxItems, 10_000)), size/table.BytesPerRow)),
		Bytes: max(table.DefaultBytes(size), int(min(size/32, table.MaxValue))),
	})
	if err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	m, err := mapping.Private(int(header.Size))
	if err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	t := table.Create(m, header, table.Config{BytesOption: "memory.Options.Size"})
	s := &Store{engine: t}
	s.shortcuts = direct.ToTable(s, t)
	return s, nil
}
