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

// flood writes many more entries, each with a tag, than the store has room for.
func (p *pair) flood() {
	for _, key := range numbered(20_000) {
		must(p, larder.Set(p.ctx, p.a, key, "v", time.Hour, larder.Tags(key)))
	}
}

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

func TestATouchedEntryKeepsItsTags(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.Set(p.ctx, p.a, "session", "v", time.Minute, larder.Tags("user")))
		for range 10 {
			time.Sleep(time.Minute - time.Nanosecond)
			wantEqual(p, p.get(p.a, "session"), "v")
			found, err := p.b.Touch(p.ctx, "session", time.Minute)
			must(p, err)
			wantEqual(p, found, true)
		}
		time.Sleep(time.Minute)
		wantEqual(p, p.get(p.a, "session"), "")
	})
}

func TestShorteningOneEntrySparesOthersWithItsTag(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.SetMany(p.ctx, p.a, map[string]string{"short": "v", "long": "v"}, time.Hour, larder.Tags("t")))
		_, err := p.a.Touch(p.ctx, "short", time.Second)
		must(p, err)
		time.Sleep(time.Minute)
		wantEqual(p, p.get(p.b, "long"), "v")
	})
}

func TestAnUpdateThatKeepsLosingEndsWithItsContext(t *testing.T) {
	inPair(t, func(p *pair) {
		ctx, cancel := context.WithTimeout(p.ctx, time.Second)
		defer cancel()
		_, err := larder.Update(ctx, p.a, "k", time.Hour, func(old string, _ bool) (string, error) {
			time.Sleep(300 * time.Millisecond)
			if time.Since(p.start) > time.Minute {
				return "", errors.New("it went on long after its context ended")
			}
			return old, larder.Set(p.ctx, p.b, "k", "rival's", time.Hour)
		})
		wantError(p, err, context.DeadlineExceeded)
		wantEqual(p, p.get(p.a, "k"), "rival's")
	})
}

func TestAnUpdateWhoseWriteMayHaveHappenedIsNotRunAgain(t *testing.T) {
	inPair(t, func(p *pair) {
		p.faults.fail(store.ErrUnavailable, "Set")
		changes := 0
		_, err := larder.Update(p.ctx, p.b, "k", time.Hour, func(int, bool) (int, error) {
			changes++
			return changes, nil
		})
		wantError(p, err, larder.ErrUnavailable)
		wantEqual(p, changes, 1)
	})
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

func TestAnUpdateThatIsNotToBeStoredRemovesTheValue(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.Set(p.ctx, p.a, "k", "valid", time.Hour))
		got, err := larder.Update(p.ctx, p.a, "k", time.Hour, func(string, bool) (string, error) { return "revoked", nil },
			larder.TTLFrom(func(string) time.Duration { return 0 }))
		must(p, err)
		wantEqual(p, got, "revoked")
		wantEqual(p, p.get(p.b, "k"), "")
	})
}

func TestTakeVoidsALoadThatHasNoLease(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrUnavailable, "Acquire")
		p.begin(call, p.b, "k", taking(time.Second, "v1"))
		must(p, larder.Set(p.ctx, p.a, "k", "taken", time.Hour))
		_, _, err := larder.Take[string](p.ctx, p.b, "k")
		must(p, err)
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
	})
}
