package record

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/quagmt/udecimal"
)

const (
	// MaxPlaces is the most that a decimal has.
	MaxPlaces      = 19
	maxWholeDigits = 38
	maxNumberBytes = 400
	fastDigits     = 18 // always fit an int64
)

var (
	numberPattern  = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,3}))?$`)
	groupedPattern = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(?:(?:_\d{3})*|(?:_\d{2})*)_\d{3}(?:[.,]\d*)?$`)
)

// parseExact reads an int or a decimal. A plain one of up to 18 digits takes one pass.
func (p *Parser) parseExact(cell []byte, v *Value) error {
	digits := cell
	mark := p.decimalMark()
	if cell[0] == '-' {
		digits = cell[1:]
	}
	if len(digits) == 0 || len(digits) > fastDigits {
		return p.parseGeneral(cell, v)
	}
	var n int64
	places := 0
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == mark && places == 0 && i < len(digits)-1 && p.Type == Decimal:
			places = len(digits) - 1 - i
		default:
			return p.parseGeneral(cell, v)
		}
	}
	if cell[0] == '-' {
		n = -n
	}
	v.set(p.Type, n, uint8(places))
	return nil
}

// number is a cell taken apart, with its separators gone.
type number struct{ sign, whole, fraction, exponent string }

// split takes a cell apart as a number, by the separators that the parser has. It reports whether the cell
// is one.
func (p *Parser) split(cell []byte) (number, bool) {
	if len(cell) > maxNumberBytes || bytes.IndexByte(cell, '_') >= 0 {
		return number{}, false
	}
	text := strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ").Replace(string(cell))
	if p.Thousands != "" && strings.Contains(text, p.Thousands) {
		if !groupedPattern.MatchString(strings.ReplaceAll(text, p.Thousands, "_")) {
			return number{}, false
		}
		text = strings.ReplaceAll(text, p.Thousands, "")
	}
	if p.DecimalComma {
		if strings.Contains(text, ".") {
			return number{}, false
		}
		text = strings.Replace(text, ",", ".", 1)
	}
	m := numberPattern.FindStringSubmatch(text)
	if m == nil || m[2]+m[3] == "" {
		return number{}, false
	}
	return number{sign: m[1], whole: m[2], fraction: m[3], exponent: m[4]}, true
}

// parseGeneral reads any int or decimal that the quick ways decline: a long one, or one with separators or
// an exponent.
func (p *Parser) parseGeneral(cell []byte, v *Value) error {
	num, ok := p.split(cell)
	switch {
	case !ok:
		return p.notANumber(cell)
	case p.Type == Int:
		return p.parseInt(cell, num, v)
	case p.isShortened(cell, num):
		return errShortened(cell)
	}
	whole, fraction := num.shifted()
	if len(fraction) > MaxPlaces {
		if !p.Rounds && strings.Trim(fraction[MaxPlaces:], "0") != "" {
			return fmt.Errorf("%s has more than %d decimal places; round it", Quote(cell), MaxPlaces)
		}
		whole, fraction = rounded(whole, fraction)
	}
	whole = strings.TrimLeft(whole, "0")
	if len(whole) > maxWholeDigits {
		return fmt.Errorf("%s overflows a decimal, which has %d digits before the point", Quote(cell), maxWholeDigits)
	}
	d, err := udecimal.Parse(strings.TrimSuffix(num.sign+"0"+whole+"."+fraction, "."))
	if err != nil {
		return fmt.Errorf("%s is not a decimal: %w", Quote(cell), err)
	}
	*v = DecimalValue(d)
	if d.IsZero() {
		v.Scale = uint8(len(fraction)) // udecimal's zero has no places
	}
	return nil
}

// shifted applies the exponent by moving the point.
func (n number) shifted() (whole, fraction string) {
	shift, _ := strconv.Atoi(n.exponent) // an empty exponent is 0
	digits, point := n.whole+n.fraction, len(n.whole)+shift
	digits = strings.Repeat("0", max(0, -point)) + digits + strings.Repeat("0", max(0, point-len(digits)))
	point = max(0, point)
	return digits[:point], digits[point:]
}

// rounded leaves MaxPlaces of a longer fraction. A half goes away from zero, as in round().
func rounded(whole, fraction string) (roundedWhole, roundedFraction string) {
	digits := []byte("0" + whole + fraction[:MaxPlaces])
	if fraction[MaxPlaces] >= '5' {
		i := len(digits) - 1
		for ; digits[i] == '9'; i-- {
			digits[i] = '0'
		}
		digits[i]++
	}
	point := len(digits) - MaxPlaces
	return string(digits[:point]), string(digits[point:])
}

