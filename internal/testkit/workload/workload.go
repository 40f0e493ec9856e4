// Package workload makes the usage, sessions, rating and metering workloads, and works out their right
// answers with none of the engine's code. Tests and benchmarks share it.
package workload

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Usage describes a set of files. The same description always gives the same bytes.
type Usage struct {
	Seed        uint64
	RowsPerFile int
	Subscribers int
	// Conflicts gives a duplicate other values than its original, so that it matters which wins.
	Conflicts bool
	// Skewed puts half of the records on one subscriber and service.
	Skewed bool
	// HotPercent of the records are of one subscriber, in all services.
	HotPercent int
	Spelling   Spelling
}

// Spelling is a way to write the same rows.
type Spelling int

// The spellings.
const (
	PlainCSV Spelling = iota
	QuotedCSV
	JSONLines
	// WideCSV is QuotedCSV with Notes more columns, which no step reads.
	WideCSV
	// GzipCSV is PlainCSV at gzip's default level.
	GzipCSV
	// Parquet has typed columns. It has no lines for AppendRow to give.
	Parquet
)

// IsCSV reports whether the files are CSV as they stand, which Reference can read.
func (s Spelling) IsCSV() bool { return spellings[s].extension == "csv" }

// Notes is how many columns WideCSV adds. They are note_1 and so on.
const Notes = 32

const (
	plainHeader  = "record_id,subscriber,session_id,ts,service,duration_s,bytes,charge\n"
	plainRow     = "%016x%016x,467%08d,%012x,%s,%s,%d,%d,%d.%04d\n"
	quotedHeader = `"record_id","subscriber","session_id","ts","service","duration_s","bytes","charge"`
	quotedRow    = `"%016x%016x","467%08d","%012x","%s","%s","%d","%d","%d.%04d"`
)

// A reader cannot split these at commas, nor end them at the next quote.
var notes = [...]string{
	`""`, `"0"`, `"roaming"`, `"Malmö, Skåne"`, `"cell 24007-1182"`, `"the ""Max"" plan"`, `"10.24.7.113"`,
	`"NORMAL_CLEARING"`,
}

var spellings = [...]struct{ extension, header, row string }{
	PlainCSV:  {"csv", plainHeader, plainRow},
	GzipCSV:   {"csv.gz", plainHeader, plainRow},
	Parquet:   {extension: "parquet"},
	QuotedCSV: {"csv", quotedHeader + "\n", quotedRow + "\n"},
	WideCSV:   {"csv", quotedHeader, quotedRow},
	JSONLines: {
		"jsonl", "",
		`{"record_id":"%016x%016x","subscriber":"467%08d","session_id":"%012x","ts":"%s",` +
			`"service":"%s","duration_s":%d,"bytes":%d,"charge":%d.%04d}` + "\n",
	},
}

const duplicatePercent = 2

var services = [...]string{"voice", "sms", "data", "mms"}

// WriteFile writes file number n, from 0, in one step. Its duplicates repeat any earlier row.
func (u Usage) WriteFile(dir string, n int) error {
	path := filepath.Join(dir, fmt.Sprintf("usage-%05d.%s", n, spellings[u.Spelling].extension))
	return writeInOneStep(path, func(w *bufio.Writer) error {
		switch u.Spelling {
		case Parquet:
			return u.writeParquet(w, n)
		case GzipCSV:
			packed := gzip.NewWriter(w)
			return errors.Join(u.writeLines(packed, n), packed.Close())
		}
		return u.writeLines(w, n)
	})
}

func (u Usage) writeLines(w io.Writer, n int) error {
	line := u.Header()
	for row := n * u.RowsPerFile; row < (n+1)*u.RowsPerFile; row++ {
		line = u.AppendRow(line, row)
		if _, err := w.Write(line); err != nil {
			return err
		}
		line = line[:0]
	}
	return nil
}

