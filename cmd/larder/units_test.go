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
		"5min": 5 * time.Minute, "1d12h": 36 * time.Hour, "1w": 168 * time.Hour, "1H": time.Hour, "1H30M": 90 * time.Minute,
		"2 Weeks": 336 * time.Hour, "1h 30 mins": 90 * time.Minute, " 10 secs ": 10 * time.Second, "500MS": 500 * time.Millisecond,
		"1500µs": 1500 * time.Microsecond, "+5s": 5 * time.Second, "0.1s": 100 * time.Millisecond, "Forever": larder.Forever,
	} {
		var d duration
		if err := d.Set(text); err != nil || d.Duration != want {
			t.Errorf("%q is %v, %v; want %v", text, d.Duration, err, want)
		}
	}
	for _, text := range []string{
		"", "0", "-5", "--5", "-1d", "10us", "d", "d5", "soon", "1,5", "1,5h", "99999999999", "999999d",
		"1M", "1mo", "1y", "1h30", "1 5m", "1.2.3s", "1:30", "1h-5m", "-forever",
	} {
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
