package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/txlog"
)

// A message or a value is cut into pieces that fit Kafka's default message size.
// Only one that is at least pieceBytes long has more than one.
const (
	pieceBytes = 768 << 10
	batchBytes = 1000 << 10
)

// Every record's key is the version byte, a kind, and what that kind calls for.
const (
	kindMessage      = 'm' // the size of the whole message; the value is its first piece
	kindMessagePiece = 'n' // nothing; the value is the next piece from the same producer
	kindValue        = 's' // the key; the value is its first piece
	kindValuePiece   = 'p' // the key and a 4-byte piece number from 1
	kindPosition     = 'o' // a stream's name
	kindClaim        = 'c' // a session's id and a number; the value is that id
	kindFence        = 'F' // nothing
	kindOldFence     = 'f' // nothing; see unclaimed.go
)

// The version is part of the key that Kafka compacts by, so it can never change for a kind of record.
const (
	plainVersion   = 1
	longKeyVersion = 2 // a value whose key is shortened
	claimsVersion  = 2 // claims and fence records
)

var (
	recordFormat   = codec.Format{Name: "a Kafka record", Version: 2}
	positionFormat = codec.Format{Name: "an input position", Version: 1}
)

// position is how far an owner has consumed a stream's partition.
type position struct {
	TopicID []byte `json:"topic_id"`
	Next    int64  `json:"next"`
}

func newRecord(s slot, kind byte, key, value []byte) *kgo.Record {
	whole := append(make([]byte, 0, 2+len(key)), plainVersion, kind)
	return &kgo.Record{Topic: s.topic, Partition: s.partition, Key: append(whole, key...), Value: value}
}

// keyOf returns a record's key from its kind on.
func keyOf(r *kgo.Record) ([]byte, error) {
	key, err := recordFormat.Open(r.Key)
	if err == nil && len(key) == 0 {
		err = recordFormat.Damaged()
	}
	return key, err
}

func appendMessage(records []*kgo.Record, s slot, data []byte) []*kgo.Record {
	kind := byte(kindMessage)
	key := codec.AppendUint(nil, len(data))
	for piece := range slices.Chunk(data, pieceBytes) {
		records = append(records, newRecord(s, kind, key, piece))
		kind, key = kindMessagePiece, nil
	}
	return records
}

// appendSent writes what a Txn has for others: its messages and its Inserts.
func appendSent(records []*kgo.Record, txn *txlog.Txn) []*kgo.Record {
	for _, m := range txn.Messages {
		records = appendMessage(records, slot{m.Stream, int32(m.Partition)}, m.Data)
	}
	for _, w := range txn.Writes {
		if w.Table != "" {
			records = appendWrite(records, slot{w.Table, int32(w.Partition)}, w, map[string]int{})
		}
	}
	for _, e := range txn.Exports {
		records = append(records, &kgo.Record{
			Topic: e.Topic, Partition: int32(e.Partition), Key: e.Key, Value: e.Value,
		})
	}
	return records
}

// valueLayout is that of a value's pieces after its first, which are numbered from 1.
var valueLayout = blob.Layout{PieceBytes: pieceBytes}

// laterPieces returns the blob that goes on from a value's first piece. Its keys start with their kind.
func laterPieces(key []byte) blob.Blob { return valueLayout.At(append([]byte{kindValuePiece}, key...)) }

// recordWriter is a table.Writer that makes records of keys that start with their kind.
type recordWriter struct {
	slot    slot
	records []*kgo.Record
}

func (w *recordWriter) Put(key, value []byte) {
	w.records = append(w.records, newRecord(w.slot, key[0], key[1:], value))
}

func (w *recordWriter) Delete(key []byte) { w.Put(key, nil) }

// appendWrite writes a key of any length, and keeps count of the pieces. See countPieces.
func appendWrite(records []*kgo.Record, s slot, w txlog.Write, pieces map[string]int) []*kgo.Record {
	key, value := shorten(w.Key, w.Value)
	before := len(records)
	records, count := appendValue(records, s, key, value, pieces[string(key)])
	if count > 0 {
		pieces[string(key)] = count
	} else {
		delete(pieces, string(key))
	}
	if isLong(key) {
		for _, r := range records[before:] {
			r.Key[0] = longKeyVersion
		}
	}
	return records
}

// appendValue writes a value, or a tombstone for nil, over one that had
// oldPieces pieces after its first. The first piece goes last, so whoever has it
// has them all.
func appendValue(records []*kgo.Record, s slot, key, value []byte, oldPieces int) (_ []*kgo.Record, pieces int) {
	first := value[:min(len(value), pieceBytes)]
	if rest := value[len(first):]; len(rest) > 0 || oldPieces > 0 {
		w, later := &recordWriter{s, records}, laterPieces(key)
		next := later.Append(w, 1, rest)
		later.Delete(w, next, oldPieces+1)
		records, pieces = w.records, next-1
	}
	return append(records, newRecord(s, kindValue, key, first)), pieces
}
