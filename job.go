package larder

import (
	"cmp"
	"context"
	"time"

	"github.com/larder/larder/store"
)

// job is one call's effort to load some keys. Remember, RememberMany, Flexible
// and Interval all load through it, so the rules on leases are here only.
type job struct {
	*Cache
	op       string
	tagNames []string
	ttl      time.Duration // the call's own
	pinned   bool

	down     error     // why the store failed this call's read; it is not asked again
	deadline time.Time // when waiting for other workers ends; set by the first wait
	tags     []tag     // the versions noted before this round's load
}

// want is a key that a job has to load.
type want struct {
	name     string
	seen     uint64 // the version of an entry that is of no use
	flight   *flight
	leads    bool
	doubts   bool // its flight may have been voided, so it only waits for it to end
	returned bool // it has waited once, so any flight that it meets began after it came
	outraced int  // times the store had an entry that a read then did not find
}

func (w *want) ranLoad() bool { return w.leads && w.flight.result != nil }

// producer runs a loader, and sets the result of each flight.
type producer func(ctx context.Context, flights []*flight) error

// outraceLimit ends a chase after entries that vanish as soon as they appear.
const outraceLimit = 8

// round gives each want a flight that has landed. One that has neither result
// nor error asks the caller to read the store again. The error is from the
// caller's own load, or is why it stopped waiting.
func (j *job) round(ctx context.Context, wants []*want, produce producer) error {
	inside := loadingOf(ctx)
	for _, w := range wants {
		if inside.includes(j.core, j.key(store.Entries, w.name)) {
			return j.fail(j.op, w.name, errOwnKey)
		}
	}
	if err := j.interrupted(ctx); err != nil {
		return j.fail(j.op, wants[0].name, err)
	}
	counted := func(ctx context.Context, flights []*flight) error {
		err := produce(ctx, flights)
		if err != nil {
			j.count(store.Failure)
		}
		return err
	}
	j.board(ctx, wants)
	if err := j.lead(ctx, wants, counted); err != nil {
		return err
	}
	var alone []*flight
	lapse := time.Now().Add(j.options.LoadTimeout)
	for _, w := range wants {
		if w.returned = true; w.leads {
			continue
		}
		// A caller inside a load may be what the flight is waiting for.
		until := j.waitDeadline()
		if inside == nil && !w.doubts {
			until = lapse
		}
		switch arrived := j.follow(ctx, w.flight, until); {
		case arrived && !w.doubts:
		case j.interrupted(ctx) != nil:
			return j.fail(j.op, w.name, j.interrupted(ctx))
		case !arrived && inside != nil:
			w.flight = newFlight(w.flight.key, nil)
			alone = append(alone, w.flight)
		default:
			if w.doubts {
				j.flights.abandon(w.flight)
			}
			w.flight = new(flight) // the next round finds out where things stand
		}
	}
	return j.run(ctx, alone, counted)
}

// board has each want join its key's flight if no write has voided that, or
// else start one.
func (j *job) board(ctx context.Context, wants []*want) {
	j.each(len(wants), func(i int) {
		w, key := wants[i], j.key(store.Entries, wants[i].name)
		w.flight, w.leads = j.flights.board(key, j.tagNames, nil)
		if w.doubts = false; !w.leads && !j.stands(ctx, w) {
			// Any other flight that is listed now began after this caller came.
			w.flight, w.leads = j.flights.board(key, j.tagNames, w.flight)
		}
	})
}

// lead loads the keys whose leases it wins. If it wins none, it waits for the
// other processes, and loads for itself what they have not finished in time.
func (j *job) lead(ctx context.Context, wants []*want, produce producer) error {
	defer j.landAll(ctx, wants)
	j.claim(ctx, wants)
	if held := flightsIn(wants, waiting); len(held) > 0 && len(flightsIn(wants, leased, unleased)) == 0 {
		waitCtx, cancel := context.WithDeadline(ctx, j.waitDeadline())
		defer cancel()
		concurrently(len(held), func(i int) { j.outwait(ctx, waitCtx, held[i]) })
	}
	if err := j.interrupted(ctx); err != nil {
		return j.fail(j.op, wants[0].name, err)
	}
	for _, f := range flightsIn(wants, unclaimed, waiting) {
		j.flights.land(f)
	}
	return j.run(ctx, flightsIn(wants, leased, unleased), produce)
}

