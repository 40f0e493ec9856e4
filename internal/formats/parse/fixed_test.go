package parse

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	plainFixed = "format: fixed, positions: {name: 1-4, n: 5-7}"
	typedFixed = `format: fixed, record_length: 8, record_types: {
  head: {when: {1: H}, role: header, positions: {day: 2-3}},
  call: {when: {1: [C, D]}, positions: {name: 2-5, n: 6-8}},
  note: {when: {1: N}, role: skip},
  tail: {when: {1: T}, role: trailer, checks: [{at: 2-3, count: call}, {at: 4-8, sum: n}]}}`
)

func TestFixedWidth(t *testing.T) {
	plain := settingsOf(t, plainFixed)
	typed := settingsOf(t, typedFixed)
	counted := settingsOf(t, "format: fixed, record_types: {head: {when: {1: H}, role: header, checks: {at: 2, count: call}}, call: {positions: {n: 1}}}")
	const columns, head, calls = "record_type|day|name|n", "H25\n", "CAnn 007\nNote\nDBo   10\n"
	checkExamples(t, []example{
		{"padding", "Ann 007\r\n\r\n Bo  10\r\n\x1a", "name|n 1:Ann|007 3:Bo|10", plain},
		{
			"characters or bytes", "Zoë 001\nZoë002\nZoë  003\n",
			"name|n 1:Zoë|001 2:Zoë|002 3!*8 characters in 9 bytes*", plain,
		},
		{"a character across columns", "Anné02\n", "name|n 1!name starts or ends inside a character*", plain},
		{"other lengths", "Ann 00\nAnn 0070\n", "name|n 1!*collect.short_rows: pad 2!*collect.record_length", plain},
		{"short rows, padded", "Ann\n", "name|n 1:Ann|", settingsOf(t, plainFixed+", short_rows: pad")},
		{
			"an unknown column", "", `file:0!"nam" is not among the positions; the nearest is "name"`,
			settingsOf(t, plainFixed+", fields: {nam: int}"),
		},
		{
			"types", head + calls + "X\nT0200017\n",
			columns + " 2:call|25|Ann|007 4:call|25|Bo|10 5!the record matches none*", typed,
		},
		{"no line ends", "H25     CAnn 007T0100007\n", columns + " 2:call|25|Ann|007", typed},
		{"no line ends, and cut", "H25     CAnn 007T01", "file:3!*3 of 8 characters*", typed},
		{
			"a wrong count", head + calls + "T0300017\n",
			"file:5!tail gives the count of call as 3, and in the file it is 2", typed,
		},
		{
			"a wrong total", head + calls + "T0200018\n",
			"file:5!tail gives the sum of n in call as 18, and in the file it is 17", typed,
		},
		{"grouped digits", "D  600\nD  700\nT1,300\n", "record_type|n 1:call|600 2:call|700",
			settingsOf(t, `format: fixed, thousands_separator: ",", record_types: {
			tail: {when: {1: T}, role: trailer, checks: {at: 2-6, sum: n}}, call: {positions: {n: 2-6}}}`)},
		{"no number", head + "CAnn 0x7\nT0100007\n", `file:2!"0x7" at 6-8 is not a number*`, typed},
		{"no trailer", head + calls, "file:4!the file ends with no tail*", typed},
		{"only a header", head, "file:1!the file ends with no tail*", typed},
		{"no header", calls + "T0200017\n", "file:1!there is no head before*", typed},
		{"two days", head + "T0000000\nH26\nT0000000\n", `file:3!day is "26" here and "25" before*`, typed},
		{"counts in headers", "H1\n5\nH2\n6\n7\n", "record_type|n 2:call|5 4:call|6 5:call|7", counted},
		{
			"a wrong count in a header", "H1\n5\nH2\n6\n",
			"file:3!head gives the count of call as 2, and in the file it is 1", counted,
		},
	})
}

func TestGeneratedFixedWidth(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	s := settingsOf(t, typedFixed)
	for range 500 {
		var lines []string
		var want []row
		for range 1 + r.IntN(3) {
			count := 1 + r.IntN(6)
			sum := 0
			lines = append(lines, "H25     ")
			for range count {
				name := randomText(r, 4, "x", "é", "日", ",")
				n := r.IntN(1000)
				lines = append(lines, fmt.Sprintf("C%-4s%03d", name, n))
				sum += n
				want = append(want, row{
					line: int64(len(lines)), cells: []string{"call", "25", name, fmt.Sprintf("%03d", n)},
				})
			}
			lines = append(lines, fmt.Sprintf("T%02d%05d", count, sum))
		}
		newline := []string{"\n", "\r\n", "\r", ""}[r.IntN(4)]
		s.Decoded = newline == "" || r.IntN(2) == 0
		checkGenerated(t, r, strings.Join(lines, newline), s, want)

		lost := want[r.IntN(len(want))].line
		if _, _, err := read(t, strings.Join(append(lines[:lost-1], lines[lost:]...), newline), s, 0, BlockBytes); err == nil {
			t.Fatalf("%q has lost a record, and is read", lines)
		}
	}
}

func FuzzFixed(f *testing.F) {
	fuzz(f, []Settings{
		settingsOf(f, plainFixed+", short_rows: pad"), settingsOf(f, typedFixed),
		settingsOf(f, typedFixed+", encoding: latin1"),
		settingsOf(f, plainFixed+", record_length: 7"),
	}, []string{"Zoë 001\r\nAnn 007\r\n", "H25\nCAnn 007\nNote\nT0100007\n", "H25     CZoë 007T0100007", "0000000⊠000000"}, nil)
}

func TestAPaddedLineMustNotEndInsideANumber(t *testing.T) {
	padded := settingsOf(t, "format: fixed, short_rows: pad, positions: {id: 1-4, n: 5-10}, fields: {n: decimal}")
	checkExamples(t, []example{
		{
			"whole", "0046001250\n0046  1250\n00460.5\n00461250\n004\n",
			"id|n 1:0046|001250 2:0046|1250 3:0046|0.5 4:0046|1250 5:004|", padded,
		},
		{"cut", "00460012\n0046  12\n", "id|n 1!the line ends inside n* 2!the line ends inside n*", padded},
	})
}
