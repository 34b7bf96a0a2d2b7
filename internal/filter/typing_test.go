package filter

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// tableOf returns a table whose columns are given as a name and a type each.
func tableOf(dialect schema.Dialect, namesAndTypes ...string) *schema.Table {
	table := &schema.Table{Dialect: dialect, Schema: "shop", Name: "orders"}
	for pair := range slices.Chunk(namesAndTypes, 2) {
		table.Columns = append(table.Columns, schema.Column{Name: pair[0], Type: pair[1]})
	}
	return table
}

// request returns the Spec of a condition, or of a message's JSON, on a table.
func request(t testing.TB, table *schema.Table, input string) Spec {
	t.Helper()
	spec := where(input)
	if strings.HasPrefix(input, "{") {
		spec = message(t, input)
	}
	spec.Table = table
	return spec
}

// checkOutcome requires the parts that want lists with "; " between them. If want starts with !,
// it requires a refusal that holds the rest of want.
func checkOutcome(t *testing.T, table *schema.Table, input, want string) {
	t.Helper()
	spec := request(t, table, input)
	_, err := Compile(spec)
	if message, refused := strings.CutPrefix(want, "!"); refused || err != nil {
		if !refused || err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s %v: %s:\n got error %v\nwant %s", table.Dialect, table.Columns, input, err, want)
		}
		return
	}
	parts := partsOf(t, spec)
	if got := strings.Join(parts, "; "); got != want {
		t.Errorf("%s %v: %s:\n got %s\nwant %s", table.Dialect, table.Columns, input, got, want)
	}
	merged := merge(t, append(parts, "z = 1")...)
	if Fingerprint(merged) != Fingerprint(" ( "+strings.ReplaceAll(merged, " OR ", "\nor ")+")") {
		t.Errorf("%s: an echo has another fingerprint", merged)
	}
}

func keysJSON(values string) string {
	return `{"keys": {"columns": ["C"], "values": [[` + strings.ReplaceAll(values, ", ", "], [") + `]]}}`
}

func rangeJSON(fields string) string { return `{"range": {"column": "C", ` + fields + `}}` }

