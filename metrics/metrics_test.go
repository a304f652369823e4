package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/larder/larder"
	"github.com/larder/larder/metrics"
)

func newCache(t *testing.T) *larder.Cache {
	t.Helper()
	c, err := larder.New(nil, larder.Options{OnError: func(error) {}})
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func scrape(registry *prometheus.Registry) string {
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	return reply.Body.String()
}

// expect checks that a collector's metrics are consistent, follow Prometheus's
// conventions and have the lines. It returns all of their text.
func expect(t *testing.T, c prometheus.Collector, lines ...string) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(c))
	text := scrape(registry)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("no line %s in:\n%s", line, text)
		}
	}
	problems, err := testutil.GatherAndLint(registry)
	must(t, err)
	if len(problems) > 0 {
		t.Errorf("the metrics break Prometheus's conventions: %v", problems)
	}
	return text
}

func TestCountsFollowTheCache(t *testing.T) {
	c := newCache(t)
	must(t, larder.Set(t.Context(), c, "a", 1, time.Hour))
	for _, key := range []string{"a", "a", "b"} {
		_, _, err := larder.Get[int](t.Context(), c, key)
		must(t, err)
	}
	expect(t, metrics.NewCollector(c), "larder_up 1", "larder_hits_total 2", "larder_misses_total 1", "larder_writes_total 1",
		"larder_entries 1", "larder_max_entries 10000")
}

func TestAStoreThatDoesNotAnswerIsDown(t *testing.T) {
	c := newCache(t)
	must(t, c.Close())
	expect(t, metrics.NewCollector(c), "larder_up 0")
}

func TestIntervalsOfAnyNameHaveTheirOwnSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t)
		register := func(c *larder.Cache, key string, failure error) {
			_, err := larder.Interval(c, key, time.Minute, func(context.Context) (int, error) { return 1, failure })
			must(t, err)
		}
		register(c, "\xff", errors.New("down"))
		register(c.Scope("a", "b"), "rates", nil)
		register(c.Scope("a/b"), "rates", nil)
		synctest.Wait()
		expect(t, metrics.NewCollector(c),
			`larder_interval_failing{key="\\xff",scope=""} 1`,
			`larder_interval_failing{key="rates",scope="/a/b"} 0`,
			`larder_interval_period_seconds{key="rates",scope="/a\\/b"} 60`,
			`larder_interval_last_run_timestamp_seconds{key="rates",scope="/a/b"} 9.466848e+08`)
	})
}
