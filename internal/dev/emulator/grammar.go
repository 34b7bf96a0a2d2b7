package emulator

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxListItems = 1000
	maxNesting   = 200
	// alias is what the examples in Datastream's documentation call the table.
	alias = "t"
)

var errUnknownColumn = errors.New("unknown column")

// reserved words can be bare names only after a dot.
var reserved = strings.Fields("AND OR NOT IN IS NULL TRUE FALSE BETWEEN LIKE CASE SELECT WHERE")

// condition is a filter that fits the grammar.
type condition struct {
	// text is the filter as it was sent, and sqlite means the same in SQLite.
	text, sqlite string
	usesAlias    bool
}

// translator checks a filter against the documented grammar, and rewrites it for SQLite:
//
//	or      = and {"OR" and}
//	and     = term {"AND" term}
//	term    = "(" or ")" | column test
//	test    = operator literal | ["NOT"] "IN" "(" literal {"," literal} ")" | "IS" ["NOT"] "NULL"
//	column  = [[schema "."] table "."] name
//	literal = string | number | "TRUE" | "FALSE"
//
// At the first error it skips to the end of the filter, so every rule returns at once.
type translator struct {
	unknowns Unknowns
	table    Table
	columns  []Column

	tokens    []token
	depth     int
	usesAlias bool
	// A syntax error counts before an unknown column, which may only fail the job.
	syntaxErr, columnErr error
}

func (o *Object) translate(filter string, columns []Column) (condition, error) {
	tokens, err := scan(filter, o.stringQuoting())
	if err != nil {
		return condition{}, err
	}
	t := translator{unknowns: o.e.config.Unknowns, table: o.table, columns: columns, tokens: tokens}
	where := t.or()
	if t.tokens[0].kind != endToken {
		t.fail("AND, OR or the end")
	}
	if t.syntaxErr != nil {
		return condition{}, t.syntaxErr
	}
	return condition{text: filter, sqlite: where, usesAlias: t.usesAlias}, t.columnErr
}

func (t *translator) or() string  { return t.chain("OR", t.and) }
func (t *translator) and() string { return t.chain("AND", t.term) }

func (t *translator) chain(operator string, operand func() string) string {
	operands := []string{operand()}
	for t.accept(operator) {
		operands = append(operands, operand())
	}
	return balance(operator, operands)
}

// balance joins operands as a balanced tree: SQLite refuses an expression 1,000 levels deep,
// which a flat chain of 1,000 is.
func balance(operator string, operands []string) string {
	if len(operands) == 1 {
		return operands[0]
	}
	half := len(operands) / 2
	return "(" + balance(operator, operands[:half]) + " " + operator + " " + balance(operator, operands[half:]) + ")"
}

func (t *translator) term() string {
	t.depth++
	defer func() { t.depth-- }()
	switch {
	case t.depth > maxNesting:
		return t.fail("less nesting")
	case t.unknowns.AcceptPrefixNot && t.accept("NOT"):
		return "(NOT " + t.term() + ")"
	case t.accept("("):
		defer t.expect(")")
		return t.or()
	case t.unknowns.QuotesMakeStrings && t.tokens[0].kind == quotedToken:
		return t.test(Column{}, stringSQL(t.take()))
	}
	c := t.column()
	return t.test(c, identifierSQL(c.Name))
}

// test reads what follows an operand, whose values are of c's type.
func (t *translator) test(c Column, operand string) string {
	if t.accept("IS") {
		return operand + " IS " + t.not() + t.expect("NULL")
	}
	left := c.comparable(operand)
	for _, operator := range []string{"=", "!=", "<", "<=", ">", ">=", "<>"} {
		if (operator != "<>" || t.unknowns.AcceptAngleBrackets) && t.accept(operator) {
			return left + " " + operator + " " + c.comparable(t.literal())
		}
	}
	if not := t.not(); t.accept("IN") {
		return left + " " + not + "IN " + t.list(c)
	}
	return t.fail("a comparison, IN or IS")
}

func (t *translator) not() string {
	if t.accept("NOT") {
		return "NOT "
	}
	return ""
}

func (t *translator) list(c Column) string {
	t.expect("(")
	items := []string{c.comparable(t.literal())}
	for t.accept(",") {
		if len(items) == maxListItems {
			return t.fail("at most 1,000 items in a list")
		}
		items = append(items, c.comparable(t.literal()))
	}
	return "(" + strings.Join(items, ",") + t.expect(")")
}

func (t *translator) literal() string {
	switch kind := t.tokens[0].kind; {
	case kind == stringToken:
		return stringSQL(t.take())
	case kind == numberToken:
		return numberSQL(t.take())
	case t.accept("TRUE"):
		return "1"
	case t.accept("FALSE"):
		return "0"
	}
	return t.fail("a string, a number, TRUE or FALSE")
}

func (t *translator) column() Column {
	path := []string{t.name(reserved)}
	for len(path) < 3 && t.accept(".") {
		path = append(path, t.name(nil))
	}
	qualifier, name := strings.Join(path[:len(path)-1], "."), path[len(path)-1]
	i := slices.IndexFunc(t.columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
	isAlias := qualifier == alias && !t.unknowns.NoAlias
	t.usesAlias = t.usesAlias || isAlias
	if !isAlias && !t.namesTable(qualifier) || i < 0 && len(t.columns) > 0 {
		t.columnErr = fmt.Errorf("%w %q", errUnknownColumn, strings.Join(path, "."))
	}
	if i < 0 {
		return Column{Name: name}
	}
	return t.columns[i]
}

func (t *translator) namesTable(qualifier string) bool {
	isOwnName := strings.EqualFold(qualifier, t.table.Name) || strings.EqualFold(qualifier, t.table.displayName())
	return qualifier == "" || isOwnName && !t.unknowns.NoTableName
}

func (t *translator) name(barred []string) string {
	next := t.tokens[0]
	if next.kind == quotedToken && !t.unknowns.QuotesMakeStrings ||
		next.kind == wordToken && !slices.Contains(barred, strings.ToUpper(next.raw)) {
		return t.take()
	}
	return t.fail("a column")
}

func (t *translator) take() string {
	text := t.tokens[0].text
	t.tokens = t.tokens[1:]
	return text
}

// accept takes the next token if it is this keyword or symbol.
func (t *translator) accept(want string) bool {
	raw := t.tokens[0].raw
	found := raw == want || t.unknowns.AcceptLowerCase && strings.EqualFold(raw, want)
	if found {
		t.take()
	}
	return found
}

func (t *translator) expect(want string) string {
	if !t.accept(want) {
		return t.fail(want)
	}
	return want
}

func (t *translator) fail(expected string) string {
	if t.syntaxErr == nil {
		t.syntaxErr = fmt.Errorf("invalid filter: expected %s at byte %d", expected, t.tokens[0].offset)
	}
	t.tokens = t.tokens[len(t.tokens)-1:]
	return ""
}

// identifierSQL uses backticks, because SQLite reads an unknown name in double quotes as a string.
func identifierSQL(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func stringSQL(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// numberSQL quotes an integer past 64 bits, which SQLite would round, and can hold only as text.
func numberSQL(number string) string {
	if _, err := strconv.ParseInt(number, 10, 64); err != nil && !strings.ContainsAny(number, ".eE") {
		return stringSQL(number)
	}
	return number
}
