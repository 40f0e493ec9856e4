package parse

import (
	"errors"
	"strings"
	"testing"

	"example.com/weir/internal/formats/avro"
)

var avroSchemas = map[uint32]avro.Definition{
	1: {Texts: []string{`{"type": "record", "name": "r", "fields": [{"name": "id", "type": "string"}, {"name": "n", "type": "int"}]}`}},
	2: {Texts: []string{`{"type": "record", "name": "r", "fields": [{"name": "N", "type": ["null", "long"]},
		{"name": "m", "type": ["null", "string", {"type": "map", "values": "int"}]}]}`}},
	3: {Fault: "it is gone"},
}

func inTopic(wantAll bool, wanted ...string) Settings {
	schemas := func(id uint32) (avro.Definition, error) { return avroSchemas[min(id, 3)], nil }
	return Settings{Kind: "avro", Generated: true, Schemas: schemas, Wanted: wanted, WantAll: wantAll}
}

func avroLines(messages ...string) string {
	text := []byte("{}\n")
	for _, m := range messages {
		text = append(avro.Message(m).AppendLine(text), '\n')
	}
	return string(text)
}

func TestAvroMessages(t *testing.T) {
	const first, second = "\x00\x00\x00\x00\x01", "\x00\x00\x00\x00\x02"
	var many []string
	for id := range maxAvroSchemas + 1 {
		many = append(many, string([]byte{0, 1, 0, byte(id >> 8), byte(id)}))
	}
	checkExamples(t, []example{
		{"schemas that evolve", avroLines(first+"\x02a\x02", "", second+"\x02\x04\x00"), "id|n|m 2:a|1| 4:|2|", inTopic(true, "n")},
		{
			"paths", avroLines(second+"\x00\x04\x02\x02k\x06\x00", second+"\x00\x02\x0e"+`{"k":4}`, second+"\x00\x04\x04\x02k\x02\x02K\x02\x00"),
			`m.k 2:3 3:4 4!the object has the key "m.k" twice*`, inTopic(false, "m.k"),
		},
		{
			"bad messages", avroLines(`{"n": 1}`, first+"\x02a", first+"\x02a\x02\x02", "\x00\x00\x00\x00\x03", first+"\x02\xff\x02", first+"\x00\x0a"),
			"id|n 2!the message is not framed* 3!the record does not fit* 4!*goes on after* 5!schema 3: it is gone 6!id: a string is not UTF-8 7:|5",
			inTopic(false, "id", "n"),
		},
	})
	_, rows, _ := read(t, avroLines(many...), inTopic(false, "n"), 0, BlockBytes)
	if last := rows[maxAvroSchemas]; !errors.Is(last.err, errTooManySchemas) || last.raw != "0x00010003e8" {
		t.Errorf("the last of too many schemas gives %+v", last)
	}
}

func TestARegistryThatIsDownRejectsNothing(t *testing.T) {
	down, s := errors.New("down"), inTopic(false, "n")
	s.Schemas = func(uint32) (avro.Definition, error) { return avro.Definition{}, down }
	if _, _, err := read(t, avroLines("\x00\x00\x00\x00\x01\x00\x00"), s, 0, BlockBytes); !errors.Is(err, down) || errors.As(err, new(*Error)) {
		t.Errorf("got %v", err)
	}
}

// Among much else, this checks that a record which is shown as JSON gives the same cells.
func FuzzAvro(f *testing.F) {
	f.Add("\x01\x02a\x02|\x02\x02\x04\x04\x02\x02k\x06\x00|\x02\x00\x00")
	f.Fuzz(func(t *testing.T, text string) {
		var messages []string
		for message := range strings.SplitSeq(text, "|") {
			messages = append(messages, "\x00\x00\x00\x00"+message)
		}
		_, _, _ = checkAnyInput(t, avroLines(messages...), inTopic(false, "id", "n", "m", "m.k"), 7)
	})
}
