package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
)

func TestNumbers(t *testing.T) {
	for _, c := range []struct{ format, stored, want string }{
		{"General", "0.10000000000000001", "0.1"},
		{"General", "0.30000000000000004", "0.3"},
		{"0.00", "1.2345E-5", "0.000012345"},
		{"0%", "0.15", "0.15"},
		{"General", "-0", "0"},
		{"0.00E+00", "240011234567890", "240011234567890"},
		{"0", "1234567890123456", "#ROUNDED 1.23456789012346E+15"},
		{"00000", "46", "00046"},
		{"00000", "4.5", "4.5"},
		{`\+0`, "46", "+46"},
		{`"00"0`, "46", "0046"},
		{"DM 0.00", "2", "2"},
		{`#,##0 "days";[Red]-0`, "2", "2"},
		{`[Red]General\ \h`, "2", "2"},
		{builtIn[14], "46082", "2026-03-01"},
		{builtIn[14], "46082.5", "2026-03-01 12:00:00"},
		{"[$-409]mmm", "46082", "2026-03-01"},
		{builtIn[22], "46082.99999999999", "2026-03-02 00:00:00"},
		{"yyyy-mm-dd hh:mm:ss.000", "46082.000005787", "2026-03-01 00:00:00.5"},
		{"h:mm AM/PM", "0.75", "18:00:00"},
		{"mm:ss", "0.00104166666", "00:01:30"},
		{"[h]:mm", "1.5", "36:00:00"},
		{"d", "59", "1900-02-28"},
		{"d", "60", "#NODATE 60"},
		{"d", "61", "1900-03-01"},
		{"d", "0", "#NODATE 0"},
		{"d", "20260301", "#NODATE 2.0260301e+07"},
	} {
		s := sheetWriter{shapes: []shape{shapeOf(c.format)}}
		if got := s.valueOf(cell{}, c.stored).text; got != c.want {
			t.Errorf("%s in the format %s is %s, want %s", c.stored, c.format, got, c.want)
		}
	}
	if got := shapeOf("d").spellTime(0, true); got != "1904-01-01" {
		t.Errorf("the 1904 system starts on %s", got)
	}
}

// book returns a workbook of one sheet. Other parts are given as names and contents.
func book(state, sheet string, others ...string) []byte {
	const schemas = "http://schemas.openxmlformats.org/"
	relation := func(kind, target string) string {
		return `<Relationships xmlns="` + schemas + `package/2006/relationships"><Relationship Id="a" Type="` +
			schemas + `officeDocument/2006/relationships/` + kind + `" Target="` + target + `"/></Relationships>`
	}
	parts := append([]string{
		"_rels/.rels", relation("officeDocument", "xl/workbook.xml"),
		relationsPart, relation("worksheet", "worksheets/sheet1.xml"),
		"xl/workbook.xml", `<workbook xmlns="` + schemas + `spreadsheetml/2006/main" xmlns:r="` + schemas +
			`officeDocument/2006/relationships"><sheets><sheet name="S" state="` + state + `" r:id="a"/></sheets></workbook>`,
		"xl/worksheets/sheet1.xml", sheet,
	}, others...)
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := 0; i < len(parts); i += 2 {
		header := &zip.FileHeader{Name: parts[i]}
		if size, err := strconv.ParseUint(parts[i+1], 10, 64); err == nil { // it only claims that size
			header.UncompressedSize64 = size
			_, _ = w.CreateRaw(header)
			continue
		}
		part, _ := w.CreateHeader(header)
		_, _ = io.WriteString(part, parts[i+1])
	}
	_ = w.Close()
	return file.Bytes()
}

func sheetOf(rows string, merges ...string) string {
	var merged string
	for _, area := range merges {
		merged += fmt.Sprintf(`<mergeCell ref="%s"/>`, area)
	}
	return "<worksheet><sheetData>" + rows + "</sheetData><mergeCells>" + merged + "</mergeCells></worksheet>"
}

func read(file []byte, sheet string) string {
	var text strings.Builder
	if err := ToCSV(&text, bytes.NewReader(file), sheet); err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(text.String(), "\r", "|")
}

const (
	one   = "<c><v>1</v></c>"
	label = `<c t="inlineStr"><is><t> a "b" </t></is></c>`
)

