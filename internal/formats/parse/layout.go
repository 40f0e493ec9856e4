package parse

import (
	"fmt"
	"slices"

	"example.com/weir/internal/formats/avro"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// MaxColumns is the most columns that a file, or a batch's output, can have.
const MaxColumns = 4096

// Settings say how to read a file.
type Settings struct {
	Kind           string // "csv", "jsonl" for any JSON, "xml", "avro", "fixed", "radius" or "ber"
	Delimiter      byte   // 0 means by the header
	Columns        []string
	TotalRows      string // "skip" or "read"; otherwise they are rejected
	MaxRecordBytes int
	Wanted         []string // the columns or paths that fields are read from
	Optional       []string // likewise, but a file need not have them
	Numbers        []string // those of both that are read as numbers
	WantAll        bool     // other columns matter too
	SkipRows       int
	PadShortRows   bool
	Trim           bool // spaces around unquoted cells
	Escape         byte
	DecimalComma   bool
	Thousands      string
	// Generated marks JSON Lines that a program of ours wrote, or that came as messages.
	Generated bool
	Tabular   bool // every record has all the top-level keys that the file can have
	Sheet     bool // it is CSV made from a workbook
	Decoded   bool // the text was in another encoding, so its bytes are not the file's

	// Schemas finds those of Avro messages. It is nil for a file, which has its own.
	Schemas func(id uint32) (avro.Definition, error)
	// Keep, which may be nil, is shown each block's text by Prescan.
	Keep func(Block, []byte)

	Records         string // the path to the records in JSON or XML
	AcceptNoRecords bool
	Namespaces      map[string]string
	Repeats         []string
	RecordLength    int
	RecordTypes     []profiles.FixedType
	RecordTags      []profiles.Tag
	Tags            []profiles.Tagged
	CDRHeaders      bool
}

// Layout is what Prescan found out about a file.
type Layout struct {
	Kind    string `json:"kind"`
	Newline byte   `json:"newline"`
	// Columns names a record's cells. A cell with no name must be empty.
	Columns []string `json:"columns"`

	Delimiter    byte   `json:"delimiter,omitempty"`
	Padded       bool   `json:"padded,omitempty"` // a space follows each delimiter
	Header       []byte `json:"header,omitempty"`
	HeaderCells  int    `json:"header_cells,omitempty"`
	TotalRows    string `json:"total_rows,omitempty"`
	PadShortRows bool   `json:"pad_short_rows,omitempty"`
	Trim         bool   `json:"trim,omitempty"`
	Escape       byte   `json:"escape,omitempty"`
	Exact        bool   `json:"exact,omitempty"`         // see ExactLine
	Sheet        bool   `json:"sheet,omitempty"`         // it is made from a workbook
	DecimalComma bool   `json:"decimal_comma,omitempty"` // in that sheet's text

	Stream  bool     `json:"stream,omitempty"` // XML, or JSON that is not one object a line
	Records []string `json:"records,omitempty"`
	// Surplus means that some keys could not become columns. A record that has one is rejected.
	Surplus bool `json:"surplus,omitempty"`

	// In XML, the columns that fields are read from are Lone, with one value at most, or else exploded as Repeats.
	Lone    []string `json:"lone,omitempty"`
	Repeats []string `json:"repeats,omitempty"`
	// Namespaces has those that the workflow lists, and Prefixes those declared around the records, by prefix.
	Namespaces map[string]string `json:"namespaces,omitempty"`
	Prefixes   map[string]string `json:"prefixes,omitempty"`

	Schemas map[uint32]avro.Definition `json:"schemas,omitempty"`

	RecordTypes []profiles.FixedType `json:"record_types,omitempty"`
	Unbroken    int                  `json:"unbroken,omitempty"` // the length of records that have no line ends
	Decoded     bool                 `json:"decoded,omitempty"`
	Numbers     []string             `json:"numbers,omitempty"` // the columns that a short line must not end inside

	RecordTags []profiles.Tag    `json:"record_tags,omitempty"`
	Tags       []profiles.Tagged `json:"tags,omitempty"`
	CDRHeaders bool              `json:"cdr_headers,omitempty"` // of 3GPP TS 32.297

	// OfFile holds the columns that come from outside the records, and are the same for all.
	OfFile map[string]string `json:"of_file,omitempty"`
	// Absent lists the wanted columns that no record has.
	Absent []string `json:"-"`
	// Single means that a block is the Raw of one record.
	Single bool `json:"single,omitempty"`
}

// Block is a stretch of a file's text that holds whole records.
type Block struct {
	Offset int64  `json:"offset"`
	Size   int    `json:"size"`
	Line   int64  `json:"line"`
	Hash   uint64 `json:"hash"`
	// Oversize marks the first bytes of a record that is over the limit. The
	// rest of that record is in no block.
	Oversize bool `json:"oversize,omitempty"`
	// Last and Open are those of the cursor at its start.
	Last int64   `json:"last,omitempty"`
	Open []int64 `json:"open,omitempty"`
}

// Lines estimates how many lines a file's blocks have. With fewer than two, that is 0.
func Lines(blocks []Block) int64 {
	if len(blocks) < 2 {
		return 0
	}
	first, last := blocks[0], blocks[len(blocks)-1]
	lines := last.Line - first.Line
	return lines + lines*int64(last.Size)/max(1, last.Offset-first.Offset)
}

// Error is why a file cannot be read at all.
type Error struct {
	Line   int64
	Reason string
}

func (e *Error) Error() string { return e.Reason }

func errorf(line int64, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

// Find returns the column with that name, or else the one column whose name
// folds alike. It returns -1 if there is none, or more than one.
func Find(columns []string, name string) int {
	matches := func(same func(string) bool) (first, count int) {
		first = slices.IndexFunc(columns, same)
		if first >= 0 && slices.ContainsFunc(columns[first+1:], same) {
			return -1, 2
		}
		return first, min(1, first+1)
	}
	if i, count := matches(func(c string) bool { return c == name }); count > 0 {
		return i
	}
	folded := record.Fold(name)
	i, _ := matches(func(c string) bool { return c != "" && record.Fold(c) == folded })
	return i
}
