package tally

// Parts says where in a plan some of an Account's records were stopped or written, so that each step can be
// shown with its own counts. The zero value is empty.
type Parts map[string]int64

// The parts of the first segment's filtered and rejected records. The rest are those of the steps after dedup.
const (
	Unreadable          = "unreadable"
	FilteredBeforeDedup = "filtered before dedup"
	RejectedBeforeDedup = "rejected before dedup"
	RejectedByDedup     = "rejected by dedup"
)

// Resumed is the accepted records that are replayed for a branch, and so were accepted once before.
const Resumed = "resumed"

// TurnedAway is the part of an account's rejects that the aggregate after it has made, such as late records.
// The aggregate is known by the name of the segment that it begins.
func TurnedAway(aggregate string) string { return "turned away by " + aggregate }

// Add adds to a part. That of the rows which a route has written is named by the route's label.
func (p *Parts) Add(name string, n int64) {
	if n == 0 {
		return
	}
	if *p == nil {
		*p = Parts{}
	}
	(*p)[name] += n
}

// Merge adds all of another.
func (p *Parts) Merge(other Parts) {
	for name, n := range other {
		p.Add(name, n)
	}
}