// refresh reloads keys that still have a value: those whose leases it wins at
// once. It waits for nobody.
func (j *job) refresh(ctx context.Context, produce producer, wants ...*want) error {
	j.board(ctx, wants)
	defer j.landAll(ctx, wants)
	j.claim(ctx, wants)
	if failed := flightsIn(wants, unleased); len(failed) > 0 {
		return failed[0].storeErr
	}
	return j.run(ctx, flightsIn(wants, leased), produce)
}

func flightsIn(wants []*want, states ...flightState) []*flight {
	var flights []*flight
	for _, w := range wants {
		for _, state := range states {
			if w.leads && w.flight.state == state {
				flights = append(flights, w.flight)
			}
		}
	}
	return flights
}

// landAll lands what has not landed, so that followers take over at once from
// a leader that is cancelled, panics or exits.
func (j *job) landAll(ctx context.Context, wants []*want) {
	flights := flightsIn(wants, unclaimed, leased, waiting, unleased)
	j.each(len(flights), func(i int) { j.land(ctx, flights[i]) })
}

func (j *job) land(ctx context.Context, f *flight) {
	if f.state == leased {
		f.storeErr = cmp.Or(f.storeErr, j.release(ctx, f.key, f.token.Load()))
	}
	j.flights.land(f)
}

func (j *job) waitDeadline() time.Time {
	if j.deadline.IsZero() {
		j.deadline = time.Now().Add(j.options.LockWait)
		j.count(store.Wait)
	}
	return j.deadline
}

// outwait waits for another process's lease to end. If it does not in time,
// the flight is left to load without one.
func (j *job) outwait(ctx, waitCtx context.Context, f *flight) {
	err := j.store.Await(waitCtx, f.key, f.token.Load())
	if err != nil && waitCtx.Err() != nil && ctx.Err() == nil {
		var lease store.Lease
		if lease, err = j.store.Holder(ctx, f.key); err == nil && lease.Token == f.token.Load() {
			f.state = unleased
			return
		}
	}
	if err == nil || ctx.Err() != nil {
		j.flights.land(f)
	} else {
		j.flights.markUnguarded(f, err)
	}
}

// follow waits for a flight in this process, and reports whether it landed.
func (j *job) follow(ctx context.Context, f *flight, until time.Time) bool {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-f.done:
	case <-timer.C:
	case <-ctx.Done():
	case <-j.life.Done():
	}
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// awaitOther waits for whoever kept a refresh from running.
func (j *job) awaitOther(ctx context.Context, w *want) error {
	if w.leads {
		return j.store.Await(ctx, w.flight.key, w.flight.token.Load())
	}
	j.follow(ctx, w.flight, time.Now().Add(j.options.LoadTimeout))
	return nil
}

func (c *core) interrupted(ctx context.Context) error {
	if c.life.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

// run loads for some flights, stores the results and lands the flights.
func (j *job) run(ctx context.Context, flights []*flight, produce producer) error {
	if len(flights) == 0 {
		return nil
	}
	mark := newLoading(ctx, j.core, flights)
	defer mark.ended.Store(true)
	defer j.keepLeases(ctx, flights)()
	start := time.Now()
	err := produce(context.WithValue(ctx, loadingKey{}, mark), flights)
	took := time.Since(start)
	j.each(len(flights), func(i int) {
		f := flights[i]
		switch {
		case err == nil && f.state == leased:
			j.save(context.WithoutCancel(ctx), f, took)
		case err != nil && ctx.Err() == nil:
			f.result, f.err = nil, err // but one caller's cancellation is not the others'
		}
		j.land(ctx, f)
	})
	// One report stands for a batch, and comes once nobody is waiting.
	for _, f := range flights {
		if f.storeErr != nil {
			j.report(j.op, f.key.Name, f.storeErr)
			break
		}
	}
	return err
}
