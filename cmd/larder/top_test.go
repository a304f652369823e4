//go:build linux || darwin

package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
)

func TestTopFollowsATable(t *testing.T) {
	ctx, table := t.Context(), &target{url: defaultStore, dir: t.TempDir()}
	m := &top{ctx: ctx, target: table}
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	clock := time.Now()
	expect := func(texts ...string) {
		t.Helper()
		s := takeSample(ctx, table)
		clock = clock.Add(2 * time.Second)
		s.at = clock
		m.Update(s)
		m.Update(m.nextScan(0)())
		for _, text := range texts {
			if screen := m.View().Content; !strings.Contains(screen, text) {
				t.Errorf("no %q in:\n%s", text, screen)
			}
		}
	}
	expect("no live table")
	err := table.use(readWrite, func(c *connection) error {
		expect("measuring")
		_, lockErr := c.TryLock(ctx, "deploy\x1b[2J", time.Hour)
		err := errors.Join(lockErr, larder.Set(ctx, c.Cache, "a", 1, time.Hour), c.Delete(ctx, "b"))
		for _, key := range []string{"a", "a", "a", "b"} {
			_, _, getErr := larder.Get[int](ctx, c.Cache, key)
			err = errors.Join(err, getErr)
		}
		expect("3 ops/s, hit ratio 75.0%, 0 evictions/s", `"deploy\x1b[2J"`)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}

	m.Update(tea.WindowSizeMsg{Width: 80, Height: 5})
	for range 50 {
		m.Update(tea.KeyPressMsg{Code: tea.KeyDown})
	}
	expect("deploy", "scroll")
}

func TestLockWithNoTTLIsShownAsForever(t *testing.T) {
	table := &target{url: defaultStore, dir: t.TempDir()}
	err := table.use(readWrite, func(c *connection) error {
		// Only Laravel takes such a lock, and it does so through the store.
		key := store.Key{Space: store.Locks, Name: "import"}
		if _, _, err := c.store.Acquire(t.Context(), key, store.Claim{TTL: larder.Forever}); err != nil {
			return err
		}
		w, err := c.work(t.Context())
		report, _ := compactJSON(w)
		if !strings.Contains(w.String(), "forever") || !strings.Contains(report, `"expires":null`) {
			t.Errorf("got %s and %s", w, report)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
