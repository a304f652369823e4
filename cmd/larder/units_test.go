package main

import (
	"testing"
	"time"

	"github.com/larder/larder"
)

func TestDurationsReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30": 30 * time.Second, "0.5": 500 * time.Millisecond, "30s": 30 * time.Second, "1h30m": 90 * time.Minute,
		"7d": 7 * 24 * time.Hour, "1.5d": 36 * time.Hour, "forever": larder.Forever,
	} {
		var d duration
		if err := d.Set(text); err != nil || d.Duration != want {
			t.Errorf("%q is %v, %v; want %v", text, d.Duration, err, want)
		}
	}
	for _, text := range []string{"", "0", "-5", "-1d", "10us", "d", "d5", "soon", "1,5", "99999999999", "999999d"} {
		var d duration
		if d.Set(text) == nil {
			t.Errorf("%q is taken for %v", text, d.Duration)
		}
	}
}

func TestSizesReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]size{"4096": 4096, "64MB": 64e6, "64MiB": 64 << 20, "64 mib": 64 << 20, "1.5GiB": 3 << 29} {
		var s size
		if err := s.Set(text); err != nil || s != want {
			t.Errorf("%q is %d, %v; want %d", text, s, err, want)
		}
	}
	for _, text := range []string{"", "0", "-1MB", "1,5GB", "big", "15EiB"} {
		var s size
		if s.Set(text) == nil {
			t.Errorf("%q is taken for %d", text, s)
		}
	}
}
