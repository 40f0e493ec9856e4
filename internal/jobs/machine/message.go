package machine

import (
	"encoding/json"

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
	header := format.Marshal(fields)[1:]
	size := 16 + len(header)
	for i := range jobs {
		size += jobs[i].storedBytes()
	}
	c := newWriter(format, size)
	text(&c, &header)
	list(&c, &jobs, (*Job).code)
	return c.out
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

// Marshal returns the message.
func (c *Command) Marshal() []byte { return marshal(commandFormat, c, c.Jobs) }

// Unmarshal reverses Marshal.
func (c *Command) Unmarshal(data []byte) error { return unmarshal(commandFormat, data, c, &c.Jobs) }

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
