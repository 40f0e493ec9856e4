package parquet_test

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

func TestParquetKeepsDecimalsExact(t *testing.T) {
	for _, places := range []int{0, 12, 19} {
		keepsDecimalsExact(t, places)
	}
}

func keepsDecimalsExact(t *testing.T, places int) {
	r := rand.New(rand.NewPCG(6, 6))
	digits := func(n int) (text string) {
		for range n {
			text += string("0123456789999"[r.IntN(13)])
		}
		return text
	}
	e := encode.New(profiles.Forward{Kind: "parquet", Precision: profiles.Precision{Places: uint8(places)}}, []encode.Column{{Name: "d", Type: record.Decimal}})
	largest := strings.TrimSuffix(strings.Repeat("9", 38-places)+"."+strings.Repeat("9", places), ".")
	texts := []string{"0", largest, "-" + largest}
	for range 1000 {
		fraction := digits(r.IntN(places + 1))
		fraction += strings.Repeat("0", r.IntN(20-len(fraction))) // which may go past the column's places
		texts = append(texts, strings.TrimSuffix("-"[:r.IntN(2)]+digits(1+r.IntN(19))+"."+fraction, "."))
	}
	var draft []byte
	row := make([]record.Value, 1)
	for _, text := range texts {
		if err := (&record.Parser{Type: record.Decimal}).Parse([]byte(text), &row[0]); err != nil {
			t.Fatal(err)
		}
		draft = e.AppendRow(draft, row)
	}
	var file bytes.Buffer
	err := e.Finish(&file, func(w io.Writer) (err error) {
		for piece := range slices.Chunk(draft, 7) { // so that rows are cut anywhere
			_, pieceErr := w.Write(piece)
			err = errors.Join(err, pieceErr)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	reader := parquet.NewReader(bytes.NewReader(file.Bytes()))
	got := make([]parquet.Row, 1)
	for _, text := range texts {
		if n, err := reader.ReadRows(got); n != 1 {
			t.Fatal(err)
		}
		stored := got[0][0].ByteArray()
		unscaled := new(big.Int).SetBytes(stored)
		if stored[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), 128))
		}
		want, _ := new(big.Rat).SetString(text)
		if value := new(big.Rat).SetFrac(unscaled, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil)); value.Cmp(want) != 0 {
			t.Fatalf("%s became %s", text, value.FloatString(19))
		}
	}
}