// writeInOneStep writes a file under another name, so that no reader sees a part of it.
// The writer keeps its first error, so write need not return that.
func writeInOneStep(path string, write func(*bufio.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path + ".tmp")
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	if err := errors.Join(write(w), w.Flush(), file.Close()); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// WriteFiles writes the files numbered from first up to end.
func (u Usage) WriteFiles(dir string, first, end int) error {
	for n := first; n < end; n++ {
		if err := u.WriteFile(dir, n); err != nil {
			return err
		}
	}
	return nil
}

// Expected returns the totals of the first files, in memory that does not grow with them.
// It is for a Usage without Conflicts.
func (u Usage) Expected(files int, dedup bool) Totals {
	sums := make([][len(services)][4]int64, u.Subscribers)
	for row := range files * u.RowsPerFile {
		if original := u.original(row); original == row || !dedup {
			v := u.values(original)
			for i, n := range [...]int{1, v.seconds, v.bytes, v.charge} {
				sums[v.subscriber][v.service][i] += int64(n)
			}
		}
	}
	totals := Totals{}
	for subscriber := range sums {
		for service, sum := range sums[subscriber] {
			if sum[0] > 0 {
				totals[[2]string{fmt.Sprintf("467%08d", subscriber), services[service]}] = sum
			}
		}
	}
	return totals
}

func (u Usage) random(row int, purpose uint64) *rand.Rand {
	// Neighbouring seeds give related streams, so the row number is scrambled first.
	return rand.New(rand.NewPCG(u.Seed<<8|purpose, rand.NewPCG(uint64(row), uint64(row)).Uint64()))
}

// original returns the first row with this row's record_id.
func (u Usage) original(row int) int {
	for r := u.random(row, 0); row > 0 && r.IntN(100) < duplicatePercent; r = u.random(row, 0) {
		row = r.IntN(row)
	}
	return row
}

// Header returns what a file starts with.
func (u Usage) Header() []byte {
	header := []byte(spellings[u.Spelling].header)
	if u.Spelling != WideCSV {
		return header
	}
	for i := range Notes {
		header = fmt.Appendf(header, `,"note_%d"`, i+1)
	}
	return append(header, '\n')
}

// AppendRow appends a line. Rows are numbered from 0, through all files.
func (u Usage) AppendRow(dst []byte, row int) []byte {
	id, v := u.record(row)
	ts := v.time().Format(time.RFC3339)
	dst = fmt.Appendf(dst, spellings[u.Spelling].row,
		id.Uint64(), id.Uint64(), v.subscriber, v.session, ts,
		services[v.service], v.seconds, v.bytes, v.charge/10_000, v.charge%10_000)
	if u.Spelling != WideCSV {
		return dst
	}
	for range Notes {
		dst = append(append(dst, ','), notes[id.IntN(len(notes))]...)
	}
	return append(dst, '\n')
}

// values is a row but for its id. The charge is in ten-thousandths.
type values struct {
	second, subscriber              int
	session                         uint64
	service, seconds, bytes, charge int
}

func (v values) time() time.Time { return time.Date(2026, 3, 1, 0, 0, v.second, 0, time.UTC) }

// record returns what a row's id is drawn from, and its values.
func (u Usage) record(row int) (id *rand.Rand, v values) {
	original := u.original(row)
	if !u.Conflicts {
		row = original
	}
	return u.random(original, 1), u.values(row)
}

func (u Usage) values(row int) values {
	r := u.random(row, 2)
	v := values{
		r.IntN(86400), r.IntN(u.Subscribers), r.Uint64() >> 16,
		r.IntN(len(services)), r.IntN(3600), r.IntN(100_000_000), r.IntN(20)*10_000 + r.IntN(10_000),
	}
	if u.Skewed && r.IntN(2) == 0 {
		v.subscriber, v.service = 0, 0
	}
	if u.HotPercent > 0 && r.IntN(100) < u.HotPercent {
		v.subscriber = 0
	}
	return v
}

// Workflow returns the workflow file: dedup by the given fields, then a count and
// three sums by subscriber and service. It reads in/ and writes out/.
func Workflow(name string, partitions int, dedupFields string) string {
	return fmt.Sprintf(`name: %s
partition:
  max_scale_factor: %d
collect:
  from: in/*.csv
  settle: 0s
  fields:
    ts: timestamp
    duration_s: int
    bytes: int
    charge: decimal
steps:
  - dedup:
      fields: [%s]
  - aggregate:
      by: [subscriber, service]
      values:
        records: count()
        seconds: sum(duration_s)
        bytes: sum(bytes)
        charge: sum(charge)
forward:
  to: out
`, name, partitions, dedupFields)
}

// FirstWins has a Workflow accept the duplicates of a Usage with Conflicts, so that its runs end with status 0.
func FirstWins(workflow string) string {
	return strings.Replace(workflow, "  - dedup:\n", "  - dedup:\n      conflicts: first\n", 1)
}
