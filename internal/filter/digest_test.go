package filter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// Digests and fingerprints are stored. If this test fails, stored requests no longer match their repeats.
func TestStoredHashesDoNotChange(t *testing.T) {
	const canonicalForm = `"order" IS NOT NULL AND a >= -1.5 AND a < 2.0e3 AND b NOT IN ('x', 'y''z') AND ` +
		`(c > 1 OR c IN (-10, -9, 2, 10) OR c = 'k' OR c = TRUE OR c IS NULL OR d != 3 OR (d <= 1 AND e = 2))`
	input := "(e = 2 AND d <= 1 OR c IS NULL OR d <> 3 OR c IN (true, 10, 'k', -9, 2, " +
		"-10) OR c > 1) AND NOT b IN ('y''z', 'x') AND a < 2e3 AND a >= -1.5 AND `order` IS NOT NULL"
	plan := compile(t, where(input))
	if got := plan.Part(0); got != canonicalForm {
		t.Errorf("got %s", got)
	}
	keys := compile(t, message(t, `{"keys": {"columns": ["id", "t"], "values": [[1, "a"], [2, "a"], [3, null]]}}`))
	for name, hashes := range map[string][2]string{
		"digest":      {plan.Digest, "b70b9621f5ad1817399e78f14e777b2d0853fb41a064b2ac8effd4df330ec94c"},
		"fingerprint": {Fingerprint(input), "b70b9621f5ad1817399e78f14e777b2d0853fb41a064b2ac8effd4df330ec94c"},
		"keys":        {keys.Digest, "20ee7f643958bdd35fd7f25de954a4114f78e503943bc2e0af3dbe6d66a2d9a3"},
		"columns":     {keys.Columns, "1d7fa0500a7d40d43ed00bba8aea5adc01c49bc1d9568d46dade966d54060e31"},
		"unparsable":  {Fingerprint("a LIKE 'x'"), "201d586c58a192fdd754bdb8383f51bb58c8fddb3cd09f7f224b4c6d62f87600"},
		"blank":       {Fingerprint(" \n"), ""},
	} {
		if hashes[0] != hashes[1] {
			t.Errorf("%s: got %q, want %q", name, hashes[0], hashes[1])
		}
	}
}

// Each digest here is the start of the one that release 1 computed.
func TestDigestsAreThoseOfRelease1OnAnyTable(t *testing.T) {
	tables := []*schema.Table{nil, {Dialect: schema.MySQL, Name: "orders"}, tableOf(schema.MySQL,
		"id", "int", "code", "text", "flag", "bool", "order", "int", "mod", "int", "seen", "timestamp", "due", "date")}
	for input, want := range map[string]string{
		`code IN (007, 7, +8, 1E3) OR ID = '5'`:                                                      "b7d94065802b7e84",
		`(id, code) > (1, 'a') AND NOT t.flag IS TRUE`:                                               "058a876e25c55de4",
		`"order" BETWEEN .5 AND 2 OR seen = TIMESTAMP '2026-03-01 10:00' OR due = DATE '2026-03-01'`: "2d7e116a3df1f360",
		`seen > '2026-03-01 10:00+02'`:                                                               "a29feb8e531d5aff",

		`{"keys": {"columns": ["id"], "values": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}}`: "0445affcdc094101",
		`{"keys": {"columns": ["order", "code"],
			"values": [[1, 1e3], [1, 1.0e3], [2, "x"], [null, "x"]]}}`: "95542c05b7513ec6",
		`{"keys": {"columns": ["mod", "flag"], "values": [["1", "t"]]}}`:                             "0432b8db54212298",
		`{"range": {"column": "id", "from": 0.5, "to": 1e3, "step": 100}}`:                           "6a8d2498e16c91c2",
		`{"range": {"column": "due", "last": "1d", "align": "day", "timeZone": "America/New_York"}}`: "af5ede5aa3b54a96",
		`{"range": {"column": "seen", "from": "2026-11-01T05:30Z",
			"to": "2026-11-01T06:15Z", "timeZone": "America/New_York"}}`: "2755bc54596c33ea",
	} {
		for _, table := range tables {
			if got := compile(t, request(t, table, input)).Digest; !strings.HasPrefix(got, want) {
				t.Errorf("%s on %v: got %s, want %s", input, table, got, want)
			}
		}
	}
}

