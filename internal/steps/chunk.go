package steps

import (
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// Kernel takes the usual rows of a chunk through a step, to the same effect as its Func. Those
// that it rejects are never usual, so each reason is worded in one place.
type Kernel func(c *record.Chunk, rows record.Rows, to *Sorted)

// Sorted is what a kernel has made of some rows. Each is in at most one list, and any other has a fate.
type Sorted struct {
	Passed, Unusual record.Rows
	Outcomes        []Outcome // by row
}

// Runner takes chunks through some steps.
type Runner struct {
	steps   []Step
	funcs   []Func
	kernels []Kernel
	row     []record.Value
	sorted  Sorted
	spare   record.Rows
}

// NewRunner starts the steps.
func NewRunner(steps []Step, env *Env) *Runner {
	r := &Runner{steps: steps, funcs: Start(steps, env), kernels: make([]Kernel, len(steps))}
	for i, step := range steps {
		if step.StartKernel != nil {
			r.kernels[i] = step.StartKernel(env)
		}
	}
	return r
}

// Funcs returns the same steps, for a row by itself.
func (r *Runner) Funcs() []Func { return r.funcs }

// Run takes some rows through the steps, and returns those that they all accept.
// Those are valid until the next call. Outcomes is by row, and starts with no fates.
func (r *Runner) Run(c *record.Chunk, rows record.Rows, outcomes []Outcome) record.Rows {
	s := &r.sorted
	for i := 0; i < len(r.steps) && len(rows) > 0; i++ {
		s.Passed, r.spare = r.spare[:0], s.Passed
		s.Unusual, s.Outcomes = s.Unusual[:0], outcomes
		if kernel := r.kernels[i]; kernel != nil {
			kernel(c, rows, s)
		} else {
			s.Unusual = append(s.Unusual, rows...)
		}
		if r.runFunc(i, c) {
			s.Passed = s.Passed[:0]
			for _, row := range rows {
				if outcomes[row].Fate == tally.Accepted {
					s.Passed = append(s.Passed, row)
				}
			}
		}
		rows = s.Passed
	}
	return rows
}

// runFunc takes the unusual rows through a step, and reports whether it has accepted any.
func (r *Runner) runFunc(step int, c *record.Chunk) (accepted bool) {
	r.row = slices.Grow(r.row[:0], len(c.Vectors))[:len(c.Vectors)]
	for _, i := range r.sorted.Unusual {
		o := &r.sorted.Outcomes[i]
		r.load(&r.steps[step], c, int(i))
		r.funcs[step](r.row, o)
		for _, slot := range r.steps[step].Writes {
			c.Store(int(i), slot, &r.row[slot])
		}
		accepted = accepted || o.Fate == tally.Accepted
	}
	return accepted
}

func (r *Runner) load(step *Step, c *record.Chunk, i int) {
	if step.Reads == nil {
		c.Load(i, r.row)
		return
	}
	for _, slots := range [...][]int{step.Reads, step.Writes} {
		for _, slot := range slots {
			c.Vectors[slot].Load(i, &r.row[slot])
		}
	}
}

// slotsFrom returns some slots in a row.
func slotsFrom(first, count int) (slots []int) {
	for slot := first; slot < first+count; slot++ {
		slots = append(slots, slot)
	}
	return slots
}
