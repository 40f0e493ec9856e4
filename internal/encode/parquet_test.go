package encode

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

func TestParquetKeepsDecimalsExact(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	digits := func(n int) (text string) {
		for range n {
			text += string("0123456789999"[r.IntN(13)])
		}
		return text
	}
	e := New(profiles.Forward{Kind: "parquet"}, []Column{{Name: "d", Type: record.Decimal}})
	texts := []string{"0", "-0.0000000000000000001", "9999999999999999999.9999999999999999999", "-9999999999999999999.9999999999999999999"}
	for range 3000 {
		texts = append(texts, "-"[:r.IntN(2)]+digits(1+r.IntN(19))+"."+digits(1+r.IntN(19)))
	}
	var draft []byte
	row := make([]record.Value, 1)
	for _, text := range texts {
		if err := (&record.Parser{Type: record.Decimal}).Parse([]byte(text), &row[0]); err != nil {
			t.Fatal(err)
		}
		draft = e.AppendRow(draft, row)
	}
	write, err := e.Finish(func(w io.Writer) (err error) {
		for piece := range slices.Chunk(draft, 7) { // so that rows are cut anywhere
			_, pieceErr := w.Write(piece)
			err = errors.Join(err, pieceErr)
		}
		return err
	})
	var file bytes.Buffer
	if err = errors.Join(err, write(&file)); err != nil {
		t.Fatal(err)
	}
	reader, got := parquet.NewReader(bytes.NewReader(file.Bytes())), make([]parquet.Row, 1)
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
		if value := new(big.Rat).SetFrac(unscaled, new(big.Int).SetUint64(1e19)); value.Cmp(want) != 0 {
			t.Fatalf("%s became %s", text, value.FloatString(19))
		}
	}
}
