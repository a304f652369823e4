package main

import (
	"math/rand/v2"
	"slices"
	"time"
)

// medians times the contenders in shuffled turns, so that noise and caches
// treat them alike.
func medians(contenders ...func()) []time.Duration {
	const minRounds = 3
	samples := make([][]time.Duration, len(contenders))
	for end := time.Now().Add(*duration); len(samples[0]) < minRounds || time.Now().Before(end); {
		for _, i := range rand.Perm(len(contenders)) {
			samples[i] = append(samples[i], timeOnce(contenders[i]))
		}
	}
	result := make([]time.Duration, len(samples))
	for i, s := range samples {
		slices.Sort(s)
		result[i] = s[len(s)/2]
	}
	return result
}

func timeOnce(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
