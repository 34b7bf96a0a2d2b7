package compare_test

import (
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/backfiller/backfiller/internal/compare"
)

const null = "NULL"

func canonical(kind compare.Kind, text string) string {
	const before = "kept 00:00:00"
	got, isNull := kind.Append([]byte(before), []byte(text))
	if isNull {
		return null
	}
	return strings.TrimPrefix(string(got), before)
}

func TestEqualValuesHaveOneSpelling(t *testing.T) {
	for kind, values := range map[compare.Kind]map[string][]string{
		compare.Text:   {"": {""}, "a": {"a"}, "a ": {"a "}, "A": {"A"}},        //nolint:gocritic // The space is the case.
		compare.Padded: {"": {"", "  "}, " a": {" a", " a  "}, "a\t": {"a\t "}}, //nolint:gocritic // So is this one.
		compare.UUID:   {"0a0b0c0d-0000-0000-0000-00000000000f": {"0A0B0C0D-0000-0000-0000-00000000000F", "0a0b0c0d-0000-0000-0000-00000000000f  "}},
		compare.Number: {
			"0": {"0", "-0", "0.000", "0E-9", "00"}, "100": {"100", "100.00", "1e2", "+1.0E+2", "0100"},
			"-0.05": {"-0.050", "-.05", "-5e-2"}, null: {"NaN"}, "Infinity": {"Infinity"}, "1x": {"1x"}, "": {""}, "1e": {"1e"},
			"12345678901234567890.000000000000000001": {"12345678901234567890.0000000000000000010"},
			"1e500": {"1e500", "1" + strings.Repeat("0", 500)},
		},
		compare.Float32: {"0.1": {"0.1", "0.10000000149011612"}, "0.10000001": {"0.10000001"}, "1e99": {"1e99"}},
		compare.Float64: {
			"0.1": {"0.1", "1.0E-1"}, "0.10000000149011612": {"0.10000000149011612"}, "0": {"-0", "0.0"},
			"NaN": {"NaN"}, "-Inf": {"-Infinity", "-inf"},
		},
		compare.Bool: {"1": {"t", "true", "1"}, "0": {"f", "false", "0"}, "2": {"2"}},
		compare.Date: {
			"2026-03-08": {"2026-03-08", "2026-03-08T00:00:00Z"}, null: {"0000-00-00", "2026-00-01"}, "": {""},
			"0001-01-01": {"-infinity"}, "9999-12-31": {"infinity"}, "0044-03-15 BC": {"0044-03-15 BC"},
		},
		compare.Timestamp: {
			"2026-03-08 10:00:00":        {"2026-03-08 10:00:00+00", "2026-03-08T10:00:00.000Z", "2026-03-08 02:00:00-08", "2026-03-08 15:30:00+05:30"},
			"2026-03-08 10:00:00.000001": {"2026-03-08 10:00:00.000001", "2026-03-08 11:00:00.000001+01:00"},
			"2026-03-08 00:00:00":        {"2026-03-08"},
			"9999-12-31 23:59:59.999999": {"infinity", "9999-12-31 23:59:59.999999 UTC"},
			"0001-01-01 00:00:00":        {"-infinity"}, null: {"0000-00-00 00:00:00.000"},
		},
		compare.Time: {
			"01:02:03.5": {"01:02:03.500000", "0-0 0 1:2:3.500"}, "-838:59:59": {"-838:59:59.000", "0-0 0 -838:59:59", "0-0 -34 -22:59:59"},
			"48:00:00": {"0-0 2 0:0:0"}, "-48:00:00": {"0-0 -2 0:0:0"}, "0-0 1 -1:0:0": {"0-0 1 -1:0:0"}, "0-1 0 0:0:0": {"0-1 0 0:0:0"},
		},
		compare.Bytes: {"00ff": {`\x00ff`, "00FF", "0x00Ff"}, "": {`\x`, ""}},
		compare.JSON: {
			`{"a":[1,{"x":"é","y":null}],"b":100}`: {`{"b": 1e2, "a": [1.0, {"y": null, "x": "\u00e9"}]}`},
			`[2,1]`:                                {"[2, 1]"}, `0.12345678901234567890123`: {"0.12345678901234567890123"},
			"null": {" null "}, "{not": {"{not"}, "1 2": {"1 2"}, "": {""},
		},
		compare.RoundedJSON: {
			"[0.12345678901234568]": {"[0.12345678901234567890123]"}, "9007199254740993": {"9007199254740993"},
			"18446744073709551615": {"18446744073709551615"}, "100000000000000000000": {"100000000000000000001", "1e20"},
		},
	} {
		for want, spellings := range values {
			for _, text := range spellings {
				if got := canonical(kind, text); got != want {
					t.Errorf("kind %d spells %q as %q, want %q", kind, text, got, want)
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
		if got, want := canonical(compare.Number, text), value.FloatString(places); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
