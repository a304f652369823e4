package redisstore

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/larder/larder/store"
)

var processStart = time.Now()

// micros is a time or a duration in microseconds.
type micros int64

// monotonic reads a local clock that is never set back.
func monotonic() micros { return microsOf(time.Since(processStart)) }

func microsOf(d time.Duration) micros { return micros(d / time.Microsecond) }

// millisText writes m in whole milliseconds, as the script takes a time in a term.
func (m micros) millisText() string { return strconv.FormatInt(int64(m/1000), 10) }

// serverClock knows by how much a server's clock is ahead of the monotonic one.
// A reading was taken between a request and its reply, so each gives a range.
// The ranges are intersected, which leaves out the delays of a busy process.
type serverClock struct {
	mu          sync.Mutex // for writers
	least, most atomic.Int64
}

func (c *serverClock) observe(reading, sent, received micros) {
	least, most := int64(reading-received), int64(reading-sent)
	c.mu.Lock()
	defer c.mu.Unlock()
	// Ranges that do not meet mean that a clock has drifted or was set.
	if least <= c.most.Load() && most >= c.least.Load() {
		least, most = max(least, c.least.Load()), min(most, c.most.Load())
	}
	c.least.Store(least)
	c.most.Store(most)
}

// earliest returns a time that the server's clock has reached at a local time.
func (c *serverClock) earliest(local micros) micros { return local + micros(c.least.Load()) }

// now pairs this moment with the latest time that the server's clock can show.
// Times that are converted with it come out early, and never late.
func (c *serverClock) now() moment {
	now := time.Now()
	return moment{
		host:   store.Instant(now.UnixNano()),
		server: microsOf(now.Sub(processStart)) + micros(c.most.Load()),
	}
}

// moment is one time on this host's clock and on a server's.
type moment struct {
	host   store.Instant
	server micros
}

// instant converts a time in a record to this host's clock.
func (m moment) instant(serverMillis uint64) store.Instant {
	const reach = micros(store.Forever / time.Microsecond)
	ahead := min(max(micros(serverMillis)*1000-m.server, -reach), reach)
	return m.host.Add(time.Duration(ahead) * time.Microsecond)
}