func TestDigestsAreEqualExactlyForTheSameRows(t *testing.T) {
	owner := map[string]int{}
	for i, same := range [][]string{
		{
			`{"where": "id IN (10001, 10002, 10003, 10004, 10005, 10006)"}`,
			`{"where": "(id=10006) or id in(10005,10004,10003,10002,10001,10001)"}`,
			`{"keys": {"columns": ["id"], "values": [[10006], [10001], [10002], [10003], [10004], [10005], [10006]]}}`,
		},
		{
			`{"where": "(a, b) IN ((1, 2), (1, 3), (2, 3))"}`,
			`{"keys": {"columns": ["b", "a"], "values": [[3, 2], [3, 1], [2, 1], [3, 2]]}}`,
		},
		{
			`{"range": {"column": "id", "from": 10001, "to": 10006}}`,
			`{"range": {"column": "id", "from": 10001, "to": 10006, "step": 2}}`,
			`{"where": "id < 10006 AND id >= 10001"}`,
		},
		{`{"where": "id BETWEEN 10001 AND 10006"}`},
		{`{"where": "id = 7"}`, `{"where": "id IN (007)"}`},
		{`{"where": "id = '7'"}`},
		{`{"where": "id = '007'"}`},
		{`{"where": "\"id\" = 7"}`},
	} {
		first := compile(t, message(t, same[0])).Digest
		if other, taken := owner[first]; taken {
			t.Errorf("groups %d and %d share a digest", other, i)
		}
		owner[first] = i
		for _, data := range same[1:] {
			if compile(t, message(t, data)).Digest != first {
				t.Errorf("%s differs from %s", data, same[0])
			}
		}
	}
}

func TestColumnsAreEqualForTheSameSet(t *testing.T) {
	keys := compile(t, message(t, `{"keys": {"columns": ["b", "a"], "values": [[1, 2]]}}`)).Columns
	if keys != compile(t, where("a > 1 OR b = 2 OR a IS NULL")).Columns || keys == compile(t, where("a = 2")).Columns {
		t.Error("Columns does not follow the set of columns")
	}
}

func TestTheDeepestFilterKeepsItsFingerprint(t *testing.T) {
	condition := "z = 1 OR y = 1 AND x BETWEEN 1 AND 2"
	for i := range events.MaxNesting {
		condition = fmt.Sprintf("a%d = 1 OR b%[1]d = 1 AND (%s)", i, condition)
	}
	merged := merge(t, partsOf(t, where(condition))[0], "q = 1")
	if Fingerprint(merged) != Fingerprint("(( "+strings.ToLower(merged)+" ))") {
		t.Error("an echo has another fingerprint")
	}
}

func TestSpellingsAreEqualUnlessAColumnCouldTellThemApart(t *testing.T) {
	for _, groups := range [][][]string{
		{
			{`{"where": "id IN (7, 8)"}`, `{"where": "id = 8 or id = 7"}`, `{"keys": {"columns": ["id"], "values": [8, 7]}}`},
			{`{"where": "id IN (007, 8)"}`, `{"where": "id = 8 OR 007 = id"}`},
			{`{"where": "id IN (7, 008)"}`},
			{`{"where": "id IN (7, 007, 8)"}`},
		},
		{
			{`{"keys": {"columns": ["n"], "values": [[1e3]]}}`, `{"where": "n = 1e3"}`},
			{`{"keys": {"columns": ["n"], "values": [[1.0e3]]}}`},
		},
		{
			{`{"where": "t >= '2026-01-01T00:00:00' AND t < '2026-01-02T00:00:00'"}`},
			{
				`{"range": {"column": "t", "from": "2026-01-01", "to": "2026-01-02"}}`,
				`{"range": {"column": "t", "from": "2026-01-01T01:00+01", "to": "2026-01-02T00:00Z", "step": "1h", "timeZone": ` +
					`"UTC"}}`,
			},
			{`{"range": {"column": "t", "from": "2026-01-01", "to": "2026-01-02", "timeZone": "Asia/Tokyo"}}`},
		},
	} {
		digest, owner := compile(t, message(t, groups[0][0])).Digest, map[string]int{}
		for i, same := range groups {
			for _, data := range same {
				plan := compile(t, message(t, data))
				if other, taken := owner[plan.Literals]; plan.Digest != digest || taken && other != i {
					t.Errorf("%s has another digest, or the spelling of another group", data)
				}
				owner[plan.Literals] = i
			}
		}
		if len(owner) != len(groups) {
			t.Errorf("%s: got %d spellings, want %d", groups[0][0], len(owner), len(groups))
		}
	}
}
