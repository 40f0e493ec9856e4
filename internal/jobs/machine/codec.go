package machine

import (
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// Every format that holds jobs has the same version. Job.code says what version 2 has added.
const version = 2

var jobFormat = codec.Format{Name: "a job", Version: version}

// coder writes or reads fields, so that one list of them serves both ways. Besides
// the int, bool and bytes of package codec, it has:
//
//	time   a bool, and if that is true, an int of microseconds since 1970
//	list   an int, and that many items
type coder struct {
	reading bool
	out     []byte
	in      codec.Reader
	version byte // of the data that it reads
}

// newWriter returns a coder that has written a format's version byte, and has room for about size bytes.
func newWriter(format codec.Format, size int) coder {
	return coder{out: append(make([]byte, 0, size), format.Version)}
}

// newReader returns a coder that has checked a value's version byte. Ask c.in.Err after the last field.
func newReader(format codec.Format, data []byte) (coder, error) {
	body, err := format.Open(data)
	if err != nil {
		return coder{}, err
	}
	return coder{reading: true, in: codec.Reader{Rest: body}, version: data[0]}, nil
}

func number[T ~int | ~int64 | ~uint64 | ~byte](c *coder, v *T) {
	if c.reading {
		*v = T(c.in.Int())
	} else {
		c.out = codec.AppendInt(c.out, *v)
	}
}

// text copies what it reads, and leaves v alone if that is empty.
func text[T ~string | ~[]byte](c *coder, v *T) {
	if !c.reading {
		c.out = codec.AppendBytes(c.out, *v)
	} else if read := c.in.Bytes(); len(read) > 0 {
		*v = T(string(read))
	}
}

func (c *coder) flag(v *bool) {
	if c.reading {
		*v = c.in.Bool()
	} else {
		c.out = codec.AppendBool(c.out, *v)
	}
}

func (c *coder) time(t *time.Time) {
	set := !t.IsZero()
	c.flag(&set)
	if set {
		micros := t.UnixMicro()
		number(c, &micros)
		if c.reading {
			*t = time.UnixMicro(micros).UTC()
		}
	}
}

func list[T any](c *coder, items *[]T, each func(*T, *coder)) {
	n := len(*items)
	number(c, &n)
	if c.reading {
		if n < 0 || n > len(c.in.Rest) { // each item takes at least a byte
			c.in.Fail()
			n = 0
		}
		*items = slices.Grow(*items, n)[:n]
	}
	for i := range *items {
		each(&(*items)[i], c)
	}
}

func (f *Failure) code(c *coder) {
	number(c, &f.Attempt)
	c.time(&f.At)
	text(c, &f.Worker)
	text(c, &f.Error)
}

// code writes or reads a job. After the version byte it is:
//
//	bytes  ID, Key, Label, Handler, Loader, By, As, Worker, Large.Name, Args
//	int    Priority, Attempts, attemptsBeforeRetry, Large.Hash, at.serial, turn
//	time   EnqueuedAt, RunAt, StartedAt, FinishedAt
//	int    Large.Bytes, at.index, at.order
//	bool   Locks, Urgent
//	list   Failures, each as Attempt, At, Worker, Error
//
// Version 2 goes on with:
//
//	       Sensitive, as a list of Arguments, All, Key
//	int    Due, at.generation
//	bool   whether the rest follows, which few jobs need
//	bytes  Result, Schedule, Recurrence.Cron, Recurrence.Zone
//	time   occurrence
//	int    Submission
//	list   replaced
//	bool   superseded, paced
func (j *Job) code(c *coder) {
	for _, field := range [...]*string{&j.ID, &j.Key, &j.Label, &j.Handler, &j.Loader, &j.By, &j.As, &j.Worker} {
		text(c, field)
	}
	text(c, &j.Large.Name)
	text(c, &j.Args)
	for _, field := range [...]*int{&j.Priority, &j.Attempts, &j.attemptsBeforeRetry} {
		number(c, field)
	}
	for _, field := range [...]*uint64{&j.Large.Hash, &j.at.serial, &j.turn} {
		number(c, field)
	}
	for _, field := range [...]*time.Time{&j.EnqueuedAt, &j.RunAt, &j.StartedAt, &j.FinishedAt} {
		c.time(field)
	}
	number(c, &j.Large.Bytes)
	number(c, &j.at.index)
	number(c, &j.at.order)
	c.flag(&j.Locks)
	c.flag(&j.Urgent)
	list(c, &j.Failures, (*Failure).code)
	if !c.reading || c.version >= 2 {
		c.sensitive(&j.Sensitive)
		number(c, &j.Due)
		number(c, &j.at.generation)
		j.codeRare(c)
	}
	if !c.reading {
		return
	}
	if j.at.index >= indexes {
		c.in.Fail()
		return
	}
	j.derive()
}

func (j *Job) codeRare(c *coder) {
	some := len(j.Result) > 0 || j.Schedule != "" || j.Submission != 0 || j.superseded || j.paced
	c.flag(&some)
	if !some {
		return
	}
	text(c, &j.Result)
	for _, field := range [...]*string{&j.Schedule, &j.Recurrence.Cron, &j.Recurrence.Zone} {
		text(c, field)
	}
	c.time(&j.occurrence)
	number(c, &j.Submission)
	list(c, &j.replaced, func(submission *uint64, c *coder) { number(c, submission) })
	c.flag(&j.superseded)
	c.flag(&j.paced)
}

// derive sets the fields that are not stored, as they follow from those that are.
func (j *Job) derive() {
	j.State = stateOf[j.at.index]
	j.Blocked = j.at.index == blocked
	j.Replace = j.Submission != 0
	j.at.due = 0
	if j.at.index == ready {
		j.at.due = uint64(j.Due) << partitionBits
	}
	j.Error = ""
	if n := len(j.Failures); n > 0 && j.State != Done {
		j.Error = j.Failures[n-1].Error
	}
}

// storedBytes is about the size of a job that has not failed.
func (j *Job) storedBytes() int {
	names := len(j.ID) + len(j.Key) + len(j.Label) + len(j.Handler) + len(j.By) + len(j.Worker)
	return 108 + names + len(j.Args) + len(j.Result)
}

func (j *Job) marshal() []byte { return j.appendTo(make([]byte, 0, j.storedBytes())) }

func (j *Job) appendTo(out []byte) []byte {
	c := coder{out: append(out, jobFormat.Version)}
	j.code(&c)
	return c.out
}

func (j *Job) unmarshal(data []byte) error {
	c, err := newReader(jobFormat, data)
	if err != nil {
		return err
	}
	j.code(&c)
	return c.in.Err(jobFormat)
}

func (c *coder) sensitive(s *record.Sensitive) {
	list(c, &s.Arguments, func(name *string, c *coder) { text(c, name) })
	c.flag(&s.All)
	c.flag(&s.Key)
}
