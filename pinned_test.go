package larder_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
)

func TestAPinnedEntryAndItsTagsAreNeverEvicted(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.Set(p.ctx, p.a, "plain", "v", time.Hour, larder.Tags("t")))
		must(p, larder.Set(p.ctx, p.a, "set", "v", time.Hour, larder.Pinned(), larder.Tags("t")))
		_, err := larder.Add(p.ctx, p.a, "added", "v", time.Hour, larder.Pinned(), larder.Tags("u"))
		must(p, err)
		_, err = larder.Update(p.ctx, p.a, "updated", time.Hour, func(string, bool) (string, error) { return "v", nil },
			larder.Pinned(), larder.TagsFrom(func(v string) []string { return []string{v} }))
		must(p, err)
		p.flood()
		for key, want := range map[string]string{"plain": "", "set": "v", "added": "v", "updated": "v"} {
			wantEqual(p, p.get(p.b, key), want)
		}
	})
}

func TestCountersAndPinnedEntriesLeaveRoomForLocksAndIntervals(t *testing.T) {
	for name, pin := range map[string]func(p *pair, key string) error{
		"counters": func(p *pair, key string) error {
			_, err := p.a.Increment(p.ctx, key, 1, time.Hour)
			return err
		},
		"pinned entries": func(p *pair, key string) error { return larder.Set(p.ctx, p.a, key, "v", time.Hour, larder.Pinned()) },
		"tagged pinned entries": func(p *pair, key string) error {
			return larder.Set(p.ctx, p.a, key, "v", time.Hour, larder.Pinned(), larder.Tags(key))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inPairOfSize(t, 10_000, func(p *pair) {
				var err error
				for _, key := range numbered(10_000) {
					err = pin(p, key)
				}
				wantError(p, err, larder.ErrFull)

				_, err = p.a.TryLock(p.ctx, "l", time.Hour)
				wantError(p, err, nil)
				var loads atomic.Int64
				p.interval(p.a, time.Minute, counting(&loads, instant("v")), larder.Tags("t"))
				time.Sleep(10*time.Minute - time.Second)
				wantEqual(p, p.get(p.b, "k"), "v")
				wantEqual(p, loads.Load(), 10)
				wantEqual(p, p.reports(), nil)
				must(p, larder.Set(p.ctx, p.a, "plain", "v", time.Hour))
			})
		})
	}
}

func TestTaggedPinnedEntriesGiveTheirRoomBackAtTheirTTLOrAtAFlush(t *testing.T) {
	inPair(t, func(p *pair) {
		fill := func(prefix string) (stored int) {
			for _, n := range numbered(1000) {
				if larder.Set(p.ctx, p.a, prefix+n, "v", time.Hour, larder.Pinned(), larder.Tags(prefix+n)) == nil {
					stored++
				}
			}
			return stored
		}
		room := fill("a")
		wantBetween(p, "the entries that fit", room, 100, 500)
		time.Sleep(time.Hour + time.Second)
		wantBetween(p, "the entries that fit after the ttl", fill("b"), room*9/10, 500)
		must(p, p.a.Flush(p.ctx))
		wantBetween(p, "the entries that fit after Flush", fill("c"), room*9/10, 500)
	})
}

func TestTaggedPinnedEntriesThatAreGoneKeepNoRoom(t *testing.T) {
	pinned := func(key string) []larder.Option { return []larder.Option{larder.Pinned(), larder.Tags(key)} }
	writes := map[string]func(p *pair, key string) error{
		"Set": func(p *pair, key string) error { return larder.Set(p.ctx, p.a, key, 1, larder.Forever, pinned(key)...) },
		"Add": func(p *pair, key string) error {
			_, err := larder.Add(p.ctx, p.a, key, 1, larder.Forever, pinned(key)...)
			return err
		},
		"Update": func(p *pair, key string) error {
			_, err := larder.Update(p.ctx, p.a, key, larder.Forever, func(int, bool) (int, error) { return 1, nil }, pinned(key)...)
			return err
		},
		"Increment": func(p *pair, key string) error {
			must(p, larder.Set(p.ctx, p.a, key, 0, larder.Forever, larder.Tags(key)))
			_, err := p.a.Increment(p.ctx, key, 1, larder.Forever)
			return err
		},
	}
	removals := map[string]func(*larder.Cache, context.Context, ...string) error{
		"Delete": (*larder.Cache).Delete, "Invalidate": (*larder.Cache).Invalidate,
	}
	for writeName, write := range writes {
		for removalName, remove := range removals {
			t.Run(writeName+" and "+removalName, func(t *testing.T) {
				inPair(t, func(p *pair) {
					must(p, write(p, "kept"))
					for _, key := range numbered(2000) {
						must(p, write(p, key))
						must(p, remove(p.b, p.ctx, key))
					}
					p.flood()
					kept, _, err := larder.Get[int](p.ctx, p.b, "kept")
					must(p, err)
					wantEqual(p, kept, 1)
				})
			})
		}
	}
}

func TestReclaimingPinnedRoomSparesTheTagOfAWriteUnderWay(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.Set(p.ctx, p.a, "plain", "v", time.Hour, larder.Tags("t")))
		// The tag is pinned by now, and its entry is not yet stored.
		p.faults.before(func(context.Context) error {
			for _, key := range numbered(1000) {
				must(p, larder.Set(p.ctx, p.a, key, "v", time.Hour, larder.Pinned(), larder.Tags(key)))
				must(p, p.a.Delete(p.ctx, key))
			}
			return nil
		}, "Set")
		must(p, larder.Set(p.ctx, p.b, "k", "v", time.Hour, larder.Pinned(), larder.Tags("t")))
		tag, _, err := p.store.Peek(p.ctx, store.Key{Space: store.Tags, Name: "t"})
		must(p, err)
		wantEqual(p, tag.Pinned, true)
	})
}

// fillPinned stores tagged, pinned entries until there is no room, and returns their tags.
func (p *pair) fillPinned() (tags []string) {
	for _, key := range numbered(100_000) {
		err := larder.Set(p.ctx, p.a, "pinned"+key, "v", larder.Forever, larder.Pinned(), larder.Tags("tag"+key))
		if errors.Is(err, larder.ErrFull) {
			break
		}
		must(p, err)
		tags = append(tags, "tag"+key)
	}
	return tags
}

func TestACancelledWriteToAFullShareUnpinsNoTagInUse(t *testing.T) {
	inPairOfSize(t, 10_000, func(p *pair) {
		tags := p.fillPinned()
		cancelled, cancel := context.WithCancel(p.ctx)
		cancel()
		_ = larder.Set(cancelled, p.a, "k", "v", time.Hour, larder.Pinned(), larder.Tags("t", "u")) // only its sweep matters
		for _, name := range tags {
			tag, _, err := p.store.Peek(p.ctx, store.Key{Space: store.Tags, Name: name})
			must(p, err)
			if !tag.Pinned {
				t.Fatalf("%s is no longer pinned", name)
			}
		}
	})
}

func TestAWorkerThatPinsNoTagsAlsoReclaimsPinnedRoom(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, p.a.Invalidate(p.ctx, p.fillPinned()...))
		other := openOn(p.T, p.store, larder.Options{})
		for _, key := range numbered(400) {
			_, err := other.Increment(p.ctx, key, 1, time.Hour)
			must(p, err)
		}
	})
}
