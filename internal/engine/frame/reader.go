package frame

import "example.com/weir/internal/record"

// Reader turns frames of records into chunks.
type Reader struct {
	shape Shape
	chunk *record.Chunk
	row   []record.Value
}

// NewReader returns a reader for the frames of one stage.
func NewReader(shape Shape) *Reader {
	return &Reader{shape: shape, chunk: record.NewChunk(shape.Width)}
}

// HasRecords reports whether a message is for a Reader.
func (m Message) HasRecords() bool { return m.Kind == KindRecords || m.Kind == KindRows }

// Each visits a message's records, a chunk at a time. The slots that do not travel hold what visit left in them.
func (r *Reader) Each(m Message, visit func(*record.Chunk) error) (err error) {
	read := r.readChunks
	if m.Kind == KindRows {
		read = r.readRows
	}
	for body := m.Body; len(body) > 0 && err == nil; {
		if body, err = read(body); err == nil {
			err = visit(r.chunk)
		}
	}
	return err
}

// readChunks joins as many as there is room for, since a sender's are cut up among all partitions.
func (r *Reader) readChunks(body []byte) (rest []byte, err error) {
	c := r.chunk
	// A record takes a byte at the very least, mostly, so a small frame needs little room.
	c.Reset(max(record.PackedRows(body), min(record.RowsFor(r.shape.Width), len(body)/4)))
	for len(body) > 0 && err == nil && c.Len+record.PackedRows(body) <= c.Cap() {
		body, err = c.Unpack(body, r.shape.Slots)
	}
	return body, err
}

func (r *Reader) readRows(body []byte) (rest []byte, err error) {
	c, shape := r.chunk, &r.shape
	if r.row == nil {
		r.row = make([]record.Value, shape.Width)
	}
	c.Reset(record.RowsFor(shape.Width))
	for ; len(body) > 0 && c.Len < c.Cap(); c.Len++ {
		var origin record.Origin
		if origin, body, err = ReadRecord(body, r.row, shape.Rows); err != nil {
			return nil, err
		}
		if shape.Relayed != nil {
			packed := r.row[shape.Relay].Text
			if _, err := record.UnpackFields(packed[min(2, len(packed)):], r.row, shape.Relayed); err != nil {
				return nil, err
			}
		}
		c.SetOrigin(c.Len, origin)
		for _, slot := range shape.Slots {
			c.Vectors[slot].Store(c.Len, &r.row[slot])
		}
	}
	return body, nil
}
