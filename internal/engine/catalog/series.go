package catalog

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/storage/table"
	"example.com/weir/profiles"
)

const maxGaps = 1000 // in one series; the oldest are dropped

// Series is the sequence numbers seen in one series of file names. Where numbers
// start again, they are counted on here as if they did not.
type Series struct {
	Name string `json:"name"`
	Low  int64  `json:"low"`
	High int64  `json:"high"`
	Min  int64  `json:"min,omitempty"`
	Max  int64  `json:"max,omitempty"`
	Gaps []Gap  `json:"gaps,omitempty"`
}

// Gap is a run of numbers that have not come.
type Gap struct {
	First int64     `json:"first"`
	Last  int64     `json:"last"`
	Batch uint64    `json:"batch"` // that showed it
	At    time.Time `json:"at"`
}

// Shown returns a number as file names have it.
func (s *Series) Shown(n int64) int64 {
	if s.Max == 0 {
		return n
	}
	return ((n-s.Min)%s.cycle()+s.cycle())%s.cycle() + s.Min
}

func (s *Series) cycle() int64 { return s.Max - s.Min + 1 }

// Describe words a gap.
func (s *Series) Describe(g Gap) string {
	text := fmt.Sprint(s.Shown(g.First))
	if g.Last > g.First {
		text += fmt.Sprint(" to ", s.Shown(g.Last))
	}
	return strings.TrimSuffix(text+" of "+s.Name, " of ")
}

// NoteName enters a collected file's number, and reports whether its name has one.
func (l *Catalog) NoteName(w table.Writer, name string, sequence *profiles.Sequence) bool {
	m := sequence.Pattern.FindStringSubmatch(name)
	if m == nil {
		return false
	}
	n, err := strconv.ParseInt(m[len(m)-1], 10, 62)
	if err != nil {
		return false
	}
	series := strings.Join(m[1:len(m)-1], " ")
	s := l.Series[series]
	if s == nil || s.Min != sequence.Min || s.Max != sequence.Max {
		s = &Series{Name: series, Low: n, High: n, Min: sequence.Min, Max: sequence.Max}
		l.Series[series] = s
	}
	if s.Max > 0 {
		n += s.cycle() * int64(math.Round(float64(s.High-n)/float64(s.cycle())))
	}
	s.add(n, Gap{Batch: l.Head.Batch, At: l.Head.Clock})
	w.Put([]byte(table.CatalogSeries+series), format.Marshal(s))
	return true
}

func (s *Series) add(n int64, fresh Gap) {
	switch i := slices.IndexFunc(s.Gaps, func(g Gap) bool { return g.First <= n && n <= g.Last }); {
	case n > s.High:
		fresh.First = s.High + 1
		fresh.Last = n - 1
		s.High = n
		s.Gaps = append(s.Gaps, fresh)
	case n < s.Low:
		fresh.First = n + 1
		fresh.Last = s.Low - 1
		s.Low = n
		s.Gaps = slices.Insert(s.Gaps, 0, fresh)
	case i >= 0:
		below, above := s.Gaps[i], s.Gaps[i]
		below.Last, above.First = n-1, n+1
		s.Gaps = slices.Replace(s.Gaps, i, i+1, below, above)
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g Gap) bool { return g.First > g.Last })
	s.Gaps = s.Gaps[max(0, len(s.Gaps)-maxGaps):]
}
