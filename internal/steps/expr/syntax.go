package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"example.com/weir/internal/record"
)

type source struct {
	tree    ast.Node
	tokens  []lexer.Token
	numbers map[int]string // as written, by where they end
}

func parse(text string) (*source, error) {
	switch {
	case len(text) > utf8.UTFMax*maxCharacters || utf8.RuneCountInString(text) > maxCharacters:
		return nil, fmt.Errorf(
			"the expression is longer than %d characters; split it over several fields of a map step", maxCharacters)
	case !utf8.ValidString(text):
		return nil, errors.New("the expression is not valid UTF-8; save the file as UTF-8")
	case strings.TrimSpace(text) == "":
		return nil, errors.New(`the expression is empty; write one such as service != "test"`)
	}
	tokens, err := lexer.Lex(file.NewSource(text))
	if err != nil {
		return nil, syntaxError(err, nil)
	}
	src := &source{tokens: tokens[:len(tokens)-1], numbers: map[int]string{}}
	runes := []rune(text)
	if err := checkTokens(src.tokens, runes); err != nil {
		return nil, err
	}
	// The parser rounds fractions and refuses long numbers, so it sees a 0 for each.
	for _, t := range src.tokens {
		if t.Kind == lexer.Number {
			src.numbers[t.To] = t.Value
			copy(runes[t.From:t.To], []rune(strings.Repeat(" ", t.To-t.From-1)+"0"))
		}
	}
	tree, err := parser.Parse(string(runes))
	if err != nil {
		return nil, syntaxError(err, src.tokens)
	}
	src.tree = tree.Node
	return src, nil
}

// refusedOperators are slips, or have a meaning that would surprise.
var refusedOperators = map[string]string{
	"=":   "write == to compare",
	"=<":  "write <=",
	"=>":  "write >=",
	"<>":  "write !=",
	"===": "write ==",
	"!==": "write !=",
	"&":   "write and",
	"|":   "write or, or call the function as in lower(name)",
	"^":   "write ** for a power",
	"..":  "compare with both ends, as in 1 <= n <= 9",
	"?.":  "write a.b for a nested field",
	"?:":  "write a ?? b for a default",
	"::":  "convert with a function, as in int(n)",
	";":   "write one expression",
	"#":   "put comments in the YAML around the expression",
	"let": `compute the value in a map step; for a field of that name write field("let")`,
}

// checkTokens refuses what the syntax tree would no longer show.
func checkTokens(tokens []lexer.Token, text []rune) error {
	depth, end := 0, 0
	for i, t := range tokens {
		if err := checkGap(text[end:t.From]); err != nil {
			return err
		}
		end = t.To
		switch {
		case t.Is(lexer.Bracket, "(", "[", "{"):
			depth++
			if depth > maxNesting {
				return fmt.Errorf(
					"brackets are nested more than %d deep; split the expression over several fields of a map step",
					maxNesting)
			}
		case t.Kind == lexer.Bracket:
			depth--
		case t.Kind == lexer.Operator && (i == 0 || !tokens[i-1].Is(lexer.Operator, ".")):
			op := t.Value
			if i+1 < len(tokens) && tokens[i+1].Kind == lexer.Operator && refusedOperators[op+tokens[i+1].Value] != "" {
				op += tokens[i+1].Value
			}
			if advice := refusedOperators[op]; advice != "" {
				return fmt.Errorf("%s is not supported; %s", op, advice)
			}
		}
	}
	return checkGap(text[end:])
}

// checkGap refuses comments, or bytes // 1024 would silently be bytes.
func checkGap(between []rune) error {
	if strings.TrimSpace(string(between)) != "" {
		return errors.New("comments (// and /* */) are not supported; for a whole quotient write floor(a / b)")
	}
	return nil
}

