package filter

import (
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

func TestNamesAreSentAsTheSourceReadsThem(t *testing.T) {
	columns := []string{
		"id", "int", "orderId", "int", "TOTAL", "int", "order", "int", "in", "int", "unit price", "int", "été", "int",
		"ab", "int", "AB", "int",
	}
	const noSafeForm = "!reads Datastream's double quotes as a string"
	for input, want := range map[string][5]string{ // PostgreSQL, Oracle, SQL Server, MySQL, Spanner
		"ID = 1 OR t.id = 2 OR Shop.ORDERS.\"Id\" = 3": {
			"id IN (1, 2, 3)", `"id" IN (1, 2, 3)`, "id IN (1, 2, 3)", "id IN (1, 2, 3)", "id IN (1, 2, 3)",
		},
		`{"keys": {"columns": ["orderid"], "values": [5]}}`: {
			`"orderId" = 5`, `"orderId" = 5`, "orderId = 5", "orderId = 5", "orderId = 5",
		},
		`{"keys": {"columns": ["\"orderId\""], "values": [5]}}`: {
			`"orderId" = 5`, `"orderId" = 5`, "orderId = 5", "orderId = 5", "orderId = 5",
		},
		"total IS NULL":    {`"TOTAL" IS NULL`, "TOTAL IS NULL", "TOTAL IS NULL", "TOTAL IS NULL", "TOTAL IS NULL"},
		"`order` < 2":      {`"order" < 2`, `"order" < 2`, `"order" < 2`, "orders.order < 2", "orders.order < 2"},
		`"in" = 1`:         {`"in" = 1`, `"in" = 1`, `"in" = 1`, "orders.in = 1", "orders.in = 1"},
		"[unit price] = 1": {`"unit price" = 1`, `"unit price" = 1`, `"unit price" = 1`, noSafeForm, noSafeForm},
		`"ÉTÉ" = 1`:        {`"été" = 1`, `"été" = 1`, `"été" = 1`, "été = 1", noSafeForm},
		"AB = 1":           {`"AB" = 1`, "AB = 1", "AB = 1", "AB = 1", "AB = 1"},
	} {
		for i, dialect := range []schema.Dialect{schema.PostgreSQL, schema.Oracle, schema.SQLServer,
			schema.MySQL, schema.Spanner} {
			checkOutcome(t, tableOf(dialect, columns...), input, want[i])
		}
	}
	table := tableOf(schema.PostgreSQL, columns...)
	checkOutcome(t, table, `{"keys": {"columns": ["orderId", "\"orderId\""], "values": [[1, 2]]}}`, "!named twice")
	for input, want := range map[string]string{
		"order_id = 1": `where: the table has no column "order_id"; the nearest name is "orderId"`,
		"Ab = 1":       `where: "Ab" could be "ab" or "AB"`,
		"other.id = 1": `where: "id" is qualified by a name that is not this table's`,
		`{"keys": {"columns": ["totl"], "values": [1]}}`: `keys.columns: the table has no column "totl"; ` +
			`the nearest name is "TOTAL"`,
		`{"range": {"column": "di", "last": "1d"}}`: `range.column: the table has no column "di"`,
	} {
		if err := refusal(t, request(t, table, input)); err.Reason != events.ReasonColumnNotFound ||
			!strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %s %q, want %q", input, err.Reason, err, want)
		}
	}
}

func TestNoNameBecomesAStringWhenTheColumnsAreUnknown(t *testing.T) {
	for _, test := range []struct {
		dialect           schema.Dialect
		name, input, want string
	}{
		{schema.MySQL, "orders", "`order` < 2 AND \"id\" = 007 AND x.y = 'a'", "id = 7 AND orders.order < 2 AND x.y = 'a'"},
		{schema.MySQL, "user", `{"keys": {"columns": ["key"], "values": [1, 2, 3, 4, 5, 6, 7, 8, 9]}}`,
			"user.key IN (1, 2, 3, 4, 5, 6, 7, 8, 9)"},
		{schema.MySQL, "order-items", "`order` < 2", "!needs quotes"},
		{schema.MySQL, "orders", "`a b` < 2", "!needs quotes"},
		{schema.Spanner, "orders", `"order" = 'order'`, "orders.order = 'order'"},
		{schema.Spanner, "Order", `"group" = 1`, "!needs quotes"},
		{schema.Spanner, "orders", `a = '''x'''`, "!triple-quoted"},
		{schema.PostgreSQL, "orders", `"order" < 2 AND OrderId = 1`, `"order" < 2 AND OrderId = 1`},
		{schema.PostgreSQL, "orders", "a LIKE 'x'", `!the type of "a" could not be learnt; write = or !=`},
	} {
		checkOutcome(t, &schema.Table{Dialect: test.dialect, Name: test.name}, test.input, test.want)
	}
}

func TestAnEchoInBackticksKeepsItsFingerprint(t *testing.T) {
	if Fingerprint("user.key = 1 OR été = 2") != Fingerprint("(`user`.`key` = 1) or (`été` = 2)") {
		t.Error("the echo has another fingerprint")
	}
}
