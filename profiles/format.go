package profiles

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"example.com/weir/internal/base/zone"
	"example.com/weir/internal/record"
)

// Format is the settings that a format profile can hold.
type Format struct {
	Kind           string // a value of formatNames, or a registered one; empty means by extension
	Delimiter      byte   // 0 means by the header
	Encoding       encoding.Encoding
	Columns        []string
	NullValues     []string
	DecimalComma   bool
	Thousands      string
	TotalRows      string // "skip" or "read"; otherwise they are rejected
	SkipRows       int    // after the header
	PadShortRows   bool
	KeepSpaces     bool // around unquoted cells
	Escape         byte
	Sheet          string // of a workbook
	MaxRecordBytes int
	MaxExpansion   int // 0 means the default
	Fields         []Field

	Records         string // where they are in a JSON, XML or BER file
	AcceptNoRecords bool
	Namespaces      map[string]string // of XML, by the prefix that paths give them
	Repeats         []string          // the paths that a step explodes

	SchemaRegistry *SchemaRegistry // of a topic in Avro; no profile has one

	RecordLength int
	Positions    []Placed
	RecordTypes  []FixedType

	RecordTags []Tag
	Tags       []Tagged
	CDRHeaders bool // those of 3GPP TS 32.297 are around the records
}

// Field is a field that has a type or a new name.
type Field struct {
	Name          string
	From          string
	Type          record.Type
	Required      bool
	MayBeEmpty    bool // it says required: false, which a lookup asks of a field that is not text
	Optional      bool // a file may lack the column
	Sensitive     bool // observers do not see it
	ImpliedPlaces int
	Layout        string
	Zone          *time.Location
	RepeatedHour  record.RepeatedHour
}

var (
	formatNames = map[string]string{
		"csv": "csv", "jsonl": "jsonl", "ndjson": "jsonl", "json": "jsonl", "cloudevents": "jsonl",
		"fixed": "fixed", "radius": "radius", "parquet": "parquet", "ber": "ber",
		"xml": "xml", "avro": "avro", "xlsx": "xlsx",
	}
	typeNames = map[string]record.Type{
		"string": record.String, "int": record.Int, "decimal": record.Decimal,
		"float": record.Float, "bool": record.Bool, "timestamp": record.Timestamp,
	}
)

// readFormatProfile reads the key format before the others, so that they
// override the profile that it may name.
func (n node) readFormatProfile(f *Format, registered ...string) {
	n.pairs(func(key string, value node) {
		if key != "format" {
			return
		}
		name := value.text()
		if profile, ok := n.profiles["format"][name]; ok {
			profile.read(formatKeys(f))
		} else if slices.Contains(registered, name) {
			f.Kind = name
		} else if kind := formatNames[strings.ToLower(name)]; kind != "" {
			f.Kind = kind
		} else {
			choices := slices.Concat(FormatNames(), registered, slices.Sorted(maps.Keys(n.profiles["format"])))
			value.failf("%q is not one of %s", name, strings.Join(choices, ", "))
		}
	})
}

func formatKeys(f *Format) keys {
	return keys{
		"format":    func(n node) { f.Kind = formatNames[n.oneOf(slices.Sorted(maps.Keys(formatNames))...)] },
		"delimiter": func(n node) { f.Delimiter = n.delimiter() },
		"encoding": func(n node) {
			var err error
			spellings := strings.NewReplacer("latin-", "latin", "utf16", "utf-16", "-sig", "")
			name := spellings.Replace(strings.ToLower(n.text()))
			if f.Encoding, err = htmlindex.Get(name); err != nil || f.Encoding == encoding.Replacement {
				n.failf("%q is not a known encoding; write a name such as utf-8, utf-16le, windows-1252 or shift_jis",
					n.text())
			} else if canonical, _ := htmlindex.Name(f.Encoding); canonical == "utf-8" {
				f.Encoding = nil // its decoder would replace the bad bytes that must be rejected
			}
		},
		"columns": func(n node) {
			f.Columns = nil
			for _, column := range n.refs() {
				f.Columns = append(f.Columns, column.Name)
			}
		},
		"null_values": func(n node) {
			f.NullValues = nil
			for _, item := range n.items() {
				f.NullValues = append(f.NullValues, item.rawText())
			}
		},
		"decimal_mark":        func(n node) { f.DecimalComma = n.oneOf(".", ",") == "," },
		"thousands_separator": func(n node) { f.Thousands = n.oneOf(",", ".", " ", "'") },
		"total_rows":          func(n node) { f.TotalRows = n.oneOf("reject", "skip", "read") },
		"max_record_size":     func(n node) { f.MaxRecordBytes = int(n.size(16, 1<<30)) },
		"max_expansion":       func(n node) { f.MaxExpansion = n.int(1, 1_000_000) },
		"skip_after_header":   func(n node) { f.SkipRows = n.int(0, 20) },
		"short_rows":          func(n node) { f.PadShortRows = n.oneOf("reject", "pad") == "pad" },
		"trim":                func(n node) { f.KeepSpaces = !n.bool() },
		"escape":              func(n node) { f.Escape = n.escape() },
		"sheet":               func(n node) { f.Sheet = n.text() },
		"records":             func(n node) { f.Records = n.text() },
		"no_records":          func(n node) { f.AcceptNoRecords = n.oneOf("reject", "accept") == "accept" },
		"namespaces":          func(n node) { f.Namespaces = n.namespaces() },
		"record_length":       func(n node) { f.RecordLength = n.int(1, maxRecordLength) },
		"positions":           func(n node) { f.Positions = n.positions() },
		"record_types":        func(n node) { f.RecordTypes = n.recordTypes() },
		"headers":             func(n node) { f.CDRHeaders = n.oneOf("none", "3gpp") == "3gpp" },
		"tags":                func(n node) { f.Tags = n.tags(false) },
		"fields": func(n node) {
			n.pairs(func(name string, value node) {
				f.Fields = slices.DeleteFunc(f.Fields, func(old Field) bool { return old.Name == name })
				f.Fields = append(f.Fields, value.field(name))
			})
		},
	}
}

