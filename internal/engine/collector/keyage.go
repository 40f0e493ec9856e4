package collector

import (
	"fmt"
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

// checkKeyAge returns why a record is too old for keys that are aged by record time, if it is.
func (d *decoder) checkKeyAge(earlier *rejectlog.Entry) error {
	if d.plan.Dedup.TimeSlot < 0 {
		return nil // small enough to be inlined
	}
	return d.checkTimeField(earlier)
}

func (d *decoder) checkTimeField(earlier *rejectlog.Entry) error {
	dedup := d.plan.Dedup
	if earlier.Flags&rejectlog.AllowOld != 0 || record.Compare(&d.row[dedup.TimeSlot], &d.earliest) >= 0 {
		return nil
	}
	return fmt.Errorf(reject.TooOldPrefix+"%s is %s, and duplicates can only be found back to %s; "+
		"a longer dedup.keep helps only later records; "+reject.TooOldAdvice,
		dedup.TimeField.Name, d.row[dedup.TimeSlot], d.earliest)
}

// isDateNoted reports that checkDate has nothing to do, as for nearly every record.
func (d *decoder) isDateNoted(out *decoded) bool {
	date := &d.row[d.plan.Dating.Slot]
	return len(d.unchecked) == 0 && len(out.dated) > 0 && out.dated[0].From <= date.N && date.N <= out.dated[0].To
}

// checkDate takes a record that is about to count. It rejects one that may repeat a
// record whose key is forgotten, which still leaves it a duplicate if its key is known.
// Otherwise it notes the date, for when this record's key is forgotten in turn.
func (d *decoder) checkDate(earlier *rejectlog.Entry, out *decoded) {
	dating := &d.plan.Dating
	switch date := &d.row[dating.Slot]; {
	case date.Type == record.Null: // its key is kept for good
	case d.unchecked.Cover(date.N) && earlier.Flags&rejectlog.AllowOld == 0:
		d.outcome = steps.Outcome{Fate: tally.Rejected, Reason: reject.TooOld(dating.Name, date.String())}
	default:
		out.dated.Note(date.N)
	}
}