// typeCases are for a table with the one column C.
var typeCases = []struct {
	dialect schema.Dialect
	types   string
	cases   map[string]string
}{
	{schema.MySQL, "varchar|VARCHAR(20)|char(4)|ENUM('5','3','1')|enum|set('a)','b')|LONGTEXT", map[string]string{
		"C = 007":                       "C = '007'",
		"C IN (7, 007, '7', 1.50, 1E3)": "C IN ('007', '1.50', '1E3', '7')",
		"C NOT IN (1, 2)":               "C NOT IN ('1', '2')",
		"C > '5'":                       "C > '5'",
		keysJSON(
			"8, 9, 10, 11, 12, 13, 14, 15, 16, null"): "C IN ('10', '11', '12', '13', '14', '15', '16', '8', '9') OR C IS NULL",
		"C > 5":                          "!text is not ordered as numbers are",
		"C BETWEEN 5 AND 25":             "!text is not ordered as numbers are",
		rangeJSON(`"from": 5, "to": 25`): "!range: the column \"C\"",
		"C = TRUE":                       "!a value is a boolean",
		"C = 555-1234":                   "!arithmetic has no exact form",
		"C LIKE 'a'":                     "!write = or !=",
		"C = 7 OR C != '7'":              "!always true",
	}},
	{schema.SQLServer, "uniqueidentifier|UUID", map[string]string{
		"C = '6F9619FF-8B86-D011-B42D-00C04FC964FF'":   "C = '6F9619FF-8B86-D011-B42D-00C04FC964FF'",
		"C = '6F9619FF-8B86-D011-B42D-00C04FC964FF00'": "!not a UUID",
		"C = '6F9619FF8B86D011B42D00C04FC964FF'":       "!not a UUID",
	}},
	{schema.PostgreSQL, "uuid", map[string]string{
		"C = 00000000000000000000000000000007": `"C" = '00000000000000000000000000000007'`,
		"C = 7":                                "!not a UUID",
	}},
	{schema.Oracle, "VARCHAR2|NVARCHAR2(10 CHAR)", map[string]string{
		"C = 1": "C = '1'", "C != ''": "!takes for NULL", "C NOT LIKE 'a'": "C != 'a'",
	}},
	{schema.Spanner, "STRING(MAX)|character varying", map[string]string{
		"C LIKE 'a' OR C = 'b'": "C IN ('a', 'b')", "C = 'O''Brien'": "C = 'O''Brien'", "C = '''a'''": "!triple-quoted",
	}},
	{schema.PostgreSQL, "character(6)|bpchar|ENUM|bit(3)", map[string]string{
		"C = 010": `"C" = '010'`, "C LIKE 'a'": "!write = or !=",
	}},

	{schema.SQLServer, "int|INTEGER|int identity", map[string]string{
		"C IN ('007', ' 8', 9.0, 1e1, '-0')":             "C IN (0, 7, 8, 9, 10)",
		"C < 1.5 OR C >= 7.5":                            "C >= 8 OR C < 2",
		"C <= -1.5 OR C > '7.5'":                         "C > 7 OR C <= -2",
		"C < 1e12":                                       "C < 1000000000000",
		"C IN (-2147483648, 2147483647)":                 "C IN (-2147483648, 2147483647)",
		"C = 1192 + 11 * (3 - 1)":                        "C = 1214",
		"C = ANY(ARRAY[2, '1'::int])":                    "C IN (1, 2)",
		keysJSON(`"-3", -2, -1, 0, 1, 2, 3, 4, 5, 7`):    "C = 7 OR (C >= -3 AND C <= 5)",
		rangeJSON(`"from": 0.5, "to": 2.5, "step": 0.5`): "C >= 1 AND C < 2; C >= 2 AND C < 3",
		rangeJSON(`"from": 0.2, "to": 0.7`):              "!holds none of its values",
		rangeJSON(`"last": "1d"`):                        "!the range is one of time",
		keysJSON(`1, 2, "x"`):                            "!keys.values[2]: the column \"C\" is of type INT",
		"C = 1.5":                                        "!a value has a fraction",
		"C = 2147483648":                                 "!out of its range",
		"C != -2147483649":                               "!out of its range",
		"C = 1e400":                                      "!out of its range",
		"C = '1,000'":                                    "!not a number",
		"C = ''":                                         "!not a number",
		"C = TRUE":                                       "!not a number",
	}},
	{schema.SQLServer, "tinyint", map[string]string{"C = 255": "C = 255", "C = -1": "!out of its range"}},
	{schema.MySQL, "bigint|BIGINT UNSIGNED|bigint(20)_unsigned zerofill", map[string]string{
		"C = '18446744073709551615'": "C = 18446744073709551615", "C = 9.007199254740993e15": "C = 9007199254740993",
		"C IS TRUE": "C != 0 AND C IS NOT NULL", "C = 't'": "!not a number",
	}},
	{schema.Spanner, "INT64", map[string]string{
		"C = '9007199254740993'": "C = 9007199254740993", "C < 1e19": "!out of its range",
	}},
	{schema.Oracle, "NUMBER(9)|number(9, 0)|INTEGER",
		map[string]string{keysJSON("1, 2, 3, 4, 5, 6, 7, 8, 9"): "C >= 1 AND C <= 9"}},
	{schema.Oracle, "NUMBER|NUMBER(9,2)|NUMBER(*)|FLOAT|BINARY_DOUBLE", map[string]string{
		keysJSON(`1, 2, 3, 4, 5, 6, 7, 8, "9"`): "C IN (1, 2, 3, 4, 5, 6, 7, 8, 9)", "C = '1.5'": "C = 1.5",
	}},
	{schema.MySQL, "DECIMAL(30,0)|numeric", map[string]string{
		"C = '1.25e1'": "C = 12.5", "C = 0.1 + 0.2": "C = 0.3", "C = 'NaN'": "!not a number",
	}},
	{schema.Spanner, "NUMERIC", map[string]string{
		"C = '12345678901234567890123'": "C = 12345678901234567890123.0", "C < 1.0000000001": "!more than 9 digits",
	}},
	{schema.PostgreSQL, "real|FLOAT4", map[string]string{
		"C IN (0.1, '0.50')": `"C" IN (0.10000000149011612, 0.50)`, "C <= '0.1'": `"C" <= 0.10000000149011612`,
		"C <= 0.1": `"C" <= 0.1`, "C = 'NaN'": `"C" = 'NaN'`, "C = 1e39": "!out of its range",
	}},
	{schema.PostgreSQL, "DOUBLE_PRECISION|float8|float", map[string]string{"C = '0.1'": `"C" = 0.1`}},

	{schema.Spanner, "BOOL|boolean", map[string]string{
		"C IN ('True', 'T', 1, '1', true)": "C = TRUE", keysJSON(`"FALSE", "f", 0, false`): "C = FALSE",
		"C = 2": "!not a boolean", "C = 'yes'": "!not a boolean", keysJSON(`"t", "f"`): "!every possible value",
	}},
	{schema.PostgreSQL, "bool", map[string]string{"C = 'off'": `"C" = FALSE`, "C = 't' OR C = 'f'": "!always true"}},
	{schema.MySQL, "tinyint(1)|TINYINT|BOOLEAN|bit(1)|BIT", map[string]string{
		"C = 'True'": "C = 1", "C IN (false, 'F', '2')": "C IN (0, 2)", "C IS NOT TRUE": "C = 0 OR C IS NULL",
	}},
	{schema.Oracle, "NUMBER(1)", map[string]string{"C IN (TRUE, 't', 5)": "C IN (1, 5)"}},
	{schema.SQLServer, "bit", map[string]string{
		"C = TRUE": "C = 1", "C = 'f'": "C = 0", "C IN (0, 1)": "!always true", "C = 2": "!not a boolean",
	}},

	{schema.Spanner, "DATE", map[string]string{
		"C IN ('2026-03-01 00:00:00', '2026-03-02T00:00:00+09:00')": "C IN ('2026-03-01', '2026-03-02')",
		"CAST(C AS DATE) > '2026-03-01'::date":                      "C > '2026-03-01'",
		rangeJSON(
			`"from": "2026-03-01", "to": "2026-03-02"`): "C >= '2026-03-01' AND C < '2026-03-02'",
		rangeJSON(
			`"from": "2026-03-01T10:00", "to": "2026-03-02T01:00", "step": "6h"`): "C >= '2026-03-01' AND C < '2026-03-02'; " +
			"C >= '2026-03-02' AND C < '2026-03-03'",
		rangeJSON(
			`"last": "1h", "timeZone": "America/New_York"`): "C >= '2026-12-24' AND C < '2026-12-25'",
		rangeJSON(`"from": "2026-03-01", "to": "9999-12-31T10:00"`): "!outside the years",
		"C < '2026-03-01 10:00:00'":                                 "!a time of day",
		"C = '2026-02-30'":                                          "!not a date",
		"C > 2026-03-01":                                            "!arithmetic has no exact form",
		rangeJSON(`"from": 20260301, "to": 20260302`):               "!not a date",
	}},
	{schema.SQLServer,
		"datetimeoffset(7)|TIMESTAMP WITH TIME ZONE|TIMESTAMP_WITH_TIME_ZONE|timestamp(3) with time zone|timestamptz",
		map[string]string{
			"C = '2026-03-01 12:00+02'":                 "C = '2026-03-01T10:00:00+00:00'",
			"C > '2026-03-01 12:00:00.5Z'::timestamptz": "C > '2026-03-01T12:00:00.5+00:00'",
			"C > '2026-03-01 12:00:00'":                 "C > '2026-03-01 12:00:00'",
			"DATE(C) = '2026-03-01'":                    "!use range with timeZone",
			rangeJSON(`"from": "2026-03-01T10:00:00Z", "to": "2026-03-01T22:00",
				"timeZone": "Asia/Tokyo"`): "C >= '2026-03-01T10:00:00+00:00' AND C < '2026-03-01T13:00:00+00:00'",
			rangeJSON(`"from": "2026-11-01T05:30Z", "to": "2026-11-01T06:15Z",
				"timeZone": "America/New_York"`): "C >= '2026-11-01T05:30:00+00:00' AND C < '2026-11-01T06:15:00+00:00'",
			rangeJSON(`"from": "2026-03-08", "to": "2026-03-10", "step": "1d",
				"timeZone": "America/New_York"`): "C >= '2026-03-08T05:00:00+00:00' " +
				"AND C < '2026-03-09T04:00:00+00:00'; " +
				"C >= '2026-03-09T04:00:00+00:00' AND C < '2026-03-10T04:00:00+00:00'",
			rangeJSON(`"from": "2026-03-08T02:10", "to": "2026-03-08T02:20",
				"timeZone": "America/New_York"`): "!holds none of its values",
		}},
	{schema.Oracle, "TIMESTAMP(6) WITH LOCAL TIME ZONE",
		map[string]string{rangeJSON(`"last": "1h"`): "C >= '2026-12-25T01:10:30+00:00' AND C < '2026-12-25T02:10:30+00:00'"}},
	{schema.MySQL, "timestamp(6)", map[string]string{
		"C = '2026-03-01T10:00:00Z'":  "C >= '2026-02-28T22:00:00-12:00' AND C <= '2026-03-02T00:00:00+14:00'",
		"C != '2026-03-01T10:00:00Z'": "C > '2026-02-28T22:00:00-12:00' OR C < '2026-03-02T00:00:00+14:00'",
	}},
	{schema.MySQL, "DATETIME(6)", map[string]string{
		rangeJSON(`"from": "2026-03-01T10:00:00Z", "to": "2026-03-01T22:00",
				"timeZone": "Asia/Tokyo"`): "C >= '2026-03-01T19:00:00' AND C < '2026-03-01T22:00:00'",
		"DATE(C) = '2026-03-01'":              "C >= '2026-03-01T00:00:00' AND C < '2026-03-02T00:00:00'",
		"'2026-03-01' >= C::date":             "C < '2026-03-02T00:00:00'",
		"DATE(C) NOT IN ('2026-03-01')":       "C >= '2026-03-02T00:00:00' OR C < '2026-03-01T00:00:00'",
		"C = '0000-00-00 00:00:00'":           "C = '0000-00-00 00:00:00'",
		"C = '2026/3/1 10:00'":                "C = '2026/3/1 10:00'",
		"C IN ('03/01/2026', 'unknown')":      "!not a date",
		"C > 2026":                            "!not a date",
		"DATE(C) = '9999-12-31'":              "!outside the years",
		"C > TIMESTAMPTZ '2026-03-01 10:00Z'": "!write a plain string",
	}},
	{schema.Oracle, "DATE|TIMESTAMP(6)", map[string]string{
		rangeJSON(
			`"from": "2026-03-01T10:00", "to": "2026-03-02"`): "C >= '2026-03-01T10:00:00' AND C < '2026-03-02T00:00:00'",
		"C > '01-MAR-26'": "C > '01-MAR-26'", "CAST(C AS DATE) = '2026-03-01'": "!no exact form",
	}},

	{schema.PostgreSQL, "bytea", map[string]string{
		keysJSON(`"\\xa1b2"`): `"C" = '\xa1b2'`, keysJSON(`"a1b2c3d4"`): `!write it as \x and the digits`,
		keysJSON(`"0xA1B2"`): "!looks hex-encoded",
	}},
	{schema.SQLServer, "timestamp|rowversion|VARBINARY(MAX)|binary(16)", map[string]string{
		keysJSON(`"plain"`): "C = 'plain'", "C = 'cafe'": "C = 'cafe'", keysJSON(`"cafe"`): "!use where",
		keysJSON(`"\\xa1"`): "!looks hex-encoded",
		keysJSON(`"6f9619ff-8b86-d011-b42d-00c04fc964ff"`): "!looks hex-encoded",
		"C = 1": "!not a string", rangeJSON(`"last": "1d"`): "!the range is one of time",
	}},
	{schema.PostgreSQL, "integer[]|_int4|ARRAY|ARRAY<INT64>|USER-DEFINED|order_state|number|money|time with time zone",
		map[string]string{
			"C IN (007, '7', TRUE)":               `"C" = 7 OR "C" = '7' OR "C" = TRUE`,
			keysJSON("1, 2, 3, 4, 5, 6, 7, 8, 9"): `"C" IN (1, 2, 3, 4, 5, 6, 7, 8, 9)`,
			"C = 1 + 1":                           "!no exact form",
		}},
}

