package larder

import (
	"errors"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

func FuzzEntry(f *testing.F) {
	f.Add(byte(store.JSON), []byte(`{"Name":"a","Parts":[{"x":1}]}`), []byte{})
	f.Add(byte(store.String), []byte("\xff"), []byte{1, 0, 0, 0, 1, 't', 7})
	f.Add(byte(store.Packed), []byte{1, 0x80}, []byte{2, 1, 9, 0, 0})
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
