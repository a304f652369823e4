//go:build linux || darwin

package shm_test

import (
	"testing"

	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/storetest"
)

func TestConformance(t *testing.T) {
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
