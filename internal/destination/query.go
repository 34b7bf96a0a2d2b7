package destination

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// QueryTimeout bounds each call to BigQuery.
const QueryTimeout = 20 * time.Second

// Query is a query in GoogleSQL.
type Query struct {
	SQL        string
	Parameters []Parameter
}

// CountsPerCheck is the number of fields in a [Count]. A result has them in the same order.
const CountsPerCheck = 3

// Parameter is a named parameter: one value, or an array of them.
type Parameter struct {
	Name   string
	Type   Type
	Array  bool
	Values []string
}

// Job names the run of a query.
type Job struct {
	// Project is the one that runs the query, and pays for it.
	Project  string `json:"project"`
	Location string `json:"location,omitzero"`
	ID       string `json:"id"`
}

// Result is where a job stands. One that is done, and has neither Counts nor an Unverifiable, failed
// for a passing cause: the query may be run again as a new job.
type Result struct {
	Done bool
	// Counts are in the order of the checks.
	Counts       []Count
	BytesBilled  int64
	Unverifiable *Unverifiable
}

// The bounds on one query.
const (
	MaxChecks = 240
	// MaxQueryBytes, maxSQLBytes and maxParameters stay below BigQuery's 10 MB, 1 MB and 10,000.
	MaxQueryBytes = 9_500_000
	maxSQLBytes   = 900_000
	maxParameters = 9_000
	// maxSubqueries bounds what a second check may add. BigQuery gives no number, but refuses a
	// query that takes too much to plan.
	maxSubqueries = 48
)

// NewQuery returns a query that reads the table once, and answers the first taken checks. That is
// as many as fit, and at least one if there are any. The checks must have been made for this table.
// The result is one row, with [CountsPerCheck] integers for each check.
func NewQuery(table Table, checks []Check) (q Query, taken int) {
	if len(checks) == 0 {
		return Query{}, 0
	}
	b := newBuilder(table, checks[0].identity)
	for _, c := range checks[:min(len(checks), MaxChecks)] {
		before := *b
		b.add(c)
		if taken > 0 && (!b.fits() || b.subqueries > max(maxSubqueries, before.subqueries) ||
			!slices.Equal(c.identity, b.identity)) {
			return before.query(), taken
		}
		taken++
	}
	return b.query(), taken
}

// QuoteName returns a name as a quoted identifier of GoogleSQL.
func QuoteName(name string) string { return quote(name, '`') }

// QuoteText returns text as a string literal of GoogleSQL.
func QuoteText(text string) string { return quote(text, '\'') }

// quote also escapes whatever does not print, so that a person sees all that BigQuery will.
func quote(text string, mark rune) string {
	var quoted strings.Builder
	quoted.WriteRune(mark)
	for _, r := range text {
		switch {
		case r == mark || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			quoted.WriteRune(r)
		case r <= 0xFFFF:
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			fmt.Fprintf(&quoted, `\U%08x`, r)
		}
	}
	quoted.WriteRune(mark)
	return quoted.String()
}