func TestEachValueIsWrittenForItsColumn(t *testing.T) {
	for _, group := range typeCases {
		for spelt := range strings.SplitSeq(group.types, "|") {
			for input, want := range group.cases {
				checkOutcome(t, tableOf(group.dialect, "C", spelt), input, want)
			}
		}
	}
}

func TestOnlyADeclaredScaleOfZeroMakesAnOracleNumberAnInteger(t *testing.T) {
	for column, want := range map[schema.Column]string{
		{Precision: 9}:                "C >= 1 AND C <= 9",
		{}:                            "",
		{Precision: 9, Scale: 2}:      "",
		{Precision: -1}:               "",
		{Precision: 126, Scale: -127}: "",
	} {
		column.Name, column.Type = "C", "NUMBER"
		table := &schema.Table{Dialect: schema.Oracle, Columns: []schema.Column{column}}
		checkOutcome(t, table, keysJSON("1, 2, 3, 4, 5, 6, 7, 8, 9"), cmp.Or(want, "C IN (1, 2, 3, 4, 5, 6, 7, 8, 9)"))
	}
}

func TestTimeColumnsAreToldByDialect(t *testing.T) {
	for dialect, want := range map[schema.Dialect]string{
		schema.PostgreSQL: "date TIMESTAMP", schema.SQLServer: "date datetime2", schema.Spanner: "date TIMESTAMP",
	} {
		got := slices.DeleteFunc(strings.Fields("date TIMESTAMP datetime2 time text date[]"), func(spelt string) bool {
			return !dialect.TypeOf(spelt).Kind.IsTime()
		})
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", dialect, got, want)
		}
	}
}

