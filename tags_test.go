package larder_test

import (
	"testing"
	"time"

	"github.com/larder/larder"
)

func TestInvalidateVoidsALoadThatRunsUnderAnothersLease(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.begin(call, p.a, "k", taking(time.Hour, "untagged"))
		p.begin(call, p.b, "k", taking(10*time.Second, "v1"), larder.Tags("t"))
		time.Sleep(3 * time.Second)
		must(p, p.a.Invalidate(p.ctx, "t"))
		wantEqual(p, p.load(call, p.b, "k", instant("v2"), larder.Tags("t")), "v2")
	})
}

func TestTagsOutlastASlowLoadAndItsEntry(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		_, err := call(p.ctx, p.a, "k", time.Second, taking(50*time.Second, "v"), larder.Tags("t"))
		must(p, err)
		time.Sleep(time.Second - time.Nanosecond)
		wantEqual(p, p.get(p.b, "k"), "v")
	})
}

func TestTagsLastAsLongAsTheTTLThatTheValuePicks(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		const week = 7 * 24 * time.Hour
		p.load(call, p.a, "k", instant("v"), larder.Tags("t"), larder.TTLFrom(func(string) time.Duration { return week }))
		time.Sleep(week - time.Nanosecond)
		wantEqual(p, p.get(p.b, "k"), "v")
	})
}

func TestTagsOfShortLivedEntriesCrowdOutNothing(t *testing.T) {
	inPair(t, func(p *pair) {
		for _, key := range numbered(20_000) {
			_, err := larder.Remember(p.ctx, p.a, key, 500*time.Millisecond, instant("v"), larder.Tags(key))
			must(p, err)
			time.Sleep(time.Millisecond)
		}
		wantEqual(p, p.stats().Evictions, 0)
	})
}
