package avro

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
)

// Message is a record as a schema registry frames it: a zero byte, the id of its schema in four, and its datum.
type Message []byte

const headerBytes = 5

// IsFramed reports whether it starts as a message must.
func (m Message) IsFramed() bool { return len(m) >= headerBytes && m[0] == 0 }

// SchemaID takes a message that is framed.
func (m Message) SchemaID() uint32 { return binary.BigEndian.Uint32(m[1:]) }

// Datum takes a message that is framed.
func (m Message) Datum() []byte { return m[headerBytes:] }

// AppendLine appends its line of a text, without the line's end.
func (m Message) AppendLine(dst []byte) []byte { return base64.StdEncoding.AppendEncode(dst, m) }

// FromLine appends the message on a line to a buffer.
func FromLine(buffer Message, line []byte) (Message, error) {
	return base64.StdEncoding.AppendDecode(buffer, line)
}

// AppendUnread appends how a reject shows a message that could not be decoded: in hex if it is framed, and
// otherwise as it is.
func (m Message) AppendUnread(dst []byte) []byte {
	if !m.IsFramed() {
		return append(dst, m...)
	}
	return hex.AppendEncode(append(dst, "0x"...), m)
}

// FromUnread returns the message that AppendUnread has shown in hex, or nil for any other text.
func FromUnread(text []byte) Message {
	digits, inHex := bytes.CutPrefix(text, []byte("0x"))
	if !inHex {
		return nil
	}
	if m, err := hex.AppendDecode(nil, digits); err == nil && Message(m).IsFramed() {
		return m
	}
	return nil
}