// finishFormat checks the keys against each other, once all are read.
func (n node) finishFormat(f *Format) {
	mark := "."
	if f.DecimalComma {
		mark = ","
	}
	if f.Thousands == mark {
		n.failf("thousands_separator and decimal_mark are both %q", mark)
	}
	switch {
	case f.Kind != "fixed" && f.RecordLength+len(f.Positions)+len(f.RecordTypes) > 0:
		n.failf("record_length, positions and record_types need format: fixed")
	case f.Kind != "ber" && len(f.Tags) > 0:
		n.failf("tags need format: ber")
	case f.Kind != "ber" && f.CDRHeaders:
		n.failf("headers needs format: ber")
	case f.Records != "" && !slices.Contains([]string{"", "jsonl", "xml", "ber"}, f.Kind):
		n.failf("records needs format: json, xml or ber")
	case f.Namespaces != nil && f.Kind != "" && f.Kind != "xml":
		n.failf("namespaces needs format: xml")
	case f.SkipRows > 0 && f.Kind != "" && f.Kind != "csv" && f.Kind != "xlsx":
		n.failf("skip_after_header needs format: csv or xlsx")
	case f.Sheet != "" && f.Kind != "" && f.Kind != "xlsx":
		n.failf("sheet needs format: xlsx")
	case f.Escape != 0 && f.Kind != "" && f.Kind != "csv":
		n.failf("escape needs format: csv")
	case f.Escape != 0 && f.Escape == f.Delimiter:
		n.failf("escape and delimiter are both %q", f.Escape)
	case f.Kind == "fixed":
		n.finishFixed(f)
	case f.Kind == "ber":
		n.finishBER(f)
	}
}

func (n node) namespaces() map[string]string {
	byPrefix := map[string]string{}
	n.pairs(func(prefix string, value node) {
		if slices.Contains(slices.Collect(maps.Values(byPrefix)), value.text()) {
			value.failf("this namespace is listed twice; give it one prefix")
		}
		byPrefix[prefix] = value.text()
	})
	return byPrefix
}

func (n node) delimiter() byte {
	text := n.text()
	if strings.EqualFold(text, "tab") || text == `\t` {
		return '\t'
	}
	if len(text) != 1 || strings.ContainsAny(text, "\"\r\n\x00") {
		n.failf(`%q is not a delimiter; write one ASCII character, such as ";", or tab`, text)
		return 0
	}
	return text[0]
}

func (n node) escape() byte {
	text := n.text()
	if len(text) != 1 || text[0] <= '"' || strings.ContainsAny(text, ",;|") {
		n.failf(`%q is not an escape; write one ASCII character, such as "\\". A doubled quote needs no setting`, text)
		return 0
	}
	return text[0]
}

func (n node) field(name string) Field {
	f := Field{Name: name, From: name, Type: record.String}
	readType := func(n node) { f.Type = typeNames[n.oneOf(slices.Sorted(maps.Keys(typeNames))...)] }
	if n.isText() {
		readType(n)
		return f
	}
	n.read(keys{
		"type":           readType,
		"from":           func(n node) { f.From = n.text() },
		"required":       func(n node) { f.Required, f.MayBeEmpty = n.bool(), !n.bool() },
		"optional":       func(n node) { f.Optional = n.bool() },
		"sensitive":      func(n node) { f.Sensitive = n.bool() },
		"implied_places": func(n node) { f.ImpliedPlaces = n.int(1, 18) },
		"layout":         func(n node) { f.Layout = n.layout() },
		"zone":           func(n node) { f.Zone = n.zone() },
		"repeated_hour": func(n node) {
			f.RepeatedHour = record.RepeatedHours[n.oneOf("reject", "first", "last")]
		},
	})
	if f.RepeatedHour != 0 && f.Zone == nil {
		n.failf("repeated_hour needs a zone")
	}
	if f.Type != record.Timestamp && (f.Layout != "" || f.Zone != nil) {
		n.failf("layout and zone need type: timestamp")
	}
	if f.Type != record.Decimal && f.ImpliedPlaces > 0 {
		n.failf("implied_places needs type: decimal")
	}
	return f
}

func (n node) layout() string {
	if err := record.CheckLayout(n.text()); err != nil {
		n.failf("%q is not a usable layout: %v", n.text(), err)
	}
	return n.text()
}

func (n node) zone() *time.Location {
	location, err := zone.Load(n.text())
	if err != nil {
		n.failf("%q is not a time zone; write a name such as UTC or Europe/Berlin", n.text())
	}
	return location
}
