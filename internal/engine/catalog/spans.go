package catalog

import (
	"example.com/weir/internal/storage/table"
)

const positionPrefix = "o/" // then a partition's name

// Span is the offsets from From to just before To, in one partition of a source topic.
type Span struct {
	TopicID   string `json:"topic_id"`
	Partition int    `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Collected returns the last span that was collected of a partition, as committed.
func (l *Ledger) Collected(name string) (s Span, found bool, err error) {
	found, err = table.Load(l.table, []byte(positionPrefix+name), format, &s)
	return s, found, err
}

// SaveCollected has the partition's next batch start where the span ends.
func (l *Ledger) SaveCollected(w table.Writer, name string, s Span) {
	w.Put([]byte(positionPrefix+name), format.Marshal(s))
}
