package measure

import (
	"fmt"
	"html"
	"os"
	"strings"
)

// bar is a SpeedRow that has a target.
type bar struct {
	label           string
	speedup, target float64
}

var bars []bar

// WriteChart draws each speed-up so far, beside its target, as an SVG file.
func WriteChart(path string) error {
	const left, top, rowHeight, perTimes, most = 520, 44, 22, 70, 5
	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	bottom := top + len(bars)*rowHeight
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="950" height="%d" font-family="sans-serif" font-size="12">`, bottom+10)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="10" y="22" font-size="14">Times as fast as the peer. The black mark is the target; orange misses it. Bars are cut at %dx.</text>`, most)
	for i, b := range bars {
		y, width, colour := top+i*rowHeight, min(b.speedup, most)*perTimes, "#3b7dbf"
		if b.speedup < b.target {
			colour = "#e08a2e"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y+12, html.EscapeString(strings.ReplaceAll(b.label, "`", "")))
		draw(`<rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/>`, left, y, width, colour)
		if b.target <= most {
			draw(`<rect x="%.0f" y="%d" width="2" height="20"/>`, left+b.target*perTimes, y-2)
			width = max(width, b.target*perTimes)
		}
		draw(`<text x="%.0f" y="%d">%.1fx</text>`, left+width+8, y+12, b.speedup)
	}
	draw(`</svg>`)
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
