package storetest

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/larder/larder/store"
)

func (t contractTests) TestAcquireIsGrantedOnceAndThenShowsTheHolder() {
	for _, key := range []store.Key{entryKey("k"), lockKey("k"), {Space: store.Variants, Name: "k"}} {
		wantEqual(t, t.holder(key), 0)
		own, outcome, err := t.store.Acquire(t.ctx, key, store.Claim{TTL: time.Hour, Meta: []byte("first")})
		t.must(err)
		wantEqual(t, outcome, store.Granted)
		want := store.Lease{Token: own.Token, Meta: []byte("first")}
		for _, s := range []store.Store{t.store, t.other} {
			held, outcome, err := s.Acquire(t.ctx, key, store.Claim{TTL: time.Hour, Meta: []byte("second")})
			t.must(err)
			wantEqual(t, outcome, store.Held)
			wantEqual(t, held, want)
			held, err = s.Holder(t.ctx, key)
			t.must(err)
			wantEqual(t, held, want)
		}
	}
	t.wantText(entryKey("k"), "")
}

func (t contractTests) TestAcquireLooksForAnUnseenEntryFirst() {
	key := entryKey("k")
	wantOutcome := func(seen uint64, want store.Outcome) {
		t.Helper()
		_, outcome, err := t.store.Acquire(t.ctx, key, store.Claim{TTL: time.Hour, Seen: seen})
		t.must(err)
		wantEqual(t, outcome, want)
	}
	replaced := t.set(key, text("older"))
	current := t.set(key, text("old"))
	wantOutcome(0, store.Present)
	wantOutcome(replaced, store.Present)
	wantOutcome(current, store.Granted)
	wantOutcome(current, store.Held)
	wantOutcome(replaced, store.Present)
	t.wantText(key, "old")

	t.must(t.store.Delete(t.ctx, key))
	wantOutcome(current, store.Granted)
	t.setExpired(key)
	wantOutcome(0, store.Granted)
}

func (t contractTests) TestRacingClaimsHaveOneWinner() {
	stores := []store.Store{t.store, t.other}
	for round := range 20 {
		var winners atomic.Int64
		concurrently(8, func(i int) {
			_, outcome, err := stores[i%2].Acquire(t.ctx, entryKey(strconv.Itoa(round)), store.Claim{TTL: time.Hour})
			t.wantError(err, nil)
			if outcome == store.Granted {
				winners.Add(1)
			}
		})
		wantEqual(t, winners.Load(), 1)
	}
}

func (t contractTests) release(key store.Key, token uint64) bool {
	t.Helper()
	stood, err := t.store.Release(t.ctx, key, token)
	t.must(err)
	return stood
}

func (t contractTests) renew(key store.Key, token uint64, ttl time.Duration) bool {
	t.Helper()
	stood, err := t.store.Renew(t.ctx, key, token, ttl)
	t.must(err)
	return stood
}

func (t contractTests) TestOnlyTheCurrentTokenRenewsOrReleases() {
	for _, key := range []store.Key{entryKey("k"), lockKey("k")} {
		expired := expiredToken(t, key)
		wantEqual(t, t.renew(key, expired, time.Hour), false)
		wantEqual(t, t.release(key, expired), false)

		token := t.acquire(key, time.Hour)
		for _, wrong := range []uint64{0, expired} {
			wantEqual(t, t.renew(key, wrong, time.Millisecond), false)
			wantEqual(t, t.release(key, wrong), false)
		}
		wantEqual(t, t.renew(key, token, time.Hour), true)
		wantEqual(t, t.holder(key), token)
		wantEqual(t, t.release(key, token), true)
		wantEqual(t, t.release(key, token), false)
		wantEqual(t, t.renew(key, token, time.Hour), false)
		wantEqual(t, t.holder(key), 0)
	}
}

