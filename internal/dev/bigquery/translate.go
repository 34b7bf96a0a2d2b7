package bigquery

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	api "google.golang.org/api/bigquery/v2"
)

// translation is a query in SQLite's dialect, and the one table that it reads as "copy".
type translation struct {
	sql                     string
	project, dataset, table string
	// columns names the table's column for each name in the result that shows one.
	columns map[string]string
	// showsRows is true if the query shows or sums values, and does not only count rows.
	showsRows bool

	parameters map[string]*api.QueryParameter
	err        error
}

const quotedName = "`(?:[^`\\\\]|\\\\.)*`"

// form is a piece of GoogleSQL, and how SQLite writes it. Names and strings are forms too, so that
// nothing inside them is taken for another.
type form struct {
	pattern string
	rewrite func(t *translation, parts []string) string
}

func as(text string) func(*translation, []string) string {
	return func(*translation, []string) string { return text }
}

func template(format string) func(*translation, []string) string {
	return func(_ *translation, parts []string) string {
		arguments := make([]any, len(parts)-1)
		for i, part := range parts[1:] {
			arguments[i] = part
		}
		return fmt.Sprintf(format, arguments...)
	}
}

var forms = []form{
	// The stand-in holds a boolean as a number, and bytes as their hexadecimal digits.
	{`TO_HEX\(CAST\((\w+) AS BYTES\)\)`, template("lower(hex(%s))")},
	{`CAST\('0x' \|\| (RPAD\(SUBSTR\([\w, ]+\), \d+, '0'\)) AS INT64\)`, template("FROM_HEX_DIGITS(%s)")},
	{`UNNEST\((\[[\d, ]+\])\) AS (\w+)`, template("(SELECT value AS %[2]s FROM json_each('%[1]s'))")},
	{`\) AS r CROSS JOIN`, as(" LIMIT -1 OFFSET 0) AS r CROSS JOIN")},
	{`FORMAT\('%\.16e', `, as("WITH_EVERY_DIGIT(")},
	{`(FORMAT_TIMESTAMP|FORMAT_DATETIME)\('%E4Y-%m-%d %H:%M:%E6S', `, as("WITH_MICROSECONDS(")},
	{`SELECT CAST\('0x' \|\| piece AS INT64\) FROM UNNEST\(SPLIT\(@(\w+), ','\)\) AS piece`,
		func(t *translation, p []string) string {
			list := strings.Join(t.values(p[1], false), "")
			return `SELECT FROM_HEX_DIGITS(value) FROM json_each('["' || replace(` + list + `, ',', '","') || '"]')`
		}},
	{`BYTE_LENGTH\(`, as("octet_length(")},
	{`FROM (` + quotedName + `) AS t\)`, (*translation).from},
	{`SAFE_CAST\(t\.(` + quotedName + `) AS NUMERIC\)`, func(t *translation, p []string) string {
		return "AS_NUMERIC(t." + sqliteName(t.unquote(p[1])) + ")"
	}},
	{quotedName, func(t *translation, p []string) string { return sqliteName(t.unquote(p[0])) }},
	{`(?:\br)?('[^']*')`, func(_ *translation, p []string) string { return p[1] }},
	{`datastream_metadata\.\w+`, func(_ *translation, p []string) string { return sqliteName(p[0]) }},
	{`FROM UNNEST\(@(\w+)\) AS value`, func(t *translation, p []string) string {
		return "FROM (SELECT column1 AS value FROM (VALUES (" + strings.Join(t.values(p[1], true), "), (") + ")))"
	}},
	{`UNNEST\(@(\w+)\)`, func(t *translation, p []string) string {
		return "(" + strings.Join(t.values(p[1], true), ", ") + ")"
	}},
	{`@(\w+)`, func(t *translation, p []string) string { return strings.Join(t.values(p[1], false), "") }},
	// Beside a MAX, SQLite takes a bare column from the row that has the maximum.
	{`ANY_VALUE\((\w+) HAVING MAX \w+\)`, func(_ *translation, p []string) string { return p[1] }},
	{`COUNTIF\(`, as("COUNT(*) FILTER (WHERE ")},
	{`AS STRING\)`, as("AS TEXT)")},
	{`AS INT64\)`, as("AS INTEGER)")},
	{`, NFKD\)`, as(")")},
}

