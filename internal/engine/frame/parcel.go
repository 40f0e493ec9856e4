package frame

import (
	"encoding/binary"

	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

const bucketBytes = 2

// Parcel is what the second stage needs of a record: the bucket of its key, and its
// packed fields. The collector makes it, so that the first stage can pass it on unopened.
type Parcel []byte

// Fill reuses p for a row. The fields start with those of the key.
func (p Parcel) Fill(row []record.Value, keyFields int, fields []int) Parcel {
	p = record.AppendKey(append(p[:0], 0, 0), row, fields[:keyFields])
	keyEnd := len(p)
	p = record.AppendFields(p, row, fields[keyFields:])
	binary.LittleEndian.PutUint16(p, uint16(partition.BucketOf(p[bucketBytes:keyEnd])))
	return p
}

// Open puts the fields back in a row.
func (p Parcel) Open(row []record.Value, fields []int) error {
	_, err := record.UnpackFields(p.fields(), row, fields)
	return err
}

func (p Parcel) bucket() partition.Bucket { return partition.Bucket(binary.LittleEndian.Uint16(p)) }
func (p Parcel) fields() []byte           { return p[bucketBytes:] }
