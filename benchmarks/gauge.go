package main

import (
	"errors"
	"fmt"
	"slices"
)

const (
	// Steady growth from nothing gives 1.67.
	mostGrowth = 1.2
	// A gauge that is all but empty moves by this much from one cleaning to the next.
	noiseBytes = 10_000
)

// gauge is a size in bytes on each day.
type gauge struct {
	name  string
	bytes []int64
}

type gauges []*gauge

func (all *gauges) add(name string, bytes int64) {
	i := slices.IndexFunc(*all, func(g *gauge) bool { return g.name == name })
	if i < 0 {
		i, *all = len(*all), append(*all, &gauge{name: name})
	}
	(*all)[i].bytes = append((*all)[i].bytes, bytes)
}

// thirds returns the means of the middle and the last third of the days. Compaction makes single days jump.
func (g *gauge) thirds() (middle, last float64) {
	n := len(g.bytes) / 3
	for i := range n {
		middle += float64(g.bytes[len(g.bytes)-2*n+i]) / float64(n)
		last += float64(g.bytes[len(g.bytes)-n+i]) / float64(n)
	}
	return middle, last
}

func (all gauges) checkLevel() (err error) {
	for _, g := range all {
		if middle, last := g.thirds(); last > mostGrowth*middle+noiseBytes {
			err = errors.Join(
				err,
				fmt.Errorf("%s does not level off: %.0f bytes in the middle third of the days, and %.0f in the last",
					g.name, middle, last),
			)
		}
	}
	return err
}

func (all gauges) table() string {
	count := len(all[0].bytes)
	days := slices.Compact([]int{
		1, max(1, count/9), max(1, count/6), count / 3, count / 2, 2 * count / 3, 5 * count / 6, count,
	})
	titles := []string{"After a batch"}
	for _, day := range days {
		titles = append(titles, fmt.Sprint("Day ", day))
	}
	table := tableHead(append(titles, "The last third, to the middle one")...)
	for _, g := range all {
		cells := []string{g.name}
		for _, day := range days {
			cells = append(cells, megabytes(g.bytes[min(day, len(g.bytes))-1]))
		}
		growth := ""
		if middle, last := g.thirds(); middle > 0 {
			growth = fmt.Sprintf("%.2f", last/middle)
		}
		table += tableRow(append(cells, growth)...)
	}
	return table
}
