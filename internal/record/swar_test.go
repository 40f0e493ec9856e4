package record

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"
)

// spoil now and then replaces a byte, most often by one that is nearly right.
func spoil(r *rand.Rand, cell []byte) []byte {
	const near = "0123456789/:.,-+ TZe"
	for r.IntN(3) == 0 {
		cell[r.IntN(len(cell))] = []byte{near[r.IntN(len(near))], byte(r.Uint32())}[r.IntN(4)/3]
	}
	return cell
}

func TestShortNumbersMatchTheGeneralParser(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	taken := 0
	for range 100_000 {
		p := Parser{Type: Decimal, DecimalComma: r.IntN(2) == 0}
		line := make([]byte, 20)
		for i := range line {
			line[i] = '0' + byte(r.IntN(10))
		}
		line[r.IntN(len(line))] = p.decimalMark()
		cell := spoil(r, line)[:1+r.IntN(17)]
		v := Vector{Tags: make([]Tag, 1)}
		if len(p.ParseAll([][]byte{cell}, &v, nil)) == 0 {
			var got, want Value
			v.Load(0, &got)
			if err := p.parseGeneral(cell, &want); err != nil || want.N != got.N || want.Scale != got.Scale {
				t.Fatalf("%q is %s, want %s, %v", cell, got, want, err)
			}
			taken++
		}
	}
	if taken < 50_000 {
		t.Errorf("only %d were taken", taken)
	}
}

func TestPlainTimestampsMatchTheGeneralParser(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	taken := 0
	for range 100_000 {
		cell := spoil(r, time.Unix(minUnix+r.Int64N(maxUnix-minUnix), 0).UTC().AppendFormat(nil, time.DateTime))
		if seconds, ok := plainTimestamp(cell); ok {
			var want Value
			if err := new(Parser).parseTimestamp(cell, &want); err != nil || want.N != seconds {
				t.Fatalf("%q is %d, want %d, %v", cell, seconds, want.N, err)
			}
			taken++
		}
	}
	if taken < 50_000 {
		t.Errorf("only %d were taken", taken)
	}
}

func TestShortNumbersAreWrittenAsBigWritesThem(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 30_000 {
		n, places := r.Int64N(int64(math.Pow10(r.IntN(11))))*int64(1-2*r.IntN(2)), r.IntN(10)
		want := new(big.Rat).SetFrac64(n, int64(math.Pow10(places))).FloatString(places)
		if got := string(AppendDecimal([]byte("x"), n, places)); got != "x"+want {
			t.Fatalf("%d with %d places is %s, want x%s", n, places, got, want)
		}
	}
}
