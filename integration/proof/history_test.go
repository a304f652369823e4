//go:build linux

package proof

import (
	"cmp"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sys/unix"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

type verb int

const (
	opGet verb = iota
	opSet
	opAdd
	opDelete
	opIncrement
	opSetPinned
	opTake
	opUpdate
	opTouch
	opAllow
	opLock
	opRelease
)

// call is one operation with its outcome.
type call struct {
	Verb       verb
	Key        string
	Value      int64 // written, read or summed, a fence, or what remains of a quota
	OK         bool  // found, added, allowed or locked
	Start, End int64
}

// burst is the rate limit, which a history reaches about halfway through.
const burst = 250

// cell is a key's value, a lock and its last fence, or the calls that were allowed.
type cell struct {
	present bool
	value   int64
}

func (c call) apply(s cell) (legal bool, next cell) {
	switch c.Verb {
	case opGet:
		return s == cell{c.OK, c.Value}, s
	case opSet, opSetPinned:
		return true, cell{true, c.Value}
	case opDelete:
		return true, cell{}
	case opIncrement:
		return c.Value == s.value+1, cell{true, c.Value}
	case opTake:
		return s == cell{c.OK, c.Value}, cell{}
	case opUpdate:
		return c.OK == s.present && c.Value == s.value+2, cell{true, c.Value}
	case opTouch:
		return c.OK == s.present, s
	case opAllow:
		allowed := min(s.value+1, burst)
		return c.OK == (s.value < burst) && c.Value == burst-allowed, cell{value: allowed}
	case opRelease:
		return s == cell{true, c.Value}, cell{false, c.Value}
	}
	if !c.OK {
		return s.present, s
	}
	return !s.present && (c.Verb == opAdd || c.Value > s.value), cell{true, c.Value}
}

var oneKey = porcupine.Model{
	Init: func() any { return cell{} },
	Step: func(state, input, _ any) (bool, any) { return input.(call).apply(state.(cell)) },
}

// monotonic reads a clock that all processes share.
func monotonic() int64 {
	var now unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return now.Nano()
}

// client makes calls in one goroutine.
type client struct {
	*larder.Cache
	held *larder.Lock
}

func (cl *client) do(c call) call {
	var err error
	c.Start = monotonic()
	switch c.Verb {
	case opGet:
		c.Value, c.OK, err = larder.Get[int64](ctx, cl.Cache, c.Key)
	case opSet:
		err = larder.Set(ctx, cl.Cache, c.Key, c.Value, time.Hour)
	case opAdd:
		c.OK, err = larder.Add(ctx, cl.Cache, c.Key, c.Value, time.Hour)
	case opDelete:
		err = cl.Delete(ctx, c.Key)
	case opIncrement:
		c.Value, err = cl.Increment(ctx, c.Key, 1, time.Hour)
	case opSetPinned:
		err = larder.Set(ctx, cl.Cache, c.Key, c.Value, time.Hour, larder.Pinned())
	case opTake:
		c.Value, c.OK, err = larder.Take[int64](ctx, cl.Cache, c.Key)
	case opUpdate:
		c.Value, err = larder.Update(ctx, cl.Cache, c.Key, time.Hour, func(old int64, found bool) (int64, error) {
			c.OK = found
			return old + 2, nil
		})
	case opTouch:
		c.OK, err = cl.Touch(ctx, c.Key, time.Hour-time.Duration(c.Value))
	case opAllow:
		var quota larder.Quota
		c.Key = "limit"
		quota, err = cl.Allow(ctx, c.Key, burst, burst*24*time.Hour)
		c.Value, c.OK = int64(quota.Remaining), quota.Allowed
	default:
		c.Key = "lock"
		if cl.held != nil {
			c.Verb, c.Value, err = opRelease, int64(cl.held.Fence()), cl.held.Release(ctx)
			cl.held = nil
		} else if cl.held, err = cl.TryLock(ctx, c.Key, time.Hour); err == nil {
			c.Value, c.OK = int64(cl.held.Fence()), true
		}
	}
	c.End = monotonic()
	if !errors.Is(err, larder.ErrLocked) {
		check(err)
	}
	return c
}

const historyProcesses, clientsEach, callsEach = 3, 2, 2000

var recordHistory = define("history", func(seed uint64) []call {
	round := key(int(seed))
	first := uint64(own.add("clients of "+round, clientsEach))
	calls := make([]call, clientsEach*callsEach)
	together(clientsEach, func(i int) {
		cl, r := client{Cache: own.Scope(round)}, random(seed<<8+first+uint64(i))
		own.meet(round, historyProcesses*clientsEach)
		for j := range callsEach {
			// Half are reads, so that many come from the memo.
			v := verb(r.IntN(2) * r.IntN(int(opRelease)))
			calls[i*callsEach+j] = cl.do(call{Verb: v, Key: key(r.IntN(2)), Value: r.Int64N(1 << 40)})
		}
	})
	return calls
})

func TestHistoriesFromSeveralProcessesAreLinearizable(t *testing.T) {
	workers := spawn(t, historyProcesses, inTempDir(t, shm.Options{}))
	rounds, total, overlapping := scaled(3, 200), 0, 0
	for round := range uint64(rounds) {
		calls := slices.Concat(recordHistory.each(workers, *seed+round)...)
		slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.Start, b.Start) })
		byKey, busyUntil := map[string][]porcupine.Operation{}, map[string]int64{}
		for _, c := range calls {
			byKey[c.Key] = append(byKey[c.Key], porcupine.Operation{Input: c, Call: c.Start, Return: c.End})
			total++
			if c.Start < busyUntil[c.Key] {
				overlapping++
			}
			busyUntil[c.Key] = max(busyUntil[c.Key], c.End)
		}
		for name, history := range byKey {
			equal(t, "the history of "+name, porcupine.CheckOperationsTimeout(oneKey, history, hang), porcupine.Ok)
		}
	}
	report(t, "%d histories with %d calls, %d of which began during another on the same key", rounds, total, overlapping)
}