var anyForm, wholeForms = compileForms()

func compileForms() (anyOf *regexp.Regexp, whole []*regexp.Regexp) {
	var patterns []string
	for _, f := range forms {
		patterns, whole = append(patterns, f.pattern), append(whole, regexp.MustCompile("^(?:"+f.pattern+")$"))
	}
	return regexp.MustCompile(strings.Join(patterns, "|")), whole
}

func translate(q *api.JobConfigurationQuery) (*translation, error) {
	if !strings.HasPrefix(q.Query, "SELECT") || strings.Contains(anyForm.ReplaceAllString(q.Query, ""), ";") {
		return nil, errors.New("the stand-in runs only one SELECT")
	}
	t := &translation{parameters: map[string]*api.QueryParameter{}}
	for _, p := range q.QueryParameters {
		t.parameters[p.Name] = p
	}
	t.findColumns(q.Query)
	t.sql = anyForm.ReplaceAllStringFunc(q.Query, func(piece string) string {
		for i, whole := range wholeForms {
			if parts := whole.FindStringSubmatch(piece); parts != nil {
				return forms[i].rewrite(t, parts)
			}
		}
		return piece
	})
	return t, t.err
}

var (
	columnRead  = regexp.MustCompile(`, t\.(` + quotedName + `) AS (v\d+)`)
	columnShown = regexp.MustCompile(`\b(v\d+) AS (c\d+)`)
)

// findColumns follows each column from the table to the result, since SQLite does not know its type.
func (t *translation) findColumns(query string) {
	read := map[string]string{}
	for _, parts := range columnRead.FindAllStringSubmatch(query, -1) {
		read[parts[2]] = t.unquote(parts[1])
	}
	t.showsRows = columnShown.MatchString(query)
	t.columns = map[string]string{}
	selected, _, _ := strings.Cut(query, "FROM")
	for _, parts := range columnShown.FindAllStringSubmatch(selected, -1) {
		t.columns[parts[2]] = read[parts[1]]
	}
}

func (t *translation) refuse(format string, args ...any) {
	if t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
}

func (t *translation) from(parts []string) string {
	names := strings.Split(t.unquote(parts[1]), ".")
	if len(names) != 3 || t.table != "" {
		t.refuse("the stand-in reads one table, named by project, dataset and table, and reads it once")
		return ""
	}
	t.project, t.dataset, t.table = names[0], names[1], names[2]
	// The OFFSET makes SQLite compute each value once, and not at every use.
	return "FROM copy AS t LIMIT -1 OFFSET 0)"
}

func (t *translation) unquote(quoted string) string {
	name, err := strconv.Unquote(`"` +
		strings.NewReplacer(`\\`, `\\`, "\\`", "`", `"`, `\"`).Replace(quoted[1:len(quoted)-1]) + `"`)
	if err != nil {
		t.refuse("the name %s is malformed", quoted)
	}
	return name
}

func sqliteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// sqliteEscapes also splices in a NUL, which would end the statement.
var sqliteEscapes = strings.NewReplacer("'", "''", "\x00", "' || char(0) || '")

// values returns a parameter's values as literals.
func (t *translation) values(name string, array bool) []string {
	p := t.parameters[name]
	if p == nil || p.ParameterType == nil || p.ParameterValue == nil || array != (p.ParameterType.ArrayType != nil) {
		t.refuse("the parameter %s is missing, or of another type", name)
		return nil
	}
	typ, values := p.ParameterType.Type, []*api.QueryParameterValue{p.ParameterValue}
	if array {
		typ, values = p.ParameterType.ArrayType.Type, p.ParameterValue.ArrayValues
	}
	literals := make([]string, len(values))
	for i, v := range values {
		switch value := sqliteValue(typ, v.Value).(type) {
		case nil:
			t.refuse("%q is no value of type %s", v.Value, typ)
		case string:
			literals[i] = "'" + sqliteEscapes.Replace(value) + "'"
		default:
			literals[i] = fmt.Sprint(value)
		}
		if !array && strings.HasSuffix(typ, "NUMERIC") {
			literals[i] += " COLLATE " + numericOrder
		}
	}
	return literals
}
