package larder

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/larder/larder/store"
)

// job is one call's effort to load some keys. Remember, RememberMany, Flexible
// and Interval all load through it, so the rules on leases are here only.
type job struct {
	*Cache
	op       string
	tagNames []string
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
	outraced int // times the store had an entry that a read then did not find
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
	j.each(len(wants), func(i int) { j.board(ctx, wants[i]) })
	if err := j.lead(ctx, wants, produce); err != nil {
		return err
	}
	var alone []*flight
	for _, w := range wants {
		if w.leads {
			continue
		}
		switch arrived, err := j.follow(ctx, w.flight, inside != nil); {
		case err != nil:
			return j.fail(j.op, w.name, err)
		case arrived:
		case inside != nil:
			w.flight = newFlight(w.flight.key, nil)
			alone = append(alone, w.flight)
		default:
			w.flight = new(flight) // the next round finds out whether its lease has lapsed
		}
	}
	return j.run(ctx, alone, produce)
}

// board joins the key's flight if no write has voided it, or else starts one.
func (j *job) board(ctx context.Context, w *want) {
	key := j.key(store.Entries, w.name)
	w.flight, w.leads = j.flights.board(key, j.tagNames, nil)
	if !w.leads && !j.stands(ctx, w.flight) {
		// Any other flight that is listed now began after this caller came.
		w.flight, w.leads = j.flights.board(key, j.tagNames, w.flight)
	}
}

func (j *job) stands(ctx context.Context, f *flight) bool {
	token := f.token.Load()
	switch {
	case f.unguarded.Load():
		return j.down != nil || !j.grantsLeases(ctx, f.key)
	case token == 0:
		return true // its load has yet to begin
	case j.down != nil:
		return false
	}
	lease, err := j.store.Holder(ctx, f.key)
	return err == nil && lease.Token == token && j.leaseIsCurrent(ctx, f.key, lease)
}

// grantsLeases reports whether the store works again, so that other processes
// may have written the key behind an unguarded flight's back.
func (j *job) grantsLeases(ctx context.Context, key store.Key) bool {
	lease, outcome, err := j.store.Acquire(ctx, key, store.Claim{TTL: j.leaseTerm()})
	if err == nil && outcome == store.Granted {
		j.release(ctx, key, lease.Token)
	}
	return err == nil
}

// leaseIsCurrent ends a lease whose tags were invalidated, so that nobody waits
// for a result that cannot be stored.
func (j *job) leaseIsCurrent(ctx context.Context, key store.Key, lease store.Lease) bool {
	var m meta
	if m.parse(lease.Meta) != nil {
		return true
	}
	current, err := j.extendTags(ctx, m.tags, 0, false)
	if !current && err == nil {
		j.release(ctx, key, lease.Token)
	}
	return current
}

// lead loads the keys whose leases it wins. If it wins none, it waits for the
// other processes, and loads for itself what they have not finished in time.
func (j *job) lead(ctx context.Context, wants []*want, produce producer) error {
	defer j.landAll(ctx, wants)
	j.claim(ctx, wants)
	if len(flightsIn(wants, leased, unleased)) == 0 {
		for _, f := range flightsIn(wants, waiting) {
			j.outwait(ctx, f)
		}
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
	for _, w := range wants {
		w.flight, w.leads = j.flights.board(j.key(store.Entries, w.name), j.tagNames, nil)
	}
	defer j.landAll(ctx, wants)
	j.claim(ctx, wants)
	if failed := flightsIn(wants, unleased); len(failed) > 0 {
		return failed[0].storeErr
	}
	return j.run(ctx, flightsIn(wants, leased), produce)
}

// claim asks for the lease of each flight that this job leads.
func (j *job) claim(ctx context.Context, wants []*want) {
	if len(flightsIn(wants, unclaimed)) == 0 {
		return
	}
	failure := j.down
	if failure == nil {
		j.tags, failure = j.holdTags(ctx, j.tagNames, j.leaseTerm(), false)
	}
	tags := (&meta{tags: j.tags}).appendTo(nil)
	j.each(len(wants), func(i int) {
		w, f := wants[i], wants[i].flight
		if !w.leads {
			return
		}
		var lease store.Lease
		var outcome store.Outcome
		if f.storeErr = failure; failure == nil {
			lease, outcome, f.storeErr = j.store.Acquire(ctx, f.key, store.Claim{TTL: j.leaseTerm(), Seen: w.seen, Meta: tags})
		}
		switch {
		case f.storeErr != nil || outcome == store.Present && w.outraced >= outraceLimit:
			j.flights.markUnguarded(f)
		case outcome == store.Present:
			w.outraced++
		case outcome == store.Granted:
			f.state = leased
			f.token.Store(lease.Token)
		case j.leaseIsCurrent(ctx, f.key, lease):
			f.state = waiting
			f.token.Store(lease.Token)
		}
	})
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
		j.release(ctx, f.key, f.token.Load())
	}
	j.flights.land(f)
}