const exponentAdvice = "an exponent often means that a spreadsheet dropped digits; export it in full"

// dropsDigits reports a number such as 1.2E+11, whose exponent stands for digits that it does not show.
func dropsDigits(cell []byte) bool {
	if bytes.IndexByte(cell, 'E') < 0 && bytes.IndexByte(cell, 'e') < 0 {
		return false
	}
	num, _ := (&Parser{}).split(cell)
	shift, _ := strconv.Atoi(num.exponent) // an empty exponent is 0
	return shift > len(num.fraction)
}

// isShortened reports a number that drops digits, in a spreadsheet's spelling: E, a plus and two digits.
// Programs write exact ones otherwise, as in 1.0E7, 1e+06 and 1E+3.
func (p *Parser) isShortened(cell []byte, num number) bool {
	shift, _ := strconv.Atoi(num.exponent) // an empty exponent is 0
	return p.Sheet && shift > len(num.fraction) && len(num.exponent) > len("+3") && bytes.Contains(cell, []byte("E+"))
}

func errShortened(cell []byte) error {
	return fmt.Errorf("%s may not be the whole figure: %s, "+
		"or if it is exact read the field as a string and convert it with decimal()",
		Quote(cell), exponentAdvice)
}

func (p *Parser) parseInt(cell []byte, num number, v *Value) error {
	if p.Literal {
		num.whole, num.fraction = num.shifted()
	}
	switch {
	case num.exponent != "" && !p.Literal:
		if p.isShortened(cell, num) {
			return fmt.Errorf("%s is not an int: %s", Quote(cell), exponentAdvice)
		}
		return fmt.Errorf("%s is not an int: %s, or make the field a decimal", Quote(cell), exponentAdvice)
	case len(num.fraction) == 3 && p.Thousands == "" && !p.Literal:
		// 12.000 is twelve in one country and twelve thousand in the next.
		return fmt.Errorf("%s is not an int; if that is a thousands separator set collect.thousands_separator, "+
			"otherwise make the field a decimal", Quote(cell))
	case strings.Trim(num.fraction, "0") != "":
		return fmt.Errorf("%s is not an int; for fractions make the field a decimal", Quote(cell))
	}
	n, err := strconv.ParseInt(num.sign+"0"+num.whole, 10, 64)
	if err != nil {
		return fmt.Errorf("%s overflows an int, which has 64 bits; make the field a decimal", Quote(cell))
	}
	*v = Value{Type: Int, N: n}
	return nil
}

func (p *Parser) parseFloat(cell []byte, v *Value) error {
	text := string(cell)
	// ParseFloat also takes hex, underscores, Inf and NaN, so it sees only plain cells unchecked.
	if p.DecimalComma || strings.Trim(text, "0123456789.-") != "" {
		num, ok := p.split(cell)
		if !ok {
			return p.notANumber(cell)
		}
		if p.isShortened(cell, num) {
			return errShortened(cell)
		}
		whole, fraction := num.shifted()
		text = num.sign + "0" + whole + "." + fraction
	}
	f, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("%s overflows a float", Quote(cell))
	}
	if err != nil {
		return p.notANumber(cell)
	}
	if f == 0 {
		f = 0 // -0 and 0 are one key
	}
	*v = FloatValue(f)
	return nil
}

// notANumber names the setting that would make the cell a number, if one would.
func (p *Parser) notANumber(cell []byte) error {
	reads := func(comma bool, thousands string) bool {
		_, ok := (&Parser{DecimalComma: comma, Thousands: thousands}).split(cell)
		return ok
	}
	var hints []string
	if !p.DecimalComma && reads(true, "") {
		hints = append(hints, `for decimal commas set collect.decimal_mark: ","`)
	}
	if p.DecimalComma && reads(false, "") {
		hints = append(hints, `for decimal points set collect.decimal_mark: "."`)
	}
	for _, separator := range []string{",", ".", " ", "'"} {
		if separator != p.Thousands && strings.ContainsAny(string(cell), separator+"\u00a0\u202f") &&
			(reads(separator == ".", separator) || reads(separator != ",", separator)) {
			hints = append(hints, fmt.Sprintf("for grouped digits set collect.thousands_separator: %q", separator))
			break
		}
	}
	switch {
	case len(hints) > 0:
	case cell[0] == '#' || !bytes.ContainsFunc(cell, unicode.IsDigit): // such as a spreadsheet's #DIV/0!
		hints = append(hints, "if it means no value, list it in collect.null_values")
	default:
		hints = append(hints, "a number has the digits 0 to 9, any sign in front, and no unit")
	}
	return fmt.Errorf("%s is not %s", Quote(cell), strings.Join(append([]string{p.Type.A()}, hints...), "; "))
}