// foreignWords are operators of other languages, in lower case.
var foreignWords = map[string]string{
	"and":         "write and in lower case",
	"or":          "write or in lower case",
	"not":         "write not in lower case",
	"in":          "write in in lower case",
	"contains":    "write contains in lower case",
	"matches":     "write matches in lower case",
	"startswith":  `write a startsWith "b"`,
	"starts_with": `write a startsWith "b"`,
	"endswith":    `write a endsWith "b"`,
	"ends_with":   `write a endsWith "b"`,
	"is":          "write == null or != null",
	"like":        "write contains, startsWith, endsWith or matches",
	"between":     "compare with both ends, as in 1 <= n <= 9",
	"case":        "write condition ? a : b",
	"then":        "write condition ? a : b",
	"if":          "write condition ? a : b",
	"mod":         "write a % b",
}

// syntaxError rewords an error of the lexer, which gave no tokens, or of the parser.
func syntaxError(err error, tokens []lexer.Token) error {
	var at *file.Error
	if !errors.As(err, &at) {
		return err
	}
	for _, t := range tokens {
		advice := foreignWords[strings.ToLower(t.Value)]
		if advice != "" && t.Kind == lexer.Identifier && t.From <= at.From {
			return fmt.Errorf("%s is not supported; %s", t.Value, advice)
		}
	}
	problem := at.Message
	advice := "check the operators, commas and brackets"
	switch {
	case strings.Contains(problem, "EOF"):
		return errors.New("the expression ends too soon; look for a missing value, bracket, : or else")
	case strings.Contains(problem, "(??)"):
		problem = "?? is mixed with another operator"
		advice = "add brackets, as in (a ?? 0) + 1"
	case strings.Contains(problem, "escape"):
		problem = "unknown escape in a string"
		advice = "double the backslash, or put the string in `backticks`"
	case strings.Contains(problem, "not terminated"):
		problem, advice = "a string does not end", "add its closing quote"
	case tokens == nil:
		advice = `put text in plain quotes, and write a field with an unusual name as field("name")`
	}
	for _, t := range tokens {
		if t.From != at.From || !strings.HasPrefix(problem, "unexpected token") {
			continue
		}
		problem = "unexpected " + record.Quote([]byte(t.Value))
		switch {
		case t.Kind == lexer.Identifier:
			advice = `put text in quotes, and write a field with spaces in its name as field("a b")`
		case t.Is(lexer.Operator, "if"):
			advice = "put the if and its else in brackets"
		case t.Kind == lexer.Operator && unicode.IsLetter(rune(t.Value[0])):
			advice = fmt.Sprintf("it goes between two values; for a field of that name write field(%q)", t.Value)
		}
	}
	for i, t := range tokens {
		switch {
		case i == 0 || !t.Is(lexer.Bracket, "(") || !strings.HasSuffix(problem, `","`):
		case tokens[i-1].Is(lexer.Operator, "in"):
			advice = "write a list in square brackets, as in n in [1, 2]"
		case tokens[i-1].Is(lexer.Operator, "if"):
			advice = "write condition ? a : b"
		}
	}
	return fmt.Errorf("%s at character %d; %s", strings.Join(strings.Fields(problem), " "), at.From+1, advice)
}

// canonical writes the tokens with the usual spacing. It compiles to the same.
func canonical(tokens []lexer.Token) string {
	var b strings.Builder
	glued, afterValue := true, false
	for _, t := range tokens {
		closes := t.Is(lexer.Bracket, ")", "]")
		follows := closes || t.Is(lexer.Operator, ",", ".") || afterValue && t.Is(lexer.Bracket, "(", "[")
		if !glued && !follows {
			b.WriteByte(' ')
		}
		if t.Kind == lexer.String {
			b.WriteString(strconv.Quote(t.Value))
		} else {
			b.WriteString(t.Value)
		}
		isSign := !afterValue && t.Is(lexer.Operator, "-", "+")
		glued = isSign || t.Is(lexer.Bracket, "(", "[") || t.Is(lexer.Operator, ".", "!")
		afterValue = closes || t.Kind != lexer.Operator && t.Kind != lexer.Bracket
	}
	return b.String()
}
