package redisstore

import (
	"testing"
	"time"

	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
)

func TestAWriteIsNotLateBecauseTheServersClockJumped(t *testing.T) {
	s, err := New(testredis.Start(t).Client(t), "app", Options{Timeout: 10 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	anHourAgo := micros(time.Now().Add(-time.Hour).UnixMicro())
	s.router.single.clock.observe(anHourAgo, monotonic(), monotonic())
	if version, err := s.Set(t.Context(), store.Key{Name: "k"}, store.Write{TTL: time.Hour}); version == 0 {
		t.Errorf("it was not stored: %v", err)
	}
}

func TestASlowRoundTripDoesNotBlurTheClock(t *testing.T) {
	var c serverClock
	c.observe(1e15+10, 0, 20)
	c.observe(1e15+900, 100, 1000)
	if least, most := c.least.Load()-1e15, c.most.Load()-1e15; least != -10 || most != 10 {
		t.Errorf("the offset is from %d to %d", least, most)
	}
}

func TestTimesDoNotDependOnClocksAgreeing(t *testing.T) {
	// By the server's clock it was written 1 s ago, and has 2 s left.
	const text = "larder1 s- 4821735096127364051 01700000000000 01700000003000 000000001 00000  v"
	for _, host := range []store.Instant{1e18, 2e18} {
		var r record
		ok := r.parse(text, moment{host: host, server: 1700000001000e3})
		if !ok || r.written != host.Add(-time.Second) || r.expires != host.Add(2*time.Second) {
			t.Errorf("at %d got %+v, %v", host, r, ok)
		}
	}
}
