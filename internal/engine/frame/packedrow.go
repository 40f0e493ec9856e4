package frame

import (
	"encoding/binary"

	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

const bucketBytes = 2

// PackedRow is what the second stage needs of a record: the bucket of its key, and its
// packed fields. The collector makes it, so that the first stage can pass it on unopened.
type PackedRow []byte

// Fill reuses p for a row. The fields start with those of the key.
func (p PackedRow) Fill(row []record.Value, keyFields int, fields []int) PackedRow {
	p = record.AppendKey(append(p[:0], 0, 0), row, fields[:keyFields])
	keyEnd := len(p)
	p = record.AppendFields(p, row, fields[keyFields:])
	binary.LittleEndian.PutUint16(p, uint16(partition.BucketOf(p[bucketBytes:keyEnd])))
	return p
}

// Unpack puts the fields back in a row.
func (p PackedRow) Unpack(row []record.Value, fields []int) error {
	_, err := record.UnpackFields(p.fields(), row, fields)
	return err
}

func (p PackedRow) bucket() partition.Bucket { return partition.Bucket(binary.LittleEndian.Uint16(p)) }
func (p PackedRow) fields() []byte           { return p[bucketBytes:] }
