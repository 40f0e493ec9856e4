package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/expr-lang/expr/ast"

	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/record"
)

// builder makes the term of a call whose arguments fit the function's parameters.
type builder func(name string, args []*term) (*term, error)

// function is one that an expression can call.
type function struct {
	// The parameters, as messages show them. One in [brackets] may be left
	// out, and a last "..." repeats the one before.
	parameters string
	build      builder
}

// parameterTypes holds the types that a parameter takes, by its name. Others take any.
var parameterTypes = map[string][]record.Type{
	"text": {record.String}, "part": {record.String}, "replacement": {record.String}, "separator": {record.String},
	"characters": {record.String}, "padding": {record.String}, "pattern": {record.String},
	"layout": {record.String}, "zone": {record.String}, "period": {record.String},
	"position": {record.Int}, "length": {record.Int}, "places": {record.Int},
	"number": numberTypes, "seconds": numberTypes,
	"time":                {record.Timestamp},
	"text_or_number":      append([]record.Type{record.String}, numberTypes...),
	"text_number_or_bool": append([]record.Type{record.String, record.Bool}, numberTypes...),
	"text_number_or_time": append([]record.Type{record.String, record.Timestamp}, numberTypes...),
}

// functions has every function by name. A new one needs only a line here, and its operation.
var functions = map[string]function{
	"lower":       {"text", returns(record.String, changeCase(unicode.LowerCase))},
	"upper":       {"text", returns(record.String, changeCase(unicode.UpperCase))},
	"trim":        {"text, [characters]", returns(record.String, trim)},
	"trim_prefix": {"text, part", returns(record.String, trimPrefix)},
	"trim_suffix": {"text, part", returns(record.String, trimSuffix)},
	"replace":     {"text, part, replacement", takesNulls(2, replace)}, // or "" could not delete
	"substring":   {"text, position, [length]", positioned(1, substring)},
	"len":         {"text", returns(record.Int, length)},
	"pad_left":    {"text, length, [padding]", buildPadLeft},
	"concat":      {"value, ...", takesNulls(0, concat)},
	"split_part":  {"text, separator, position", positioned(2, splitPart)},
	"extract":     {"text, pattern", buildExtract},

	"abs":        {"number", buildAbs},
	"min":        {"value, value, ...", extreme(-1)},
	"max":        {"value, value, ...", extreme(1)},
	"round":      {"number, [places]", rounding(halfAway).build},
	"round_even": {"number, [places]", rounding(halfEven).build},
	"floor":      {"number, [places]", rounding(downward).build},
	"ceil":       {"number, [places]", rounding(upward).build},
	"trunc":      {"number, [places]", rounding(towardZero).build},

	"int":       {"text_number_or_bool", conversion(record.Int, toInt)},
	"decimal":   {"text_or_number", conversion(record.Decimal, toDecimal)},
	"float":     {"text_or_number", conversion(record.Float, toFloat)},
	"string":    {"value", returns(record.String, toString)},
	"timestamp": {"text_number_or_time, [layout], [zone], [repeated_hour]", buildTimestamp},
	"coalesce":  {"value, ...", firstValue},

	"year":        {"time, [zone]", timePart(time.Time.Year)},
	"month":       {"time, [zone]", timePart(month)},
	"day":         {"time, [zone]", timePart(time.Time.Day)},
	"hour":        {"time, [zone]", timePart(time.Time.Hour)},
	"minute":      {"time, [zone]", timePart(time.Time.Minute)},
	"weekday":     {"time, [zone]", timePart(weekday)},
	"format_time": {"time, layout, [zone]", buildFormatTime},
	"start_of":    {"time, period, [zone]", buildStartOf},
	"unix":        {"time", returns(record.Int, unix)},
	"add_seconds": {"time, seconds", returns(record.Timestamp, addSeconds)},
}

// returns builds a function that has a fixed type of result, and gives null if an argument is null.
func returns(t record.Type, op operation) builder {
	return func(name string, args []*term) (*term, error) { return strict(name, t, args, op) }
}

// takesNulls builds a string function that reads null as no text from argument i on.
func takesNulls(i int, op operation) builder {
	return func(name string, args []*term) (*term, error) { return apply(name, record.String, args, i, op) }
}

func buildAbs(name string, args []*term) (*term, error) {
	if args[0].untyped() {
		return nil, alwaysNull(name)
	}
	return strict(name, args[0].typ, args, absolute)
}

