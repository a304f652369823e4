//go:build linux || darwin

package larder_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

func Example() {
	table, err := shm.Open("myapp", shm.Options{}) // every worker opens the same name
	if err != nil {
		log.Fatal(err)
	}
	cache, _ := larder.New(table, larder.Options{}) // only bad options fail
	defer cache.Close()

	type Plan struct{ Seats int }
	plan, err := larder.Remember(context.Background(), cache, "plan:42", 5*time.Minute,
		func(context.Context) (Plan, error) { return Plan{Seats: 20}, nil }) // one worker runs this
	fmt.Println(plan.Seats, err)
	// Output: 20 <nil>
}
