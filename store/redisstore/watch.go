package redisstore

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

const (
	pingEvery        = time.Second
	silenceLimit     = 3 * pingEvery // then the subscription counts as dead
	resubscribeAfter = 100 * time.Millisecond
)

// Watch calls changed, from one goroutine and until the store is closed, when
// any store of this app writes or deletes an entry. The version is the new
// one, or 0. Notices can be lost; resumed is called when they come again after
// a break. Watch returns once it is listening, or after Options.Timeout.
func (s *Store) Watch(changed func(key store.Key, version uint64), resumed func()) {
	starting, started := context.WithTimeout(s.link.life, s.options.Timeout)
	// Close does not wait for this, as go-redis cannot be interrupted while it connects.
	go func() {
		delay := resubscribeAfter
		for ok := true; ok; ok = pause.For(s.link.life, delay) {
			delay = min(2*delay, silenceLimit)
			s.listen(changed, func() {
				delay = resubscribeAfter
				if starting.Err() != nil {
					resumed()
				}
				started()
			})
			started()
		}
	}()
	<-starting.Done()
}

// listen serves one subscription until it fails. The client's own reconnecting
// would hide a break from us, and does not notice a link that is only silent.
func (s *Store) listen(changed func(store.Key, uint64), subscribed func()) {
	ctx, cancel := context.WithCancel(s.link.life)
	defer cancel()
	subscription := s.link.client.Subscribe(ctx, s.keys.channel())
	go func() {
		defer subscription.Close()
		for pause.For(ctx, pingEvery) {
			_ = subscription.Ping(ctx) // what counts is whether an answer comes
		}
	}()
	for {
		received, err := subscription.ReceiveTimeout(ctx, silenceLimit)
		if err != nil {
			return
		}
		switch m := received.(type) {
		case *redis.Subscription:
			subscribed()
		case *redis.Message:
			number, entry, _ := strings.Cut(m.Payload, " ")
			version, _ := strconv.ParseUint(number, 10, 64)
			if key, ok := s.keys.parse(entry); ok {
				changed(key, version)
			}
		}
	}
}
