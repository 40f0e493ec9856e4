package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/weir/internal/record"
)

// column is a column of the sample, or a path in it.
type column struct {
	path             string
	nested, optional bool
	present          int      // records that have it
	values           []string // that are not blank

	kind   record.Type
	layout string
	note   string
}

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	notWord   = regexp.MustCompile(`[^\pL\pN]+`)
	idName    = regexp.MustCompile(`(^|_)(\w*id|ids|identifier|key|ref|no|nr|num|number|code|\w*phone|tel|mobile|` +
		`msisdn|imsi|imei|iccid|zip|postcode|account|prefix|mcc|mnc|extension|diall?ed|customer|subscriber|user|` +
		`caller|callee|calling|called|src|dst|from|to|port|type|status|\w*version)$`)
	notID      = regexp.MustCompile(`(paid|valid|void)$`)
	amountName = regexp.MustCompile(
		`bytes|octets|amount|total|count$|volume|size|tokens|charge|cost|price|duration|packets`)
	// These get fractions sooner or later, whatever the sample has.
	moneyName = regexp.MustCompile(`amount|charge|cost|price|` +
		`(^|_)(fees?|rate|tax|vat|revenue|balance|credits?|discount|spend|paid|quantity|usd|eur|gbp)($|_)`)
	// Other ids are those of a customer, a meter or a port, however seldom a sample repeats one.
	recordID = regexp.MustCompile(
		`^((record|event|call|cdr|request|message|transaction|txn|usage)_?)?(id|uuid|guid)$`)
	timeName   = regexp.MustCompile(`time|date|(^|_)(ts|at|start|end|created|updated)$`)
	idValue    = regexp.MustCompile(`^(\+\d+|0\d+|\d{7,}[eE]\d+)$`)
	longDigits = regexp.MustCompile(`^\d{7,}(\.\d+)?$`)
	grouped    = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	epochs     = map[string]*regexp.Regexp{
		"unix": regexp.MustCompile(`^(0|[12]\d{9}(\.\d+)?)$`), "unix_ms": regexp.MustCompile(`^(0|[12]\d{12})$`),
		"unix_us": regexp.MustCompile(`^(0|[12]\d{15})$`), "unix_ns": regexp.MustCompile(`^(0|[12]\d{18})$`),
	}
	abbreviated = regexp.MustCompile(`^[A-Z][a-z]{2} +\d+ \d{4} [\d:]{8} [A-Z]{3,5}$`)
	nullWords   = []string{"NULL", "null", "N/A", "n/a", "NA", `\N`, "#N/A", "-"}
)

// identifier spells a column's name so that an expression can use it.
func identifier(name string) string {
	words := strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
	return strings.Trim(notWord.ReplaceAllString(words, "_"), "_")
}

func namesID(name string) bool { return idName.MatchString(name) && !notID.MatchString(name) }

func (c *column) all(holds func(string) bool) bool {
	return !slices.ContainsFunc(c.values, func(v string) bool { return !holds(v) })
}

func (c *column) readsAs(p record.Parser) bool {
	var v record.Value
	p.Rounds = true
	return c.all(func(text string) bool { return p.Parse([]byte(text), &v) == nil })
}

func (s *sample) guessTypes() {
	// A decimal comma is taken only from a value that could not be a grouped number.
	isSpelt := s.settings.Kind == "csv" || s.settings.Kind == "xml"
	comma := isSpelt && slices.ContainsFunc(s.columns, func(c *column) bool {
		return c.readsAs(record.Parser{Type: record.Decimal, DecimalComma: true}) &&
			!c.all(func(v string) bool { return !strings.Contains(v, ",") || grouped.MatchString(v) })
	})
	if comma {
		s.guess("decimal_mark", `","`, "from values such as 1,50")
	}
	var nulls []string
	for _, c := range s.columns {
		var found []string
		c.values = slices.DeleteFunc(c.values, func(v string) bool {
			null := slices.Contains(nullWords, v)
			if null && !slices.Contains(found, quote(v)) {
				found = append(found, quote(v))
			}
			return null
		})
		c.guessType(comma)
		if c.kind != record.String {
			nulls = append(nulls, found...)
		}
	}
	slices.Sort(nulls)
	if len(nulls) > 0 {
		s.guess(
			"null_values",
			"["+strings.Join(slices.Compact(nulls), ", ")+"]",
			"these stand among numbers or times; they count as empty in every column",
		)
	}
}

func (c *column) guessType(comma bool) {
	name := identifier(c.path)
	number := record.Parser{Type: record.Decimal, DecimalComma: comma}
	c.kind = record.String
	switch {
	case len(c.values) == 0:
		c.note = "empty in the sample"
	case c.guessTime(name):
	case c.all(func(v string) bool { return strings.EqualFold(v, "true") || strings.EqualFold(v, "false") }):
		c.kind = record.Bool
	case !c.readsAs(number):
		if c.readsAs(record.Parser{Type: record.Decimal, Thousands: ","}) ||
			c.readsAs(record.Parser{Type: record.Decimal, DecimalComma: true, Thousands: "."}) {
			c.note = fmt.Sprintf("text, as the marks in %s need a setting; "+
				"set thousands_separator or decimal_mark, and make it a decimal",
				record.Quote([]byte(slices.MaxFunc(c.values, func(a, b string) int { return len(a) - len(b) }))))
		} else if !namesID(name) &&
			c.readsAs(record.Parser{Type: record.Float}) {
			c.kind = record.Float
		}
	case namesID(name) || slices.ContainsFunc(c.values, idValue.MatchString) ||
		(c.all(longDigits.MatchString) && !amountName.MatchString(name) && !moneyName.MatchString(name)):
		c.note = "guess: an id or a phone number, so it stays text"
	case c.all(func(v string) bool { return !strings.ContainsAny(v, ".,") }) &&
		c.readsAs(record.Parser{Type: record.Int}):
		c.kind = record.Int
		if moneyName.MatchString(name) {
			c.kind = record.Decimal
		}
	default:
		c.kind = record.Decimal
		if c.all(func(v string) bool { return grouped.MatchString(v) || !strings.ContainsAny(v, ".,") }) {
			c.note = "guess: three decimal places; if they are thousands set thousands_separator and decimal_mark"
		}
	}
}

func (c *column) guessTime(name string) bool {
	for layout, pattern := range epochs {
		if timeName.MatchString(name) && c.all(pattern.MatchString) && !c.all(func(v string) bool { return v == "0" }) {
			c.kind, c.layout = record.Timestamp, layout
			return true
		}
	}
	const radiusTime = "%b %e %Y %H:%M:%S %Z"
	layouts := []string{"", "%c", radiusTime}
	for _, date := range []string{"%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y"} {
		for _, clock := range []string{"", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"} {
			layouts = append(layouts, date+clock)
		}
	}
	layouts = slices.DeleteFunc(layouts, func(layout string) bool {
		return !c.readsAs(record.Parser{Type: record.Timestamp, Layout: layout})
	})
	switch len(layouts) {
	case 0:
		if !c.all(abbreviated.MatchString) {
			return false
		}
		c.note = fmt.Sprintf("text, as zones share abbreviations; make it a timestamp with the layout %q and its zone",
			radiusTime)
	case 1:
		c.kind, c.layout = record.Timestamp, layouts[0]
	default:
		c.note = fmt.Sprintf("text, as %s has two readings; make it a timestamp with the layout %q or %q",
			record.Quote([]byte(c.values[0])), layouts[0], layouts[1])
	}
	return true
}
