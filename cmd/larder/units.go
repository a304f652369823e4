package main

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/larder/larder"
)

// duration is a flag's value: 30 (seconds), 30s, 1h30m, 7d or forever.
type duration struct {
	time.Duration
	allowZero bool
}

func (d *duration) Set(text string) error {
	var err error
	scale := time.Duration(1)
	switch {
	case text == "forever":
		d.Duration = larder.Forever
	case strings.Trim(text, "-.0123456789") == "":
		d.Duration, err = time.ParseDuration(text + "s")
	case strings.Trim(text, "-.0123456789") == "d" && strings.HasSuffix(text, "d"):
		d.Duration, err = time.ParseDuration(strings.TrimSuffix(text, "d") + "h")
		scale = 24
	default:
		d.Duration, err = time.ParseDuration(text)
	}
	if err != nil || d.Abs() > larder.Forever/scale {
		return errors.New("write a duration such as 30 (seconds), 500ms, 5m, 1h30m, 7d or forever")
	}
	if d.Duration *= scale; d.Duration < time.Millisecond && (d.Duration != 0 || !d.allowZero) {
		return errors.New("it must be at least 1ms")
	}
	return nil
}

func (d *duration) String() string {
	if d.Duration == 0 {
		return "" // so that help shows no default
	}
	return formatDuration(d.Duration)
}

func (*duration) Type() string { return "duration" }

func formatDuration(d time.Duration) string {
	switch {
	case d == larder.Forever:
		return "forever"
	case d < time.Minute:
		return d.Round(time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// seconds is a duration as JSON reports give it: null for Forever.
func seconds(d time.Duration) *float64 {
	if d == larder.Forever {
		return nil
	}
	return new(float64(d.Milliseconds()) / 1000)
}

// size is a flag's value in bytes: 4096, 64MB or 64MiB.
type size int64

func (s *size) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	// The parser drops commas, and would read 1,5GB as 15GB.
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("write a size such as 64MB, 64MiB or 1.5GiB")
	}
	*s = size(n)
	return nil
}

func (s size) String() string {
	if s == 0 {
		return "0" // so that help shows no default
	}
	return humanize.IBytes(uint64(s))
}

func (size) Type() string { return "size" }
