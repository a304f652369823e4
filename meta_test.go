package larder

import (
	"encoding/hex"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

var sampleMeta = meta{shape: 300, delta: time.Millisecond, fresh: time.Second, tags: []tag{{name: "t", version: 7}}}

// Entries in Redis and in kept tables hold these bytes.
func TestMetaVersion1(t *testing.T) {
	const stored = "01ac02c0843d8094ebdc03017407"
	if got := hex.EncodeToString(sampleMeta.appendTo(nil)); got != stored {
		t.Errorf("it is written as %s", got)
	}
	b, _ := hex.DecodeString(stored)
	var got meta
	if err := got.parse(b); err != nil || !reflect.DeepEqual(got, sampleMeta) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
}

func FuzzEntry(f *testing.F) {
	f.Add(byte(store.JSON), []byte(`{"Name":"a","Parts":[{"x":1}]}`), []byte{})
	f.Add(byte(store.String), []byte("\xff"), sampleMeta.appendTo(nil))
	f.Add(byte(9), []byte("1"), []byte{1, 0x80})
	f.Fuzz(func(t *testing.T, format byte, value, storedMeta []byte) {
		c, err := New(nil, Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		ctx, item := t.Context(), store.Item{Format: store.Format(format), Value: value, Meta: storedMeta[:min(len(storedMeta), store.MaxMeta)]}
		if _, err := c.store.Set(ctx, store.Key{Name: "k"}, store.Write{Item: item, TTL: time.Hour}); err != nil {
			t.Skip(err)
		}
		type nested struct {
			Name  string
			Parts []map[string]any
		}
		_, _, structErr := Get[nested](ctx, c, "k")
		_, _, anyErr := Get[any](ctx, c, "k")
		_, _, bytesErr := c.GetBytes(ctx, "k", nil)
		_, _, inspectErr := c.Inspect(ctx, "k")
		for _, err := range []error{structErr, anyErr, bytesErr, inspectErr} {
			if err != nil && !errors.Is(err, ErrWrongType) {
				t.Errorf("got %v", err)
			}
		}
	})
}
