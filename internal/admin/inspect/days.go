package inspect

import (
	"maps"
	"math"
	"slices"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

// DailyTotal is a control total by day, as corrections have left it.
type DailyTotal struct {
	Field   string `json:"field,omitempty" jsonschema:"with none, it is the count of accepted records"`
	Branch  string `json:"branch,omitempty"`
	DatedBy string `json:"dated_by,omitempty" jsonschema:"the records' timestamp; with none, their batch's clock"`
	Days    []Day  `json:"days" jsonschema:"in order, of UTC; only those that have had records"`

	Others  tally.Amount `json:"others" jsonschema:"of days beyond the 4,000 that are kept apart"`
	LeftOut int          `json:"left_out,omitempty" jsonschema:"batches of an earlier release, which have no days"`
}

// Day is a day's share of a total.
type Day struct {
	Day    string       `json:"day"`
	Amount tally.Amount `json:"amount"`
}

// daily adds up the days of batches. Accepted records go under the zero Total.
type daily struct {
	totals  map[plan.Total]tally.Days
	leftOut int
}

func (d *daily) addTo(total plan.Total, more tally.Days) {
	if d.totals == nil {
		d.totals = map[plan.Total]tally.Days{}
	}
	days := d.totals[total]
	days.Merge(more)
	d.totals[total] = days
}

func (d *daily) add(b *catalog.Batch) {
	if n := b.Counts.Accepted - b.Parts[tally.Resumed]; n != 0 {
		accepted := tally.Amount{Decimal: udecimal.MustFromInt64(n, 0)}
		d.addTo(plan.Total{}, tally.Days{tally.DayOf(b.Begin.Clock.Unix()): accepted})
	}
	for i, days := range b.Days {
		d.addTo(b.Total(i), days)
	}
	if !b.Begin.Daily && len(b.Totals) > 0 && b.Counts.Read > 0 {
		d.leftOut++
	}
}

func (d *daily) merge(other *daily) {
	for total, days := range other.totals {
		d.addTo(total, days)
	}
	d.leftOut += other.leftOut
}

// DailyTotals returns each control total that a mask lets through, and last the accepted records.
func (r *Reader) DailyTotals(mask Mask) ([]DailyTotal, error) {
	all, err := r.allTotals(true)
	var totals []DailyTotal
	add := func(total plan.Total, datedBy string, leftOut int) {
		days := all.daily.totals[total]
		t := DailyTotal{total.Field, total.Branch, datedBy, []Day{}, days[tally.OtherDays], leftOut}
		for _, day := range slices.Sorted(maps.Keys(days)) {
			if day != tally.OtherDays {
				t.Days = append(t.Days, Day{day.String(), days[day]})
			}
		}
		totals = append(totals, t)
	}
	for i, total := range r.Plan.Totals {
		if !mask.hidesDays(i) {
			add(total, r.Plan.DatedBy(i), all.daily.leftOut)
		}
	}
	add(plan.Total{}, "", 0)
	return totals, err
}

// BatchShare is what a batch has added to a day of a total.
type BatchShare struct {
	Batch  uint64       `json:"batch"`
	Amount tally.Amount `json:"amount"`
	Files  int64        `json:"files"`
	First  string       `json:"first_file,omitempty"`
}

// DayShares is the batches behind a day.
type DayShares struct {
	Batches []BatchShare `json:"batches" jsonschema:"the latest 1,000"`
	More    bool         `json:"more,omitempty"`
}

// SharesOf returns the batches that have added to a day of a total. The zero total is the accepted records.
func (r *Reader) SharesOf(total plan.Total, day tally.Day, mask Mask) (DayShares, error) {
	const most = 1000
	shares := DayShares{Batches: []BatchShare{}}
	at := slices.Index(r.Plan.Totals, total)
	if total != (plan.Total{}) && (at < 0 || mask.hidesDays(at)) {
		return shares, notFound("there is no control total %.100q to show", total.Field)
	}
	add := func(b *catalog.Batch) error {
		var own daily
		own.add(b)
		amount, found := own.totals[total][day]
		if !found || amount.IsZero() {
			return nil
		}
		if len(shares.Batches) == most {
			shares.More = true
			return table.ErrStop
		}
		share := BatchShare{Batch: b.Number, Amount: amount, Files: b.Counts.Files}
		files, err := r.Catalog.FilesFrom(b.Number, 0, 1)
		if len(files) > 0 {
			share.First = files[0].Name
		}
		shares.Batches = append(shares.Batches, share)
		return err
	}
	blocks, err := r.publishedBlocks()
	if err == nil {
		err = r.Catalog.EachBatch(r.Catalog.Head.Published+1, math.MaxUint64, true, add)
	}
	for _, b := range slices.Backward(blocks) {
		if _, found := b.daily.totals[total][day]; found && err == nil && !shares.More {
			err = r.Catalog.EachBatch(b.first, b.last, true, add)
		}
	}
	return shares, err
}

func (m Mask) hidesDays(total int) bool {
	return m.Hides() && (m.hidesName(m.plan.Totals[total].Field) || m.hidesName(m.plan.DatedBy(total)))
}
