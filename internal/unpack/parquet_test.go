package unpack

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"example.com/weir/profiles"
)

func parquetOf[T any](t *testing.T, rows []T, options ...parquet.WriterOption) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, options...); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestParquetTypes(t *testing.T) {
	type row struct {
		Cents  int64            `parquet:"cents,decimal(2:18)"`
		Wide   [9]byte          `parquet:"wide,decimal(4:20)"`
		Count  uint64           `parquet:"count"`
		Ratio  float32          `parquet:"ratio"`
		Odd    float64          `parquet:"odd"`
		Day    int32            `parquet:"day,date"`
		At     int64            `parquet:"at,timestamp(microsecond)"`
		Local  int64            `parquet:"local,timestamp(millisecond:local)"`
		Legacy deprecated.Int96 `parquet:"legacy"`
		ID     [16]byte         `parquet:"id,uuid"`
		Bytes  []byte           `parquet:"bytes"`
		Text   string           `parquet:"text"`
	}
	file := parquetOf(t, []row{{
		-5, [9]byte{0: 0xff}, math.MaxUint64, 0.1, math.NaN(), 20_513, -1, 1_772_360_100_500, deprecated.Int96{1e9, 0, 2440589},
		[16]byte{15: 1}, []byte{0xff, 0}, "Zo\xeb",
	}})
	const want = `{"cents":-0.05,"wide":-1844674407370955.1616,"count":18446744073709551615,"ratio":0.1,"odd":"NaN","day":"2026-03-01",` +
		`"at":"1969-12-31T23:59:59.999999Z","local":"2026-03-01T10:15:00.5","legacy":"1970-01-02T00:00:01Z",` +
		`"id":"00000000-0000-0000-0000-000000000001","bytes":"0xff00","text":"Zo` + "\uFFFD\xff\"}\n"
	if kind, got, err := read("a.parquet", file, profiles.Format{}); kind != "jsonl" || got != want || err != nil {
		t.Errorf("got %s, %v:\n%s\nwant\n%s", kind, err, got, want)
	}
}

func TestNestedParquetMatchesEncodingJSON(t *testing.T) {
	type item struct {
		N    *int64  `parquet:"n,optional" json:"n"`
		Bare []int32 `parquet:"bare" json:"bare"`
	}
	type row struct {
		Name  string           `parquet:"name,dict" json:"name"`
		One   *item            `parquet:"one,optional" json:"one"`
		Items []item           `parquet:"items,list" json:"items"`
		Tags  map[int32]string `parquet:"tags" json:"tags"`
	}
	r := rand.New(rand.NewPCG(1, 1))
	newItem := func() item {
		it := item{Bare: []int32{r.Int32(), -1, 7}[:r.IntN(4)]}
		if r.IntN(2) == 0 {
			it.N = new(r.Int64())
		}
		return it
	}
	for range 30 {
		var rows []row
		var want bytes.Buffer
		for range 1 + r.IntN(100) {
			one := row{Name: strings.Repeat("é\"\n", r.IntN(3)), Items: []item{newItem(), newItem()}[:r.IntN(3)], Tags: map[int32]string{}}
			if r.IntN(2) == 0 {
				one.One, one.Tags[r.Int32()] = new(newItem()), "x"
			}
			if rows = append(rows, one); json.NewEncoder(&want).Encode(one) != nil {
				t.Fatal(one)
			}
		}
		file := parquetOf(t, rows, parquet.MaxRowsPerRowGroup(1+r.Int64N(60)), parquet.PageBufferSize(64+r.IntN(500)), parquet.Compression(&parquet.Snappy))
		if _, got, err := read("a.parquet", file, profiles.Format{}); got != want.String() || err != nil {
			t.Fatalf("got %v:\n%s\nwant\n%s", err, got, &want)
		}
		if _, _, err := read("a.parquet", file[:r.IntN(len(file))], profiles.Format{}); err == nil {
			t.Fatal("a truncated file is read")
		}
		file[r.IntN(len(file))] ^= 1 << r.IntN(8)
		if _, got, err := read("a.parquet", file, profiles.Format{}); err == nil && strings.Count(got, "\n") != len(rows) {
			t.Fatalf("a damaged file of %d rows gives\n%s", len(rows), got)
		}
	}
}

func TestALargeParquetRowIsRefused(t *testing.T) {
	file := parquetOf(t, []struct{ Texts []string }{{[]string{strings.Repeat("x", 1<<20), "y"}}})
	if _, _, err := read("a.parquet", file, profiles.Format{}); err == nil || !strings.Contains(err.Error(), "collect.max_record_size") {
		t.Errorf("got %v", err)
	}
}
