package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"example.com/weir/internal/record"
)

// compiler turns a syntax tree into terms.
type compiler struct {
	Options
	scope   Scope
	numbers map[int]string
	slots   []int
	terms   int
}

func (c *compiler) compile(node ast.Node) (*term, error) {
	// The parser repeats the b of a < b < c, so a short text can be a vast tree.
	c.terms++
	if c.terms > maxTerms {
		return nil, errors.New("the expression is too complex; split it over several fields of a map step")
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return constantTerm(record.Null, null), nil
	case *ast.BoolNode:
		return constantTerm(record.Bool, boolValue(n.Value)), nil
	case *ast.IntegerNode:
		return numberLiteral(c.numbers[n.Location().To])
	case *ast.StringNode:
		if !utf8.ValidString(n.Value) {
			return nil, fmt.Errorf(`%s is not valid UTF-8; write the character itself, or as \u00e9`,
				record.Quote([]byte(n.Value)))
		}
		return constantTerm(record.String, stringValue([]byte(n.Value))), nil
	case *ast.IdentifierNode:
		return c.identifier(n.Value)
	case *ast.MemberNode:
		if name, ok := dottedName(n); ok {
			return c.field(name)
		}
		return nil, errors.New(
			`indexing is not supported; use substring() or split_part() on a string, or field("name") for a field`)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		parts, err := c.compileAll(n.Cond, n.Exp1, n.Exp2)
		if err != nil {
			return nil, err
		}
		t, err := conditional(parts)
		if err != nil {
			return nil, err
		}
		return noteFraction(t, "?:", parts[1:]), nil
	case *ast.BuiltinNode:
		return c.call(n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return c.call(callee.Value, n.Arguments)
		}
		return nil, errors.New("methods are not supported; call a function, as in lower(name)")
	case *ast.SliceNode:
		return nil, errors.New("slices are not supported; use substring(text, start, length)")
	case *ast.ArrayNode:
		return nil, errors.New("a list is not supported here; it goes after in, as in n in [1, 2]")
	case *ast.MapNode:
		return nil, errors.New("maps are not supported; write condition ? a : b, or use a lookup step")
	case *ast.BytesNode:
		return nil, errors.New("byte strings are not supported; drop the b before the quote")
	}
	return nil, errors.New("this syntax is not supported; use fields, literals, operators and functions")
}

func (c *compiler) compileAll(nodes ...ast.Node) ([]*term, error) {
	terms := make([]*term, len(nodes))
	for i, node := range nodes {
		var err error
		if terms[i], err = c.compile(node); err != nil {
			return nil, err
		}
	}
	return terms, nil
}

// numberLiteral reads an int or, if it has a point or is too long for one, a decimal.
func numberLiteral(written string) (*term, error) {
	digits := strings.ReplaceAll(written, "_", "")
	base := 10
	if strings.ContainsAny(digits, "xXoObB") {
		base = 0
	}
	if n, err := strconv.ParseInt(digits, base, 64); err == nil {
		return constantTerm(record.Int, intValue(n)), nil
	}
	var v record.Value
	if (&record.Parser{Type: record.Decimal}).Parse([]byte(digits), &v) != nil {
		return nil, fmt.Errorf(
			`%s is not a number of at most %d digits and %d places; shorten it, or write it as in float("1e-30")`,
			record.Quote([]byte(written)), maxWholeDigits, maxPlaces)
	}
	return constantTerm(record.Decimal, v), nil
}

func (c *compiler) identifier(name string) (*term, error) {
	switch name {
	case "null":
		return constantTerm(record.Null, null), nil
	case "NULL", "Null", "TRUE", "True", "FALSE", "False":
		// A scope may take any name for a column that it has yet to see.
		return nil, fmt.Errorf("%s is not supported; write %s in lower case, or field(%q) for a field",
			name, strings.ToLower(name), name)
	}
	return c.field(name)
}

func (c *compiler) field(name string) (*term, error) {
	slot, t, err := c.scope(name)
	if err != nil {
		return nil, err
	}
	c.slots = append(c.slots, slot)
	field := fieldTerm(name, slot, t)
	if c.Formula == nil {
		return field, nil
	}
	if formula := c.Formula(slot); formula != nil { // what it reads stays in the row
		field.fraction = formula.root.fraction
	}
	return field, nil
}

// dottedName reads a.b.c as the name of one field.
func dottedName(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value, true
	case *ast.MemberNode:
		// A member is placed at its name, but a["b"] at its bracket.
		if property, ok := n.Property.(*ast.StringNode); ok && property.Location() == n.Location() {
			parent, ok := dottedName(n.Node)
			return parent + "." + property.Value, ok
		}
	}
	return "", false
}

func (c *compiler) unary(n *ast.UnaryNode) (*term, error) {
	operand, err := c.compile(n.Node)
	switch {
	case err != nil:
		return nil, err
	case n.Operator == "not" || n.Operator == "!":
		return negation(operand)
	case operand.untyped():
		return nil, alwaysNull(n.Operator)
	case !isNumber(operand.typ):
		return nil, mismatch(n.Operator, operand)
	case n.Operator == "+":
		return operand, nil
	}
	t, err := strict("-", operand.typ, []*term{operand}, negate)
	if err != nil {
		return nil, err
	}
	return noteFraction(t, "-", []*term{operand}), nil
}

func (c *compiler) binary(n *ast.BinaryNode) (*term, error) {
	nodes := []ast.Node{n.Left, n.Right}
	if n.Operator == "in" {
		list, ok := n.Right.(*ast.ArrayNode)
		if !ok {
			return nil, errors.New(
				"in is not supported without a list; write n in [1, 2], or use contains to search a string")
		}
		nodes = append(nodes[:1], list.Nodes...)
	}
	operands, err := c.compileAll(nodes...)
	if err != nil {
		return nil, err
	}
	t, err := c.operator(n.Operator, operands)
	if err != nil {
		return nil, err
	}
	return c.refine(t, n.Operator, operands)
}

// refine adds to the term of an operator or a function what depends on where its operands come from.
func (c *compiler) refine(t *term, op string, operands []*term) (*term, error) {
	switch op {
	case "-", "*", "/", "??", "coalesce", "abs":
		return noteFraction(t, op, operands), nil
	case "+", "min", "max":
		return c.guardUndeclared(noteFraction(t, op, operands), op, operands)
	case "<", "<=", ">", ">=":
		return c.guardUndeclared(t, op, operands)
	}
	return t, nil
}

func (c *compiler) operator(op string, operands []*term) (*term, error) {
	switch op {
	case "and", "&&":
		return connective(op, false, operands)
	case "or", "||":
		return connective(op, true, operands)
	case "??":
		return firstValue(op, operands)
	case "<", "<=", ">", ">=":
		return comparison(op, operands)
	case "==", "!=", "in":
		return c.equality(op, operands)
	case "contains", "startsWith", "endsWith", "matches":
		return search(op, operands)
	case "**":
		return power(operands)
	case "+", "-", "*", "/", "%":
		return calculation(op, operands)
	}
	return nil, fmt.Errorf("%s is not supported; use another operator", op)
}
