package larder_test

import (
	"context"
	"errors"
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