func TestSheets(t *testing.T) {
	total := func(formula, more string) string {
		return "<row>" + one + "</row><row><c><f>" + formula + "</f><v>1</v></c>" + more + "</row>"
	}
	for _, c := range []struct{ sheet, want string }{
		{sheetOf(""), ""},
		{sheetOf(`<row r="2"><c r="B2"><v>1</v></c>` + label + `<c r="XFD2" s="1"/></row><row r="9"/>`), `|,1,"a ""b"""|`},
		{sheetOf(`<row><c t="b"><v>1</v></c><c t="d"><v>2026-03-01T10:00:00</v></c><c t="e"><v>#REF!</v></c></row>`), `TRUE,"2026-03-01T10:00:00",#REF!|`},
		{sheetOf(`<row><c t="str"><f>""</f><v/></c><c t="str"><f>A1</f></c><c><f>0</f><v>0</v></c></row>`), ",#UNCALCULATED,0|"},
		{sheetOf(total("ROUND(SUM($A$1:A1),2)", label)), `1,|#TOTAL 1,"a ""b"""|`},
		{sheetOf(total("SUBTOTAL(109,Calls[n])", "")), "1|#TOTAL 1|"},
		{sheetOf(total("sum( a3:a9 )", "")), "1|#TOTAL 1|"},
		{sheetOf(total("SUBTOTAL(9, A1:A1)", "")), "1|#TOTAL 1|"},
		{sheetOf(total("_xlfn.AGGREGATE(9,6,A1:A1)", "")), "1|#TOTAL 1|"},
		{sheetOf(total(`SUMIF(B1:B1,"x",A1:A1)`, "")), "1|#TOTAL 1|"},
		{sheetOf(total("SUMPRODUCT(B1:B1,A1:A1)", "")), "1|#TOTAL 1|"},
		{sheetOf(total("SUM(A1,A3)", "")), "1|#TOTAL 1|"},
		{sheetOf(total("A1+$A$3", "")), "1|#TOTAL 1|"},
		{sheetOf(total("A1+A1*B2", "")), "1|1|"},
		{sheetOf(total("A1*A3", "")), "1|1|"},
		{sheetOf(total("MAX(A1:A1)+1", "")), "1|1|"},
		{sheetOf(total("Other!$A$1+Other!A3+AA1+AA3", "")), "1|1|"},
		{sheetOf(`<row><c t="b"><v>yes</v></c></row>`), "#VALUE!|"},
		{sheetOf(`<row><c t="str"><v>1,50</v></c></row><row><c/>`+one+"</row>", "A1:A2"), `"1,50",|"#MERGED 1,50",1|`},
		{sheetOf(`<row><c t="str"><v>A1</v></c></row><row><c/>`+one+"</row>", "A1:A2"), `"A1",|"A1",1|`},
		{sheetOf(total("SUM(A1:A1)", one)), "1,|1,1|"},
		{sheetOf(total("SUM(B1:B1)", "")), "1|1|"},
		{sheetOf(total("SUM(Other!A1:A1)", "")), "1|1|"},
		{sheetOf("<row>"+one+"</row><row/><row><c/><c/>"+one+"</row>", "A1:B1048576"), "1,#MERGED 1,||#MERGED 1,#MERGED 1,1|"},
	} {
		if got := read(book("", c.sheet), ""); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.sheet, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	sound := sheetOf("<row>" + one + "</row><row>" + one + "</row>")
	for want, file := range map[string][]byte{
		"only hidden sheets have data":   book("veryHidden", sound),
		"unexpected EOF":                 book("", sound[:strings.LastIndex(sound, "<row>")]),
		"checksum error":                 bytes.Replace(book("", sound), []byte("<v>1"), []byte("<v>7"), 1),
		"is truncated":                   book("", sound)[:500],
		"row after row 2 is out of":      book("", sheetOf(`<row r="2"/><row r="1"/>`)),
		"a cell of row 1 is out of":      book("", sheetOf(`<row><c r="B1"/><c r="A1"/></row>`)),
		"more than 4096 columns":         book("", sheetOf(`<row><c r="XFD1"><v>1</v></c></row>`)),
		"has no valid type":              book("", sheetOf(`<row><c><is><t>1</t></is></c></row>`)),
		"merged cells overlap":           book("", sheetOf("<row>"+one+"</row>", "A1:A2", "A1:A3")),
		"unpacks to over 128 MB":         book("", sound, "xl/media/a", "128000000"),
		"formulas, take over 32 MB":      book("", sound, "xl/sharedStrings.xml", "32000001"),
		"xl/styles.xml is over 8 MB":     book("", sound, "xl/styles.xml", "8000001"),
		"has a password, or is in the o": []byte(OldMagic + "rest"),
	} {
		if got := read(file, ""); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
	if got := read(book("hidden", sound), "s"); got != "1|1|" {
		t.Errorf("a hidden sheet that is named gives %s", got)
	}
}

func TestSharedTexts(t *testing.T) {
	const texts = `<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">` +
		`<si><t>a</t></si><si><t>b</t></si></sst>`
	const lacks = "a text that the workbook lacks"
	for index, want := range map[string]string{"1": `|"b"|`, "2": lacks, "-1": lacks, "x": lacks} {
		sheet := sheetOf(`<row r="2"><c t="s"><v>` + index + "</v></c></row>")
		if got := read(book("", sheet, "xl/sharedStrings.xml", texts), ""); !strings.HasSuffix(got, want) {
			t.Errorf("the index %s gives %s, want %s", index, got, want)
		}
		if got := read(book("", sheet), "S"); !strings.HasSuffix(got, lacks) {
			t.Errorf("with no texts, the index %s gives %s", index, got)
		}
	}
}

// Whatever a sheet holds, its rows are refused or have one width.
func FuzzSheet(f *testing.F) {
	f.Add(sheetOf(`<row r="2"><c r="B2" s="1"><f>SUM(B1:B1)</f><v>1.5</v></c>`+label+"</row><row>"+one+"</row>", "A2:B3"))
	f.Fuzz(func(t *testing.T, sheet string) {
		var text strings.Builder
		if ToCSV(&text, bytes.NewReader(book("", sheet)), "") != nil {
			return
		}
		if _, err := csv.NewReader(strings.NewReader(strings.ReplaceAll(text.String(), "\r", "\n"))).ReadAll(); err != nil {
			t.Errorf("%q: %v", text.String(), err)
		}
	})
}