func (j *job) release(ctx context.Context, key store.Key, token uint64) {
	_, err := j.store.Release(context.WithoutCancel(ctx), key, token)
	j.report(j.op, key.Name, err)
}

func (j *job) waitDeadline() time.Time {
	if j.deadline.IsZero() {
		j.deadline = time.Now().Add(j.options.LockWait)
		j.counters.Count(store.Wait)
	}
	return j.deadline
}

// outwait waits for another process's lease to end. If it does not in time,
// the flight is left to load without one.
func (j *job) outwait(ctx context.Context, f *flight) {
	waitCtx, cancel := context.WithDeadline(ctx, j.waitDeadline())
	defer cancel()
	err := j.store.Await(waitCtx, f.key, f.token.Load())
	switch {
	case err == nil:
		j.flights.land(f)
	case waitCtx.Err() != nil:
		f.state = unleased
	default:
		f.storeErr = err
		j.flights.markUnguarded(f)
	}
}

// follow waits for a flight in this process. A caller inside a load waits only
// for LockWait, since that flight may be waiting for it.
func (j *job) follow(ctx context.Context, f *flight, insideLoad bool) (arrived bool, err error) {
	limit := time.Until(j.waitDeadline())
	if !insideLoad {
		limit = j.options.LoadTimeout
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-f.done:
		return true, nil
	case <-timer.C:
	case <-ctx.Done():
	case <-j.life.Done():
	}
	return false, j.interrupted(ctx)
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
	mark := &loading{core: j.core, flights: flights, outer: loadingOf(ctx)}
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

// save stores a flight's result if its lease and its tags still stand.
func (j *job) save(ctx context.Context, f *flight, took time.Duration) {
	l := f.result
	if l == nil || l.absent || l.ttl == 0 {
		return
	}
	if current, err := j.extendTags(ctx, j.tags, l.ttl, j.pinned); !current {
		f.storeErr = err
		return
	}
	m := meta{shape: l.shape, fresh: l.fresh, tags: j.tags}
	if !j.pinned && l.fresh == 0 {
		m.delta = took // only Remember refreshes early
	}
	w := store.Write{Item: l.item, TTL: l.ttl, If: store.IfLeased, Match: f.token.Load()}
	w.Meta, w.Pinned = m.appendTo(nil), j.pinned
	// The write ends the lease, or finds it ended; a store that is down would
	// fail a release too.
	if _, f.storeErr = j.store.Set(ctx, f.key, w); f.storeErr == nil || errors.Is(f.storeErr, ErrUnavailable) {
		f.state = unleased
	}
}

func (c *core) leaseTerm() time.Duration {
	return min(cmp.Or(c.traits.LeaseTerm, Forever), c.options.LoadTimeout)
}

// keepLeases renews the leases and their tags until stop, or LoadTimeout.
func (j *job) keepLeases(ctx context.Context, flights []*flight) (stop func()) {
	term := j.leaseTerm()
	if term == j.options.LoadTimeout {
		return func() {}
	}
	var held []*flight
	for _, f := range flights {
		if f.state == leased {
			held = append(held, f)
		}
	}
	ctx, stop = context.WithTimeout(context.WithoutCancel(ctx), j.options.LoadTimeout)
	end, _ := ctx.Deadline()
	go func(c *Cache, tags []tag) {
		// A renewal that fails costs only the storing of the result.
		for len(held) > 0 && sleep(ctx, term/3) && c.life.Err() == nil {
			ttl := max(min(term, time.Until(end)), time.Millisecond)
			c.each(len(held), func(i int) { _, _ = c.store.Renew(ctx, held[i].key, held[i].token.Load(), ttl) })
			_, _ = c.extendTags(ctx, tags, ttl, false)
		}
	}(j.Cache, j.tags)
	return stop
}

// fanOut is how many calls of a batch a remote store gets at once.
const fanOut = 128

// each calls f with 0 to n-1, concurrently if that saves round trips.
func (c *core) each(n int, f func(int)) {
	if n <= 1 || !c.traits.Remote {
		for i := range n {
			f(i)
		}
		return
	}
	var group sync.WaitGroup
	for first := range min(n, fanOut) {
		group.Go(func() {
			for i := first; i < n; i += fanOut {
				f(i)
			}
		})
	}
	group.Wait()
}
