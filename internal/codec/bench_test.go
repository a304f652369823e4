package codec

import (
	"fmt"
	"testing"
	"time"
)

type item struct {
	SKU   string
	Count int
	Price float64
	Tags  []string
}

type user struct {
	ID          int64
	Name, Email string
	Active      bool
	Joined      time.Time
}

type order struct {
	User  user
	Items []item
	Notes map[string]string
}

func sampleOrder() order {
	o := order{User: user{42, "Ada Lovelace", "ada@example.com", true, time.Unix(1e9, 0).UTC()}, Notes: map[string]string{"channel": "web", "currency": "EUR"}}
	for i := range 10 {
		o.Items = append(o.Items, item{fmt.Sprint("sku-", i), i, 9.99, []string{"new", "sale"}})
	}
	return o
}

func BenchmarkFor(b *testing.B) {
	for b.Loop() {
		For[order](nil)
	}
}

func BenchmarkFlat(b *testing.B)   { bench(b, sampleOrder().User) }
func BenchmarkNested(b *testing.B) { bench(b, sampleOrder()) }
func BenchmarkSlice(b *testing.B)  { bench(b, make([]user, 5)) }
func BenchmarkRates(b *testing.B)  { bench(b, manyRates()) }

func bench[V any](b *testing.B, v V) {
	c := For[V](nil)
	data, format, _ := c.Append(nil, &v)
	run := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("Append", func() error { _, _, err := c.Append(data[:0], &v); return err })
	run("Decode", func() error { return c.Decode(new(V), data, format, 0) })
	run("Copy", func() error { c.Detach(new(v)); return nil })
	run("Footprint", func() error { c.Footprint(&v); return nil })
}
