package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

const marker = "0123456789abcdef"

func sized(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }

func header(schema, codec string) string {
	return Magic + "\x04" + sized("avro.schema") + sized(schema) + sized("avro.codec") + sized(codec) + "\x00" + marker
}

func block(count int64, stored string) string {
	return string(binary.AppendVarint(nil, count)) + sized(stored) + marker
}

func recordOf(fieldType string) string {
	return `{"type": "record", "name": "r", "fields": [{"name": "n", "type": ` + fieldType + `}]}`
}

// show returns a file's records as JSON, or their errors.
func show(file string) string {
	var text strings.Builder
	if err := ToLines(&text, strings.NewReader(file)); err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	schema, _ := Definition{Texts: lines[:1]}.Parse()
	var shown []string
	for _, line := range lines[1:] {
		message, _ := FromLine(nil, []byte(line))
		if record, err := schema.Decode(message.Datum()); err != nil {
			shown = append(shown, err.Error())
		} else {
			shown = append(shown, string(AppendObject(nil, record, schema.Fields)))
		}
	}
	return strings.Join(shown, " ")
}

func TestFiles(t *testing.T) {
	ints := header(recordOf(`"int"`), "null")
	one := func(fieldType, datum string) string { return header(recordOf(fieldType), "null") + block(1, datum) }
	packer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	vast := string(packer.EncodeAll(make([]byte, maxBlockBytes+1), nil))
	for name, c := range map[string]struct{ file, want string }{
		"blocks":                      {ints + block(2, "\x02\x04") + block(0, "") + block(1, "\x05"), `{"n":1} {"n":2} {"n":-3}`},
		"too few records":             {ints + block(1, "\x02") + block(3, "\x02\x04"), "after record 1, the Avro file is damaged"},
		"too many records":            {ints + block(1, "\x02\x04"), "does not have as many records as it says"},
		"another marker":              {ints + strings.ToUpper(block(1, "\x02")), "does not end with the file's marker"},
		"joined files":                {ints + block(1, "\x02") + ints, "another file is joined to it"},
		"cut in a marker":             {ints + block(1, "\x02")[:8], "truncated"},
		"cut in a header":             {ints[:30], "truncated"},
		"empty":                       {"", "truncated"},
		"a vast block":                {ints + "\x02\xfe\xff\xff\xff\x0f", "at over 64 MiB"},
		"a block that expands":        {header(recordOf(`"int"`), "zstandard") + block(1, vast), "unpacks to over 64 MiB"},
		"an unknown codec":            {header(recordOf(`"int"`), "lz4"), `the codec "lz4"`},
		"no record":                   {header(`"string"`, "null"), "must be a record"},
		"a default that does not fit": {one(`"int", "default": null`, "\x02"), `{"n":1}`},
		"a union of records": {
			header(`[`+recordOf(`"int"`)+`, {"type": "record", "name": "s", "fields": [{"name": "a b", "type": "r"}]}]`, "null") +
				block(2, "\x00\x02\x02\x04"), `{"n":1} {"a b":{"n":2}}`,
		},
		"an unknown symbol":  {one(`{"type": "enum", "name": "e", "symbols": ["A"]}`, "\x02"), "does not fit"},
		"a small decimal":    {one(`{"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 3}`, "\x02\xff"), `{"n":-0.001}`},
		"a decimal's scale":  {one(`{"type": "bytes", "logicalType": "big-decimal"}`, sized(sized("\x00\x96")+"\x04")), `{"n":1.50}`},
		"a negative scale":   {one(`{"type": "bytes", "logicalType": "big-decimal"}`, sized(sized("\x0f")+"\x03")), `{"n":1500}`},
		"no time of day":     {one(`{"type": "int", "logicalType": "time-millis"}`, "\x01"), "-1 is no time of day"},
		"an unknown logical": {one(`{"type": "long", "logicalType": "cents"}`, "\x02"), `{"n":1}`},
		"not a number":       {one(`"float"`, "\x00\x00\xc0\x7f"), `{"n":"NaN"}`},
		"endless nulls":      {one(`{"type": "array", "items": "null"}`, "\xfe\xff\xff\xff\x7f\x00"), "million values"},
		"endless depth":      {one(`["null", "r"]`, strings.Repeat("\x02", 1<<20)+"\x00"), "does not fit"},
	} {
		if got := show(c.file); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %.300s, want %s", name, got, c.want)
		}
	}
}

