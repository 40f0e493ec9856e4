package catalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/connect/source"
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

	indexed [][]byte // its entry in the index, as last saved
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
	return DescribeGap(s.Name, s.Shown(g.First), s.Shown(g.Last))
}

// DescribeGap words a gap whose ends are as file names have them.
func DescribeGap(series string, first, last int64) string {
	text := fmt.Sprint(first)
	if last != first {
		text += fmt.Sprint(" to ", last)
	}
	return strings.TrimSuffix(text+" of "+series, " of ")
}

// NoteName enters a collected file's number, and reports whether its name has one.
// A member whose name has none has that of its archive.
func (l *Catalog) NoteName(w table.Writer, name string, sequence *profiles.Sequence) bool {
	m := sequence.Pattern.FindStringSubmatch(name)
	if archive, isMember := source.ArchiveOf(name); m == nil && isMember {
		m = sequence.Pattern.FindStringSubmatch(archive)
	}
	if m == nil {
		return false
	}
	n, err := strconv.ParseInt(m[len(m)-1], 10, 62)
	if err != nil {
		return false
	}
	series := strings.Join(m[1:len(m)-1], " ")
	s, err := l.loadSeries(series)
	l.fail(err)
	if s == nil {
		s = &Series{Name: series, Low: n, High: n, Min: sequence.Min, Max: sequence.Max}
		l.Series[series] = s
	} else if s.Min != sequence.Min || s.Max != sequence.Max {
		*s = Series{Name: series, Low: n, High: n, Min: sequence.Min, Max: sequence.Max, indexed: s.indexed}
	}
	if s.Max > 0 {
		n += s.cycle() * int64(math.Round(float64(s.High-n)/float64(s.cycle())))
	}
	s.add(n, Gap{Batch: l.Head.Batch, At: l.Head.Clock})
	s.save(w)
	return true
}

// indexKeys lists a series that has gaps by the time of its oldest.
func (s *Series) indexKeys() [][]byte {
	if len(s.Gaps) == 0 {
		return nil
	}
	oldest := slices.MinFunc(s.Gaps, func(a, b Gap) int { return a.At.Compare(b.At) })
	return [][]byte{append(appendTime([]byte(table.CatalogGapIndex), oldest.At), s.Name...)}
}

func (s *Series) save(w table.Writer) {
	w.Put([]byte(table.CatalogSeries+s.Name), format.Marshal(s))
	keys := s.indexKeys()
	reindex(w, s.indexed, keys)
	s.indexed = keys
}

// loadSeries returns nil for one that has had no file.
func (l *Catalog) loadSeries(name string) (*Series, error) {
	if s := l.Series[name]; s != nil {
		return s, nil
	}
	s := &Series{}
	if found, err := table.Load(l.table, []byte(table.CatalogSeries+name), format, s); !found || err != nil {
		return nil, err
	}
	s.indexed = s.indexKeys()
	l.Series[name] = s
	return s, nil
}

// seriesWithGaps returns those whose entries in the index come before a key.
func (l *Catalog) seriesWithGaps(end []byte) (all []*Series, _ error) {
	err := l.scanIndex([]byte(table.CatalogGapIndex), end, false, func(key []byte) error {
		s, err := l.loadSeries(string(key[len(table.CatalogGapIndex)+timeBytes:]))
		if s == nil {
			return cmp.Or(err, format.Damaged())
		}
		all = append(all, s)
		return nil
	})
	return all, err
}

// SeriesWithGaps returns all that have any, in name order.
func (l *Catalog) SeriesWithGaps() ([]*Series, error) {
	all, err := l.seriesWithGaps(table.End([]byte(table.CatalogGapIndex)))
	slices.SortFunc(all, func(a, b *Series) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// CloseGap drops what is left of a gap that a batch has shown, whose ends are given as file names have them.
// It returns how many numbers that was, and their description.
func (l *Catalog) CloseGap(
	w table.Writer, series string, first, last int64, batch uint64,
) (numbers int64, names []string, _ error) {
	s, err := l.loadSeries(series)
	if s == nil {
		return 0, nil, err
	}
	has := func(n int64) bool {
		n = s.Shown(n)
		if first > last { // it goes past the highest number, and starts again
			return n >= first || n <= last
		}
		return first <= n && n <= last
	}
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g Gap) bool {
		isWithin := g.Batch == batch && has(g.First) && has(g.Last)
		if isWithin {
			numbers, names = numbers+g.Last-g.First+1, append(names, s.Describe(g))
		}
		return isWithin
	})
	s.save(w)
	return numbers, names, nil
}

// expireGaps drops those that were shown before a time.
func (l *Catalog) expireGaps(w table.Writer, before time.Time) error {
	due, err := l.seriesWithGaps(upTo([]byte(table.CatalogGapIndex), before))
	for _, s := range due {
		count := len(s.Gaps)
		s.Gaps = slices.DeleteFunc(s.Gaps, func(g Gap) bool { return g.At.Before(before) })
		if len(s.Gaps) < count {
			s.save(w)
		}
	}
	return err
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
