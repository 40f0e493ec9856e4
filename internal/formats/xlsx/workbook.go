// Package xlsx writes a sheet of an Excel workbook as the CSV that package parse reads, so that its title,
// header and totals are found as in any other table. parse/sheet.go says how that CSV keeps the cells' types.
//
// The library reads the workbook, its styles and the values of cells. Its stream of rows tells nothing else of
// a cell, and takes damage for the end. So a survey of the sheet comes first, and finds the rest.
package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"example.com/weir/internal/formats/parse"
)

// A workbook is held in memory. The library makes structures of all parts but the sheets, which take far more.
const (
	maxFileBytes     = 64_000_000
	maxUnpackedBytes = 128_000_000
	maxStringsBytes  = 32_000_000
	maxStylesBytes   = 8_000_000
)

const (
	// Magic is what a workbook starts with, as any zip does.
	Magic = "PK\x03\x04"
	// OldMagic is what an .xls file starts with, and so does a workbook that has a password.
	OldMagic = "\xd0\xcf\x11\xe0"

	relationsPart = "xl/_rels/workbook.xml.rels"
)

var errNoWorkbook = errors.New("the xlsx file is truncated, or is no workbook; it is tried again in every batch")

// SeveralSheets is the error for a workbook in which those have data, if none is named.
type SeveralSheets []string

func (s SeveralSheets) Error() string {
	return "the workbook has several sheets with data; set collect.sheet to one of " + list(s)
}

type workbook struct{ *excelize.File }

// ToCSV writes the sheet with a name, or if that is empty the one visible sheet that has any values.
func ToCSV(out io.Writer, file io.Reader, sheetName string) error {
	w, err := open(file)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }() // it has no files
	if sheetName, err = w.choose(sheetName); err != nil {
		return err
	}
	if err := w.write(out, sheetName); err != nil {
		return fmt.Errorf("in the sheet %q: %w", sheetName, err)
	}
	return nil
}

func open(file io.Reader) (workbook, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return workbook{}, err
	case len(data) > maxFileBytes:
		return workbook{}, tooLarge("the workbook is", maxFileBytes)
	case bytes.HasPrefix(data, []byte(OldMagic)):
		return workbook{}, errors.New("the workbook has a password, or is in the old format xls; " +
			"save it as xlsx with no password")
	}
	if err := checkParts(data); err != nil {
		return workbook{}, err
	}
	// With both limits alike, nothing goes to a temporary file.
	limits := excelize.Options{UnzipSizeLimit: maxUnpackedBytes, UnzipXMLSizeLimit: maxUnpackedBytes}
	opened, err := excelize.OpenReader(bytes.NewReader(data), limits)
	if err != nil {
		return workbook{}, damaged(err)
	}
	return workbook{opened}, nil
}

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%s over %d MB, the most that Weir reads; save the sheet as CSV", what, limit/1_000_000)
}

func damaged(cause error) error { return fmt.Errorf("the workbook is damaged: %.200s", cause.Error()) }

// checkParts holds a workbook to the limits before any of it is unpacked, and to its checksums.
func checkParts(data []byte) error {
	parts, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil || !slices.ContainsFunc(parts.File, func(f *zip.File) bool { return partName(f) == relationsPart }) {
		return errNoWorkbook
	}
	left := uint64(maxUnpackedBytes)
	for _, part := range parts.File {
		name, size := partName(part), part.UncompressedSize64
		switch {
		case size > left:
			return tooLarge("the workbook unpacks to", maxUnpackedBytes)
		case (name == "xl/sharedstrings.xml" || name == "xl/calcchain.xml") && size > maxStringsBytes:
			return tooLarge("the workbook's different texts, or its list of formulas, take", maxStringsBytes)
		case isSettings(name) && size > maxStylesBytes:
			return tooLarge("the workbook's part "+name+" is", maxStylesBytes)
		}
		left -= size
	}
	for _, part := range parts.File { // as the library passes over a part's error
		content, err := part.Open()
		if err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		if err != nil {
			return damaged(err)
		}
	}
	return nil
}

func partName(f *zip.File) string { return strings.ToLower(strings.ReplaceAll(f.Name, `\`, "/")) }

func isSettings(part string) bool {
	return part == "xl/styles.xml" || part == "xl/workbook.xml" || path.Dir(part) == "xl/theme" ||
		part == relationsPart || part == "_rels/.rels"
}

// choose returns the name of the sheet to read, as the workbook spells it.
func (w workbook) choose(name string) (string, error) {
	all := w.GetSheetList()
	if name != "" {
		if i := parse.Find(all, name); i >= 0 {
			return all[i], nil
		}
		return "", fmt.Errorf("the workbook has no sheet %q; set collect.sheet to one of %s", name, list(all))
	}
	parts, err := w.sheetParts()
	if err != nil {
		return "", err
	}
	var visible, hidden []string
	for _, sheet := range w.WorkBook.Sheets.Sheet {
		switch filled, err := hasValues(parts[sheet.Name]); {
		case err != nil:
			return "", damaged(err)
		case filled && (sheet.State == "" || sheet.State == "visible"):
			visible = append(visible, sheet.Name)
		case filled:
			hidden = append(hidden, sheet.Name)
		}
	}
	switch {
	case len(visible) == 1:
		return visible[0], nil
	case len(visible) > 1:
		return "", SeveralSheets(visible)
	case len(hidden) > 0:
		return "", fmt.Errorf("only hidden sheets have data; to read one set collect.sheet to one of %s", list(hidden))
	case len(all) == 0:
		return "", errNoWorkbook
	}
	return all[0], nil
}

func list(names []string) string {
	const most = 20
	return strings.Trim(strings.ReplaceAll(fmt.Sprintf("%.40q", names[:min(len(names), most)]), `" "`, `", "`), "[]")
}

// sheetParts returns the XML of each sheet, by its name.
func (w workbook) sheetParts() (map[string][]byte, error) {
	content := func(part string) []byte {
		stored, _ := w.Pkg.Load(part)
		text, _ := stored.([]byte)
		return text
	}
	var relations struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	if err := xml.Unmarshal(content(relationsPart), &relations); err != nil {
		return nil, damaged(err)
	}
	byID := map[string][]byte{}
	for _, r := range relations.Relationship {
		part, isAbsolute := strings.CutPrefix(strings.ReplaceAll(r.Target, `\`, "/"), "/")
		if !isAbsolute {
			part = path.Join("xl", part)
		}
		byID[r.ID] = content(part)
	}
	byName := map[string][]byte{}
	for _, sheet := range w.WorkBook.Sheets.Sheet {
		if byID[sheet.ID] == nil {
			return nil, damaged(fmt.Errorf("the sheet %q is missing", sheet.Name))
		}
		byName[sheet.Name] = byID[sheet.ID]
	}
	return byName, nil
}