func TestReferencesKeepTheirLogicalTypes(t *testing.T) {
	money := recordOf(`{"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}`)
	for text, datum := range map[string]string{
		`{"type": "record", "name": "s", "fields": [{"name": "n", "type": "r"}]}`: "\x02\x0a", `["r"]`: "\x00\x02\x0a",
	} {
		schema, err := Definition{Texts: []string{money, text}}.Parse()
		if got := schema.Show(Message("\x00\x00\x00\x00\x01" + datum)); !bytes.Contains(got, []byte(`{"n":0.10}`)) {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
}

// A few bytes must not stand for more values than there is time or memory for.
func TestASchemaThatDoublesIsRefused(t *testing.T) {
	inner := `{"type": "record", "name": "r0", "fields": [{"name": "a", "type": "null"}]}`
	for i := 1; i < 40; i++ {
		inner = fmt.Sprintf(`{"type": "record", "name": "r%d", "fields": [{"name": "a", "type": %s}, {"name": "b", "type": "r%d"}]}`,
			i, inner, i-1)
	}
	schema := `{"type": "record", "name": "top", "fields": [{"name": "n", "type": "int"}, {"name": "m", "type": ` + inner + `}]}`
	if got := show(header(schema, "null") + block(1, "\x02")); !strings.Contains(got, "takes no bytes") {
		t.Error(got)
	}
}

func TestARecordsValuesAreLimited(t *testing.T) {
	arrayOf := func(items string) string { return `{"type": "array", "items": ` + items + `}` }
	repeated := func(count int, item string) string {
		return string(binary.AppendVarint(nil, int64(count))) + strings.Repeat(item, count) + "\x00"
	}
	longSymbol := `{"type": "enum", "name": "e", "symbols": ["` + strings.Repeat("A", 64_000) + `"]}`
	const refused = "a record has over a million values; have it written as several"
	for name, c := range map[string]struct{ items, datum, want string }{
		"the most":   {`"int"`, repeated(maxValues-2, "\x00"), `,0]} {"n":[]}`},
		"one more":   {`"int"`, repeated(maxValues-1, "\x00"), refused + ` {"n":[]}`},
		"long names": {longSymbol, repeated(1000, "\x00"), refused + ` {"n":[]}`},
		"no bytes":   {arrayOf(`"null"`), repeated(1000, repeated(4000, "")), "damaged, or " + refused},
	} {
		got := show(header(recordOf(arrayOf(c.items)), "null") + block(2, c.datum+"\x00"))
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got[max(0, len(got)-200):], c.want)
		}
	}
}

// A record's end is found by types that have one name in two namespaces, and by blocks that state their size.
func TestRecordsAreMeasuredByTheRightTypes(t *testing.T) {
	const schema = `{"type": "record", "name": "a.r", "fields": [
		{"name": "p", "type": {"type": "fixed", "name": "f", "size": 1}},
		{"name": "q", "type": {"type": "record", "name": "s", "namespace": "b", "fields": [
			{"name": "p", "type": {"type": "fixed", "name": "f", "size": 2}},
			{"name": "q", "type": "f"}, {"name": "r", "type": "a.f"}]}},
		{"name": "r", "type": {"type": "map", "values": "f"}}]}`
	const datum = "\x01" + "\x02\x02\x03\x03\x04" + "\x01\x06\x02k\x05\x00"
	const want = `{"p":"0x01","q":{"p":"0x0202","q":"0x0303","r":"0x04"},"r":{"k":"0x05"}}`
	if got := show(header(schema, "null") + block(2, datum+datum)); got != want+" "+want {
		t.Error(got)
	}
}

func FuzzContainer(f *testing.F) {
	paths, _ := filepath.Glob("../../cli/testdata/formats/written/*.avro")
	for _, path := range paths {
		file, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(file))
	}
	f.Fuzz(func(t *testing.T, file string) {
		show(file)
		// Only the end of a block is an end.
		if ToLines(io.Discard, strings.NewReader(file)) == nil && ToLines(io.Discard, strings.NewReader(file[:len(file)-1])) == nil {
			t.Error("it is read without its last byte too")
		}
	})
}
