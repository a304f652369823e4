package metrics_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/larder/larder"
	"github.com/larder/larder/metrics"
)

func ExampleNewCollector() {
	cache, err := larder.New(nil, larder.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(cache))

	printLines(registry, "larder_up")
	// Output: larder_up 1
}

func ExampleNewCalls() {
	registry := prometheus.NewRegistry()

	calls := metrics.NewCalls()
	cache, err := larder.New(nil, larder.Options{Observe: calls.Observe})
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()
	registry.MustRegister(calls, metrics.NewCollector(cache))

	plans := cache.Named("plans")
	loadPlan := func(context.Context) (string, error) { return "team", nil }
	for range 3 {
		if _, err := larder.Remember(context.Background(), plans, "42", time.Hour, loadPlan); err != nil {
			fmt.Println(err)
		}
	}
	printLines(registry, "larder_calls_total")
	// Output:
	// larder_calls_total{name="plans",op="remember",outcome="hit"} 2
	// larder_calls_total{name="plans",op="remember",outcome="loaded"} 1
}

// printLines prints the lines of a scrape that start with prefix.
func printLines(registry *prometheus.Registry, prefix string) {
	for line := range strings.Lines(scrape(registry)) {
		if strings.HasPrefix(line, prefix) {
			fmt.Print(line)
		}
	}
}
