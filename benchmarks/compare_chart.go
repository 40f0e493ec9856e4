package main

import (
	"fmt"
	"html"
	"strings"
)

const (
	chartWidth, chartMargin = 760, 16
	barsLeft, longestBar    = 190, 490
	rowHeight, barHeight    = 24, 16

	// The chart brings its own background, as a page's theme need not be the browser's.
	chartStyle = `text { font: 13px sans-serif; fill: #1f2328 }
.title { font-weight: bold } .page { fill: #ffffff } .weir { fill: #0969da } .peer { fill: #6e7781 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .weir { fill: #4493f8 } .peer { fill: #9198a1 }
}`
)

// chart draws the wall times of embedded Weir and its peers as SVG.
func chart(heats []*heat) string {
	var body strings.Builder
	y := rowHeight
	write := func(x int, attributes, text string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
	}
	write(chartMargin, "",
		"Wall time, files in to results out. The pale part of a bar is start-up. Each workload has its own scale.")
	for _, h := range heats {
		if !h.charted || len(h.embedded()) == 0 {
			continue
		}
		y += rowHeight * 3 / 2
		write(chartMargin, ` class="title"`, h.name+": "+h.size())
		var longest float64
		for _, e := range h.embedded() {
			longest = max(longest, e.wall())
		}
		for _, e := range h.embedded() {
			y += rowHeight
			class := "peer"
			whole := int(longestBar * e.wall() / longest)
			pale := int(longestBar * min(e.startUp(), e.wall()) / longest)
			if e.name == weirEmbedded {
				class = "weir"
			}
			const bar = `<rect class="%s" x="%d" y="%d" width="%d" height="%d" opacity="%.1f"/>` + "\n"
			fmt.Fprintf(&body, bar, class, barsLeft, y-barHeight+3, pale, barHeight, 0.5)
			fmt.Fprintf(&body, bar, class, barsLeft+pale, y-barHeight+3, whole-pale, barHeight, 1.0)
			write(barsLeft-8, ` text-anchor="end"`, e.label())
			write(barsLeft+whole+8, "", seconds(e.wall()))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d"
  viewBox="0 0 %[1]d %[2]d" role="img">
<title>Wall time of Weir and its peers</title>
<style>%[3]s</style>
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
%[4]s</svg>
`, chartWidth, y+chartMargin, chartStyle, body.String())
}
