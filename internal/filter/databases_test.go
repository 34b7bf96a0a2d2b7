package filter

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// syntax holds the forms that one database understands.
type syntax struct {
	dialect        schema.Dialect
	timestamp      string
	quotes         []string
	typedLiterals  bool
	nationalPrefix string
}

var syntaxes = []syntax{
	// PostgreSQL's N'…' is a char(n), which drops trailing spaces. The docs give this as a limit.
	{dialect: schema.PostgreSQL, timestamp: "timestamp", quotes: []string{`"%s"`}, typedLiterals: true},
	{dialect: schema.MySQL, timestamp: "datetime", quotes: []string{"`%s`"}, typedLiterals: true, nationalPrefix: "N"},
	{dialect: sqlite, timestamp: "text", quotes: []string{"`%s`", `"%s"`, "[%s]"}},
}

const (
	tableRows      = 200
	randomRequests = 150
)

// randomSource returns a table of random rows. The first half of them have no NULL.
func randomSource(t *testing.T, g generator) source {
	t.Helper()
	rows := make([]string, tableRows)
	for n := range rows {
		var fields []string
		for column := range strings.FieldsSeq("a b big d s f ts order") {
			value := g.value(column)
			if n >= tableRows/2 && g.IntN(3) == 0 {
				value = events.Value{}
			}
			fields = append(fields, sqlOf(value))
		}
		rows[n] = strings.Join(fields, ",")
	}
	columns := []string{
		"a int, b int, big bigint, d decimal(6,2), s varchar(20), f boolean", "ts " + g.timestamp,
		quoteIn(g.dialect, "order") + " int",
	}
	return newSource(t, g.dialect, "t", columns, rows)
}

// requireJustified checks a refusal against the rows.
func (s source) requireJustified(spec Spec, err *Error) {
	s.t.Helper()
	switch {
	case strings.Contains(err.Message, "always true"):
		complete := fmt.Sprint("n < ", tableRows/2)
		s.requireRows("always true", s.selected(complete), complete+" AND ("+spec.Where+")")
	case strings.Contains(err.Message, "always false"):
		s.requireRows("always false", nil, spec.Where)
	case err.Reason != events.ReasonLimitExceeded:
		s.t.Fatalf("%q: %v", spec.Where, err)
	}
}

// The database itself says which rows a request means. Every other request is compiled without the columns.
func TestFiltersSelectExactlyTheRowsAskedFor(t *testing.T) {
	for seed, syntax := range syntaxes {
		t.Run(string(syntax.dialect), func(t *testing.T) {
			t.Parallel()
			g := generator{rand.New(rand.NewPCG(1, uint64(seed))), syntax}
			db := randomSource(t, g)
			tables := []*schema.Table{db.table, {Dialect: g.dialect, Name: db.table.Name}}
			var seen struct{ refused, selective, split, halved int }
			previous := "a = 1"
			for i := range randomRequests {
				spec, longhand := g.request()
				spec.Table = tables[i%2]
				plan, err := Compile(spec)
				if refused, ok := errors.AsType[*Error](err); ok {
					db.requireJustified(spec, refused)
					seen.refused++
					continue
				}
				checkCanonical(t, spec, plan)
				if plan.Shape.Parts() > 30 {
					continue
				}
				parts, want := partsOf(t, spec), db.selected(longhand)
				db.requireRows(longhand, want, parts...)
				merged := merge(t, append(parts, previous)...)
				both := db.selected(longhand, previous)
				db.requireRows("merge", both, merged)
				if halves := halve(t, merged); halves != nil {
					db.requireRows("halves", both, halves...)
					seen.halved++
				}
				seen.selective += min(len(want)%tableRows, 1)
				seen.split += min(len(parts)-1, 1)
				previous = parts[0]
			}
			t.Logf("%+v", seen)
			if min(seen.refused, seen.split) < randomRequests/30 || min(seen.selective, seen.halved) < randomRequests/3 {
				t.Error("too few cases of some kind to mean anything")
			}
		})
	}
}

// checkCanonical requires that the size limit leaves the digest alone, and that a printed
// condition compiles to itself.
func checkCanonical(t *testing.T, spec Spec, plan Plan) {
	t.Helper()
	spec.MaxBytes = 1 << 17
	if compile(t, spec).Digest != plan.Digest {
		t.Fatalf("%q: the digest depends on the size limit", spec.Where)
	}
	printed := partsOf(t, where(spec.Where))[0]
	if again := partsOf(t, where(printed))[0]; again != printed || Fingerprint(printed) != Fingerprint(spec.Where) {
		t.Fatalf("%q is printed as %q, and then as %q", spec.Where, printed, again)
	}
}
