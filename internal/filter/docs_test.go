package filter

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/schema"
)

// examples returns the matches of a pattern in the page, of which there must be some.
func examples(t *testing.T, pattern string) [][]string {
	t.Helper()
	page, err := os.ReadFile("../../docs/filters.md")
	if err != nil {
		t.Fatal(err)
	}
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r\n", "\n"), -1)
	if len(matches) == 0 {
		t.Fatalf("the page has nothing like %q", pattern)
	}
	return matches
}

// eachRow visits the cells of each row of the tables with a header.
func eachRow(t *testing.T, header string, visit func(cells []string)) {
	t.Helper()
	for _, table := range examples(t, `\n`+regexp.QuoteMeta(header)+`.*\n.*\n((?:\|.*\n)+)`) {
		for row := range strings.Lines(table[1]) {
			cells := strings.Split(strings.Trim(row, "| \n"), " | ")
			for i, cell := range cells {
				cells[i] = strings.ReplaceAll(strings.Trim(cell, "`"), `\|`, "|")
			}
			visit(cells)
		}
	}
}

func TestTheDocsShowRealOutput(t *testing.T) {
	check := func(input string, spec Spec, want string) {
		if got := strings.Join(partsOf(t, spec), "\n"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", input, got, want)
		}
	}
	eachRow(t, "| You write | Datastream receives |", func(cells []string) { check(cells[0], where(cells[0]), cells[1]) })
	eachRow(t, "| Source | Type of `c` | You write | Datastream receives |", func(cells []string) {
		check(cells[2], request(t, tableOf(dialectOf(cells[0]), "c", cells[1]), cells[2]), cells[3])
	})
	eachRow(t, "| Source | The column | You write | Datastream receives |", func(cells []string) {
		check(cells[2], request(t, tableOf(dialectOf(cells[0]), cells[1], "int"), cells[2]), cells[3])
	})
	orders := tableOf(schema.PostgreSQL, "id", "bigint", "tenant", "text", "code", "text", "region", "text", "updated_at",
		"timestamp", "paid_at", "timestamptz")
	for _, example := range examples(t, "```json\n([^`]*)```\n(?:```sql\n([^`]*)\n```)?") {
		check(example[1], request(t, orders, example[1]), example[2])
	}
}

func dialectOf(source string) schema.Dialect {
	return schema.Dialect(strings.ToLower(strings.ReplaceAll(source, " ", "")))
}
