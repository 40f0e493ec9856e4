// Package reject keeps the records that could not be counted.
package reject

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"example.com/weir/internal/state"
	"example.com/weir/internal/stored"
	"example.com/weir/internal/txlog"
)

var format = stored.Format{Name: "a reject", Version: 1}

// Reject is a record, an aggregate's row or a whole file that was turned away.
type Reject struct {
	Batch  uint64 `json:"batch"`
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	Raw    []byte `json:"raw"`
}

// Add commits a reject with txn. Source and number make it unique in its batch
// and give its place in the list: a file's index and a line, or RowSource and a count.
func Add(txn *txlog.Txn, table string, r *Reject, source uint32, number int64) {
	key := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, r.Batch), source)
	txn.Insert(table, binary.BigEndian.AppendUint64(key, uint64(number)), format.Marshal(r))
}

// RowSource is the source of the rows that a partition rejects. It follows every file.
func RowSource(partition int) uint32 { return 1<<31 + uint32(partition) }

// Describe says where and why on one line that is safe to show on a terminal.
func Describe(file string, line int64, reason string) string {
	switch {
	case line > 0:
		reason = fmt.Sprintf("%s:%d: %s", file, line, reason)
	case file != "":
		reason = file + ": " + reason
	}
	return Printable(reason)
}

// Printable escapes what a terminal would act on.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// List visits the rejects in a table, by batch, file and line.
func List(table state.Reader, visit func(*Reject) error) error {
	return state.LoadAll(table, nil, format, visit)
}
