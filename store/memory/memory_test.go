package memory_test

import (
	"testing"

	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
	"github.com/larder/larder/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, storetest.Backend{Private: true, TooLarge: 2<<20 + 1, New: func(t *testing.T) func() store.Store {
		s, err := memory.New(memory.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return func() store.Store { return s }
	}})
}
