package simd

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

// Where the processor has no assembly, these compare the portable code with itself, and check only its callers.

func TestIndexEqualsThePortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		alphabet := []string{",\n\"", "ab,\n", "abcdefgh!,\t\n\"\r", "abcdefghijklmnopqrs, \x00\x7f\x80\xff"}[r.IntN(4)]
		text := make([]byte, r.IntN(400))
		for i := range text {
			text[i] = "x,"[r.IntN(20)/19]
			if r.IntN(len(text)) < []int{1, 400}[len(text)%2] {
				text[i] = alphabet[r.IntN(len(alphabet))]
			}
		}
		first := ",\t\x80"[r.IntN(3)]
		if len(text) >= 64 {
			top := (*[64]byte)(text)
			var found [4]uint64
			found[0], found[1], found[2], found[3] = FindFour(top, first, '\n', '"', 'x')
			for i, c := range []byte{first, '\n', '"', 'x'} {
				if want := findPortable(top, c); Find(top, c) != want || found[i] != want {
					t.Fatalf("the search for %q differs in %q", c, top[:])
				}
			}
		}
		var lists [4][400 + Slack]uint16
		inAll, inSome, found := Index(text, first, '\n', lists[0][:], lists[1][:])
		got := fmt.Sprint(lists[0][:inAll], lists[1][:inSome], found)
		inAll, inSome, found = indexPortable(text, 0, first, '\n', lists[2][:], lists[3][:])
		if want := fmt.Sprint(lists[2][:inAll], lists[3][:inSome], found); got != want {
			t.Fatalf("%q gives\n%s, want\n%s", text, got, want)
		}
	}
}

func someRows(r *rand.Rand, count int) []uint16 {
	rows := []uint16{0}
	for i := 1; i < count; i++ {
		if r.IntN(2) == 0 {
			rows = append(rows, uint16(i))
		}
	}
	return rows
}

func TestNumbersEqualThePortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 1000 {
		numbers, base, width := make([]int64, 1+r.IntN(50)), int64(r.Uint64()), r.IntN(9)
		for i := range numbers {
			numbers[i] = base + int64(r.Uint64()&(1<<(8*width)-1))
		}
		rows := someRows(r, len(numbers))
		got, want := make([]byte, len(rows)*width+8), make([]byte, len(rows)*width+8)
		Narrow(got, numbers, rows, base, width)
		narrowPortable(want, numbers, rows, base, width)
		back, alsoBack := make([]int64, len(rows)), make([]int64, len(rows))
		Widen(back, got, base, width)
		widenPortable(alsoBack, got, base, width)
		for n, i := range rows {
			if !bytes.Equal(got, want) || back[n] != numbers[i] || alsoBack[n] != numbers[i] {
				t.Fatalf("%v of %v in %d bytes are %x, want %x; they come back as %v and %v",
					rows, numbers, width, got, want, back, alsoBack)
			}
		}
	}
}

func TestConcatEqualsThePortableCodeAndKeepsWithinCapacities(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for range 1000 {
		texts := make([][]byte, 1+r.IntN(20))
		for i := range texts {
			size := r.IntN(1 + r.IntN(100))
			texts[i] = make([]byte, size, size+20+r.IntN(200))
			for j := range texts[i] {
				texts[i][j] = byte(r.Uint32())
			}
		}
		rows, room := someRows(r, len(texts)), 3+r.IntN(500)
		memory := bytes.Repeat([]byte{0xee}, room+64)
		got, done := Concat(memory[:3:room], texts, rows)
		want, wantDone := concatPortable(append(make([]byte, 0, room), memory[:3]...), texts, rows)
		if !bytes.Equal(got, want) || done != wantDone || bytes.Count(memory[room:], []byte{0xee}) != 64 {
			t.Fatalf("%d texts are %x, want %d as %x; beyond them is %x", done, got, wantDone, want, memory[room:])
		}
	}
}

func TestRangesEqualThePortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 0))
	for range 1000 {
		numbers, texts := make([]int64, 1+r.IntN(12)), make([][]byte, 12)
		for i := range numbers {
			numbers[i], texts[i] = int64(r.Uint64())>>r.IntN(64), make([]byte, r.IntN(50), 50)
		}
		rows := someRows(r, len(numbers))
		got := fmt.Sprint(Range(numbers, rows)) + "; " + fmt.Sprint(RangeOfSizes(texts, rows))
		want := fmt.Sprint(rangePortable(rows, func(i uint16) int64 { return numbers[i] })) + "; " +
			fmt.Sprint(rangePortable(rows, func(i uint16) int64 { return int64(len(texts[i])) }))
		if got != want {
			t.Fatalf("%v of %v range over %s, want %s", rows, numbers, got, want)
		}
	}
}

func TestDecimalsEqualThePortableCode(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 0))
	for range 300 {
		texts := make([][]byte, r.IntN(200))
		for i := range texts {
			memory := make([]byte, 12+r.IntN(40))
			for j := range memory {
				memory[j] = "0123456789"[r.IntN(10)]
				if r.IntN(9) == 0 {
					memory[j] = "....,,-/: e\xb0"[r.IntN(12)]
				}
			}
			texts[i] = memory[:r.IntN(min(19, len(memory)))]
		}
		mark, mostPlaces := ".,"[r.IntN(2)], []int{0, 3, 19}[r.IntN(3)]
		var digits [2][200]int64
		var places [2][200]byte
		declined := Decimals(texts, mark, 96, mostPlaces, digits[0][:], places[0][:])
		if want := decimalsPortable(texts, mark, 96, mostPlaces, digits[1][:], places[1][:]); declined != want {
			t.Errorf("%d are declined, want %d", declined, want)
		}
		for i, text := range texts {
			if digits[0][i] != digits[1][i] || places[0][i] != places[1][i] {
				t.Fatalf("%q is %d and %d, want %d and %d", text, digits[0][i], places[0][i], digits[1][i], places[1][i])
			}
		}
	}
}
