package machine

// Counts are a queue's jobs by state, and its attempts so far.
type Counts struct {
	Delayed   int64 `json:"delayed"`
	Ready     int64 `json:"ready"`
	Running   int64 `json:"running"`
	Retrying  int64 `json:"retrying"`
	Done      int64 `json:"done"`
	Broken    int64 `json:"broken"`
	Cancelled int64 `json:"cancelled"`
	Succeeded int64 `json:"attempts_succeeded"`
	Failed    int64 `json:"attempts_failed"`
}

// Add adds another partition's counts.
func (c *Counts) Add(o Counts) {
	c.Delayed += o.Delayed
	c.Ready += o.Ready
	c.Running += o.Running
	c.Retrying += o.Retrying
	c.Done += o.Done
	c.Broken += o.Broken
	c.Cancelled += o.Cancelled
	c.Succeeded += o.Succeeded
	c.Failed += o.Failed
}

// Count returns the partition's counts.
func (t *Table) Count() Counts {
	n := &t.Counts
	return Counts{
		Delayed:   n[delayed],
		Ready:     n[ready] + n[blocked],
		Running:   n[running],
		Retrying:  n[retrying],
		Done:      n[done],
		Broken:    n[broken],
		Cancelled: n[cancelled],
		Succeeded: t.Succeeded,
		Failed:    t.Failed,
	}
}

// Runnable returns how many of the ready jobs are not blocked behind their key.
func (t *Table) Runnable() int64 { return t.Counts[ready] }
