package diff

import (
	"strings"
	"time"
)

const (
	// sizes are in an order that is neither that of their text nor that of their numbers.
	sizes = `'small', 'medium', 'it''s', '3', '1', 'Large'`

	latinCharacters = `aAbBzZéÉñß'"\%_-, €`
	allCharacters   = latinCharacters + "東😀😁\t\n"
	timestampLayout = "2006-01-02 15:04:05.999999"
	lastMoment      = "9999-12-31 23:59:59.999999"
	// endOfTime is what Datastream writes for infinity.
	endOfTime = "9999-12-31 23:59:59.999"
)

// These are the instants at which the clocks of testenv.Zone change.
var (
	clocksGoForward = time.Date(2026, time.March, 8, 10, 0, 0, 0, time.UTC)
	clocksGoBack    = time.Date(2026, time.November, 1, 9, 0, 0, 0, time.UTC)
)

var (
	texts = []value{
		"", " ", "a", "a ", "A", "á", "a\u0301", "NULL", `\N`, `O'Brien`, `a\b`, `a\\b`, "a\nb",
		"a\r\nb", "😀", "😁", "1", "1.0",
	}
	latinTexts = []value{"", " ", "e", "e ", "E", "é", "É", "ß", "ss", "€", `'\`}
	longTexts  = []value{"", value(strings.Repeat("é", 1500) + "a"), value(strings.Repeat("é", 1500) + "b")}
	sizeValues = []value{"small", "medium", "it's", "3", "1", "Large"}
	hexes      = []value{"", "00", "0000", "61", "6120", "41", "5c78", "3078", "27", "ff", "c328"}
	documents  = []value{
		"null", `"null"`, `""`, "{}", "[]", "[1,2]", "[2,1]", `{"a":1}`, `{"a":"1"}`, `{"A":1}`, `{"a":1,"b":null}`,
		`{"a":{"b":[true]}}`, `{"a":{"b":[false]}}`,
		`{"n":9007199254740992}`, `{"n":9007199254740993}`, `[0.1]`, `[0.10000000000000002]`, `"é😀\"\\"`, `"é😁\"\\"`,
	}
	equalDocuments = [][2]value{
		{`{"b":1,"aa":{"y":2,"x":3}}`, `{"aa":{"x":3,"y":2},"b":1}`}, {`[1, 2]`, "[ 1,\n2 ]"}, {`["\u00e9\/"]`, `["é/"]`},
		{`[1.50,100]`, `[1.5,1e2]`},
	}
)

var columnTypes = []*columnType{
	{
		name: "tinyint", postgres: "smallint", mysql: "tinyint", form: asNumber, values: []value{
			"-128", "-1", "0", "1", "127",
		},
	},
	{
		name: "smallint", spanner: "INT64", postgres: "smallint", mysql: "smallint", form: asNumber, values: []value{
			"-32768", "0", "32766", "32767",
		},
	},
	{
		name: "mediumint", postgres: "integer", mysql: "mediumint", form: asNumber, values: []value{
			"-8388608", "0", "8388607",
		},
	},
	{
		name: "integer", spanner: "INT64", postgres: "integer", mysql: "int", form: asNumber,
		values: []value{"-2147483648", "-1", "0", "1", "10", "2147483647"}, random: integersFrom(-5_000),
	},
	{
		name: "bigint", spanner: "INT64", postgres: "bigint", mysql: "bigint", form: asNumber, random: integersFrom(1 << 53),
		values: []value{"-9223372036854775808", "-9223372036854775807", "0", "9223372036854775806", "9223372036854775807"},
	},
	{
		name: "unsigned_int", postgres: "oid", mysql: "int unsigned", form: asNumber, values: []value{
			"0", "2147483648", "4294967295",
		},
	},
	{
		name: "unsigned_bigint", postgres: "numeric(20)", mysql: "bigint unsigned", form: asNumber, random: largestUnsigned,
		values: []value{"0", "9223372036854775807", "9223372036854775808", "18446744073709551614", "18446744073709551615"},
	},
	{
		name: "zerofill", from: mysql, postgres: "integer", mysql: "int(6) zerofill", form: asNumber,
		values: []value{"0", "7", "70"}, random: integersFrom(0),
	},
	{
		name: "decimal", spanner: "NUMERIC", postgres: "numeric(30,6)|numeric(32,8)", mysql: "decimal(30,6)|decimal(32,8)",
		form: asNumber, random: decimalsAfter("12345678901234567890.00"),
		values: []value{"-0.000001", "0", "0.000001", "1", "10", "100", "1.5"},
	},
	{
		name: "long_decimal", postgres: "numeric(65,30)", mysql: "decimal(65,30)", form: asNumber,
		values: []value{
			"0", "12345678901234567890123456789012345.123456789012345678901234567891",
			"12345678901234567890123456789012345.123456789012345678901234567892",
		},
	},
	{
		name: "bare_numeric", from: postgres, postgres: "numeric", mysql: "varchar(600)",
		copiedAs: map[value]value{"NaN": null},
		values: []value{
			"NaN", "0", "1", "10", "Infinity", "-Infinity", value("0." + strings.Repeat("3", 500)),
			value("0." + strings.Repeat("3", 499) + "4"),
		},
		alike: [][2]value{{"1.50", "1.5"}, {"0.00", "0"}, {"1000", "1e3"}},
	},
	{
		name: "money", from: postgres, postgres: "money", mysql: "decimal(19,2)", form: asNumber,
		random: integersFrom(-5_000),
		values: []value{"-0.01", "0", "0.01", "1234.5", "92233720368547758.06", "92233720368547758.07"},
	},
	{
		name: "domain", from: postgres, postgres: "price", mysql: "decimal(12,2)", form: asNumber,
		values: []value{"0", "9.98", "9.99"}, random: integersFrom(0),
	},
	{
		name: "float", spanner: "FLOAT32", postgres: "real", mysql: "float", form: asNumber, alike: [][2]value{{"0", "-0e0"}},
		values: []value{"0", "0.1", "0.10000001", "1", "1.0000001", "16777216", "16777218", "3.4e38", "-1.2e-38"},
	},
	{
		name: "double", spanner: "FLOAT64", postgres: "double precision", mysql: "double", form: asNumber,
		alike: [][2]value{{"-0e0", "0"}},
		values: []value{
			"0", "5e-324", "0.3", "0.30000000000000004", "1e15", "1e22", "1.7976931348623157e308", "-1.7976931348623157e308",
		},
	},
	{
		name: "widened_float", postgres: "real|double precision", mysql: "float|double", form: asNumber, values: []value{
			"0", "0.5", "-1024.25",
		},
	},
	{
		name: "endless_float", from: postgres, postgres: "double precision", values: []value{
			"NaN", "Infinity", "-Infinity", "0",
		},
	},
	{name: "bool", spanner: "BOOL", postgres: "boolean", mysql: "boolean", form: asBool, values: []value{"false", "true"}},
	{name: "bit", from: mysql, postgres: "smallint", mysql: "bit(1)", form: asNumber, values: []value{"0", "1"}},
	{
		name: "bits", from: mysql, postgres: "numeric(20)", mysql: "bit(64)", form: asNumber,
		values: []value{"0", "1", "49", "256", "18446744073709551615"}, random: integersFrom(0),
	},
	{
		name: "year", from: mysql, postgres: "smallint", mysql: "year", form: asNumber, values: []value{
			"0", "1901", "2000", "2026", "2155",
		},
	},

	{
		name: "varchar", spanner: "STRING(40)", postgres: `varchar(40)|varchar(40) COLLATE "en-US-x-icu"`,
		mysql:  "varchar(40) COLLATE utf8mb4_bin|varchar(40) COLLATE utf8mb4_0900_ai_ci",
		values: texts, random: textsOf(allCharacters, "", "", " ", `\`, "'"), folds: true,
	},
	{
		name: "exact_text", spanner: "STRING(MAX)", postgres: `text|text COLLATE "en-US-x-icu"`,
		mysql:  "varchar(40) COLLATE utf8mb4_0900_bin|varchar(40) COLLATE utf8mb4_0900_as_cs",
		values: []value{"", " ", "NULL", "007", "7", "true", "😀", "😁"}, random: lookalikes,
	},
	{
		name: "folded_text", postgres: "text COLLATE folding",
		mysql:  "varchar(40) COLLATE utf8mb4_0900_ai_ci|varchar(40) COLLATE utf8mb4_general_ci",
		values: texts, random: textsOf(allCharacters, ""), folds: true,
	},
	{
		name: "latin_text", postgres: `text COLLATE "sv-x-icu"|text`,
		mysql:  "varchar(40) CHARACTER SET utf8mb4|varchar(40) CHARACTER SET latin1",
		values: latinTexts, random: textsOf(latinCharacters, "", " "), folds: true,
	},
	{
		name: "citext", from: postgres, postgres: "citext", mysql: "varchar(40)", values: texts,
		random: textsOf(allCharacters, ""), folds: true,
	},
	{name: "name", from: postgres, postgres: "name", mysql: "varchar(63)", values: texts},
	{name: "tinytext", postgres: "text", mysql: "tinytext", values: texts},
	{name: "text", spanner: "STRING(MAX)", postgres: "text", mysql: "text|mediumtext|longtext", values: longTexts},
	{
		name: "char", postgres: `char(20)|char(24) COLLATE "en-US-x-icu"`, mysql: "char(20) COLLATE utf8mb4_bin|char(24)",
		random: textsOf(allCharacters, ""), folds: true,
		values: []value{"", "a", " a", "A", "a\t", "é"}, alike: [][2]value{{"a", "a  "}, {" ", ""}},
	},
	{name: "enum", postgres: "size", mysql: "enum(" + sizes + ")", values: sizeValues},
	{name: "enum_domain", from: postgres, postgres: "shirt", mysql: "varchar(9)", values: sizeValues},
	{
		name: "set", from: mysql, postgres: "text", mysql: "set('z','a','1')", values: []value{
			"", "z", "a", "z,a", "1", "z,a,1",
		},
	},
	{
		name: "uuid", postgres: "uuid", mysql: "char(36)", random: randomUUID,
		values: []value{
			"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-fffffffffffe",
			"ffffffff-ffff-ffff-ffff-ffffffffffff",
		},
	},

	{
		name: "date", spanner: "DATE", postgres: "date", mysql: "date", values: []value{"1000-01-01", "1969-12-31",
			"1970-01-01", "2024-02-29", "9999-12-31"}, random: timesAround(clocksGoBack, 24*time.Hour, time.DateOnly),
	},
	{
		name: "time", postgres: "time", mysql: "time(6)",
		random: timesAround(clocksGoBack, 10*time.Second, "15:04:05.999999"),
		values: []value{"00:00:00", "00:00:00.000001", "00:00:00.1", "00:00:10", "23:59:59.999999"},
	},
	{
		name: "span", from: mysql, postgres: "text", mysql: "time(6)", values: []value{
			"-838:59:59", "-00:00:00.000001", "00:00:00.000001", "00:00:00", "24:00:00", "100:00:00", "838:59:59",
		},
	},
	{
		name: "timestamp", postgres: "timestamp", mysql: "datetime(6)",
		random: timesAround(clocksGoForward, 10*time.Second, timestampLayout),
		values: []value{
			"1000-01-01 00:00:00", "2026-03-08 02:30:00", "2026-03-08 03:30:00", "2026-03-08 03:30:00.000001",
			"2026-03-08 03:30:00.1", lastMoment,
		},
	},
	{
		name: "whole_seconds", postgres: "timestamp(0)|timestamp(3)", mysql: "datetime|datetime(3)", values: []value{
			"2026-01-01 00:00:00", "2026-01-01 00:00:01", "2026-01-01 00:00:10",
		},
	},
	{
		name: "instant", spanner: "TIMESTAMP", postgres: "timestamptz", mysql: "timestamp(6)", form: asInstant,
		random: timesAround(clocksGoForward, 10*time.Second, timestampLayout),
		values: []value{
			"1970-01-01 00:00:01", "2026-06-01 12:00:00", "2026-06-01 12:00:00.000001", "2038-01-19 03:14:07.999999",
		},
	},
	{
		name: "repeated_hour", spanner: "TIMESTAMP", postgres: "timestamptz", mysql: "timestamp(6)", form: asInstant,
		random: timesAround(clocksGoBack, time.Second, timestampLayout),
		values: []value{"2026-11-01 08:30:00", "2026-11-01 09:30:00"},
	},
	{
		name: "endless_date", from: postgres, postgres: "date", mysql: "date", values: []value{
			"-infinity", "infinity", "9999-12-30",
		},
		copiedAs: map[value]value{"-infinity": "0001-01-01", "infinity": "9999-12-31"},
	},
	{
		name: "endless_instant", from: postgres, postgres: "timestamptz", mysql: "datetime(6)", form: asInstant,
		values:   []value{"-infinity", "infinity", "9999-12-31 23:59:59.999998"},
		copiedAs: map[value]value{"-infinity": "0001-01-01 00:00:00", "infinity": endOfTime},
	},
	{
		name: "ancient_date", from: postgres, postgres: "date", values: []value{
			"0044-03-15 BC", "0044-03-15", "12026-01-01", "12026-01-02",
		},
	},
	{
		name: "ancient_instant", from: postgres, postgres: "timestamptz", values: []value{
			"0044-03-15 12:00:00 BC", "0044-03-15 12:00:00", "12026-01-01 00:00:00",
		},
	},
	{
		name: "zero_date", from: mysql, postgres: "date", mysql: "date", values: []value{"0000-00-00", "2026-01-01",
			"2026-00-01"}, copiedAs: map[value]value{"0000-00-00": null, "2026-00-01": null},
	},
	{
		name: "zero_timestamp", from: mysql, postgres: "timestamp", mysql: "datetime|timestamp", values: []value{
			"0000-00-00 00:00:00", "1970-01-01 00:00:01",
		},
		copiedAs: map[value]value{"0000-00-00 00:00:00": null},
	},

	{
		name: "varbinary", spanner: "BYTES(20)", postgres: "bytea", mysql: "varbinary(20)", form: asHex, values: hexes,
		random: randomBytes(1, 6),
	},
	{
		name: "binary", postgres: "bytea", mysql: "binary(5)", form: asHex,
		values: []value{"0000000000", "6100000000", "6120202020"}, random: randomBytes(5, 5),
	},
	{name: "blob", postgres: "bytea", mysql: "tinyblob|blob|mediumblob|longblob", form: asHex, values: hexes},
	{name: "json", spanner: "JSON", postgres: "json|jsonb", mysql: "json", values: documents, alike: equalDocuments},
	{name: "jsonb", postgres: "jsonb", mysql: "json", values: documents, alike: equalDocuments},
	{
		name: "long_json_number", from: postgres, postgres: "jsonb", mysql: "text", values: []value{
			"[0.12345678901234567890123]", "[0.12345678901234567890124]",
		},
	},
	{
		name: "integer_array", from: postgres, postgres: "bigint[]", mysql: "json", form: asArray, values: []value{
			"[]", "[null]", "[1,2]", "[2,1]", "[[1],[2]]", "[9007199254740992]", "[9007199254740993]",
		},
	},
	{
		name: "text_array", from: postgres, postgres: "text[]", mysql: "json", form: asArray, values: []value{
			"[]", `[""]`, "[null]", `["NULL"]`, `["a,b"]`, `["a","b"]`, `["a","b "]`, `["\"\\"]`,
		},
	},

	{
		name: "interval", from: postgres, postgres: "interval", mysql: "varchar(30)", values: []value{
			"1 mons 00:00:00", "1 mons 00:00:01", "24:00:00", "24:00:00.000001",
		},
	},
	{
		name: "zoned_time", from: postgres, postgres: "timetz", mysql: "varchar(30)", values: []value{
			"12:00:00+00", "12:00:00+01",
		},
	},
	{
		name: "inet", from: postgres, postgres: "inet", mysql: "varchar(30)", values: []value{
			"192.0.2.1", "192.0.2.1/24", "2001:db8::1",
		},
	},
	{name: "bit_string", from: postgres, postgres: "varbit", mysql: "varchar(30)", values: []value{"", "0", "00", "01"}},
	{
		name: "range", from: postgres, postgres: "int4range", mysql: "text", opaque: true, values: []value{
			"empty", "[1,2)", "[1,3)",
		},
	},
	{
		name: "point", from: postgres, postgres: "point", mysql: "text", opaque: true, values: []value{
			"(0.3,1)", "(0.30000000000000004,1)",
		},
	},
	{
		name: "date_array", from: postgres, postgres: "date[]", mysql: "text", opaque: true, values: []value{
			"{}", "{2026-01-01}", "{2026-01-02}",
		},
	},
	{
		name: "not_a_number", from: spanner, spanner: "FLOAT64", postgres: "double precision", values: []value{
			"NaN", "Infinity", "-Infinity", "0",
		},
	},
	{
		name: "nanoseconds", from: spanner, spanner: "TIMESTAMP", postgres: "timestamptz", form: asInstant,
		values:   []value{"0001-01-01 00:00:00", "2026-06-01 12:00:00.000001999", "2026-06-01 12:00:00.000002"},
		copiedAs: map[value]value{"2026-06-01 12:00:00.000001999": "2026-06-01 12:00:00.000001"},
	},
	{
		name: "integers", from: spanner, spanner: "ARRAY<INT64>", postgres: "bigint[]", form: asArray, values: []value{
			"[]", "[null]", "[1,2]", "[2,1]", "[9007199254740992]", "[9007199254740993]",
		},
	},
	{
		name: "texts", from: spanner, spanner: "ARRAY<STRING(MAX)>", postgres: "text[]", form: asArray, values: []value{
			"[]", `[""]`, "[null]", `["a,b"]`, `["a","b"]`, `["\"\\"]`,
		},
	},
	{
		name: "floats", from: spanner, spanner: "ARRAY<FLOAT64>", postgres: "double precision[]", form: asArray,
		values: []value{"[0.3]", "[0.30000000000000004]", "[1.0,null]"},
	},
	{
		name: "byte_strings", from: spanner, spanner: "ARRAY<BYTES(MAX)>", postgres: "jsonb", values: []value{
			`[""]`, `["AA=="]`, `["AAA="]`, `["/w==",null]`,
		},
	},
	{
		name: "geometry", from: mysql, postgres: "text", mysql: "geometry", form: asSQL, opaque: true, values: []value{
			"POINT(1, 2)", "POINT(2, 1)",
		},
	},
}
