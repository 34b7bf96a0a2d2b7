package schema_test

import (
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backfiller/backfiller/internal/schema"
)

const null = "NULL"

func canonical(kind schema.Kind, text string) string {
	const before = "kept 00:00:00"
	got, isNull := kind.Append([]byte(before), []byte(text))
	if isNull {
		return null
	}
	return strings.TrimPrefix(string(got), before)
}

func TestEqualValuesHaveOneForm(t *testing.T) {
	for kind, values := range map[schema.Kind]map[string][]string{
		schema.Text:   {"": {""}, "a": {"a"}, "a ": {"a "}, "A": {"A"}},        //nolint:gocritic // The space is the case.
		schema.Padded: {"": {"", "  "}, " a": {" a", " a  "}, "a\t": {"a\t "}}, //nolint:gocritic // So is this one.
		schema.UUID: {
			"0a0b0c0d-0000-0000-0000-00000000000f": {
				"0A0B0C0D-0000-0000-0000-00000000000F", "0a0b0c0d-0000-0000-0000-00000000000f  ",
			},
		},
		schema.Decimal: {
			"0": {"0", "-0", "0.000", "0E-9", "00"}, "100": {"100", "100.00", "1e2", "+1.0E+2", "0100"},
			"-0.05": {"-0.050", "-.05", "-5e-2"}, null: {"NaN"}, "Infinity": {"Infinity"}, "1x": {"1x"}, "": {""}, "1e": {"1e"},
			"12345678901234567890.000000000000000001": {"12345678901234567890.0000000000000000010"},
			"1e500": {"1e500", "1" + strings.Repeat("0", 500)},
		},
		schema.Float32: {"0.1": {"0.1", "0.10000000149011612"}, "0.10000001": {"0.10000001"}, "1e99": {"1e99"}},
		schema.Float64: {
			"0.1": {"0.1", "1.0E-1"}, "0.10000000149011612": {"0.10000000149011612"}, "0": {"-0", "0.0"},
			"NaN": {"NaN"}, "-Inf": {"-Infinity", "-inf"},
		},
		schema.Bool: {"1": {"t", "true", "1"}, "0": {"f", "false", "0"}, "2": {"2"}},
		schema.Date: {
			"2026-03-08": {"2026-03-08", "2026-03-08T00:00:00Z"}, null: {"0000-00-00", "2026-00-01"}, "": {""},
			"0001-01-01": {"-infinity"}, "9999-12-31": {"infinity"}, "0044-03-15 BC": {"0044-03-15 BC"},
		},
		schema.Timestamp: {
			"2026-03-08 10:00:00": {"2026-03-08 10:00:00+00", "2026-03-08T10:00:00.000Z", "2026-03-08 02:00:00-08",
				"2026-03-08 15:30:00+05:30"},
			"2026-03-08 10:00:00.000001": {"2026-03-08 10:00:00.000001", "2026-03-08 11:00:00.000001+01:00"},
			"2026-03-08 00:00:00":        {"2026-03-08"},
			"9999-12-31 23:59:59.999":    {"infinity", "9999-12-31 23:59:59.999000 UTC"},
			"0001-01-01 00:00:00":        {"-infinity"}, null: {"0000-00-00 00:00:00.000"},
		},
		schema.Interval: {
			"01:02:03.5": {"01:02:03.500000", "0-0 0 1:2:3.500"},
			"-838:59:59": {"-838:59:59.000", "0-0 0 -838:59:59", "0-0 -34 -22:59:59"},
			"48:00:00":   {"0-0 2 0:0:0"}, "-48:00:00": {"0-0 -2 0:0:0"},
			"23:00:00": {"0-0 1 -1:0:0", "1 day -01:00:00"}, "1 mons 00:00:00": {"0-1 0 0:0:0", "1 mon"}, "": {""},
			"-14 mons 23:59:59.5": {"-1-2 0 23:59:59.5", "-1 years -2 mons +1 day -00:00:00.5"}, "720:00:00": {"30 days"},
			"-00:00:00.000001": {"-00:00:00.000001", "0-0 0 -0:0:0.000001"}, "soon": {"soon"},
		},
		schema.ZonedTime: {
			"00:00:00": {"24:00:00", "01:00:00+01"}, "19:30:00.25": {"01:00:00.25+05:30", "19:30:00.250000"},
			"01:00:00": {"23:00:00-02"},
		},
		schema.BitString: {"101": {"101", "313031"}, "00": {"00", "3030"}, "": {""}, "a0": {"a0"}},
		schema.Bits:      {"18446744073709551615": {"-1", "18446744073709551615"}, "5": {"5"}},
		schema.Network: {
			"192.0.2.1": {"192.0.2.1", "192.0.2.1/32"}, "192.0.2.1/24": {"192.0.2.1/24"},
			"2001:db8::1": {"2001:DB8:0:0:0:0:0:1/128"}, "nowhere": {"nowhere"},
		},
		schema.BinaryArray:  {`["AP8=",null,"0000"]`: {`["\\x00ff", null, "\\xd34d34"]`, `["AP8=",null,"0000"]`}},
		schema.BitArray:     {`["MTA=",""]`: {`["10",""]`, `["MTA=",""]`}},
		schema.BigQueryJSON: {`{"a":1}`: {`{"a":1,"a":2}`}},
		schema.Binary:       {"00ff": {`\x00ff`, "00FF", "0x00Ff"}, "": {`\x`, ""}},
		schema.JSON: {
			`{"a":[1,{"x":"é","y":null}],"b":100}`: {`{"b": 1e2, "a": [1.0, {"y": null, "x": "\u00e9"}]}`},
			`[2,1]`:                                {"[2, 1]"}, `0.12345678901234567890123`: {"0.12345678901234567890123"},
			`{"a":2}`: {`{"a":1,"a":2}`}, "[1,": {"[1,"}, `{"a"`: {`{"a"`},
			"null": {" null "}, "{not": {"{not"}, "1 2": {"1 2"}, "": {""},
		},
		schema.RoundedJSON: {
			"[0.12345678901234568]": {"[0.12345678901234567890123]"}, "9007199254740993": {"9007199254740993"},
			"18446744073709551615": {"18446744073709551615"}, "100000000000000000000": {"100000000000000000001", "1e20"},
		},
	} {
		for want, forms := range values {
			for _, text := range forms {
				if got := canonical(kind, text); got != want {
					t.Errorf("kind %d writes %q as %q, want %q", kind, text, got, want)
				}
			}
		}
	}
}

func TestNumbersKeepTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0159]{1,5}(\.[0159]{1,5})?(e-?[0-9])?`).Draw(t, "text")
		value, _ := new(big.Rat).SetString(text)
		places, _ := value.FloatPrec()
		if got, want := canonical(schema.Decimal, text), value.FloatString(places); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
