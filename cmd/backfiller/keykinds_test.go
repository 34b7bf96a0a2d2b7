package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// keyKind is a kind of primary key. Its values lie close together, so that a key which is misread
// tends to select another row.
type keyKind struct {
	name string
	// column is the key's name, if that is not k.
	column string
	// postgres and mysql are the column's type. The kind is left out where that is empty.
	postgres, mysql string
	// value returns a SQL literal. Two literals that differ must not be equal as keys.
	value func(*rand.Rand) string
	// excuse matches the one refusal or warning that lets other rows be copied, or none. It counts
	// only in the exports that excusedIn names.
	excuse, excusedIn string
	// lostIn names the exports whose files cannot show which key was meant, as docs/importers.md says.
	lostIn string
	// selection is the export's SQL up to its FROM, if that does not select the bare column.
	selection string
}

var keyKinds = []keyKind{
	{name: "integer", postgres: "integer", mysql: "int", value: smallInteger},
	{name: "big_integer", postgres: "bigint", mysql: "bigint unsigned", value: func(r *rand.Rand) string {
		return strconv.Itoa(1<<53 + r.IntN(30)) // From here on, a float cannot hold every integer.
	}},
	{name: "digit_text", postgres: "varchar(9)", mysql: "varchar(9)", value: func(r *rand.Rand) string {
		return quoted(strconv.Itoa(r.IntN(30)))
	}},
	{name: "zero_padded_text", postgres: "text", mysql: "varchar(9)", value: func(r *rand.Rand) string {
		return quoted(strings.Repeat("0", r.IntN(3)) + strconv.Itoa(r.IntN(8)))
	}},
	{name: "punctuated_text", postgres: "text", mysql: "varchar(20)", value: oneOf(
		"O'Brien", "OBrien", "a", "b", `5" nail`, "a b", "a%", "Zoë", "東京", "-- x", "1e3", "1000", "true", "t",
	)},
	{
		name: "separator_text", postgres: "text", mysql: "varchar(9)", value: oneOf("a,1", "a;1", "a|1", "a", "b", "c", "1"),
		excuse:    `columns, not 1|has 1 of 2 columns|--key-columns`,
		excusedIn: "psql_aligned psql_bare mysql_batch mysql_boxed mysql_bare",
	},
	{
		name: "quoted_text", postgres: "text", mysql: "varchar(9)", value: oneOf(`"a"`, "a", `"b"`, "b"),
		excuse: "without its quotes", excusedIn: "psql_aligned mysql_boxed", lostIn: "psql_bare mysql_batch mysql_bare",
	},
	{
		name: "spaced_text", postgres: "text", mysql: "varchar(9)", value: oneOf("A1", " A1", "B2  ", " B2", "C3", " C3 "),
		excuse: "--keep-spaces", excusedIn: "psql_csv psql_bare mysql_batch mysql_bare", lostIn: "psql_aligned mysql_boxed",
	},
	{
		name: "null_as_text", postgres: "text", mysql: "varchar(9)", value: oneOf("NULL", "x"),
		excuse: "read as NULL", excusedIn: "psql_csv psql_aligned psql_bare mysql_batch mysql_boxed mysql_bare",
	},
	{name: "padded_char", postgres: "char(6)", mysql: "char(6)", value: func(r *rand.Rand) string {
		return quoted([]string{"", "AB"}[r.IntN(2)] + strconv.Itoa(r.IntN(12)))
	}},
	{name: "uuid", postgres: "uuid", mysql: "char(36)", value: func(r *rand.Rand) string {
		return quoted(fmt.Sprintf("%08x-0000-4000-8000-%012x", r.Uint32(), r.Uint64()>>16))
	}},
	{name: "enum", postgres: "digit_enum", mysql: "enum('5','3','1','2','4')", value: oneOf("1", "2", "3", "4", "5")},
	{name: "boolean", postgres: "boolean", mysql: "boolean", value: func(r *rand.Rand) string {
		return strconv.FormatBool(r.IntN(2) == 0)
	}},
	{name: "decimal", postgres: "numeric(20,2)", mysql: "decimal(20,2)", value: func(r *rand.Rand) string {
		return fmt.Sprintf("%s.%02d", []string{"0", "-1", "12", "123456789012345678"}[r.IntN(4)], r.IntN(5)*10+r.IntN(2))
	}},
	{name: "date", postgres: "date", mysql: "date", value: func(r *rand.Rand) string {
		return quoted(clocksGoForward.AddDate(0, 0, r.IntN(30)-15).Format(time.DateOnly))
	}},
	{name: "timestamp", postgres: "timestamp", mysql: "datetime(6)", value: timeNear(clocksGoForward, "")},
	{name: "zoned_timestamp", postgres: "timestamptz", mysql: "timestamp(6)", value: timeNear(clocksGoForward, "+00:00")},
	// On MySQL such a key also selects the rows around it, which test/diff checks.
	{name: "repeated_hour", postgres: "timestamptz", value: timeNear(clocksGoBack, "+00:00")},
	{
		name: "timestamp_in_utc", mysql: "timestamp(6)", value: timeNear(clocksGoForward, "+00:00"),
		selection: "SET time_zone = '+00:00'; SELECT CONCAT(k, '+00:00') AS k",
	},
	{name: "mixed_case_name", column: "orderId", postgres: "integer", mysql: "int", value: smallInteger},
	{name: "reserved_name", column: "order", postgres: "integer", mysql: "int", value: smallInteger},
	{
		name: "function_name", column: "current_user", postgres: "text", mysql: "varchar(9)",
		value: oneOf("postgres", "root", "ann", "bo"),
	},
	{
		name: "spaced_name", column: "Item No", postgres: "integer", mysql: "int", value: smallInteger,
		excuse: "needs quotes", excusedIn: "mysql_batch mysql_boxed mysql_bare",
	},
}

// These are the instants at which the clocks of testenv.Zone change.
var (
	clocksGoForward = time.Date(2026, time.March, 8, 10, 0, 0, 0, time.UTC)
	clocksGoBack    = time.Date(2026, time.November, 1, 9, 0, 0, 0, time.UTC)
)

func timeNear(t time.Time, offset string) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		distance := time.Duration(r.IntN(19)-9)*time.Hour + time.Duration(r.IntN(2))*time.Microsecond
		return quoted(t.Add(distance).Format("2006-01-02 15:04:05.999999") + offset)
	}
}

func smallInteger(r *rand.Rand) string { return strconv.Itoa(r.IntN(30) - 5) }

func oneOf(texts ...string) func(*rand.Rand) string {
	return func(r *rand.Rand) string { return quoted(texts[r.IntN(len(texts))]) }
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
