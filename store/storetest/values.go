package storetest

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

type plan struct {
	Name   string
	Seats  int64
	Renews time.Time
	Grace  time.Duration
	Limits map[string]int
	Extras []string
	Logo   []byte
}

func samplePlan() plan {
	return plan{
		Name: "pro", Seats: 1<<53 + 1, Renews: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), Grace: time.Hour,
		Limits: map[string]int{"users": 5}, Extras: []string{"sso"}, Logo: []byte{0xff, 0},
	}
}

// survives checks v through Set, and through Remember on a miss and on a hit.
func survives[V any](r *rig, v, want V) {
	r.Helper()
	r.must(larder.Set(r.ctx, r.cache, "set", v, time.Hour))
	holds(r, r.cache, "set", want)
	r.must(r.cache.Delete(r.ctx, "loaded"))
	var loads atomic.Int64
	for range 3 {
		got, err := larder.Remember(r.ctx, r.cache, "loaded", time.Hour, counted(&loads, v))
		r.must(err)
		equal(r, got, want)
	}
	equal(r, loads.Load(), 1)
}

func same[V any](r *rig, v V) {
	r.Helper()
	survives(r, v, v)
}

var valueTests = map[string]func(*rig){
	"PlainDataSurvives": func(r *rig) {
		same(r, samplePlan())
		same(r, new(samplePlan()))
		same(r, int64(math.MinInt64))
		same(r, "\xff is not UTF-8")
		same(r, big.NewInt(7))
		same(r, bytes.Repeat([]byte("0123456789abcde\xff"), 1<<16))
		survives[any](r, map[string]any{"n": 1<<53 + 1, "x": 0.5}, map[string]any{"n": int64(1<<53 + 1), "x": 0.5})
		same[any](r, "text")
		same[any](r, []byte("raw"))
	},

	"ZeroValuesAreNotMisses": func(r *rig) {
		same[any](r, nil)
		same[*plan](r, nil)
		same(r, false)
		same(r, 0)
		same(r, "")
		same(r, []int{})
		same[[]int](r, nil)
		same(r, []byte{})
		same[[]byte](r, nil)
		same(r, plan{})
	},

	"ChangingAResultChangesNothingElse": func(r *rig) {
		spoil := func(p plan) { p.Limits["users"], p.Extras[0], p.Logo[0] = 0, "", 0 }
		p := samplePlan()
		r.must(larder.Set(r.ctx, r.cache, "set", p, time.Hour))
		spoil(p)
		for _, key := range []string{"set", "loaded"} {
			for range 3 {
				got, err := larder.Remember(r.ctx, r.cache, key, time.Hour, constant(samplePlan()))
				r.must(err)
				equal(r, got, samplePlan())
				spoil(got)
				shared, _, err := larder.Get[plan](r.ctx, r.cache, key, larder.ReadOnly())
				r.must(err)
				equal(r, shared, samplePlan())
			}
		}
		for range 3 {
			raw, err := larder.Remember(r.ctx, r.cache, "raw", time.Hour, constant([]byte("abc")))
			r.must(err)
			equal(r, string(raw), "abc")
			raw[0] = 'x'
			n, err := larder.Remember(r.ctx, r.cache, "big", time.Hour, constant(big.NewInt(7)))
			r.must(err)
			equal(r, n.Int64(), 7)
			n.SetInt64(8)
		}
	},

	"AnotherShapeIsWrongForGetAndAMissForALoad": func(r *rig) {
		type before struct{ Name string }
		type after struct{ Name, Region string }
		r.must(larder.Set(r.ctx, r.cache, "k", before{"a"}, time.Hour))
		holds(r, r.cache, "k", before{"a"})
		holds(r, r.cache, "k", map[string]string{"Name": "a"})
		_, _, err := larder.Get[after](r.ctx, r.cache, "k")
		r.is(err, larder.ErrWrongType)
		_, _, err = larder.Get[int](r.ctx, r.cache, "k")
		r.is(err, larder.ErrWrongType)
		got, err := larder.Remember(r.ctx, r.cache, "k", time.Hour, constant(after{"a", "eu"}))
		r.must(err)
		equal(r, got, after{"a", "eu"})
		holds(r, r.cache, "k", got)
	},

	"WhatWouldBeLostIsRefused": func(r *rig) {
		type job struct{ Run func() }
		r.set(r.cache, "k", "old")
		_, err := larder.Add(r.ctx, r.cache, "k", math.NaN(), time.Hour)
		r.is(err, larder.ErrUnsupportedValue)
		holds(r, r.cache, "k", "old")
		r.is(larder.Set(r.ctx, r.cache, "k", math.NaN(), time.Hour), larder.ErrUnsupportedValue)
		r.lacks(r.cache, "k")
		_, err = larder.Remember(r.ctx, r.cache, "k", time.Hour, constant(job{}))
		if r.is(err, larder.ErrUnsupportedValue); err != nil && !strings.Contains(err.Error(), "Run") {
			r.Errorf("the field is not named in %q", err)
		}
	},

	"AnOversizedValueIsNeverCut": func(r *rig) {
		huge := make([]byte, r.backend.TooLarge)
		r.set(r.cache, "k", "old")
		_, err := larder.Add(r.ctx, r.cache, "k", huge, time.Hour)
		r.is(err, larder.ErrValueTooLarge)
		holds(r, r.cache, "k", "old")
		err = larder.Set(r.ctx, r.cache, "k", huge, time.Hour)
		if r.is(err, larder.ErrValueTooLarge); err != nil && !strings.Contains(err.Error(), strconv.Itoa(len(huge))) {
			r.Errorf("the size is not in %q", err)
		}
		r.lacks(r.cache, "k")
		got, err := larder.Remember(r.ctx, r.cache, "k", time.Hour, constant(huge))
		r.must(err)
		equal(r, len(got), len(huge))
		equal(r, r.heard(larder.ErrValueTooLarge), true)
	},

	"GetBytesAppends": func(r *rig) {
		r.set(r.cache, "string", "text")
		r.set(r.cache, "tagged", "text", larder.Tags("t"))
		r.must(larder.Set(r.ctx, r.cache, "bytes", []byte("text"), time.Hour))
		r.must(larder.Set(r.ctx, r.cache, "number", 1, time.Hour))
		for key, want := range map[string]string{"string": ">text", "tagged": ">text", "bytes": ">text", "absent": ">"} {
			got, found, err := r.cache.GetBytes(r.ctx, key, []byte(">"))
			r.must(err)
			equal(r, string(got), want)
			equal(r, found, key != "absent")
		}
		got, _, err := r.cache.GetBytes(r.ctx, "number", []byte(">"))
		r.is(err, larder.ErrWrongType)
		equal(r, string(got), ">")
	},
}
