package record

import (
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
		line := make([]byte, 10)
		for i := range line {
			line[i] = '0' + byte(r.IntN(10))
		}
		line[r.IntN(len(line))] = p.decimalMark()
		cell := spoil(r, line)[:1+r.IntN(9)]
		if n, places, ok := shortNumber(cell, p.decimalMark()); ok {
			var want Value
			if err := p.parseExact(cell, &want); err != nil || want.N != n || int(want.Scale) != places {
				t.Fatalf("%q is %d with %d places, want %s, %v", cell, n, places, want, err)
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
