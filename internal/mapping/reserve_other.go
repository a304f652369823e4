//go:build unix && !linux

package mapping

const noReserve = 0