func TestAMisfitNamesItsColumnAndTypeButNoValue(t *testing.T) {
	refusals := 0
	for _, spelt := range []string{"enum('secret')", "uuid", "smallint", "numeric", "real", "boolean", "date", "timestamp",
		"timestamptz", "bytea"} {
		for _, input := range []string{"C = 'secret'", "C > 4711.5", "C = 47114711", "C = 4711 + 1", "C LIKE 'secret'",
			keysJSON(`"4711"`), rangeJSON(`"from": 4711, "to": 4712`)} {
			_, err := Compile(request(t, tableOf(schema.PostgreSQL, "C", spelt), input))
			refused, ok := errors.AsType[*Error](err)
			if !ok {
				continue
			}
			refusals++
			text := strings.ToLower(refused.Message)
			if refused.Reason != events.ReasonInvalidFilter || !strings.Contains(text, `"c" is of type `+spelt[:4]) ||
				strings.Contains(text, "secret") || strings.Contains(text, "4711") {
				t.Errorf("%s: %s: got %s %q", spelt, input, refused.Reason, refused)
			}
		}
	}
	if refusals < 40 {
		t.Errorf("only %d refusals", refusals)
	}
}

func TestOnlyAValueThatTheSourceMayMisreadWarns(t *testing.T) {
	for input, want := range map[string][]events.Warning{
		"b = 'x' OR b > 'y'": {events.WarningBinaryColumn}, "b IS NULL": nil, "s = 'x'": nil,
		"z = '2026-03-01 10:00:00' OR z > '2026-03-02'": {events.WarningSessionZone}, "z = '2026-03-01T10:00:00-08:00'": nil,
		"z IS NULL": nil, "d = '2026-03-01 10:00:00'": nil,
	} {
		if got := compile(t, request(t, tableOf(schema.MySQL, "b", "blob", "s", "text", "z", "timestamp", "d", "datetime"),
			input)).Warnings; !slices.Equal(got, want) {
			t.Errorf("%s: got %v", input, got)
		}
	}
}

