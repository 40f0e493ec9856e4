package aggregate

import (
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

const lateAdvice = "replay it to have it counted"

// Late is the reason to reject a record whose window or session has closed.
type Late struct {
	Dated time.Time
	// It has one of these. A session ends with its last record.
	WindowEnd, SessionEnd time.Time

	text string
}

func (l *Late) Error() string { return l.text }

func lateForWindow(t time.Time, window span) error {
	text := fmt.Sprintf("late: dated %s, in a window that ended at %s and has closed; %s, or see close.grace",
		record.TimeValue(t), record.TimeValue(window.end), lateAdvice)
	return &Late{Dated: t, WindowEnd: window.end, text: text}
}

func lateForSession(t, ended time.Time, advice string) error {
	text := fmt.Sprintf("late: dated %s, and its session ended at %s and has closed; %s, or see close.grace",
		record.TimeValue(t), record.TimeValue(ended), advice)
	return &Late{Dated: t, SessionEnd: ended, text: text}
}

// takesLate reports whether a late record makes a further row. Allowed is what Batch.AllowsLate says of it.
func (s *sessions) takesLate(allowed bool) bool {
	return s.Rules.EmitLate || (!s.batch.RejectsLate && (allowed || s.batch.AllowsAllLate))
}
