package reject

import "strings"

// A spreadsheet would take text that starts with one of these for a formula. The
// last is its mark for text, which has to be marked in turn.
const formulaStarts = "=+-@\t\r'"

// AsText marks a CSV cell as text if it has to.
func AsText(cell string) string {
	cell = strings.ToValidUTF8(cell, "\uFFFD")
	if cell != "" && strings.IndexByte(formulaStarts, cell[0]) >= 0 {
		return "'" + cell
	}
	return cell
}

// FromText reverses AsText, also where a spreadsheet has dropped the mark.
func FromText(cell string) string {
	if len(cell) > 1 && cell[0] == '\'' && strings.IndexByte(formulaStarts, cell[1]) >= 0 {
		return cell[1:]
	}
	return cell
}
