//go:build linux

package proof

import (
	"bytes"
	"errors"
	"flag"
	"maps"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
)

var modelled = shm.Options{Size: 256 << 10, Rows: 12}

// model is a plain map that a table must agree with.
type model struct {
	cache
	entries map[string]modelEntry
	written string // by the last action
	crowded bool   // that write may have evicted
}

type modelEntry struct {
	value     []byte
	expires   time.Time
	isCounter bool
}

var (
	anyKey  = rapid.Map(rapid.IntRange(0, 30), key)
	anyTTL  = rapid.SampledFrom([]time.Duration{time.Hour, 24 * time.Hour, time.Minute, time.Second, time.Millisecond})
	anySize = rapid.OneOf(rapid.IntRange(8, 300), rapid.IntRange(3900, 4200), rapid.IntRange(8, 32<<10), rapid.Just(32<<10))
)

func (m *model) write(name string, e modelEntry) {
	// Each record may leave two pages partly used, and the old one stays until
	// the new one is whole.
	const slack = 8 << 10
	need := len(e.value) + slack
	for _, old := range m.entries {
		need += len(old.value) + slack
	}
	m.entries[name], m.written = e, name
	m.crowded = len(m.entries) > modelled.Rows || need > int(modelled.Size)*3/4
}

func (m *model) setOrAdd(t *rapid.T) {
	name, ttl := anyKey.Draw(t, "key"), anyTTL.Draw(t, "ttl")
	value := sealed(name, anySize.Draw(t, "size"), rapid.Uint64().Draw(t, "nonce"))
	if _, present := m.entries[name]; rapid.Bool().Draw(t, "set") {
		check(larder.Set(ctx, m.Cache, name, value, ttl))
	} else if added := must(larder.Add(ctx, m.Cache, name, value, ttl)); added == present {
		t.Fatalf("Add gave %t", added)
	} else if !added {
		return
	}
	m.write(name, modelEntry{value: value, expires: time.Now().Add(ttl)})
}

func (m *model) writeMany(t *rapid.T) {
	for range 12 {
		m.setOrAdd(t)
		m.compare(t)
	}
}

func (m *model) increment(t *rapid.T) {
	name, ttl := key(rapid.IntRange(0, 3).Draw(t, "counter")), anyTTL.Draw(t, "ttl")
	sum, err := m.Increment(ctx, name, 3, ttl)
	e, present := m.entries[name]
	if present && !e.isCounter {
		if !errors.Is(err, larder.ErrWrongType) {
			t.Fatalf("Increment of bytes gave %v", err)
		}
		return
	}
	if !present {
		e = modelEntry{[]byte("0"), time.Now().Add(ttl), true}
	}
	if want := must(strconv.ParseInt(string(e.value), 10, 64)) + 3; must(sum, err) != want {
		t.Fatalf("Increment gave %d, not %d", sum, want)
	}
	e.value = strconv.AppendInt(nil, sum, 10)
	m.write(name, e)
}

func (m *model) read(t *rapid.T) {
	name := anyKey.Draw(t, "key")
	if e := m.entries[name]; !e.isCounter {
		typed, _, err := larder.Get[[]byte](ctx, m.Cache, name)
		if !bytes.Equal(must(typed, err), e.value) || !bytes.Equal(m.get(name), e.value) {
			t.Fatalf("%s has the wrong value", name)
		}
	}
}

func (m *model) remove(t *rapid.T) {
	if rapid.IntRange(0, 19).Draw(t, "flush") == 10 {
		check(m.Flush(ctx))
		clear(m.entries)
	}
	name := anyKey.Draw(t, "key")
	check(m.Delete(ctx, name))
	delete(m.entries, name)
}

func (m *model) wait(t *rapid.T) {
	time.Sleep(min(anyTTL.Draw(t, "pause"), time.Minute) - time.Duration(rapid.IntRange(0, 1).Draw(t, "short by")))
	maps.DeleteFunc(m.entries, func(_ string, e modelEntry) bool { return !time.Now().Before(e.expires) })
}

// compare allows a crowded write to have evicted plain entries but its own.
func (m *model) compare(t *rapid.T) {
	check(m.store.Check())
	for i := range 31 {
		got, found, err := m.store.Peek(ctx, store.Key{Name: key(i)})
		switch want, present := m.entries[key(i)]; {
		case !must(found, err) && m.crowded && !want.isCounter && key(i) != m.written:
			delete(m.entries, key(i))
		case found != present || !bytes.Equal(got.Value, want.value) || found && int64(got.Expires) != want.expires.UnixNano():
			t.Fatalf("%s: found %t with %d bytes until %d, but the model has %d until %d",
				key(i), found, len(got.Value), got.Expires, len(want.value), want.expires.UnixNano())
		}
	}
	m.crowded = false
}

func TestRandomRunsAgreeWithAPlainModel(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" { // else a failure is being replayed
		check(flag.Set("rapid.seed", strconv.FormatUint(*seed, 10)))
		check(flag.Set("rapid.checks", strconv.Itoa(scaled(25, 2000))))
	}
	o := inTempDir(t, modelled)
	var runs, evictions uint64
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &model{cache: over(must(shm.Open(tableName, o))), entries: map[string]modelEntry{}}
			defer m.Close()
			t.Repeat(map[string]func(*rapid.T){
				"": m.compare, "increment": m.increment, "read": m.read, "remove": m.remove, "wait": m.wait,
				"write": m.setOrAdd, "write many": m.writeMany,
			})
			runs, evictions = runs+1, evictions+m.stats().Evictions
		})
	})
	report(t, "%d runs against the model, with %d evictions", runs, evictions)
}
