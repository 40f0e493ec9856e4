package xlsx

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"example.com/weir/internal/formats/parse"
)

// A row that adds up others would count them twice. Its label may be in any language, so its formulas tell.

var (
	// What the last row of a table has: SUBTOTAL(109,Calls[charge]).
	tableTotal = regexp.MustCompile(`(?:^|[^\w.])SUBTOTAL\(10\d, *[\w.]*\[`)
	addingCall = regexp.MustCompile(`(?:^|\W)(?:SUM|SUMIFS?|SUMPRODUCT|SUBTOTAL|AGGREGATE)\(`)
	// A cell or a range, with any sheet before it.
	reference = regexp.MustCompile(`(!?)\b([A-Z]{1,3})(\d+)(?::([A-Z]{1,3})(\d+))?\b`)
)

// formulaOf takes for a total what adds a range of its own column, or several cells of that, outside its own row.
func formulaOf(text string, c cell) formula {
	text = strings.ToUpper(text)
	calls := (strings.Contains(text, "SU") || strings.Contains(text, "AGG")) && addingCall.MatchString(text)
	if !calls && !strings.Contains(text, "+") {
		return computed
	}
	if calls && tableTotal.MatchString(text) {
		return columnTotal
	}
	own, _ := excelize.ColumnNumberToName(int(c.column)) // which has been checked
	cells := map[int]bool{}
	for _, m := range reference.FindAllStringSubmatch(strings.ReplaceAll(text, "$", ""), -1) {
		first, _ := strconv.Atoi(m[3])
		last, _ := strconv.Atoi(cmp.Or(m[5], m[3]))
		inColumn := m[1] == "" && m[2] == own && cmp.Or(m[4], own) == own
		switch isRange := m[4] != ""; {
		case !inColumn || (first <= int(c.row) && int(c.row) <= last):
		case isRange && calls:
			return columnTotal
		case !isRange:
			cells[first] = true
		}
	}
	if len(cells) > 1 {
		return columnTotal
	}
	return computed
}

// markTotal marks a row that adds up others, whatever its label. Besides formulas,
// such a row has at most a label and a currency.
func (s *sheetWriter) markTotal(cells []cell) {
	labels, total := 0, -1
	for _, c := range cells {
		switch v := s.row[c.column-1]; {
		case c.formula == columnTotal && !v.isText:
			total = int(c.column) - 1
		case c.formula != constant || v.text == "":
		case v.isText:
			labels++
		default:
			return
		}
	}
	if total >= 0 && labels <= 2 {
		s.row[total] = value{text: parse.TotalMark + s.row[total].text}
	}
}