func TestConsecutiveKeysOfAnIntegerColumnAreOnePart(t *testing.T) {
	spec := Spec{
		Keys: consecutiveKeys(events.MaxKeys), MaxBytes: defaultBytes, Table: tableOf(schema.PostgreSQL, "id", "bigint"),
	}
	if got := partsOf(t, spec); !slices.Equal(got, []string{"id >= 0 AND id <= 99999"}) {
		t.Errorf("got %d parts, the first %.100q", len(got), got[0])
	}
	if plan := compile(t, spec); plan.Rows != plan.Digest {
		t.Error("a range of keys has other rows than their list")
	}
}

func TestRowsFollowTheTypedFilter(t *testing.T) {
	table := tableOf(schema.PostgreSQL, "code", "text", "id", "int", "seen", "timestamptz", "clock", "timestamp")
	days := func(column, zone string) string {
		return `{"range": {"column": "` + column + `", "from": "2026-01-01", "to": "2026-01-02", "timeZone": "` + zone + `"}}`
	}
	for pair, same := range map[[2]string]bool{
		{"code = 007", "code = 7"}:                          false,
		{"id = 007", "id = 7"}:                              true,
		{"code = 7", `"CODE" = '7'`}:                        true,
		{"id = 3 + 4", "id = '7'"}:                          true,
		{days("seen", "UTC"), days("seen", "Asia/Tokyo")}:   false,
		{days("clock", "UTC"), days("clock", "Asia/Tokyo")}: true,
	} {
		a, b := compile(t, request(t, table, pair[0])), compile(t, request(t, table, pair[1]))
		if (a.Rows == b.Rows) != same {
			t.Errorf("%q: the same rows: got %t", pair, !same)
		}
	}
}

