// Package storetest is the conformance suite that every store runs.
//
// It has two groups of tests. Those in "contract" call each method of
// [store.Store] directly, and say which rule a store breaks. Those in "cache"
// use the store through a larder.Cache, and check what users are promised.
//
// A test is a method of contractTests or cacheTests whose name starts with
// "Test". Each gets empty storage of its own.
package storetest

import (
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/larder/larder/store"
)

// Backend describes a kind of store.
type Backend struct {
	// New makes empty storage, and returns a function that opens a store on it
	// as one more worker would. The suite closes those stores. Every worker
	// must see a write at once, and a value of 1 MiB must fit. Several tests
	// call New at the same time.
	New func(t *testing.T) (open func() store.Store)

	// TooLarge is the size of a value that the store refuses.
	TooLarge int

	// Private says that open returns the same store each time.
	Private bool
}

// Run runs the suite.
func Run(t *testing.T, b Backend) {
	t.Run("contract", func(t *testing.T) { runMethods(t, b, newContractTests) })
	t.Run("cache", func(t *testing.T) { runMethods(t, b, newCacheTests) })
}

// testsAtOnce is more than t.Parallel allows on a small machine, because most
// of the suite's time is spent waiting for something to expire.
const testsAtOnce = 6

// runMethods runs each test method of T as a subtest, on a receiver of its own.
func runMethods[T any](t *testing.T, b Backend, newReceiver func(*harness) T) {
	var running sync.WaitGroup
	slots := make(chan struct{}, testsAtOnce)
	for method := range reflect.TypeFor[T]().Methods() {
		name, isTest := strings.CutPrefix(method.Name, "Test")
		if !isTest {
			continue
		}
		test := method.Func.Interface().(func(T))
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) { test(newReceiver(newHarness(t, b))) })
		})
	}
	running.Wait()
}
