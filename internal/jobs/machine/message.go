package machine

import (
	"encoding/json"
	"slices"

	"example.com/weir/internal/base/codec"
)

var (
	commandFormat = codec.Format{Name: "a queue's command", Version: version}
	answerFormat  = codec.Format{Name: "a queue's answer", Version: version}
)

// marshal makes a message of some fields and some jobs:
//
//	version byte | bytes: the fields as JSON | list: the jobs, as Job.code has them
func marshal(format codec.Format, fields any, jobs []Job) []byte {
	size := 0
	for i := range jobs {
		size += jobs[i].storedBytes()
	}
	c := newMessage(format, fields, size)
	list(&c, &jobs, (*Job).code)
	return c.out
}

// newMessage returns a writer that has come as far as the jobs, and has room for them.
func newMessage(format codec.Format, fields any, jobBytes int) coder {
	header := format.Marshal(fields)[1:]
	c := newWriter(format, 16+len(header)+jobBytes)
	text(&c, &header)
	return c
}

func unmarshal(format codec.Format, data []byte, fields any, jobs *[]Job) error {
	c, err := newReader(format, data)
	if err != nil {
		return err
	}
	header := c.in.Bytes()
	list(&c, jobs, (*Job).code)
	if c.in.Damaged || json.Unmarshal(header, fields) != nil {
		return format.Damaged()
	}
	return nil
}

// Packed is jobs as a message has them, which takes far less memory. It is for a Command's Jobs.
type Packed struct {
	count int
	coder coder
}

// Add adds a job.
func (p *Packed) Add(j *Job) {
	p.count++
	if out := p.coder.out; cap(out)-len(out) < j.storedBytes() { // doubling copies less than append would
		p.coder.out = slices.Grow(out, len(out)+j.storedBytes())
	}
	j.code(&p.coder)
}

// Bytes returns their size.
func (p *Packed) Bytes() int { return len(p.coder.out) }

// Take returns the message of a command with these jobs, and empties p.
func (p *Packed) Take(command *Command) []byte {
	c := newMessage(commandFormat, command, p.Bytes())
	number(&c, &p.count)
	c.out = append(c.out, p.coder.out...)
	p.count, p.coder.out = 0, p.coder.out[:0]
	return c.out
}

// Marshal returns the message.
func (c *Command) Marshal() []byte { return marshal(commandFormat, c, c.Jobs) }

// Unmarshal reverses Marshal.
func (c *Command) Unmarshal(data []byte) error {
	c.ownsJobs = true
	return unmarshal(commandFormat, data, c, &c.Jobs)
}

// Marshal returns the message.
func (a *Answer) Marshal() []byte { return marshal(answerFormat, a, a.Jobs) }

// Unmarshal reverses Marshal.
func (a *Answer) Unmarshal(data []byte) error { return unmarshal(answerFormat, data, a, &a.Jobs) }

var spoolFormat = codec.Format{Name: "spooled jobs", Version: version}

// MarshalWithQueues stores jobs away from their queues.
func MarshalWithQueues(batch []Job) []byte {
	queues := make([]string, len(batch))
	for i := range batch {
		queues[i] = batch[i].Queue
	}
	return marshal(spoolFormat, queues, batch)
}

// UnmarshalWithQueues reverses MarshalWithQueues.
func UnmarshalWithQueues(data []byte) (batch []Job, err error) {
	var queues []string
	if err = unmarshal(spoolFormat, data, &queues, &batch); err == nil && len(queues) != len(batch) {
		err = spoolFormat.Damaged()
	}
	for i := 0; err == nil && i < len(batch); i++ {
		batch[i].Queue = queues[i]
	}
	return batch, err
}
