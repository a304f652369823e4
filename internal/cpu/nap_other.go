//go:build !linux

package cpu

import "time"

func sleepBriefly(d time.Duration) { time.Sleep(d) }
