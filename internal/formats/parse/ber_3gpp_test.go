package parse

import (
	"encoding/binary"
	"strings"
	"testing"
)

// cdr puts a header before a record. Releases from 10 on take a further byte.
func cdr(release int, content string) string {
	header := []byte{0, byte(len(content)), byte(min(release-3, 7)<<5 | 2), 1<<5 | 7}
	if release >= 10 {
		header = append(header, byte(release-10))
	}
	return string(header) + content
}

// cdrFile has the sequence number 77 and the node 10.0.0.1. Its header ends with a tail.
func cdrFile(count int, tail string, records ...string) string {
	content := strings.Join(records, "")
	header := make([]byte, 48)
	binary.BigEndian.PutUint32(header, uint32(len(header)+len(tail)+len(content)))
	binary.BigEndian.PutUint32(header[4:], uint32(len(header)+len(tail)))
	binary.BigEndian.PutUint32(header[18:], uint32(count))
	binary.BigEndian.PutUint32(header[22:], 77)
	copy(header[27:], "\xff\xff\xff\xff\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\x0a\x00\x00\x01\x83")
	return string(header) + tail + content
}

const (
	cdrTags       = "format: ber, tags: {n: {path: c1, as: integer}}"
	plainTail     = "\x00\x00\x00\x00"
	fiveInCDR     = "\xbf\x4f\x03\x81\x01\x05" // c79
	sixInOtherCDR = "\xbf\x4e\x80\x81\x01\x06\x00\x00"
)

func Test3GPP(t *testing.T) {
	s := settingsOf(t, cdrTags+", headers: 3gpp")
	two := []string{cdr(9, fiveInCDR), cdr(15, sixInOtherCDR)}
	sound := cdrFile(2, "\x00\x02ab\x00\x03xyz\x05", two...)
	checkExamples(t, []example{
		{"both lengths of header", sound, "n 1:5 2:6", s},
		{"no private extension", cdrFile(1, "\x00\x00", two[0]), "n 1:5", s},
		{"joined files", sound + sound, "n 1:5 2:6 3:5 4:6", s},
		{"no records", cdrFile(0, plainTail), "n", s},
		{"one kind", sound, "n 1:6", settingsOf(t, cdrTags+", headers: 3gpp, records: c78")},
		{"no such kind", sound, "file:0!the file has no record at c1*", settingsOf(t, cdrTags+", headers: 3gpp, records: c1")},
		{
			"the header's values", sound, "n|File-Lost|File-Node|File-Sequence 1:5|131|10.0.0.1|77 2:6|131|10.0.0.1|77",
			settingsOf(t, cdrTags+", headers: 3gpp, fields: {file_sequence: int, node: {from: File-Node}, File-Lost: int}"),
		},
		{"a broken record", cdrFile(2, plainTail, cdr(9, "\xbf\x4f\x09\x81"), two[1]), "n 1!not valid BER* 2:6", s},
		{"too few records", cdrFile(3, plainTail, two...), "file:*!the file has 2 records, and its header states 3", s},
		{"too many records", cdrFile(1, plainTail, two...), "file:*!the file has 2 records, and its header states 1", s},
		{"cut between records", sound[:len(sound)-len(two[1])], "file:2!the file ends inside*", s},
		{"cut in a record", sound[:len(sound)-1], "file:2!the file ends inside*", s},
		{"longer than it says", sound + strings.Repeat(two[0], 9), "file:3!the file goes on after byte 81*", s},
		{"a little longer", sound + two[0], "file:3!the file goes on after byte 81*", s},
		{"a record past the end", cdrFile(1, plainTail, two[0][:8]) + "xx", "file:1!the record at byte 52 runs past byte 60*", s},
		{"PER", cdrFile(1, plainTail, "\x00\x01\xc2\x47x"), "file:1!*gives the encoding 2*", s},
		{"no headers", strings.Repeat(fiveInCDR, 20), "file:1!the file does not start with a header*", s},
		{"no setting", sound, "file:0!*set collect.headers: 3gpp", settingsOf(t, cdrTags)},
	})
}

func Fuzz3GPP(f *testing.F) {
	fuzz(f, []Settings{settingsOf(f, cdrTags+", headers: 3gpp, fields: {File-Node: string}"), settingsOf(f, cdrTags)},
		[]string{cdrFile(2, plainTail, cdr(9, fiveInCDR), cdr(15, sixInOtherCDR)), cdrFile(0, plainTail)}, nil)
}
