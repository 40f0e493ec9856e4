package frame

import (
	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog"
)

// Bundle joins the messages of each partition into one of KindBundle, and frees those that are Given.
func Bundle(batch uint64, partitions int, txn *txlog.Txn) (bundles []txlog.Message) {
	const headerBytes = 16 // at most, of a bundle or of a message in it
	sizes := make([]int, partitions)
	for _, m := range txn.Messages {
		sizes[m.Partition] += headerBytes + len(m.Data)
	}
	index := make([]int, partitions) // in bundles, from 1
	for _, m := range txn.Messages {
		if index[m.Partition] == 0 {
			data := appendHeader(txlog.NewBuffer(headerBytes+sizes[m.Partition]), KindBundle, batch)
			bundles = append(bundles, txlog.Message{Stream: m.Stream, Partition: m.Partition, Data: data, Given: true})
			index[m.Partition] = len(bundles)
		}
		bundle := &bundles[index[m.Partition]-1]
		bundle.Data = codec.AppendBytes(bundle.Data, m.Data)
	}
	txn.FreeGiven()
	return bundles
}

// Each visits the messages of a bundle, or any other message by itself.
func Each(data []byte, visit func(Message) error) error {
	m, err := Parse(data)
	if err != nil {
		return err
	}
	if m.Kind != KindBundle {
		return visit(m)
	}
	for r := (codec.Reader{Rest: m.Body}); err == nil && len(r.Rest) > 0; {
		if m, err = Parse(r.Bytes()); err == nil {
			err = visit(m)
		}
	}
	return err
}
