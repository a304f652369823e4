package recipes_test

import (
	"context"
	"log"

	"github.com/larder/larder"
)

var ctx = context.Background()

// newCache returns a cache in this process's memory.
func newCache() *larder.Cache {
	cache, err := larder.New(nil, larder.Options{})
	check(err)
	return cache
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