func (c *compiler) call(name string, nodes []ast.Node) (*term, error) {
	if name == "field" {
		if len(nodes) == 1 {
			if quoted, ok := nodes[0].(*ast.StringNode); ok && quoted.Value != "" {
				return c.field(quoted.Value)
			}
		}
		return nil, errors.New(`field takes one name in quotes; write it as in field("Acct-Session-Id")`)
	}
	if origin := name + "()"; origin == FileName || origin == LineNumber {
		if len(nodes) > 0 {
			return nil, fmt.Errorf("%s has too many arguments; write %s", name, origin)
		}
		return c.field(origin)
	}
	f, ok := functions[name]
	if !ok {
		return nil, unknownFunction(name)
	}
	args, err := c.compileAll(nodes...)
	if err != nil {
		return nil, err
	}
	if err := f.check(name, args); err != nil {
		return nil, err
	}
	t, err := f.build(name, args)
	if err != nil {
		return nil, err
	}
	return c.refine(t, name, args)
}

// check compares the arguments with the parameters, and reads string literals as times.
func (f function) check(name string, args []*term) (err error) {
	list, repeats := strings.CutSuffix(f.parameters, ", ...")
	parameters := strings.Split(list, ", ")
	usage := fmt.Sprintf("%s(%s)", name, f.parameters)
	switch {
	case len(args) < len(parameters)-strings.Count(list, "["):
		return fmt.Errorf("%s has too few arguments; write %s", name, usage)
	case len(args) > len(parameters) && !repeats:
		return fmt.Errorf("%s has too many arguments; write %s", name, usage)
	}
	for i, arg := range args {
		parameter := strings.Trim(parameters[min(i, len(parameters)-1)], "[]")
		types, limited := parameterTypes[parameter]
		switch {
		case !limited || arg.is(types...):
		case parameter == "time" && arg.typ == record.String && arg.constant != nil:
			if args[i], err = widen(arg, record.Timestamp); err != nil {
				return fmt.Errorf("%s: %w", usage, err)
			}
		case types[0] == record.String && len(types) == 1:
			return fmt.Errorf("%s cannot take %s as its %s; put text in quotes, or convert with string()",
				usage, arg, parameter)
		default:
			return fmt.Errorf("%s cannot take %s as its %s; %s", usage, arg, parameter, typeAdvice(arg))
		}
	}
	return nil
}

// literal returns an argument that must be known before any record is read.
func literal(name, parameter string, arg *term) (string, error) {
	if arg.constant == nil || arg.untyped() {
		return "", fmt.Errorf("%s needs a literal %s, not %s; write it out in quotes", name, parameter, arg)
	}
	return string(arg.constant.Text), nil
}

// otherNames are what other languages call a function, where spelling would not find it.
var otherNames = map[string]string{
	"lpad": "pad_left", "left": "substring", "right": "substring", "size": "len", "join": "concat",
	"ifnull": "coalesce", "nvl": "coalesce", "least": "min", "greatest": "max", "strip": "trim",
	"date": "timestamp", "strptime": "timestamp", "strftime": "format_time", "date_trunc": "start_of",
	"duration": "add_seconds", "number": "decimal", "str": "string",
}

func unknownFunction(name string) error {
	lower := strings.ToLower(name)
	advice := foreignWords[lower]
	switch lower {
	case "now", "today", "rand", "random", "uuid":
		advice = "a record must give the same result whenever it is processed, so use one of its fields"
	case "count", "sum", "avg", "first", "last", "count_distinct", "delta":
		advice = "use it by itself under an aggregate's values, and calculate with the result in a later map step"
	case "pow", "power", "sqrt":
		advice = "write a ** b"
	}
	if advice == "" {
		nearest, ok := otherNames[lower]
		if !ok {
			// The longer name wins a tie, so that trimPrefix finds trim_prefix and not trim.
			names := append(slices.Sorted(maps.Keys(functions)), "field", "file_name", "line_number")
			slices.SortStableFunc(names, func(a, b string) int { return len(b) - len(a) })
			nearest = suggest.Nearest(name, names)
		}
		advice = fmt.Sprintf("did you mean %s()?", nearest)
	}
	return fmt.Errorf("%s() is not supported; %s", name, advice)
}
