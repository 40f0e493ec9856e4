package machine

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"example.com/weir/internal/storage/txlog"
)

// A running job stays stored as it was when ready. Its lease is noted on a page with
// others, so that starting many jobs takes few writes. Pages are used again and again.
const leasesPerPage = 32

// lease is a running job. When it ends is not stored: a new owner gives it a whole
// term, so renewing it writes nothing, and no two clocks are compared.
type lease struct {
	from    Position // among the ready jobs
	token   uint64
	worker  string
	started time.Time
	term    time.Duration

	job   *Job // as it runs
	ref   string
	page  int
	until time.Time // zero until watchLeases first sees it
}

// code writes or reads a lease. A page is the version byte and then its leases, each as:
//
//	int: from.order | int: from.serial | int: token | bytes: worker | time: started | int: term
//	and from version 2, int: from.due
func (l *lease) code(c *coder) {
	l.from.index = ready
	number(c, &l.from.order)
	number(c, &l.from.serial)
	number(c, &l.token)
	text(c, &l.worker)
	c.time(&l.started)
	number(c, &l.term)
	if !c.reading || c.version >= 2 {
		number(c, &l.from.due)
	}
}

// leases are a partition's running jobs.
type leases struct {
	byToken       map[uint64]*lease
	byRef         map[string]*lease
	pages         map[int][]*lease
	changed       map[int]bool // pages
	firstOpenPage int          // the pages before it are full
}

func newLeases() leases {
	return leases{
		byToken: map[uint64]*lease{}, byRef: map[string]*lease{}, pages: map[int][]*lease{}, changed: map[int]bool{},
	}
}

// hold enters a lease that has its page, and makes its job a running one. Nothing else may have the job.
func (s *leases) hold(l *lease, ref string, j *Job) {
	j.at = Position{index: running, serial: l.from.serial}
	j.Attempts++
	j.Worker = l.worker
	j.StartedAt = l.started
	j.Urgent = false
	j.leased = true
	j.derive()
	l.job = j
	s.byToken[l.token] = l
	l.ref = ref
	s.byRef[ref] = l
	s.pages[l.page] = append(s.pages[l.page], l)
}

// add enters a new lease on the first page that has room.
func (s *leases) add(l *lease, ref string, j *Job) {
	for len(s.pages[s.firstOpenPage]) >= leasesPerPage {
		s.firstOpenPage++
	}
	l.page = s.firstOpenPage
	s.changed[l.page] = true
	s.hold(l, ref, j)
}

func (s *leases) remove(l *lease) {
	delete(s.byToken, l.token)
	delete(s.byRef, l.ref)
	s.pages[l.page] = slices.DeleteFunc(s.pages[l.page], func(other *lease) bool { return other == l })
	s.changed[l.page] = true
	s.firstOpenPage = min(s.firstOpenPage, l.page)
}

// scan visits the running jobs from a position on, as a scan of a stored index would.
func (s *leases) scan(from Position, visit func(entry) error) {
	byPosition := func(a, b *lease) int { return a.job.at.Compare(b.job.at) }
	for _, l := range slices.SortedFunc(maps.Values(s.byToken), byPosition) {
		if l.job.at.Compare(from) >= 0 && visit(entry{l.job.at, l.job.ref()}) != nil {
			return
		}
	}
}

// flush writes the pages that have changed.
func (s *leases) flush(txn *txlog.Txn) {
	for number := range s.changed {
		key := binary.BigEndian.AppendUint32([]byte{leasePrefix}, uint32(number))
		page := s.pages[number]
		if len(page) == 0 {
			txn.Delete(key)
			continue
		}
		c := newWriter(jobFormat, len(page)*(64+len(page[0].worker)))
		for _, l := range page {
			l.code(&c)
		}
		txn.Put(key, c.out)
	}
	clear(s.changed)
}

// loadLeases takes in one stored page, and reads the job of each lease on it.
func (t *Table) loadLeases(key, page []byte) error {
	c, err := newReader(jobFormat, page)
	for err == nil && len(c.in.Rest) > 0 {
		l := &lease{}
		l.code(&c)
		if c.in.Damaged || len(key) != 5 {
			return jobFormat.Damaged()
		}
		l.from.generation = t.Generations[ready]
		l.page = int(binary.BigEndian.Uint32(key[1:]))
		ref := string(t.get(string(l.from.key())))
		t.leases.hold(l, ref, t.jobAt(entry{l.from, ref}))
		err = t.err
	}
	return err
}

// rewriteRunning changes a running job where it is stored, and keeps its lease in step.
func (t *Table) rewriteRunning(l *lease, change func(stored *Job) *Job) {
	ref := l.job.ref()
	t.leases.remove(l)
	j := change(t.mustFind(ref))
	l.from = j.at
	t.leases.add(l, j.ref(), new(*j))
}
