package diff

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

func typeNamed(name string) *columnType {
	return columnTypes[slices.IndexFunc(columnTypes, func(c *columnType) bool { return c.name == name })]
}

// keyKind has the types of a key's columns.
type keyKind []string

var keyKinds = []keyKind{
	{"integer"}, {"bigint"}, {"unsigned_bigint"}, {"zerofill"}, {"bits"}, {"decimal"}, {"money"}, {"domain"},
	{"varchar"}, {"exact_text"}, {"folded_text"}, {"latin_text"}, {"citext"}, {"char"}, {"uuid"}, {"enum"},
	{"date"}, {"time"}, {"timestamp"}, {"instant"}, {"repeated_hour"}, {"varbinary"}, {"binary"},
	{"bool", "integer"}, {"bool", "varbinary", "instant"}, {"enum", "varchar"}, {"exact_text", "date", "decimal"},
	{"set", "year", "span", "integer"},
	{"enum_domain", "uuid"}, {"inet", "zoned_time", "interval", "bit_string", "integer"},
	{"endless_date", "endless_instant", "integer"},
}

func (k keyKind) fits(p pair) bool {
	return !slices.ContainsFunc(k, func(name string) bool { return !typeNamed(name).fits(p) })
}

func (k keyKind) tableName() string { return "by_" + strings.Join(k, "_") }

// fitTypesToServers takes out what the servers at hand cannot hold.
func fitTypesToServers() {
	if testenv.PostgresVersion() < 14 {
		numeric := typeNamed("bare_numeric")
		numeric.values = slices.DeleteFunc(numeric.values, func(v value) bool {
			return strings.HasSuffix(string(v), "Infinity")
		})
	}
	if testenv.KindOfMySQL() == testenv.MySQL57 { // No key differs from another only by the spaces at its end.
		text := typeNamed("exact_text")
		text.values = slices.DeleteFunc(text.values, func(v value) bool { return v == " " })
		text.random = func(r *rand.Rand) value { return value(strings.ReplaceAll(string(lookalikes(r)), " ", "_")) }
	}
	if testenv.KindOfMySQL() == testenv.MariaDB { // Its JSON is text, so another spelling is another value.
		typeNamed("json").alike, typeNamed("jsonb").alike = nil, nil
		namedCases = slices.DeleteFunc(namedCases, func(c namedCase) bool { return c.typ == "json" && c.want == nil })
	}
}
