package filter

import (
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// More cases stand in docs/filters.md, which docs_test.go checks.
var lowered = map[string]string{
	"a <> ALL (ARRAY['x'::text, 'y']::character varying[])":       "a NOT IN ('x', 'y')",
	"any = 1 AND 2 = all AND array = 3":                           "all = 2 AND any = 1 AND array = 3",
	"a = CAST('2026-03-01 10:00' AS timestamp without time zone)": "a = '2026-03-01T10:00:00'",
	"a IN (DATE('2026-03-01'), '1.5'::numeric, '007'::int8)":      "a IN (1.5, 7) OR a = '2026-03-01'",
	"due = DATE '2026-12-24'":                                     "due = '2026-12-24'",
	"1 + 1 = 2 AND a = 1":                                         "a = 1",
	"[]]a] = 1":                                                   `"]a" = 1`,
	"\ufeffwHeRe\r\n a=1 -- note\r\n;":                            "a = 1",
	"s.t.c = .5 /**/":                                             "s.t.c = 0.5",
	"a IN (+007, -0, 5., - 2, 1E+03)":                             "a IN (-2, 0, 5.0, 7) OR a = 1.0e3",
	"a IN (1, '1', TRUE)":                                         "a = 1 OR a = '1' OR a = TRUE",
	"a != 1 AND NOT a IN (2, 1)":                                  "a NOT IN (1, 2)",
	"NOT NOT NOT a IS NULL":                                       "a IS NOT NULL",
	"5 BETWEEN lo AND hi":                                         "hi >= 5 AND lo <= 5",
	"5 IN (a, b)":                                                 "a = 5 OR b = 5",
	"((a)) = (1) OR 1 = 0 OR FALSE":                               "a = 1",
	"'a' = 'a' AND 2 > 1.5 AND a = 1":                             "a = 1",
	"NULL IS NULL AND a = 1":                                      "a = 1",
	"(a, b) NOT IN ((1, 2))":                                      "a != 1 OR b != 2",
	"[a]]b] = 1 AND `c\"d` = 2":                                   `"a]b" = 1 AND "c""d" = 2`,
	"date = '-- /* ; #'":                                          "date = '-- /* ; #'",
	`a = 'x\\' AND b = 'x\y'`:                                     `a = 'x\\' AND b = 'x\y'`,
	"-----\na = 1 --note\n--AND b = 2":                            "a = 1",
	"(a, b) = (1, 'x')":                                           "a = 1 AND b = 'x'",
	"t > '2026-12-24 10:00+02' AND t < '2026-12-24 09:00Z'":       "t > '2026-12-24 10:00+02' AND t < '2026-12-24 09:00Z'",
	"t > '2026-12-24 10:00' AND t < '2026-12-24 09:00Z'":          "t > '2026-12-24 10:00' AND t < '2026-12-24 09:00Z'",
	"a IS NOT NULL":                                               "a IS NOT NULL",
	"a <= 4 OR a >= 5":                                            "a >= 5 OR a <= 4",
	"a < 'b' OR a > 'B'":                                          "a > 'B' OR a < 'b'",
	"a = 'x' AND a = 'X'":                                         "a = 'X' AND a = 'x'",
	"a != 'x' OR a != 'X'":                                        "a != 'X' OR a != 'x'",
	`"A" IS NULL OR "a" IS NOT NULL`:                              `"A" IS NULL OR "a" IS NOT NULL`,
	"a IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)":                "a IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)",
}

func TestEverydaySQLIsLowered(t *testing.T) {
	for input, want := range lowered {
		if got := partsOf(t, where(input)); !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

// refused maps a condition to how its message starts. No message may hold the word "secret" or 4711.
var refused = map[string]string{
	"a = 4711e1 + 1":                         "line 1, column 12: arithmetic",
	"a = 'secret' + 1":                       "line 1, column 14: arithmetic",
	"a = 4711.5::int":                        "line 1, column 11: this cast",
	"a = 'secret'::varchar(3)":               "line 1, column 22: this cast",
	"a = CAST('4711.5' AS NUMERIC)":          "line 1, column 5: this cast",
	"a = 'secret'::date":                     "line 1, column 13: a DATE literal",
	"DATE(a) = 4711":                         "line 1, column 11: a column that is cast",
	"DATE(a) = DATE(b)":                      "line 1, column 11: a column that is cast",
	"DATE(a) IS NULL":                        "line 1, column 1: IS applies",
	"a LIKE 'sec_ret'":                       "line 1, column 3: LIKE",
	"a LIKE 'secret' ESCAPE 's'":             "line 1, column 17: expected AND, OR",
	"a > ANY(ARRAY[4711])":                   "line 1, column 5: of arrays",
	"a = ANY('{4711}')":                      "line 1, column 9: of arrays",
	"a = ANY(SELECT secret)":                 "line 1, column 9: a subquery",
	"a <> ALL(ARRAY[4711, NULL])":            "line 1, column 22: a comparison with NULL",
	";":                                      "line 1, column 1: expected a column",
	"é = 1":                                  "line 1, column 1: this name needs double quotes",
	"a = 'é' AND\n b NOT LIKE 'secret%'":     "line 2, column 8: LIKE",
	"a = 'é' OR b ~ 'secret'":                "line 1, column 14: LIKE",
	"secret(a) = 4711":                       "line 1, column 1: a function",
	"a > CURRENT_DATE":                       "line 1, column 5: a function",
	"user = 'secret'":                        "line 1, column 1: some databases",
	"a = 4711 / 1":                           "line 1, column 10: arithmetic",
	"-a = 4711":                              "line 1, column 1: arithmetic",
	"a = b * 4711":                           "line 1, column 7: arithmetic",
	"a = 'secret'::money":                    "line 1, column 13: this cast",
	"CAST(a AS int) = 4711":                  "line 1, column 1: this cast",
	"a IN (SELECT secret)":                   "line 1, column 7: a subquery",
	"a = 1; DROP TABLE secret":               "line 1, column 8: a second statement",
	"a = secret":                             "line 1, column 5: a column is compared with a column",
	`a IN ("secret")`:                        "line 1, column 7: a column is compared with a column",
	"(a, b) IN ((1, secret))":                "line 1, column 16: a column is compared with a column",
	"a = NULL":                               "line 1, column 5: a comparison with NULL",
	"NULL <> a":                              "line 1, column 1: a comparison with NULL",
	"a NOT IN (1, NULL)":                     "line 1, column 14: a comparison with NULL",
	"(a, b) IN ((1, NULL))":                  "line 1, column 16: a comparison with NULL",
	"a IN ()":                                "line 1, column 6: an IN list is empty",
	"a IN (1,)":                              "line 1, column 9: expected a column or a literal",
	"(a, b) IN ((1, 2, 3))":                  "line 1, column 12: expected a tuple of 2",
	"(a, 1) IN ((1, 2))":                     "line 1, column 5: a tuple before IN",
	"(a, b) > (1, 2, 3)":                     "line 1, column 1: a condition, or tuples",
	"((a, b), c) > ((1, 2), 3)":              "line 1, column 1: a condition, or tuples",
	"(a, b) = (1, NULL)":                     "line 1, column 14: a comparison with NULL",
	"a = 'secret\\\r\n'":                     "line 1, column 12: SQL Server drops",
	"a = 1 --(4711)":                         "line 1, column 7: -- right before",
	"(a = 1) IS NULL":                        "line 1, column 2: IS applies",
	"a = ‘secret’":                           "line 1, column 5: curly quotes",
	"a = 'secret":                            "line 1, column 5: a quote is not closed",
	`a = 'secret\' OR b = '`:                 "line 1, column 12: a backslash",
	"a = 1 # secret":                         "line 1, column 7: # starts",
	"a = 1 --4711":                           "line 1, column 7: -- right before",
	"a = 1 -- x\r OR b = 2":                  "line 1, column 7: a lone carriage return",
	"a = 1 /*! OR b = 2 */":                  "line 1, column 7: MySQL runs",
	"a = 1 /*M! OR b = 2 */":                 "line 1, column 7: MySQL runs",
	"a = 1 /* /*/ OR b = 2 -- */ */":         "line 1, column 7: a nested comment",
	"a = 1 /* secret":                        "line 1, column 7: a comment is not closed",
	"a = 1 || b = 2":                         "line 1, column 7: || means",
	"a = 0x4711":                             "line 1, column 5: a number is malformed",
	"a = 4711OR b = 1":                       "line 1, column 5: a number is malformed",
	"a = E'secret'":                          "line 1, column 5: a string follows a word",
	"a = 'x' 'secret'":                       "line 1, column 9: expected AND, OR",
	"a = DATE '4711-13-01'":                  "line 1, column 5: a DATE literal",
	"a = TIMESTAMP '4711-01-01 00:00:00+02'": "line 1, column 5: a TIMESTAMP literal",
	"a = $1":                                 "line 1, column 5: a parameter",
	"secret":                                 "line 1, column 1: a column or value alone",
	"a = 1 OR 4711":                          "line 1, column 10: a column or value alone",
	"a.b.c.d = 1":                            "line 1, column 1: a name has more than three",
	`"" = 1`:                                 "line 1, column 1: a column's name is empty",
	"'secret' = 'SECRET' AND a = 1":          "line 1, column 1: two literals",
	"(a = 1":                                 "line 1, column 7: expected )",
	"a = 1) OR (b = 2":                       "line 1, column 6: expected AND, OR",
	"a = 'secret\x00'":                       "line 1, column 12: a NUL",
	"a = 'secret\xff'":                       "line 1, column 12: the text is not valid UTF-8",
}

func TestRefusalsGiveThePositionAndNoValue(t *testing.T) {
	for input, want := range refused {
		err := refusal(t, where(input))
		if !strings.HasPrefix(err.Error(), "where: "+want) || err.Reason != events.ReasonInvalidFilter {
			t.Errorf("%q: got %s %q, want %q", input, err.Reason, err, want)
		}
		if text := strings.ToLower(err.Message); strings.Contains(text, "secret") || strings.Contains(text, "4711") {
			t.Errorf("%q: the message quotes a value: %q", input, err)
		}
	}
}

func TestAFilterOfEveryRowOrOfNoneIsRefused(t *testing.T) {
	list := series(2000, "%d", ",")
	for _, alwaysTrue := range []string{
		"1=1", "TRUE", "NOT FALSE", "1 IN (1, 2)", "x = 1 OR 1=1", "x IS NULL OR x IS NOT NULL",
		`X IS NULL OR "x" IS NOT NULL`, "x = 1 OR x != 1", "x < 5 OR x >= 5", "x < 5.0 OR x > 0.5e1 OR x = 5",
		"x < 10 OR x > 3", "x != 1 OR x != 2", "x < 'm' OR x >= 'm'", "NOT (x = 1 AND x = 2)",
		"x BETWEEN 1 AND 5 OR x NOT BETWEEN 1 AND 5", "f = TRUE OR f = FALSE", "f IS TRUE OR f IS NOT TRUE",
		"(x = 1 AND y = 1) OR x != 1 OR y != 1", "(x > 0 OR x <= 0) AND (y IS NULL OR y IS NOT NULL)",
		"s <> 'paid' OR s <> 'void'", "s NOT IN ('', 'a') OR s NOT IN ('b', 'c')",
		"t >= '2026-12-24' OR t < '2026-12-25'", "t >= DATE '2026-12-24' OR t < '2026-12-24 00:00:00'",
		"t > '2026-12-24T10:00:00+02:00' OR t < '2026-12-24T09:00:00Z'",
		"x IN (" + list + ") OR x NOT IN (" + list + ")",
		"a IN (" + series(12_000, "%d", ",") + ") OR x IS NULL OR x IS NOT NULL",
		series(maxTrail+5000, "a%d IS NULL", " OR ") + " OR x IS NULL OR x IS NOT NULL",
		series(3000, "(a = %d AND b = 1)", " OR ") + " OR x < 5 OR x >= 5",
	} {
		if err := refusal(t, where(alwaysTrue)); !strings.Contains(err.Message, "always true") {
			t.Errorf("%.80q: %v", alwaysTrue, err)
		}
		if err := refusal(t, where("NOT ("+alwaysTrue+")")); !strings.Contains(err.Message, "always false") {
			t.Errorf("NOT %.80q: %v", alwaysTrue, err)
		}
	}
}

func TestNoFilterAtAllIsRefused(t *testing.T) {
	for _, blank := range []string{"", " \n", "/* a */ -- b", "WHERE "} {
		if err := refusal(t, where(blank)); err.Reason != events.ReasonFilterRequired {
			t.Errorf("%q: got %s", blank, err.Reason)
		}
	}
}

func TestABackslashIsFlagged(t *testing.T) {
	for data, want := range map[string]bool{
		`{"where": "a = 'x' /* \\ */"}`:                     false,
		`{"where": "a = 'x\\y'"}`:                           true,
		`{"keys": {"columns": ["a"], "values": [["x\\"]]}}`: true,
		`{"range": {"column": "a\\b", "from": 1, "to": 2}}`: true,
	} {
		if got := compile(t, message(t, data)).Backslash; got != want {
			t.Errorf("%s: got %t", data, got)
		}
	}
}

func TestARefusalGivesAWayForward(t *testing.T) {
	for input, want := range map[string]string{
		"total * 2 > 10":             "arithmetic is not supported",
		"total::int = 5":             "this cast is not supported",
		"id = 1; DELETE FROM orders": "a second statement is not supported",
		"note = NULL":                "write IS NULL or IS NOT NULL",
		"status = ‘paid’":            "curly quotes are not SQL",
		"paid":                       "a column or value alone is not a condition",
		"/* nothing */":              "the condition is blank",
		"id < 5 OR id >= 5":          "the filter is always true, NULLs aside",
		"seen >= '2026-12-24' OR seen < '2026-12-25'": "check its ORs, or send full",
		"id BETWEEN 20 AND 10":                        "the filter is always false",
		"name = 'O\\'Brien'":                          "double the quote instead",
		"id = 1 # note":                               "# starts a comment only in MySQL",
		"id = 1 --2":                                  "put a space after it",
		"id = 1 /*! OR id = 2 */":                     "MySQL runs what is inside",
		"id = 1 /* a /* b */ */":                      "a nested comment",
		"id = 1 || id = 2":                            "write OR, or the joined text",
		"user = 'ann'":                                "if it is a column, put it in double quotes",
	} {
		if err := refusal(t, where(input)); !strings.Contains(err.Message, want) {
			t.Errorf("%s: got %q, want %q", input, err, want)
		}
	}
}

func TestARefusalSaysWhatToDo(t *testing.T) {
	column := func(d schema.Dialect, typ string) *schema.Table { return tableOf(d, "c", typ) }
	for _, c := range []struct {
		table       *schema.Table
		input, want string
	}{
		{nil, "name LIKE 'A%'", "list the values with IN or keys, or bound a prefix with >= and <"},
		{nil, "seen > NOW()", "send its result as a literal, or use range.last for a time relative to now"},
		{nil, "id IN (SELECT id FROM broken)", "run the query and send its result as keys"},
		{nil, `status = "paid"`, `"paid" is an identifier, 'paid' is text`},
		{nil, "id = 1 OR 1=1", "the filter is always true"},
		{nil, "status <> 'paid' OR status <> 'void'", "the filter is always true"},
		{nil, "a <> 1 OR a <> 2", "the filter is always true"},
		{column(schema.MySQL, "varchar(10)"), "c > 5", "text is not ordered as numbers are"},
		{
			column(schema.PostgreSQL, "smallint"), "c = 40000",
			`the column "c" is of type SMALLINT, and a value is out of its range`,
		},
		{column(schema.PostgreSQL, "date"), "c < '2026-12-24 08:30'", "give a date alone, or use range"},
		{column(schema.Spanner, "STRING(MAX)"), "c = '''a'''", "Spanner would read as the start of a triple-quoted string"},
	} {
		if err := refusal(t, request(t, c.table, c.input)); !strings.Contains(err.Message, c.want) {
			t.Errorf("%s: got %q, want %q", c.input, err, c.want)
		}
	}
}
