package collector

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// allowsOld reports whether a request says that a reject which was too old to check is new.
// One for all rejects, or all of a file or a batch, does not.
func (r *Request) allowsOld(l *catalog.Listed) bool {
	return strings.HasPrefix(l.Reason, reject.TooOldPrefix) && (r.IDs != nil || r.Reason != nil)
}

// checkKeyAge returns why a row is too old for keys that are aged by record time, if it is.
func (d *decoder) checkKeyAge(row []record.Value, earlier *rejectlog.Entry) error {
	dedup := d.plan.Dedup
	if dedup.TimeSlot < 0 || earlier.Flags&rejectlog.AllowOld != 0 ||
		record.Compare(&row[dedup.TimeSlot], &d.earliest) >= 0 {
		return nil
	}
	return fmt.Errorf(reject.TooOldPrefix+"%s is %s, and duplicates can only be found back to %s; "+
		"a longer dedup.keep helps only later records; "+reject.TooOldAdvice,
		dedup.TimeField.Name, row[dedup.TimeSlot], d.earliest)
}

// checkDates takes the records that are about to count. It rejects one that may repeat a
// record whose key is forgotten, which still leaves it a duplicate if its key is known.
// Otherwise it notes the date, for when this record's key is forgotten in turn.
func (d *decoder) checkDates(out *decoded) {
	dating := &d.plan.Dating
	dates := &d.chunk.Vectors[dating.Slot]
	seconds := dates.Numbers()
	noted := catalog.Period{From: 1} // and not too old, as for nearly every record
	for _, row := range d.parsed {
		i, o := int(row), &d.outcomes[row]
		switch second := seconds[i]; {
		case noted.From <= second && second <= noted.To:
		case dates.Tags[i].IsNull(): // its key is kept for good
		case (o.Fate != tally.Accepted && o.Routes == 0) || d.resumes(i):
		case d.unchecked.Cover(second) && d.earlierOf(i).Flags&rejectlog.AllowOld == 0:
			reason := reject.TooOld(dating.Name, record.TimeValue(dates.Time(i)).String())
			*o = steps.Outcome{Fate: tally.Rejected, Reason: reason}
		default:
			out.dated.Note(second)
			if len(d.unchecked) == 0 {
				noted = out.dated[0]
			}
		}
	}
	if len(d.unchecked) > 0 {
		d.live = slices.DeleteFunc(d.live, func(i uint16) bool { return d.outcomes[i].Fate != tally.Accepted })
	}
}
