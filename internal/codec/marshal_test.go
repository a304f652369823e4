package codec

import (
	"cmp"
	"container/list"
	"crypto/ed25519"
	stdjson "encoding/json"
	"regexp"
	"testing"
	"time"
)

// timeline is a doubly linked list, in which very many paths lead to each element.
type timeline struct {
	order *list.List
	index map[int]*list.Element
}

func newTimeline(times []time.Time) timeline {
	l := timeline{list.New(), map[int]*list.Element{}}
	for i, at := range times {
		l.index[i] = l.order.PushBack(at)
	}
	return l
}

func (l timeline) MarshalJSON() ([]byte, error) {
	var times []any
	for e := l.order.Front(); e != nil; e = e.Next() {
		times = append(times, e.Value)
	}
	return stdjson.Marshal(times)
}

func (l *timeline) UnmarshalJSON(text []byte) error {
	var times []time.Time
	err := stdjson.Unmarshal(text, &times)
	*l = newTimeline(times)
	return err
}

// If each path were followed, this would outlast the test's timeout.
func TestALinkedValueIsComparedOnceForEachElement(t *testing.T) {
	times := make([]time.Time, 1000)
	for i := range times {
		times[i] = time.Now() // its monotonic reading is lost, so DeepEqual does not settle it
	}
	equal(t, must(convert[timeline](newTimeline(times))).order.Len(), len(times))
}

// signingKey rebuilds what its interface holds, as a JSON Web Key does.
type signingKey struct{ Key any }

func (k signingKey) MarshalBinary() ([]byte, error) { return k.Key.(ed25519.PublicKey), nil }

func (k *signingKey) UnmarshalBinary(data []byte) error {
	k.Key = ed25519.PublicKey(data)
	return nil
}

func TestMarshalersRebuildWhatAnInterfaceCannotHold(t *testing.T) {
	key := signingKey{ed25519.PublicKey{1, 2}}
	survives(t, key)
	survives(t, []*signingKey{&key, {"plain data needs no marshaler"}})
	equal(t, For[signingKey](nil).Sharing(must(convert[Raw](key)).Format), Opaque)
	refused(t, signingKey{Base{}}, "inside an interface")
	refused(t, box[any]{key.Key}, "inside an interface")
}

// release is a version number, whose text would give the zero value a name.
type release struct{ name string }

func (r release) MarshalText() ([]byte, error) { return []byte(cmp.Or(r.name, "0.0.0")), nil }

func (r *release) UnmarshalText(text []byte) error {
	r.name = string(text)
	return nil
}

func TestAZeroValueSurvivesThoughItsMarshalersChangeIt(t *testing.T) {
	survives(t, []release{{}, {"1.2.3"}})
	survives(t, box[*regexp.Regexp]{new(regexp.Regexp)})
	survives(t, timeline{})
	readsAs(t, box[release]{}, map[string]any{"X": nil})
}

// document is bytes that JSON would take as they are.
type document []byte

func (d *document) UnmarshalJSON(text []byte) error {
	*d = text
	return nil
}

func TestBytesReadAsNamedBytesWithNoUnmarshaler(t *testing.T) {
	readsAs(t, []byte(`{"a":1}`), document(`{"a":1}`))
}

// moment has a private time, which its marshalers give back in a new location.
type moment struct{ at time.Time }

func (m moment) MarshalText() ([]byte, error)     { return m.at.MarshalText() }
func (m *moment) UnmarshalText(text []byte) error { return m.at.UnmarshalText(text) }

func TestAKeyWithAPrivateTimeIsFoundAgainOrRefused(t *testing.T) {
	at := time.Unix(1e9, 0)
	survives(t, map[moment]int{{at.UTC()}: 1})
	refused(t, map[moment]int{{at.In(time.FixedZone("", 19800))}: 1}, "same key")
}

// birthday's JSON hides its year.
type birthday time.Time

func (b birthday) MarshalText() ([]byte, error) { return []byte(time.Time(b).Format("01-02")), nil }

func TestATimeWithMarshalersOfItsOwnIsNotJSONText(t *testing.T) {
	wrongType[stdjson.RawMessage](t, box[birthday]{})
	readsAs(t, box[time.Time]{}, stdjson.RawMessage(`{"X":"0001-01-01T00:00:00Z"}`))
}

// owned has the usual marshalers, which would follow a cycle until the stack overflows.
type owned struct{ Owner any }

func (o owned) MarshalJSON() ([]byte, error) { return stdjson.Marshal(o.Owner) }

func (o *owned) UnmarshalJSON(text []byte) error { return stdjson.Unmarshal(text, &o.Owner) }

func TestACycleThroughAnInterfaceReachesNoMarshaler(t *testing.T) {
	self := &owned{}
	self.Owner = map[string][]*owned{"a": {self}}
	refused(t, self, "inside an interface")
}
