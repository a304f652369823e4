package larder_test

import (
	"context"
	"reflect"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
)

// The shapes that one type has in different releases. Each notes when it was loaded.
type (
	original struct {
		Loaded time.Time
		Plan   string
	}
	extended struct {
		Loaded       time.Time
		Plan, Region string
	}
	renamed struct {
		Loaded time.Time
		Tier   string
	}
)

const deployPeriod = time.Minute

// release is a worker that keeps "k" in one shape, for deployPeriod at a time.
type release struct {
	loads atomic.Int64
	read  func() (loaded time.Time)
	stop  func()
}

// startRelease returns a release that loads through the named call.
func startRelease[V any](p *pair, call string) *release {
	r, c := &release{stop: func() {}}, openOn(p.T, p.store, larder.Options{Beta: -1, OnError: p.report})
	loadedField := func(v *V) *time.Time {
		return reflect.ValueOf(v).Elem().FieldByName("Loaded").Addr().Interface().(*time.Time)
	}
	load := func(ctx context.Context) (v V, _ error) {
		r.loads.Add(1)
		time.Sleep(10 * time.Millisecond)
		*loadedField(&v) = time.Now()
		return v, ctx.Err()
	}
	if call == "Interval" {
		var err error
		r.stop, err = larder.Interval(c, "k", deployPeriod, load)
		must(p, err)
	}
	r.read = func() time.Time {
		var v V
		var err error
		switch call {
		case "Remember":
			v, err = larder.Remember(p.ctx, c, "k", deployPeriod, load)
		case "Flexible":
			v, err = larder.Flexible(p.ctx, c, "k", deployPeriod, time.Hour, load)
		case "Interval":
			v, _, err = larder.Get[V](p.ctx, c, "k")
		}
		must(p, err)
		return *loadedField(&v)
	}
	return r
}

// readForTenPeriods checks that each release keeps a recent value with about a load each period.
func (p *pair) readForTenPeriods(releases ...*release) {
	p.Helper()
	for end := time.Now().Add(10 * deployPeriod); time.Now().Before(end); time.Sleep(time.Second) {
		for _, r := range releases {
			if age := time.Since(r.read()); age > deployPeriod+3*time.Second {
				p.Fatalf("after %v a value is %v old", time.Since(p.start), age)
			}
		}
	}
	for _, r := range releases {
		wantBetween(p, "one release's loads", r.loads.Swap(0), 0, 11)
	}
}

func TestEachReleaseLoadsOnceAPeriodThroughADeploy(t *testing.T) {
	for _, call := range []string{"Remember", "Flexible", "Interval"} {
		for change, startNext := range map[string]func(*pair, string) *release{"added": startRelease[extended], "renamed": startRelease[renamed]} {
			t.Run(call+"/"+change, func(t *testing.T) {
				inPair(t, func(p *pair) {
					old := startRelease[original](p, call)
					old.read()
					time.Sleep(deployPeriod / 3)
					next := startNext(p, call)
					p.readForTenPeriods(old, next)
					p.readForTenPeriods(next, old)
					old.stop()
					p.readForTenPeriods(next)
					wantEqual(p, p.reports(), nil)
				})
			})
		}
	}
}

func TestWorkersThatOnlyReadGetTheNewShapeOnceTheOldReleaseHasGone(t *testing.T) {
	inPair(t, func(p *pair) {
		old := startRelease[original](p, "Interval")
		old.read()
		startRelease[renamed](p, "Interval")
		time.Sleep(3 * deployPeriod)
		old.stop()
		time.Sleep(6 * deployPeriod)
		for range 10 {
			got, _, err := larder.Get[renamed](p.ctx, p.b, "k")
			must(p, err)
			wantBetween(p, "the value's age", time.Since(got.Loaded), 0, deployPeriod)
			time.Sleep(deployPeriod / 2)
		}
	})
}

func TestShorteningAnEntryReachesItsOtherShape(t *testing.T) {
	inPair(t, func(p *pair) {
		startRelease[original](p, "Remember").read()
		next := startRelease[renamed](p, "Remember")
		next.read()
		next.read()
		_, err := p.a.Touch(p.ctx, "k", time.Second)
		must(p, err)
		time.Sleep(time.Second)
		wantEqual(p, time.Since(next.read()), 0)
	})
}

func TestIncrementReachesTheOtherShapeOfARefreshedInteger(t *testing.T) {
	inPair(t, func(p *pair) {
		for range 2 { // a load, and then a refresh
			_, err := larder.Flexible(p.ctx, p.a, "k", time.Second, time.Hour, func(context.Context) (int, error) { return 1, nil })
			must(p, err)
			time.Sleep(time.Second)
		}
		p.load(viaRemember, p.b, "k", instant("one"))
		_, err := p.a.Increment(p.ctx, "k", 1, time.Hour)
		must(p, err)
		wantEqual(p, p.load(viaRemember, p.b, "k", instant("two")), "two")
	})
}

func TestAnOtherShapeThatIsStoredForeverDoesNotOutliveItsKeyForLong(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.Set(p.ctx, p.a, "k", original{}, larder.Forever))
		_, err := larder.Remember(p.ctx, p.b, "k", larder.Forever, instant("v"))
		must(p, err)
		must(p, p.a.Delete(p.ctx, "k"))
		time.Sleep(24 * time.Hour)
		for listing, err := range p.store.Scan(p.ctx, store.Variants, "", "") {
			must(p, err)
			p.Errorf("%+v is left", listing)
		}
	})
}

func TestALoadOfAnOutdatedOtherShapeHoldsUpNoOtherProcess(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		must(p, larder.Set(p.ctx, p.a, "k", original{Plan: "v1"}, time.Hour))
		p.begin(call, p.a, "k", taking(time.Minute, "v1"))
		must(p, larder.Set(p.ctx, p.a, "k", original{Plan: "v2"}, time.Hour))
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
		p.wantElapsed(0)
	})
}

func TestAnIntervalsRunAfterAnInvalidationRevivesNoOtherShape(t *testing.T) {
	inPair(t, func(p *pair) {
		_, err := larder.Interval(p.a, "k", time.Hour, func(context.Context) (original, error) { return original{}, nil }, larder.Tags("t"))
		must(p, err)
		synctest.Wait()
		p.load(viaRemember, p.b, "k", instant("v1"))
		must(p, p.a.Invalidate(p.ctx, "t"))
		time.Sleep(5 * time.Second)
		wantEqual(p, p.load(viaRemember, p.b, "k", instant("v2")), "v2")
	})
}

func TestOneReleasesRefreshesCostTheOtherNoLoad(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		for range 10 {
			_, err := larder.Flexible(p.ctx, p.a, "k", time.Second, time.Hour, func(context.Context) (original, error) { return original{}, nil })
			must(p, err)
			time.Sleep(time.Second)
			p.load(viaRemember, p.b, "k", counting(&loads, instant("v")))
		}
		wantEqual(p, loads.Load(), 1)
	})
}

// A delete of a key that has expired finds nothing, so it could not reach the other shape.
func TestAnOtherShapeEndsWhenItsKeysOwnEntryExpires(t *testing.T) {
	inPair(t, func(p *pair) {
		must(p, larder.Set(p.ctx, p.a, "k", original{}, time.Second))
		for range 3 {
			p.load(viaRemember, p.a, "k", instant("v1"))
		}
		time.Sleep(time.Second)
		wantEqual(p, p.load(viaRemember, p.a, "k", instant("v2")), "v2")
	})
}
