package larder_test

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder"
)

func TestAddSucceedsThoughTheRememberedMissInItsWayVanishes(t *testing.T) {
	inPair(t, func(p *pair) {
		_, err := larder.Remember(p.ctx, p.a, "k", time.Hour, failingAfter(0, larder.ErrNotFound), larder.MissTTL(time.Second))
		wantError(p, err, larder.ErrNotFound)
		p.faults.before(func(context.Context) error {
			time.Sleep(time.Second)
			return nil
		}, "Peek")
		added, err := larder.Add(p.ctx, p.b, "k", "v", time.Hour)
		must(p, err)
		wantEqual(p, added, true)
	})
}

func TestAWriteNeitherChangesNorKeepsItsCallersBytes(t *testing.T) {
	inPair(t, func(p *pair) {
		whole := []byte("value, and what follows it in the caller's buffer")
		before := string(whole)
		must(p, larder.Set(p.ctx, p.a, "set", whole[:5], time.Hour, larder.Tags("t")))
		_, err := larder.Remember(p.ctx, p.a, "loaded", time.Hour, func(context.Context) ([]byte, error) { return whole[:5], nil }, larder.Tags("t"))
		must(p, err)
		must(p, larder.Set(p.ctx, p.a, "other", "text", time.Hour))
		wantEqual(p, string(whole), before)
	})
}

func TestAHugeValueIsRefusedBeforeItIsAllEncoded(t *testing.T) {
	c := openOn(t, newMemory(t, 100), larder.Options{})
	gigabyte, raw := slices.Repeat([]string{strings.Repeat("v", 1<<20)}, 1000), make([]byte, 400<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	wantError(t, larder.Set(t.Context(), c, "k", gigabyte, time.Hour), larder.ErrValueTooLarge)
	wantError(t, larder.Set(t.Context(), c, "k", raw, time.Hour, larder.Tags("t")), larder.ErrValueTooLarge)
	runtime.ReadMemStats(&after)
	wantBetween(t, "the megabytes allocated", int(after.TotalAlloc-before.TotalAlloc)>>20, 0, 300)
}
