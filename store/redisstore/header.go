package redisstore

import (
	"encoding/binary"
	"math"
	"slices"
)

// header is the script's first argument. A number in it is a little-endian float64,
// a string ends with a zero byte, and a boolean is a byte. It holds:
//
//   - the deadline, the receipt's ttl and the channel of notices;
//   - whether the server evicts by TTL, so that a pinned record gets no Redis TTL;
//   - whether the server is part of a cluster;
//   - whether the call is a copy, which has been sent before;
//   - each operation's verb, id, ttl, term and flags. Where the header ends early,
//     the remaining operations have those of the last.
//
// It is worked out each time that go-redis writes the call: after any handshake,
// and again if the client resends the call by itself.
type header call

func (h *header) MarshalBinary() ([]byte, error) {
	c, s := (*call)(h), h.epoch.store
	c.recordSending()
	operations := c.operations
	for n := len(operations); n > 1 && operations[n-1].hasHeaderOf(operations[n-2]); n-- {
		operations = operations[:n-1]
	}
	b := make([]byte, 0, 32+len(s.channel)+64*len(operations))
	b = appendNumber(b, c.deadline())
	b = appendStrings(b, s.receiptMillis, s.channel)
	for _, holds := range [...]bool{c.epoch.health.Load().evictsByTTL(), c.epoch.slotted.Load(), c.isCopy} {
		var flag byte
		if holds {
			flag = 1
		}
		b = append(b, flag)
	}
	for _, op := range operations {
		term := op.term
		if term == termOlder {
			term += (monotonic() - op.asked).millisText()
		}
		b = appendStrings(b, string(op.verb), op.id)
		b = appendNumber(b, float64(op.ttl))
		b = appendStrings(b, term, op.flags)
	}
	return b, nil
}

func (op *operation) hasHeaderOf(other *operation) bool {
	return op.verb == other.verb && op.id == other.id && op.ttl == other.ttl && op.flags == other.flags &&
		op.term == other.term && (op.term != termOlder || op.asked == other.asked)
}

func appendNumber(b []byte, n float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(n))
}

func appendStrings(b []byte, first, second string) []byte {
	b = append(append(b, first...), 0)
	return append(append(b, second...), 0)
}

// recordSending records that the call is being written to a connection.
func (c *call) recordSending() {
	if c.firstSent == 0 {
		c.firstSent, c.evictions = monotonic(), c.epoch.health.Load().evictions
	} else {
		err := c.command.Err()
		c.isCopy = true
		if err != nil && !isReply(err) {
			c.inDoubt = true
		}
	}
	c.heldBack = c.mayHoldBack && (c.needsEvictionCount() || (!c.onlyRemoves() && c.epoch.hasNewConnection()))
}

// needsEvictionCount reports whether the call may run again only after a health check.
func (c *call) needsEvictionCount() bool {
	h := c.epoch.health.Load()
	return c.inDoubt && h.hasMaxMemory && h.evictsReceipts() && slices.ContainsFunc(c.operations, (*operation).mustRunOnce)
}

// deadline returns the server's time after which the call must not run, unless only
// to repeat its receipt.
func (c *call) deadline() float64 {
	const passed = 0
	switch {
	case c.epoch.err() != nil, c.heldBack, c.inDoubt && c.mayHaveLostReceipt():
		return passed
	case c.onlyRemoves():
		return math.MaxFloat64
	case c.inDoubt && (c.receipt == "" || c.ranAlone):
		return passed
	}
	local := min(monotonic()+microsOf(c.patience), c.firstSent+microsOf(c.epoch.store.options.Timeout+resendMargin))
	return float64(c.epoch.clock.earliest(local))
}

func (c *call) onlyRemoves() bool {
	return !slices.ContainsFunc(c.operations, func(op *operation) bool { return !op.verb.onlyRemoves() })
}

func (c *call) mayHaveLostReceipt() bool {
	h := c.epoch.health.Load()
	return slices.ContainsFunc(c.operations, func(op *operation) bool { return h.mayLoseReceipt(op, c.evictions) })
}
