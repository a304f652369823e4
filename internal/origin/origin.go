// Package origin marks a table that holds a tiered store's copies with the
// address of their Redis. The larder command reads the mark, since a write to
// such a table would change nothing that the service reads.
//
// The mark is a lock, so it is never evicted or flushed and is not an entry.
package origin

import (
	"context"
	"time"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// Scope holds everything that a tiered store keeps in its near store. It is the
// part "tiered" with its length in two bytes. Scope.Child would use one, so no
// scope of a cache that shares the table can collide with it.
const Scope store.Scope = "\x86\x00tiered"

// term is how long a mark outlasts the last tiered store.
const term = time.Minute

var key = store.Key{Space: store.Locks, Scope: Scope, Name: "origin"}

// Mark marks near for a minute. It ignores a failure, since only an error
// message depends on the mark.
func Mark(ctx context.Context, near store.LeaseStore, url string) {
	lease, outcome, err := near.Acquire(ctx, key, store.Claim{TTL: term, Meta: []byte(url)})
	if err == nil && outcome == store.Held {
		_, _ = near.Renew(ctx, key, lease.Token, term)
	}
}

// Keep renews the mark until ctx ends.
func Keep(ctx context.Context, near store.LeaseStore, url string) {
	for pause.For(ctx, term/3) {
		Mark(ctx, near, url)
	}
}

// Of reports whether a tiered store uses near. The URL has no credentials, and
// is empty if the store's client does not tell its address.
func Of(ctx context.Context, near store.LeaseStore) (url string, tiered bool, err error) {
	lease, err := near.Holder(ctx, key)
	return string(lease.Meta), lease.Token != 0, err
}
