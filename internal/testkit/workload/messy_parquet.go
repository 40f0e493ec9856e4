package workload

import (
	"io"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// messyRow has a column of each kind that is read in a way of its own.
type messyRow struct {
	ID     string  `parquet:"id"`
	Word   *string `parquet:"word,optional,dict"`
	Number *string `parquet:"number,optional"`
	Count  *int64  `parquet:"count,optional"`
	Small  int32   `parquet:"small,dict"`
	Huge   uint64  `parquet:"huge"`
	Cents  int64   `parquet:"cents,decimal(2:18)"`
	Wide   [9]byte `parquet:"wide,decimal(4:20)"`
	At     int64   `parquet:"at,optional,timestamp(microsecond)"`
	Local  int64   `parquet:"local,timestamp(millisecond:local)"`
	Ratio  float64 `parquet:"ratio"`
	Flag   *bool   `parquet:"flag,optional"`
}

// mess picks values: the first of a list, and once in a while any.
type mess struct {
	*rand.Rand
	odds int
}

func pick[T any](m mess, values ...T) T {
	if m.IntN(m.odds) > 0 {
		return values[0]
	}
	return values[m.IntN(len(values))]
}

func orNull[T any](m mess, values ...T) *T { return pick(m, new(pick(m, values...)), nil) }

func (m mess) row() messyRow {
	const march = 1_772_323_200 // of 2026, in Unix seconds
	digits := string(rune('0'+m.IntN(10))) + string(rune('0'+m.IntN(10)))
	second := march + m.Int64N(3*86400)
	return messyRow{
		ID:     pick(m, "id-"+digits+strings.Repeat("x", m.IntN(40)), "", " ", `a"b\`, "Zoë", "Zo\xeb", "a\nb", "1.0"),
		Word:   orNull(m, "w"+digits[:1], "", "é", "\x00", strings.Repeat("long", 300)),
		Number: orNull(m, digits, "1.50", "-0", " 7", "1e3", "many", ""),
		Count:  orNull(m, m.Int64N(1000), 0, -1, math.MinInt64, math.MaxInt64),
		Small:  pick(m, m.Int32N(5), math.MinInt32),
		Huge:   pick(m, m.Uint64N(9), math.MaxUint64),
		Cents:  pick(m, m.Int64N(1e6), 0, -5, 100, 1e18-1),
		Wide:   pick(m, [9]byte{8: byte(m.Uint32())}, [9]byte{0: 0xff}, [9]byte{1: 0x80}, [9]byte{0: 1}),
		At:     pick(m, second*1e6, 0, -1, second*1e6+500_000, math.MaxInt64),
		Local:  pick(m, second*1e3, 1),
		Ratio:  pick(m, float64(m.IntN(8))/4, math.NaN(), 1e21, 1e-7),
		Flag:   orNull(m, true, false),
	}
}

// MessyParquet writes a flat file in which some values are null, extreme or of the wrong kind.
// The seed also decides on its pages, its row groups and its compression.
func MessyParquet(w io.Writer, seed uint64, rows int) error {
	random := rand.New(rand.NewPCG(seed, 0))
	m := mess{random, []int{2, 30, 2000}[seed%3]}
	all := make([]messyRow, rows)
	for i := range all {
		all[i] = m.row()
	}
	m.odds = 1
	return parquet.Write(w, all,
		parquet.PageBufferSize(pick(m, 256, 4<<10, 1<<20)), parquet.MaxRowsPerRowGroup(pick[int64](m, 700, 1e6)),
		parquet.DataPageVersion(pick(m, 1, 2)), pick(m, parquet.Compression(&parquet.Snappy), parquet.Compression(nil)))
}
