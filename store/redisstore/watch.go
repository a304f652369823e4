package redisstore

import (
	"context"
	"strconv"
	"strings"
	"sync"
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

// watchers is the callers of Watch. A replay tells them itself, because it must
// not count as done while a notice is still on its way.
type watchers struct {
	mu  sync.Mutex
	all []watcher
}

type watcher struct {
	changed func(store.Key, uint64)
	resumed func()
}

func (w *watchers) list() []watcher {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.all
}

// Watch calls changed, until the store is closed, when any store of this app
// writes or deletes an entry. The version is the new one, or 0. Notices can be
// lost; resumed is called when they come again after a break. Both may be called
// concurrently. Watch returns once it is listening, or after Options.Timeout.
func (s *Store) Watch(changed func(key store.Key, version uint64), resumed func()) {
	s.watchers.mu.Lock()
	s.watchers.all = append(s.watchers.all, watcher{changed, resumed})
	s.watchers.mu.Unlock()

	starting, started := context.WithTimeout(s.background.Context(), s.options.Timeout)
	// Close does not wait for this, as go-redis cannot be interrupted while it connects.
	go func() {
		delay := resubscribeAfter
		for ok := true; ok; ok = pause.For(s.background.Context(), delay) {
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
//
// A batch sends its notices as one message, on a second channel. A listener that
// has only the first, because it is of the first release or its user is allowed no
// more, shows in the counts that PUBLISH returns, and is sent them one by one. For
// that, nobody may have only the second, so it is asked for once the first is granted.
func (s *Store) listen(changed func(store.Key, uint64), subscribed func()) {
	ctx, cancel := context.WithCancel(s.background.Context())
	defer cancel()
	subscription := s.client.Subscribe(ctx, s.keys.channel())
	go func() {
		defer subscription.Close()
		for pause.For(ctx, pingEvery) {
			_ = subscription.Ping(ctx) // what counts is whether an answer comes
		}
	}()
	for mayBeRefused := false; ; {
		received, err := subscription.ReceiveTimeout(ctx, silenceLimit)
		if mayBeRefused && hasCode(err, "NOPERM") {
			mayBeRefused = false
		} else if err != nil {
			return
		}
		switch m := received.(type) {
		case *redis.Subscription:
			mayBeRefused = m.Channel == s.keys.channel()
			if mayBeRefused {
				_ = subscription.Subscribe(ctx, s.keys.batchChannel()) // a failure shows at the next Receive
				subscribed()
			}
		case *redis.Message:
			s.readNotices(m.Payload, changed)
		}
	}
}

// readNotices calls changed for each notice of a message. No key has a brace.
func (s *Store) readNotices(message string, changed func(store.Key, uint64)) {
	for notice := range strings.SplitSeq(message, "}") {
		number, entry, _ := strings.Cut(notice, " ")
		version, _ := strconv.ParseUint(number, 10, 64)
		if key, ok := s.keys.parse(entry); ok {
			changed(key, version)
		}
	}
}
