//go:build linux || darwin

package shm_test

import (
	"errors"
	"strconv"
	"testing"

	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/storetest"
)

func TestOnlyA64BitProgramCanOpenATable(t *testing.T) {
	s, err := shm.Open("test", shm.Options{Dir: t.TempDir()})
	if err == nil {
		defer s.Close()
	}
	if errors.Is(err, errors.ErrUnsupported) != (strconv.IntSize < 64) {
		t.Errorf("with %d bits: %v", strconv.IntSize, err)
	}
}

func TestConformance(t *testing.T) {
	if strconv.IntSize < 64 {
		t.Skip("shared tables need a 64-bit program")
	}
	storetest.Run(t, storetest.Backend{TooLarge: 1<<20 + 1, New: func(t *testing.T) func() store.Store {
		o := shm.Options{Dir: t.TempDir()}
		open := func() *shm.Store {
			s, err := shm.Open("test", o)
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		checker := open()
		t.Cleanup(func() {
			if err := checker.Check(); err != nil {
				t.Error(err)
			}
			_ = checker.Close()
		})
		return func() store.Store { return open() }
	}})
}
