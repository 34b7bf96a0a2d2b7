package schema

import (
	"regexp"
	"strings"
)

// The names of types, as typeName normalises them. A dialect's own names come before the common ones.
var (
	commonTypes = byName(map[Kind]string{
		Text:           "text, varchar, character varying, char varying, nvarchar",
		Padded:         "char, character, nchar",
		Label:          "enum",
		UUID:           "uuid",
		Integer:        "smallint, int, integer, bigint",
		Decimal:        "decimal, dec, numeric",
		Float32:        "real",
		Float64:        "float, double, double precision",
		Bool:           "boolean, bool",
		Date:           "date",
		Timestamp:      "timestamp, timestamp without time zone, datetime",
		ZonedTimestamp: "timestamp with time zone, timestamptz",
		Time:           "time, time without time zone",
		Binary:         "binary, varbinary, blob, bytea",
		JSON:           "json, jsonb",
	})
	dialectTypes = map[Dialect]map[string]Kind{
		PostgreSQL: byName(map[Kind]string{
			Text:      "citext, name",
			Padded:    "bpchar",
			Printed:   "xml, macaddr, macaddr8, tsvector, tsquery, txid snapshot",
			Integer:   "int2, int4, int8, smallserial, serial, bigserial, serial2, serial4, serial8, oid",
			Money:     "money",
			Float32:   "float4",
			Float64:   "float8",
			ZonedTime: "timetz, time with time zone",
			Interval:  "interval",
			BitString: "bit, bit varying, varbit",
			Network:   "inet, cidr",
			NotCopied: "box, circle, line, lseg, path, point, polygon, geometry, geography, hstore, range",
		}),
		MySQL: byName(map[Kind]string{
			Text:    "tinytext, mediumtext, longtext",
			Label:   "set",
			Integer: "tinyint, mediumint, serial, bit, bool, boolean",
			// A YEAR is no integer here, because MySQL moves small numbers to another century.
			Decimal:        "fixed, year",
			Float32:        "float",
			Float64:        "real",
			ZonedTimestamp: "timestamp",
			Interval:       "time",
			Binary:         "tinyblob, mediumblob, longblob",
			RoundedJSON:    "json",
			NotCopied: "geometry, point, linestring, polygon, multipoint, multilinestring, multipolygon, " +
				"geometrycollection, geomcollection",
		}),
		Oracle: byName(map[Kind]string{
			Text:           "varchar2, nvarchar2",
			Label:          "clob, nclob, long",
			Decimal:        "number, float, real, double precision",
			Float32:        "binary float",
			Float64:        "binary double",
			Timestamp:      "date",
			ZonedTimestamp: "timestamp with local time zone",
			Binary:         "raw, long raw",
		}),
		SQLServer: byName(map[Kind]string{
			Text:           "ntext, sysname",
			UUID:           "uniqueidentifier",
			Integer:        "tinyint",
			Decimal:        "money, smallmoney",
			Bool:           "bit",
			Timestamp:      "datetime2, smalldatetime",
			ZonedTimestamp: "datetimeoffset",
			Binary:         "timestamp, rowversion, image",
		}),
		Spanner: byName(map[Kind]string{
			Text:           "string",
			Integer:        "int64",
			Float32:        "float32",
			Float64:        "float64",
			ZonedTimestamp: "timestamp",
			Binary:         "bytes",
		}),
		BigQuery: byName(map[Kind]string{
			Text:           "string",
			Integer:        "int64",
			Decimal:        "bignumeric",
			Float64:        "float64",
			ZonedTimestamp: "timestamp",
			Interval:       "interval",
			Binary:         "bytes",
			BigQueryJSON:   "json",
		}),
		SQLite: byName(map[Kind]string{
			Text:    "char, character, nchar",
			Integer: "tinyint, mediumint, int2, int4, int8, serial, bigserial, unsigned big int, year",
			Decimal: "number",
			Float64: "real, float4, float8, money",
			Binary:  "bytes",
		}),
	}
)

func byName(groups map[Kind]string) map[string]Kind {
	kinds := map[string]Kind{}
	for kind, names := range groups {
		for name := range strings.SplitSeq(names, ", ") {
			kinds[name] = kind
		}
	}
	return kinds
}

// Type is a column's type in one dialect.
type Type struct {
	Dialect Dialect
	// Name is in lower case, and without sizes, modifiers or an enum's values. It is empty if the type is.
	Name string
	Kind Kind
}

// TypeOf classifies a type, given by any of its names.
func (d Dialect) TypeOf(declared string) Type {
	t := Type{Dialect: d, Name: typeName(declared)}
	element, isArray := strings.CutSuffix(t.Name, "[]")
	switch {
	case isArray && d == PostgreSQL:
		t.Kind = arrayOf(d.kindOf(strings.TrimSpace(element)))
	case d == Spanner && strings.Contains(t.Name, "<"):
		t.Kind = composedOf(t.Name)
	default:
		t.Kind = d.kindOf(t.Name)
	}
	return t
}

func (d Dialect) kindOf(name string) Kind {
	if kind, found := dialectTypes[d][name]; found {
		return kind
	}
	kind, found := commonTypes[name]
	if !found && d == SQLite { // A file may declare any type, or none.
		return Text
	}
	return kind
}

// arrayOf returns the kind of a PostgreSQL array.
func arrayOf(element Kind) Kind {
	switch {
	case element.IsTime(), element.in(Label, NotCopied):
		return NotCopied
	case element == Binary:
		return BinaryArray
	case element == BitString:
		return BitArray
	}
	return JSON
}

// composedOf returns the kind of a Spanner array, proto or enum.
func composedOf(name string) Kind {
	if strings.Contains(name, "proto<") || strings.Contains(name, "enum<") {
		return NotCopied
	}
	return JSON
}

var (
	typeSizes     = regexp.MustCompile(`(?s)\(.*\)`)
	typeModifiers = regexp.MustCompile(` (?:unsigned|signed|zerofill|identity)\b`)
)

// typeName puts a type in lower case, with single spaces and without sizes or modifiers.
func typeName(declared string) string {
	name := strings.ToLower(typeSizes.ReplaceAllString(declared, " "))
	if strings.HasPrefix(name, "_") {
		return name // PostgreSQL's name for an array
	}
	name = strings.Join(strings.Fields(strings.ReplaceAll(name, "_", " ")), " ")
	return typeModifiers.ReplaceAllString(strings.Replace(name, "timezone", "time zone", 1), "")
}
