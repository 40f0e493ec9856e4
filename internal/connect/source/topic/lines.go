package topic

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/formats/avro"
)

// lines reads a span as one line for each offset, up to its last message.
// The line is empty where the offset holds no committed value.
type lines struct {
	classify func(error) error
	fetch    func() ([]*kgo.Record, error)
	records  []*kgo.Record
	offset   int64 // of the next line
	inAvro   bool
	text     bytes.Buffer
}

func (l *lines) Read(p []byte) (_ int, err error) {
	if l.text.Len() == 0 && len(l.records) == 0 {
		if l.records, err = l.fetch(); err != nil {
			return 0, l.classify(err)
		}
	}
	for ; l.text.Len() < len(p) && len(l.records) > 0; l.offset++ {
		if r := l.records[0]; r.Offset == l.offset {
			l.text.Write(l.lineOf(r.Value))
			l.records = l.records[1:]
		}
		l.text.WriteByte('\n')
	}
	return l.text.Read(p)
}

func (l *lines) lineOf(message avro.Message) []byte {
	switch {
	case l.inAvro:
		return message.AppendLine(l.text.AvailableBuffer())
	case message.IsFramed(): // it is rejected, and must keep every byte for when there is a registry
		return message.AppendUnread(l.text.AvailableBuffer())
	}
	return oneLine(message)
}

// oneLine turns line breaks into tabs, which JSON allows and forbids in the same places.
func oneLine(value []byte) []byte {
	for _, lineBreak := range []byte("\n\r") {
		if bytes.IndexByte(value, lineBreak) >= 0 {
			value = bytes.ReplaceAll(value, []byte{lineBreak}, []byte{'\t'})
		}
	}
	return value
}

// Span is the offsets from From to just before To, in one partition of a source topic.
type Span struct {
	TopicID   string `json:"topic_id"`
	Partition int    `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}
