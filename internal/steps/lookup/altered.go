package lookup

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"example.com/weir/internal/record"
)

// A spreadsheet takes a code such as 0044 for a number, and saves it in another form.
// That key then matches nothing, and its records get a shorter prefix's rate, or none.

const retype = "format its column as text, and type it again"

var (
	rounded = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)
	// 44.0, 1,242, '0044 and ="0044"
	reformatted = regexp.MustCompile(`^(\+?\d+[.,]0+|\d{1,3}(,\d{3})+|'\+?\d+|="\+?\d+")$`)
)

// altered is what a file's keys show of such changes.
type altered struct {
	rounded, reformatted finding
	// otherPrefixes means that some prefix is no number, so that 10.0 may be meant as it stands.
	otherPrefixes bool
	pointZero     bool // some exact key ends in .0
}

type finding struct {
	line int64
	text string
}

func (f *finding) note(line int64, text []byte) {
	if f.text == "" {
		*f = finding{line, record.Quote(text)}
	}
}

func isDigits(text []byte) bool {
	return !slices.ContainsFunc(bytes.TrimPrefix(text, []byte("+")), func(c byte) bool { return c < '0' || c > '9' })
}

func isRounded(text []byte) bool { return bytes.IndexByte(text, '+') > 0 && rounded.Match(text) }

func (a *altered) seePrefix(line int64, prefix []byte) {
	switch {
	case isDigits(prefix):
	case isRounded(prefix):
		a.rounded.note(line, prefix)
	case a.otherPrefixes:
	case reformatted.Match(prefix):
		a.reformatted.note(line, prefix)
	default:
		a.otherPrefixes = true
	}
}

func (a *altered) seeKey(line int64, key *record.Value) {
	if key.Type != record.String {
		return
	}
	if isRounded(key.Text) {
		a.rounded.note(line, key.Text)
	}
	if whole, found := bytes.CutSuffix(key.Text, []byte(".0")); found && isDigits(whole) {
		a.pointZero = true
	}
}

// check returns why the file must not be used, if it surely has been altered.
func (a *altered) check() (line int64, err error) {
	switch {
	case a.rounded.text != "":
		return a.rounded.line, fmt.Errorf("the key %s looks like a number that a spreadsheet has rounded; %s",
			a.rounded.text, retype)
	case a.reformatted.text != "" && !a.otherPrefixes:
		return a.reformatted.line, fmt.Errorf("the prefix %s looks like digits "+
			"that a spreadsheet or a script has saved as a number, and would match nothing; %s",
			a.reformatted.text, retype)
	}
	return 0, nil
}

// HasPointZero reports whether some exact key is text such as 44.0.
func (t *Table) HasPointZero() bool { return t.altered.pointZero }

// NearMiss explains why a record has no row, if it would have one with its keys written as
// a spreadsheet saves numbers. Text is what a prefix is wanted of. The result is empty otherwise.
func (t *Table) NearMiss(keys []record.Value, text []byte) string {
	if t.ranges != nil && t.has(keys, text) { // it is the range that fails
		return ""
	}
	asIs := func(code []byte) []byte { return code }
	bare := func(code []byte) []byte { return bytes.TrimLeft(code, "+0") }
	for _, form := range []struct {
		key, text func(code []byte) []byte
		words     string
	}{
		{func(code []byte) []byte { return append(slices.Clone(code), ".0"...) }, asIs, "with .0 at the end"},
		{bare, bare, "without the + or zeros at the start"},
		{
			func(code []byte) []byte { return append(slices.Clone(bare(code)), ".0"...) }, bare,
			"with .0 at the end, and no + or zeros at the start",
		},
	} {
		changed := slices.Clone(keys)
		for i, key := range keys {
			if key.Type == record.String && isDigits(key.Text) {
				changed[i].Text = form.key(key.Text)
			}
		}
		if t.has(changed, form.text(text)) {
			return fmt.Sprintf("it has one %s, as a spreadsheet saves numbers; if so, %s", form.words, retype)
		}
	}
	return ""
}

// has reports whether any row has some exact keys, and a prefix of a text.
func (t *Table) has(keys []record.Value, text []byte) bool {
	return t.Find(append(record.PackKey(keys), text...), len(text), make([]record.Value, len(t.columns)))
}
