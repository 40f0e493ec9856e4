package machine

import (
	"encoding/binary"
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

// Every format that holds jobs has the same version. Jobs have Sensitive from version 2.
const version = 2

var jobFormat = codec.Format{Name: "a job", Version: version}

// coder writes or reads fields, so that one list of them serves both ways.
type coder struct {
	data             []byte
	reading, damaged bool
	version          byte // of the jobs that it reads
}

func number[T ~int | ~int64 | ~uint64 | ~byte](c *coder, v *T) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*v))
		return
	}
	n, size := binary.Varint(c.data)
	if size <= 0 {
		c.data, c.damaged, size = nil, true, 0
	}
	*v, c.data = T(n), c.data[size:]
}

// length guards against one that cannot be, as each item takes at least a byte.
func (c *coder) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.damaged, n = true, 0
	}
	return n
}

func text[T ~string | ~[]byte](c *coder, v *T) {
	n := c.length(len(*v))
	if !c.reading {
		c.data = append(c.data, *v...)
	} else if n > 0 {
		*v, c.data = T(string(c.data[:n])), c.data[n:]
	}
}

func (c *coder) flag(v *bool) {
	var n byte
	if *v {
		n = 1
	}
	number(c, &n)
	if c.reading {
		*v = n != 0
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
	if n := c.length(len(*items)); c.reading {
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

func (j *Job) code(c *coder) {
	for _, field := range [...]*string{&j.ID, &j.Key, &j.Label, &j.Handler, &j.Loader, &j.By, &j.As, &j.Worker, &j.Large.Name} {
		text(c, field)
	}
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
	}
	c.damaged = c.damaged || j.at.index >= indexes
	if c.reading && !c.damaged {
		j.derive()
	}
}

// derive sets the fields that follow from others.
func (j *Job) derive() {
	j.State = stateOf[j.at.index]
	j.Blocked = j.at.index == blocked
	j.Error = ""
	if n := len(j.Failures); n > 0 && j.State != Done {
		j.Error = j.Failures[n-1].Error
	}
}

// storedBytes is about the size of a job that has not failed.
func (j *Job) storedBytes() int {
	return 96 + len(j.ID) + len(j.Key) + len(j.Label) + len(j.Handler) + len(j.By) + len(j.Worker) + len(j.Args)
}

func (j *Job) marshal() []byte {
	c := coder{data: append(make([]byte, 0, j.storedBytes()), jobFormat.Version)}
	j.code(&c)
	return c.data
}

func (j *Job) unmarshal(data []byte) error {
	body, err := jobFormat.Open(data)
	if err != nil {
		return err
	}
	c := coder{data: body, reading: true, version: data[0]}
	j.code(&c)
	if c.damaged {
		return jobFormat.Damaged()
	}
	return nil
}

func (c *coder) sensitive(s *record.Sensitive) {
	list(c, &s.Arguments, func(name *string, c *coder) { text(c, name) })
	c.flag(&s.All)
	c.flag(&s.Key)
}
