package background

import (
	"context"
	"errors"
	"time"

	"github.com/larder/larder/internal/pause"
)

// WhileRenewing calls f, and meanwhile calls extend to keep a lock whose ttl began no
// earlier than asked. If extend returns lost, or fails until the lock is about to
// expire, f's context ends with the cause lost and held is false.
//
// The renewals go on after ctx ends, since f may still be running.
func WhileRenewing(ctx context.Context, asked time.Time, ttl time.Duration, extend func(context.Context, time.Duration) error, lost error, f func(context.Context)) (held bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	renewing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	lose := func() {
		stop()
		cancel(lost)
	}
	// Most locks are released before their first renewal, and cost only this timer.
	first := time.AfterFunc(ttl/4-time.Since(asked), func() {
		// The margin lets f hear of the loss before another holder can begin. The
		// timer fires even if extend hangs.
		safe := ttl - ttl/8
		expiry := time.AfterFunc(safe-time.Since(asked), lose)
		defer expiry.Stop()
		for delay := time.Duration(0); pause.For(renewing, delay); {
			start := time.Now()
			switch err := extend(renewing, ttl); {
			case err == nil:
				expiry.Reset(safe - time.Since(start))
				delay = ttl / 4
			case errors.Is(err, lost):
				lose()
			default:
				delay = ttl / 16
			}
		}
	})
	defer first.Stop()

	f(ctx)
	return renewing.Err() == nil
}
