package filter

import (
	"errors"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

func FuzzWhere(f *testing.F) {
	for _, cases := range []map[string]string{lowered, refused} {
		for input := range cases {
			f.Add(input)
		}
	}
	for _, group := range typeCases {
		for input := range group.cases {
			f.Add(input)
		}
	}
	f.Add("a IN (" + series(30, "%d", ",") + ") AND (b, c) IN (" + series(9, "(%d, 'x')", ",") + ")")
	f.Fuzz(func(t *testing.T, input string) {
		Fingerprint(input)
		halve(t, input)
		// The input also picks a type, and is a value for it.
		group := typeCases[len(input)%len(typeCases)]
		spelt, _, _ := strings.Cut(group.types, "|")
		key := [][]events.Value{{events.Text(input)}}
		for _, table := range []*schema.Table{nil, tableOf(group.dialect),
			tableOf(group.dialect, "a", spelt, "b", spelt, "C", spelt, input, spelt)} {
			checkSpec(t, Spec{Table: table, Where: input})
			checkSpec(t, Spec{
				Table: table, Range: &events.Range{Column: "a", From: events.Text(input), To: events.Text("2027-01-01")},
			})
			checkSpec(t, Spec{Table: table, Keys: &events.Keys{Columns: []string{input}, Values: key}})
			checkSpec(t, Spec{Table: table, Keys: &events.Keys{Columns: []string{"a"}, Values: key}})
		}
	})
}

// checkSpec requires a refusal, or parts in the grammar that the package reads back as they were.
func checkSpec(t *testing.T, spec Spec) {
	t.Helper()
	spec.MaxBytes = 256
	plan, err := Compile(spec)
	if err != nil {
		if refused, ok := errors.AsType[*Error](err); !ok || refused.Field == "" || refused.Reason == "" ||
			strings.HasSuffix(refused.Message, ": ") {
			t.Fatalf("incomplete refusal %#v", err)
		}
		return
	}
	if plan.NeedsColumns || plan.Shape.Parts() > 100 {
		return
	}
	parts := partsOf(t, spec)
	if len(parts) == 1 && Fingerprint(parts[0]) != plan.Rows {
		t.Fatalf("%q is not read back as it was printed", parts[0])
	}
	merged := merge(t, parts...)
	if Fingerprint(merged) != Fingerprint("( "+merged+" )") {
		t.Fatalf("%q has no stable fingerprint", merged)
	}
	halve(t, merged)
}
