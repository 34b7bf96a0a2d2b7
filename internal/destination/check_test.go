package destination_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// oneColumn returns a source and its copy, whose column is c. Without a type, the source's columns are unknown.
func oneColumn(
	dialect schema.Dialect, sourceType string, copyType destination.Type,
) (*schema.Table, destination.Table) {
	at := &schema.Table{Dialect: dialect}
	if sourceType != "" {
		at.Columns = []schema.Column{{Name: "c", Type: sourceType}}
	}
	return at, destination.Table{ID: ordersID, Columns: []destination.Column{{Name: "c", Type: copyType}}}
}

func wantUnverifiable(t *testing.T, s filter.Spec, table destination.Table, want events.Reason) {
	t.Helper()
	if _, got := destination.NewCheck(s, table, since); got == nil || got.Reason != want ||
		strings.Contains(got.Message, "47") {
		t.Errorf("%.80s on %+v: got %+v, want %s without a value", s.Where, s.Table, got, want)
	}
}

func TestWhatBigQueryWouldReadDifferentlyIsNotAsked(t *testing.T) {
	for _, c := range []struct {
		dialect    schema.Dialect
		sourceType string
		copyType   destination.Type
		rows       string
	}{
		{pg, "text", "STRING", "c > 'a47'"},
		{pg, "enum", "STRING", "c <= 'a47'"},
		{pg, "text", "STRING", `{"range": {"column": "c", "from": "2047-01-01", "to": "2048-01-01"}}`},
		{sqlServer, "uniqueidentifier", "STRING", "c > '" + uuidA + "'"},
		{mysql, "enum", "STRING", "c = '47'"},
		{pg, "real", "FLOAT64", "c = 0.47"},
		{pg, "money", "FLOAT64", "c = '47'"},
		{pg, "float8", "FLOAT64", keys("c", "47")},
		{pg, "bytea", "BYTES", `c = '\x47'`},
		{mysql, "varbinary", "STRING", "c = 'x47'"},
		{pg, "bit", "STRING", "c = '1'"},
		{pg, "inet", "STRING", "c = '10.0.0.47/32'"},
		{pg, "jsonb", "JSON", "c = '47'"},
		{pg, "_int4", destination.Array, "c IS NULL"},
		{pg, "numeric", "STRING", "c = 'NaN'"},
		{pg, "numeric", "STRING", "c = 0.00000000047"},
		{pg, "bigint", "INT64", "c < 9470000000000000000"},
		{mysql, "year", "INT64", "c = 47"},
		{pg, "timestamptz", "TIMESTAMP", "c > '2047-01-01 00:00:00'"},
		{pg, "timestamptz", "TIMESTAMP", "c > 'yesterday'"},
		{pg, "timestamp", "TIMESTAMP", "c > '2047-01-01 00:00:00+02:00'"},
		{mysql, "datetime", "DATETIME", "c > '2047-01-01 00:00:00+00:00'"},
		{gsql, "timestamp", "TIMESTAMP", "c > '2047-01-01T00:00:00.000000047Z'"},
		{sqlServer, "smalldatetime", "DATETIME", "c > '2047-01-01T00:00:47'"},
		{sqlServer, "datetime", "DATETIME", "c = '2047-01-01T00:00:00.047'"},
		{pg, "text", "INT64", "c = '47'"},
		{pg, "bigint", "INT64", "c = 'a47'"},
		{pg, "", "TIMESTAMP", `{"range": {"column": "c", "from": "2047-01-01", "to": "2048-01-01"}}`},
		{pg, "", "STRING", "c = '47.0'"},
		{pg, "", "DATE", "c = '2047-01-01 10:00:00'"},
		{mysql, "", "STRING", keys("c", "47")},
		{oracle, "", "STRING", "c != ''"},
	} {
		at, table := oneColumn(c.dialect, c.sourceType, c.copyType)
		wantUnverifiable(t, spec(t, at, c.rows), table, events.ReasonNotComparable)
	}
}

func TestWhatTheTableLacksIsUnverifiable(t *testing.T) {
	at, table := oneColumn(pg, "text", "STRING")
	rows := spec(t, at, "c = '47'")
	table.Columns[0].Collated = true
	wantUnverifiable(t, rows, table, events.ReasonNotComparable)

	table.Columns[0] = destination.Column{Name: "other", Type: "STRING"}
	wantUnverifiable(t, rows, table, events.ReasonColumnNotFound)

	table.Columns[0].Name, at.Columns = "c", append(at.Columns, schema.Column{Name: "C", Type: "text"})
	wantUnverifiable(t, rows, table, events.ReasonNotComparable)

	table.Versions = destination.ByChangeType
	wantUnverifiable(t, filter.Spec{Table: at}, table, events.ReasonNoKey)
}

func TestAPrimaryKeyCanBeCheckedWithoutTheSourcesColumns(t *testing.T) {
	at, table := oneColumn(oracle, "", "STRING")
	table.PrimaryKey = []string{"c"}
	if check, blocked := destination.NewCheck(spec(t, at, keys("c", `7, "007"`)), table, since); blocked != nil ||
		!check.NamesKeys() {
		t.Error(blocked)
	}
}

func textKeys(at *schema.Table, n, width int) filter.Spec {
	keys := &events.Keys{Columns: []string{"c"}}
	for i := range n {
		keys.Values = append(keys.Values, []events.Value{events.Text(fmt.Sprintf("%0*d", width, i))})
	}
	return filter.Spec{Keys: keys, Table: at}
}

func TestAQueryTakesAsManyChecksAsFit(t *testing.T) {
	at, table := oneColumn(pg, "text", "STRING")
	collated, _ := oneColumn(mysql, "text", "STRING")
	comparisons := func(n int) filter.Spec {
		terms := make([]string, n)
		for i := range terms {
			terms[i] = fmt.Sprintf("(c != 'a%d' AND c = 'b%[1]d')", i)
		}
		return filter.Spec{Where: strings.Join(terms, " OR "), Table: at}
	}
	for want, s := range map[int]filter.Spec{
		destination.MaxChecks: textKeys(collated, 1, 9), 48: textKeys(collated, 2, 9), 11: comparisons(400),
		2: textKeys(at, 1000, 4000),
	} {
		check, blocked := destination.NewCheck(s, table, since)
		if blocked != nil {
			t.Fatal(blocked)
		}
		checks := slices.Repeat([]destination.Check{check}, 300)
		q, taken := destination.NewQuery(table, checks)
		if taken != want || strings.Count(q.SQL, table.ID.String()) != 1 {
			t.Errorf("took %d checks, want %d in one scan", taken, want)
		}
		// A check that did not fit leaves nothing behind.
		if same, _ := destination.NewQuery(table, checks[:taken]); !cmp.Equal(q, same) {
			t.Errorf("two queries for the same %d checks differ", taken)
		}
	}
	wantUnverifiable(t, textKeys(at, 1000, 9500), table, events.ReasonLimitExceeded)
	wantUnverifiable(t, comparisons(451), table, events.ReasonLimitExceeded)
}
