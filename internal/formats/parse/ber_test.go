package parse

import (
	"encoding/asn1"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const callTags = `format: ber, records: a1/a3/*, tags: {
  sender: {path: /a1/a196, as: text}, kind: {path: ., as: tag}, imsi: {path: "**/0", as: tbcd},
  n: {path: "*/u2", as: integer, repeated: sum}}`

func unhex(t testing.TB, text string) string {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestBER(t *testing.T) {
	as := func(how string) Settings { return settingsOf(t, "format: ber, tags: {v: {path: 0, as: "+how+"}}") }
	calls := settingsOf(t, callTags)
	table := settingsOf(t, "format: ber, records: u16, tags: {k: {path: 0, as: integer}, v: {path: /a1/1, as: text, where: {tag: 0, as: integer, column: k}}}")
	examples := []example{
		{
			"integers", "3003 8001ff 3004 800200ff 300b 8009 010000000000000000 3002 8000",
			"v 1:-1 2:255 3:18446744073709551616 4!v: the bytes \"\" cannot*", as("integer"),
		},
		{"unsigned", "3003 8001ff", "v 1:255", as("unsigned")},
		{"BCD", "3004 8002 012f 3004 8002 1f23 3003 8001 1a", "v 1:012 2!*not BCD* 3!*not BCD*", as("bcd")},
		{"TBCD", "3005 8003 ba21f3", "v 1:*#123", as("tbcd")},
		{
			"text", "3004 8002 6869 3003 8001 05 3002 a000",
			"v 1:hi 2!*cannot be read as text 3!v: c0 holds other values*", as("text"),
		},
		{"an address", "3006 8004 0a000001", "v 1:10.0.0.1", as("ip")},
		{"a repeat", "3006 800101 800102", "v 1!v: more than one value is at c0*", as("hex")},
		{"the first", "3006 800101 800102", "v 1:01", as("hex, repeated: first")},
		{"the last", "3006 800101 800100", "v 1:false", as("bool, repeated: last")},
		{"picked by a neighbour", "3018 a006 810100 800105 a006 800103 810101 a006 800102 810100  3005 a003 800105",
			"v 1:7 2!v: a value has no c1 beside it*",
			settingsOf(t, "format: ber, tags: {v: {path: 0/0, as: integer, repeated: sum, where: {tag: 1, as: integer, is: 00}}}")},
		{
			"a table, after the records", "3003 800102 3003 800103 3000  6106 800101 810141 6106 800102 810142",
			"k|v 1:2|B 2!v: k is \"3\", which the file does not list* 3:|", table,
		},
		{
			"a table that has a key twice", "3003 800101 6106 800101 810141 6106 800101 810142",
			`file:0!v[1] is "B" here and "A" before*`, table,
		},
		{"filler", "3003 800101 000000 3003 800102 ffffff", "v 1:1 2:2", as("integer")},
		{"a broken record", "3003 800501 3003 800102", "v 1!not valid BER inside u16* 2:2", as("integer")},
		{"cut short", "3003 800101 3003 8001", "file:2!the file ends inside*", as("integer")},
		{"a vast length", "3088 7fffffffffffffff", "file:1!not valid BER at byte 0*", as("integer")},
		{"deep nesting", strings.Repeat("3080", 100_000), "file:1!*more than 64 deep", as("integer")},
		{"a batch", "6180 6380 6a03 800121 0000 5f8144 01 41 0000", "sender|kind|imsi|n 1:A|a10|12|", calls},
		{"a batch cut after a record", "6180 6380 6a03 800121", "file:2!the file ends inside*", calls},
		{"a record that leaves its list", "6107 6302 6a03 800121", "file:1!not valid BER at byte 4*", calls},
		{"another kind of file", "6200", "file:0!the file has no record at a1/a3/*", calls},
		{"which is expected", "6200", "sender|kind|imsi|n", settingsOf(t, callTags+", no_records: accept")},
	}
	for i := range examples {
		examples[i].text = unhex(t, examples[i].text)
	}
	checkExamples(t, examples)
}

// encodeBER has encoding/asn1 write a value, and gives some constructed ones an indefinite length.
func encodeBER(t *testing.T, r *rand.Rand, class, tag int, constructed bool, content string) string {
	value := asn1.RawValue{Class: class, Tag: tag, IsCompound: constructed}
	open := constructed && r.IntN(2) == 0
	if !open {
		value.Bytes = []byte(content)
	}
	data, err := asn1.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	if open {
		return string(data[:len(data)-1]) + "\x80" + content + "\x00\x00"
	}
	return string(data)
}

func TestGeneratedBER(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	s := settingsOf(t, callTags)
	const application, context = asn1.ClassApplication, asn1.ClassContextSpecific
	for range 500 {
		var want []row
		calls := ""
		for i := range 1 + r.IntN(8) {
			digits := randomText(r, 15, "0", "1", "7", "9")
			kind := r.IntN(20_000)
			sum := int64(0)
			numbers := ""
			var swapped []byte
			for rest := digits + "f"; len(rest) > 1; rest = rest[2:] {
				swapped = append(swapped, rest[1], rest[0])
			}
			imsi := encodeBER(t, r, context, 0, false, unhex(t, string(swapped)))
			for range r.IntN(5) {
				imsi = encodeBER(t, r, application, r.IntN(500), true, imsi+encodeBER(t, r, context, 1, false, strings.Repeat("\x00", r.IntN(300))))
			}
			for range 1 + r.IntN(3) {
				n := (r.Int64N(1<<60) - 1<<59) >> r.IntN(60)
				data, _ := asn1.Marshal(n) // never fails
				numbers, sum = numbers+string(data), sum+n
			}
			calls += encodeBER(t, r, application, kind, true, imsi+encodeBER(t, r, context, 9, true, numbers))
			want = append(want, row{
				line: int64(i + 1), cells: []string{"SWE", fmt.Sprint("a", kind), digits, fmt.Sprint(sum)},
			})
		}
		batch := encodeBER(t, r, application, 196, false, "SWE") + encodeBER(t, r, application, 3, true, calls)
		file := encodeBER(t, r, application, 1, true, batch)
		checkGenerated(t, r, file, s, want)
		if cut := file[:1+r.IntN(len(file)-1)]; !strings.HasPrefix(show(read(t, cut, s, 0, BlockBytes)), "file:") {
			t.Fatalf("%x is cut short, and is read", cut)
		}
	}
}

func FuzzBER(f *testing.F) {
	fuzz(f, []Settings{
		settingsOf(f, callTags),
		settingsOf(f, `format: ber, tags: {a: {path: "**/0/**/1", as: bcd, repeated: last}, b: {path: 2, as: unsigned}, c: {path: 3, as: ip}, d: {path: 4, as: text}}`),
	}, []string{unhex(f, "6180 6380 6a0b 800121 3006 020101 020102 0000 5f8144 01 41 0000"), unhex(f, "3081 08 a003 810112 8201ff ffff 3006 8304 0a000001")}, nil)
}