func (t contractTests) TestReleaseLeavesTheEntry() {
	key := entryKey("k")
	t.release(key, entryAndCurrentToken(t, key))
	t.wantText(key, "old")
}

func (t contractTests) TestRenewMovesALocksEndEitherWay() {
	key := lockKey("l")
	token := t.acquire(key, store.Forever)
	ttl := func() time.Duration { return t.scan(store.Locks, "", "")[key].Expires.Sub(store.Now()) }
	wantEqual(t, ttl(), store.Forever)
	for _, want := range []time.Duration{time.Minute, time.Hour} {
		t.renew(key, token, want)
		t.wantAbout(ttl(), want)
	}
	t.renew(key, token, store.Forever)
	wantEqual(t, ttl(), store.Forever)
}

func (t contractTests) TestALocksTokenGrowsFromTheClock() {
	key := lockKey("l")
	last := uint64(time.Now().Add(-time.Second).UnixMicro())
	for range 100 {
		token := t.acquire(key, time.Hour)
		if token <= last {
			t.Fatalf("token %d follows %d", token, last)
		}
		t.release(key, token)
		last = token
	}
}

// goAwait has the other store wait for a lease, in a goroutine of its own.
func (t contractTests) goAwait(ctx context.Context, key store.Key, token uint64) <-chan error {
	done := make(chan error, 1)
	go func() { done <- t.other.Await(ctx, key, token) }()
	return done
}

func (t contractTests) TestAwaitReturnsAtOnceForATokenThatDoesNotStand() {
	for _, key := range []store.Key{entryKey("k"), lockKey("k")} {
		t.must(receive(t, t.goAwait(t.ctx, key, 0)))
		released := t.acquire(key, time.Hour)
		t.release(key, released)
		t.must(receive(t, t.goAwait(t.ctx, key, released)))

		t.acquire(key, time.Hour)
		t.must(receive(t, t.goAwait(t.ctx, key, 0)))
		t.must(receive(t, t.goAwait(t.ctx, key, released)))
	}
}

func (t contractTests) TestAwaitReturnsHoweverTheLeaseEnds() {
	for name, end := range map[string]func(key store.Key, token uint64){
		"Release": func(key store.Key, token uint64) { t.release(key, token) },
		"expiry":  func(key store.Key, token uint64) { t.renew(key, token, time.Millisecond) },
		"Set":     func(key store.Key, _ uint64) { t.set(key, text("v")) },
		"Delete":  func(key store.Key, _ uint64) { t.must(t.store.Delete(t.ctx, key)) },
		"Flush":   func(store.Key, uint64) { t.must(t.store.Flush(t.ctx, "")) },
		"DeleteIf": func(key store.Key, token uint64) {
			_, err := t.store.DeleteIf(t.ctx, key, store.IfLeased, token)
			t.must(err)
		},
		"Increment": func(key store.Key, _ uint64) {
			_, err := t.store.Increment(t.ctx, key, 1, time.Hour, nil)
			t.must(err)
		},
	} {
		key := entryKey(name)
		token := t.acquire(key, time.Hour)
		done := t.goAwait(t.ctx, key, token)
		select {
		case err := <-done:
			t.Fatalf("Await returned %v before %s", err, name)
		case <-time.After(20 * time.Millisecond):
		}
		end(key, token)
		t.must(receive(t, done))
		wantEqual(t, t.holder(key), 0)
	}
}

func (t contractTests) TestAwaitEndsWithItsContextOrItsStore() {
	key := entryKey("k")
	token := t.acquire(key, time.Hour)
	ctx, cancel := context.WithTimeout(t.ctx, 20*time.Millisecond)
	defer cancel()
	t.wantError(receive(t, t.goAwait(ctx, key, token)), context.DeadlineExceeded)

	done := t.goAwait(t.ctx, key, token)
	time.Sleep(20 * time.Millisecond)
	t.must(t.other.Close())
	t.wantError(receive(t, done), store.ErrClosed)
}
