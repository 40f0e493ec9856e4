package parse

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/zeebo/xxh3"
)

// row is a Record that outlasts its scanner.
type row struct {
	line  int64
	raw   string
	cells []string
	err   error
}

// read prescans a text, and scans each block by itself.
func read(t *testing.T, text string, s Settings, from int64, blockBytes int) (Layout, []row, error) {
	t.Helper()
	s.Kind, s.MaxRecordBytes = cmp.Or(s.Kind, "csv"), cmp.Or(s.MaxRecordBytes, 4<<20)
	buf := prescanBuffers.Get().(*[BlockBytes]byte)
	defer prescanBuffers.Put(buf)
	layout, blocks, err := prescan(&window{reader: strings.NewReader(text), buf: buf[:], line: 1}, s, from, blockBytes)
	if err != nil {
		return layout, nil, err
	}
	var rows []row
	scanner := NewScanner(&layout, s.MaxRecordBytes)
	for _, block := range blocks {
		data := []byte(text[block.Offset:][:block.Size])
		if xxh3.Hash(data) != block.Hash {
			t.Fatalf("%+v has the hash of other text", block)
		}
		checkScanInto(t, &layout, s, block, data)
		scanner.Reset(block, data)
		for scanner.Scan() {
			r := row{line: scanner.Line, raw: string(scanner.Raw), err: scanner.Err}
			for i := 0; r.err == nil && i < len(scanner.Cells); i++ {
				r.cells = append(r.cells, string(scanner.Cells[i]))
			}
			rows = append(rows, r)
		}
	}
	return layout, rows, nil
}

// show gives the columns, and then each row as "LINE:cell|cell" or "LINE!error".
func show(layout Layout, rows []row, err error) string {
	if whole := (*Error)(nil); errors.As(err, &whole) {
		return fmt.Sprintf("file:%d!%v", whole.Line, err)
	}
	parts := []string{strings.Join(layout.Columns, "|")}
	for _, r := range rows {
		if r.err != nil {
			parts = append(parts, fmt.Sprintf("%d!%v", r.line, r.err))
		} else {
			parts = append(parts, fmt.Sprintf("%d:%s", r.line, strings.Join(r.cells, "|")))
		}
	}
	return strings.Join(parts, " ")
}

// example is a file and what show gives for it. In want, * stands for any text.
type example struct {
	name, text, want string
	settings         Settings
}

func checkExamples(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		for _, blockBytes := range []int{1, 7, BlockBytes} {
			got := show(read(t, e.text, e.settings, 0, blockBytes))
			if pattern := strings.ReplaceAll(regexp.QuoteMeta(e.want), `\*`, ".*"); !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
				t.Errorf("%s, in blocks of %d:\n got %.400q\nwant %q", e.name, blockBytes, got, e.want)
				break
			}
		}
	}
}

func TestOversizeRecords(t *testing.T) {
	const refused = "!the record is larger than the limit of 20 B; to read it raise collect.max_record_size"
	csv := Settings{MaxRecordBytes: 20}
	jsonl := Settings{Kind: "jsonl", MaxRecordBytes: 20, WantAll: true}
	fits := strings.Repeat("x", 18)
	vast := strings.Repeat("x", 3*BlockBytes)
	checkExamples(t, []example{
		{
			"at the limit", "a,b\r\n1," + fits + "\r\n2," + fits + "x\r\n3,y",
			"a|b 2:1|" + fits + " 3" + refused + " 4:3|y", csv,
		},
		{
			"over many blocks", "a,b\n1," + vast + "\n2,\"" + vast + "\"\n3,y\n4," + vast,
			"a|b 2" + refused + " 3" + refused + " 4:3|y 5" + refused, csv,
		},
		{
			"a quote that stays open", "a,b\n1,2\n3,\"x\n" + vast,
			"file:3!a quote that opens here*collect.max_record_size", csv,
		},
		{"JSON", `{"a":1}` + "\n" + `{"b":"` + vast + `"}` + "\n" + `{"a":2}`, "a 1:1 2" + refused + " 3:2", jsonl},
		{"larger than a block, and allowed", "a,b\n1," + vast + "\n2,y\n", "a|b 2:1|x*x 3:2|y", Settings{}},
	})
}

func TestAnOversizeRecordIsNotHeld(t *testing.T) {
	w := &window{reader: strings.NewReader("a,b\n1," + strings.Repeat("x", 20*BlockBytes) + "\n2,y\n"), line: 1}
	_, blocks, err := prescan(w, Settings{Kind: "csv", MaxRecordBytes: 2 * BlockBytes}, 0, BlockBytes)
	if err != nil || len(blocks) != 2 || !blocks[0].Oversize || blocks[0].Size != excerptBytes || len(w.buf) > 3*BlockBytes {
		t.Errorf("got %+v, %v, with a buffer of %d bytes", blocks, err, len(w.buf))
	}
}

func TestBlocksHaveBoundedLines(t *testing.T) {
	const lines = 3 * maxBlockLines
	_, blocks, err := Prescan(strings.NewReader("a\n"+strings.Repeat("1\n", lines)), Settings{Kind: "csv", MaxRecordBytes: 100}, 0)
	total := 0
	for _, block := range blocks {
		total += block.Size / 2
		if block.Size/2 > maxBlockLines {
			t.Errorf("%+v has too many lines", block)
		}
	}
	if err != nil || total != lines {
		t.Errorf("the blocks hold %d lines, want %d: %v", total, lines, err)
	}
}

func TestAGrownFileIsReadFromItsOldEnd(t *testing.T) {
	for old, more := range map[string]string{"a,b\n1,\"x\ny\"\n": "2,z\n", "a,b\r\n1,\"x\r\ny\"": "\r\n2,z"} {
		if got := show(read(t, old+more, Settings{}, int64(len(old)), BlockBytes)); got != "a|b 4:2|z" {
			t.Errorf("%q and %q give %q", old, more, got)
		}
	}
}

func TestAReadErrorIsNoEnd(t *testing.T) {
	text := io.MultiReader(strings.NewReader("a,b\n"+strings.Repeat("1,2\n", BlockBytes)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, _, err := Prescan(text, Settings{Kind: "csv", MaxRecordBytes: 100}, 0); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
