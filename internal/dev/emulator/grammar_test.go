package emulator_test

import (
	"strings"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func list(items int) string { return "id IN (" + strings.Repeat("1,", items-1) + "1)" }

func TestDocumentedGrammarIsAccepted(t *testing.T) {
	f := setUp(t, emulator.Config{})
	for _, filter := range []string{
		"id = 1", "id!=-1.5", "id < 1.2e3 OR id <= 2 AND (id > 3 OR id >= 4)", "note = 'O''Brien'", "note = ''",
		"id IN (1, 'a', TRUE, FALSE)", "id NOT IN (1)", "note IS NULL", "note IS NOT NULL", list(1000),
		`t.id = 1`, `orders.id = 1`, `"public"."orders"."id" = 1`, "\n id\t= 1\r\n",
	} {
		if err := f.start(filter); err != nil {
			t.Errorf("%.60q: %v", filter, err)
		}
	}
}

func TestEverythingElseIsRefusedAndStartsNothing(t *testing.T) {
	f := setUp(t, emulator.Config{})
	for _, filter := range []string{
		"id BETWEEN 1 AND 2", "note LIKE 'a%'", "CASE WHEN id = 1 THEN 1 END = 1", "id = note", `id = "note"`, "id", "TRUE",
		"1 = id", "1 = 1", "lower(note) = 'a'", "id = 1 + 1", "id = 1-1", "id = '1'::int", "id IN (SELECT 1)", "id IN ()",
		"id IN (1,)", "id = NULL", "note = DATE '2026-01-01'", "note = X'00'", "id = 1 -- why", "id = 1 /* why */", "id = 1;",
		"WHERE id = 1", "(id = 1", "id = 1)", "id = 1 AND", "id = 1AND id = 2", "note = 'open",
		"note = 'a\x00'", "`id` = 1", `"" = 1`,
		"id IS TRUE", "id NOT = 1", "a.public.orders.id = 1", "other.id = 1", "missing = 1",
		`"missing" = 'missing'`, list(1001),
		strings.Repeat("(", 1000) + "id = 1" + strings.Repeat(")", 1000),
	} {
		if got := code(f.start(filter)); got != codes.InvalidArgument {
			t.Errorf("%.60q: %v, want InvalidArgument", filter, got)
		}
	}
	equal(t, "jobs", len(f.Jobs()), 0)
}

func TestEachGrammarUnknownHasTwoSides(t *testing.T) {
	for filter, other := range map[string]emulator.Unknowns{
		"id <> 1":            {AcceptAngleBrackets: true},
		"NOT (id = 1)":       {AcceptPrefixNot: true},
		"id = 1 and id = 2":  {AcceptLowerCase: true},
		"id = true":          {AcceptLowerCase: true},
		"t.id = 1":           {NoAlias: true},
		"orders.id = 1":      {NoTableName: true},
		`"missing" = 1`:      {QuotesMakeStrings: true},
		`orders."id" = 1`:    {QuotesMakeStrings: true},
		"note = 'O''Brien'":  {NoDoubledQuotes: true},
		`note = 'O\'Brien'`:  {Backslash: emulator.BackslashEscapes},
		`note = 'C:\'`:       {Backslash: emulator.BackslashEscapes},
		"note = 'very long'": {MaxFilterBytes: 17},
		"missing = 1":        {UnknownColumnFailsJob: true},
	} {
		usual, changed := setUp(t, emulator.Config{}).start(filter), setUp(t, emulator.Config{Unknowns: other}).start(filter)
		if (usual == nil) == (changed == nil) {
			t.Errorf("%q: %v by default, and %v with the switch", filter, usual, changed)
		}
	}
}

func TestBackslashEscapesOnMySQLUnlessToldOtherwise(t *testing.T) {
	config := emulator.Config{Streams: []emulator.Stream{{
		ID: "shop", Database: emulator.MySQL, Tables: emulator.Tables("public.orders"),
	}}}
	equal(t, "by default", code(setUp(t, config).start(`note = 'C:\'`)), codes.InvalidArgument)
	config.Unknowns.Backslash = emulator.BackslashIsText
	equal(t, "as text", code(setUp(t, config).start(`note = 'C:\'`)), codes.OK)
}

func TestUnknownColumnCanFailTheJobButBadSyntaxIsStillRefused(t *testing.T) {
	f := setUp(t, emulator.Config{Unknowns: emulator.Unknowns{UnknownColumnFailsJob: true}})
	equal(t, "bad syntax", code(f.start("missing = ")), codes.InvalidArgument)
	must(t, f.start(`"missing" != 'x'`))
	job := f.read()
	equal(t, "state", job.GetState(), pb.BackfillJob_FAILED)
	equal(t, "error", job.GetErrors()[0].GetMessage(), `unknown column "missing"`)
}

func TestEchoCanBeReformatted(t *testing.T) {
	const filter = "t.id IN (1,2)  AND note='a  b'"
	for reformat, want := range map[bool]string{false: filter, true: "( t.id IN ( 1 , 2 ) AND note = 'a  b' )"} {
		f := setUp(t, emulator.Config{Unknowns: emulator.Unknowns{ReformatEcho: reformat}})
		must(t, f.start(filter))
		equal(t, "echo", f.read().GetEventFilter().GetSqlWhereClause(), want)
		equal(t, "filter in the history", f.orders.Job().Filter, filter)
	}
}
