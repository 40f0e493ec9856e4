package avro

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Magic is what a container file starts with.
const Magic = "Obj\x01"

const (
	maxBlockBytes  = 64 << 20 // both as stored and unpacked
	maxHeaderBytes = 16 << 20
	syncBytes      = 16
)

var errDamaged = errors.New("the Avro file is damaged")

// container reads a file a block at a time. The library's own reader gives only decoded values,
// and decoding is left to whoever parses the text, on any core or node.
type container struct {
	in     *bufio.Reader
	sync   []byte
	buffer bytes.Buffer
}

// ToLines writes a container file as the package's text.
func ToLines(lines io.Writer, file io.Reader) error {
	out := bufio.NewWriterSize(lines, 64<<10)
	err := (&container{in: bufio.NewReader(file)}).copyTo(out)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the Avro file is truncated; it is tried again in every batch until it is whole")
	}
	return cmp.Or(err, out.Flush())
}

func (c *container) copyTo(out *bufio.Writer) error {
	metadata, err := c.readHeader()
	if err != nil {
		return err
	}
	text, err := Shorten(metadata["avro.schema"])
	if err != nil {
		return err
	}
	if len(text) > MaxSchemaBytes {
		return fmt.Errorf("the schema is over %d MB", MaxSchemaBytes/1_000_000)
	}
	schema, err := Definition{Texts: []string{text}}.Parse()
	if err != nil {
		return err
	}
	unpack, done, err := unpacker(cmp.Or(metadata["avro.codec"], "null"))
	if err != nil {
		return err
	}
	defer done()
	fmt.Fprintln(out, text)
	for records := int64(0); ; {
		if _, err := c.in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		count, stored, err := c.readBlock()
		if err == nil && count > 0 {
			err = copyBlock(out, schema, count, stored, unpack)
		}
		if errors.Is(err, errDamaged) {
			return fmt.Errorf("after record %d, %w", records, err)
		}
		if err != nil {
			return err
		}
		records += count
	}
}

func (c *container) readHeader() (metadata map[string]string, err error) {
	if magic, err := c.read(len(Magic)); err != nil {
		return nil, err
	} else if string(magic) != Magic {
		return nil, errors.New("this is not an Avro container file; check collect.format")
	}
	metadata = map[string]string{}
	for left := maxHeaderBytes; ; {
		count, err := binary.ReadVarint(c.in)
		if err == nil && count < 0 { // the size of the entries follows
			count = -count
			_, err = binary.ReadVarint(c.in)
		}
		if err != nil {
			return nil, err
		}
		if count == 0 {
			break
		}
		for range count {
			var entry [2]string
			for i := range entry {
				text, err := c.readSized(left, "its header")
				if err != nil {
					return nil, err
				}
				entry[i], left = string(text), left-len(text)-1
			}
			if entry[0] == "avro.schema" || entry[0] == "avro.codec" {
				metadata[entry[0]] = entry[1]
			}
		}
	}
	sync, err := c.read(syncBytes)
	c.sync = slices.Clone(sync)
	return metadata, err
}

// read returns the next bytes, which are valid until the next call. It takes no more room than the file has bytes.
func (c *container) read(size int) ([]byte, error) {
	c.buffer.Reset()
	_, err := io.CopyN(&c.buffer, c.in, int64(size))
	return c.buffer.Bytes(), err
}

func (c *container) readSized(most int, what string) ([]byte, error) {
	size, err := binary.ReadVarint(c.in)
	switch {
	case err != nil:
		return nil, err
	case size < 0 || size > int64(most):
		return nil, fmt.Errorf("%w, or %s is too large", errDamaged, what)
	}
	return c.read(int(size))
}

func (c *container) readBlock() (count int64, stored []byte, err error) {
	if count, err = binary.ReadVarint(c.in); err != nil {
		return 0, nil, err
	}
	if count < 0 {
		return 0, nil, fmt.Errorf("%w, or another file is joined to it", errDamaged)
	}
	if stored, err = c.readSized(maxBlockBytes, "a block, at over 64 MiB,"); err != nil {
		return 0, nil, err
	}
	var sync [syncBytes]byte
	if _, err := io.ReadFull(c.in, sync[:]); err != nil {
		return 0, nil, err
	}
	if !bytes.Equal(sync[:], c.sync) {
		return 0, nil, fmt.Errorf("%w: a block does not end with the file's marker", errDamaged)
	}
	return count, stored, nil
}

// copyBlock writes a line for each of a block's records. They have no lengths, so one that is broken hides the rest.
func copyBlock(out *bufio.Writer, schema *Schema, count int64, stored []byte, unpack unpackFunc) error {
	data, err := unpack(stored)
	if err != nil {
		return fmt.Errorf("%w, or a block unpacks to over 64 MiB: %.200s", errDamaged, err.Error())
	}
	message := make(Message, headerBytes)
	for ; count > 0 && len(data) > 0; count-- {
		size, _, err := schema.measure(data)
		if errors.Is(err, errTooManyValues) {
			return fmt.Errorf("%w, or %w", errDamaged, err)
		}
		if err != nil || size == 0 {
			return fmt.Errorf("%w: a record does not fit the schema", errDamaged)
		}
		message, data = append(message[:headerBytes], data[:size]...), data[size:]
		if _, err := out.Write(append(message.AppendLine(out.AvailableBuffer()), '\n')); err != nil {
			return err
		}
	}
	if count > 0 || len(data) > 0 {
		return fmt.Errorf("%w: a block does not have as many records as it says", errDamaged)
	}
	return nil
}
