package parse

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/profiles"
)

// 3GPP TS 32.297 puts a header before a file's records, and another before each. Numbers are big-endian.
//
//	The file's header                          A record's header
//	 0  4  the length of the file               0  2  the length of the record, without this header
//	 4  4  the length of this header            2  1  its release in 3 bits, and a version
//	 8 10  releases and times                   3  1  its encoding in 3 bits, and a specification
//	18  4  the number of records                4  1  more of the release, only if that is 7
//	22  4  the file's sequence number
//	26  1  why it was closed
//	27 20  the node's address, in the last 16
//	47  1  the records that the node has lost
//	48     a filter, extensions, and more of the releases
const (
	cdrFileHeaderBytes = 50 // at least
	cdrHeaderBytes     = 4
	extendedRelease    = 7
	encodedInBER       = 1
)

// cdrFileColumns are the columns that a file's header gives.
var cdrFileColumns = map[string]func(header []byte) string{
	"File-Sequence": func(h []byte) string { return strconv.FormatInt(uint32At(h, 22), 10) },
	"File-Node":     func(h []byte) string { return netip.AddrFrom16([16]byte(h[31:47])).Unmap().String() },
	"File-Lost":     func(h []byte) string { return strconv.Itoa(int(h[47])) },
}

func uint32At(b []byte, offset int) int64 { return int64(binary.BigEndian.Uint32(b[offset:])) }

// declareCDRFileColumns adds those that the workflow reads.
func (l *Layout) declareCDRFileColumns(s Settings) {
	for _, name := range slices.Sorted(maps.Keys(cdrFileColumns)) {
		isRead := slices.ContainsFunc(slices.Concat(s.Wanted, s.Optional), func(wanted string) bool {
			return Find([]string{name}, wanted) == 0
		})
		if isRead && Find(l.Columns, name) < 0 {
			l.Columns = append(l.Columns, name)
		}
	}
}

// cdrFramer finds the records between those headers. Within a file, the cursor holds where
// that ends, how many records it states, and how many it has had.
type cdrFramer struct{ tag profiles.Tag }

func (f cdrFramer) next(data []byte, final bool, at *cursor) (p segment, err error) {
	if len(at.open) == 0 {
		p, err = f.fileHeader(data, at)
	} else {
		p, err = f.record(data, at)
	}
	switch end := at.offset + int64(p.size); {
	case err != nil:
		return segment{}, err
	case p.size == 0 && final && len(at.open) == 0 && at.offset > 0:
		return segment{}, goesOn(at.offset)
	case p.size == 0:
		return segment{}, needMore(final)
	case end == at.open[0] && at.open[1] != at.open[2]:
		return segment{}, fmt.Errorf("the file has %s, and its header states %d",
			english.Plural(int(at.open[2]), "record", ""), at.open[1])
	case end == at.open[0]:
		at.open = at.open[:0]
	}
	return p, nil
}

func (cdrFramer) fileHeader(data []byte, at *cursor) (segment, error) {
	if len(data) < cdrFileHeaderBytes {
		return segment{}, nil
	}
	length, size, count := uint32At(data, 0), uint32At(data, 4), uint32At(data, 18)
	switch isHeader := startsAsCDRFile(data); {
	case !isHeader && at.offset > 0:
		return segment{}, goesOn(at.offset)
	case !isHeader:
		return segment{}, errors.New("the file does not start with a header of 3GPP TS 32.297, " +
			"or its writer has yet to fill that in; check collect.headers")
	case size > int64(len(data)):
		return segment{}, nil
	}
	at.open = append(at.open, at.offset+length, count, 0)
	return segment{size: int(size)}, nil
}

func goesOn(end int64) error {
	return fmt.Errorf("the file goes on after byte %d, where its header says that it ends", end)
}

// startsAsCDRFile reports whether the lengths in a file's header fit each other.
func startsAsCDRFile(header []byte) bool {
	const mostBytes = cdrFileHeaderBytes + 2*math.MaxUint16 + 4
	length, size := uint32At(header, 0), uint32At(header, 4)
	filter := int64(binary.BigEndian.Uint16(header[48:]))
	return size >= cdrFileHeaderBytes+filter && size <= min(length, mostBytes) && length != math.MaxUint32
}

func (f cdrFramer) record(data []byte, at *cursor) (segment, error) {
	if len(data) < cdrHeaderBytes {
		return segment{}, nil
	}
	start := cdrHeaderBytes
	if data[2]>>5 == extendedRelease {
		start++
	}
	size := start + int(binary.BigEndian.Uint16(data))
	switch encoding := data[3] >> 5; {
	case encoding != encodedInBER:
		return segment{}, fmt.Errorf("the record's header at byte %d gives the encoding %d, and BER is %d; "+
			"the file is damaged, or is in PER or XER", at.offset, encoding, encodedInBER)
	case at.offset+int64(size) > at.open[0]:
		return segment{}, fmt.Errorf("the record at byte %d runs past byte %d, "+
			"where the file's header says that it ends", at.offset, at.open[0])
	case size == start:
		return segment{}, fmt.Errorf("the record's header at byte %d gives it no length", at.offset)
	case size > len(data):
		return segment{}, nil
	}
	at.open[2]++
	p := segment{size: size, record: data[start:size]}
	if h, err := readBERHeader(p.record); err == nil && f.tag != profiles.AnyTag && h.tag != f.tag {
		p.record = nil
	}
	return p, nil
}

// HasCDRHeaders reports whether the top of a file is surely as 3GPP TS 32.297 has it. eof means that it is all of it.
func HasCDRHeaders(top []byte, eof bool) bool {
	var at cursor
	f := cdrFramer{profiles.AnyTag}
	header, err := f.next(top, false, &at)
	if err != nil || header.size == 0 || header.size == len(top) || len(at.open) == 0 {
		return eof && header.size > 0 && header.size == len(top)
	}
	at.offset += int64(header.size)
	first, _ := f.next(top[header.size:], false, &at)
	_, _, size, err := readBER(first.record)
	return err == nil && size == len(first.record)
}

// readBERTop refuses a file whose headers would be taken for values.
func (*Layout) readBERTop(top []byte, eof bool, s Settings) (start int, err error) {
	if !s.CDRHeaders && HasCDRHeaders(top, eof) {
		return 0, errorf(0, "the file has the headers of 3GPP TS 32.297; set collect.headers: 3gpp")
	}
	return 0, nil
}

// visitCDRHeader is visitOutside for such a file.
func (b *berInspector) visitCDRHeader(segment []byte, before *cursor) error {
	if len(before.open) > 0 { // a record with another tag. A file that states no records is not at fault
		b.segments++
		return nil
	}
	for _, name := range b.layout.Columns[len(b.layout.Tags):] {
		if err := b.values.set(name, []byte(cdrFileColumns[name](segment)), 0); err != nil {
			return err
		}
	}
	return nil
}