func TestATableChangesNeitherDigestNorSpelling(t *testing.T) {
	for _, group := range typeCases {
		spelt, _, _ := strings.Cut(group.types, "|")
		for input := range group.cases {
			typed, err := Compile(request(t, tableOf(group.dialect, "C", spelt), input))
			if err != nil {
				continue
			}
			if untyped := compile(t, request(t, nil, input)); untyped.Digest != typed.Digest ||
				untyped.Literals != typed.Literals || typed.NeedsColumns {
				t.Errorf("%s on %s: got %+v and %+v", input, spelt, untyped, typed)
			}
		}
	}
}

func TestSQLThatNeedsATypeWaitsForIt(t *testing.T) {
	digests := map[string]bool{compile(t, where("a = '2026-03-01'")).Digest: true, compile(t, where("a = 2")).Digest: true}
	for _, input := range []string{"a = 1 + 1", "a LIKE '2026-03-01'", "DATE(a) = '2026-03-01'",
		"a = '2026-03-01 00:00Z'::timestamptz", "a LIKE 'x' AND a = 'x'"} {
		plan := compile(t, where(input))
		if !plan.NeedsColumns || plan.Terms != nil || plan.Literals == "" || digests[plan.Digest] {
			t.Errorf("%s: got %+v", input, plan)
		}
		digests[plan.Digest] = true
		if _, err := Merge([]string{input, "b = 1"}); err == nil {
			t.Errorf("%s was merged", input)
		}
	}
}
