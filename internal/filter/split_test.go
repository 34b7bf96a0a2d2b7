package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
)

var number = regexp.MustCompile(`\b\d+\b`)

func numbersIn(filters ...string) []string {
	return slices.Sorted(slices.Values(number.FindAllString(strings.Join(filters, " "), -1)))
}

func TestABigRequestSplitsIntoFullPartsThatCarryTheRest(t *testing.T) {
	const n, rest = 2400, "note = 'x'"
	want := numbersIn(series(n, "%d", " "))
	for name, spec := range map[string]Spec{
		"keys":     {Where: rest, Keys: scatteredKeys(n)},
		"IN":       {Where: rest + " AND id IN (" + series(n, "%d", ",") + ")"},
		"OR":       {Where: rest + " AND (" + series(n, "id = %d", " OR ") + ")"},
		"tuple IN": {Where: rest + " AND (t, id) IN (" + series(n, "('a', %d)", ",") + ")"},
		"nested":   {Where: "(" + rest + " AND id IN (" + series(n, "%d", ",") + ")) OR (" + rest + " AND y IS NULL)"},
	} {
		spec.MaxBytes = 4000
		parts := partsOf(t, spec)
		if !slices.Equal(numbersIn(parts...), want) {
			t.Errorf("%s: the parts do not hold each key once", name)
		}
		if len(parts) != 7 || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(part, rest) }) {
			t.Errorf("%s: got %d parts, want 7 that each hold %q", name, len(parts), rest)
		}
	}
}

func TestASharedConditionIsStoredOnce(t *testing.T) {
	spec := message(t, `{"where": "a = 1 OR b = 2", "range": {"column": "n", "from": 0, "to": 100, "step": 1}}`)
	spec.Keys, spec.MaxBytes = scatteredKeys(1000), 4096
	if plan := compile(t, spec); !slices.Equal(plan.Shape, Shape{1, 3, 100}) || !plan.Stepped {
		t.Errorf("got shape %v, stepped %t", plan.Shape, plan.Stepped)
	}
}

func TestAFilterOfExactlyTheLimitIsOnePart(t *testing.T) {
	for _, n := range []int{100, 1000, 1001, 2002} {
		spec := where("x > 0 AND id IN (" + series(n, "%d", ",") + ")")
		spec.MaxBytes = len(partsOf(t, spec)[0])
		exact := len(partsOf(t, spec))
		spec.MaxBytes--
		if over := len(partsOf(t, spec)); exact != 1 || over != 2 {
			t.Errorf("%d items: got %d and %d parts, want 1 and 2", n, exact, over)
		}
	}
}

func TestWhatIsPastALimitIsRefused(t *testing.T) {
	long := strings.Repeat("x", maxNameRunes)
	list := "IN (" + series(5000, "%d", ",") + ")"
	small := func(spec Spec) Spec { spec.MaxBytes = 256; return spec }
	for name, test := range map[string]struct {
		spec Spec
		want string
	}{
		"NOT IN":    {where("a NOT " + list), "a part would need"},
		"one value": {small(where("a = '" + long + long + "'")), "a part would need"},
		"beside a step": {
			small(message(t, `{"where": "`+long+` = 1", "range": {"column": "`+long[:70]+`", "from": 0, "to": 2, "step": 1}}`)),
			"a part would need",
		},
		"keys":          {Spec{Keys: scatteredKeys(events.MaxKeys + 1), MaxBytes: defaultBytes}, "100000 keys"},
		"IN":            {where("a IN (" + strings.Repeat("1,", events.MaxKeys) + "1)"), "100000 items"},
		"product":       {small(where("a " + list + " AND b " + list)), "10000 parts"},
		"inner product": {small(where("c = 1 OR a " + list + " AND b " + list)), "10000 parts"},
		"number steps":  {message(t, `{"range": {"column": "a", "from": 0, "to": 1e90, "step": 1}}`), "10000 parts"},
		"time steps":    {message(t, `{"range": {"column": "a", "last": "9999d", "step": "1ms"}}`), "10000 parts"},
		"steps by keys": {
			small(message(t, `{"where": "b `+list+`", "range": {"column": "a", "from": 0, "to": 100, "step": 1}}`)),
			"10000 parts",
		},
		"repeated text": {where("c = 1 OR a = '" + strings.Repeat("x", 32_700) + "' AND b " + list), "24 MiB"},
		"parentheses":   {where(strings.Repeat("(", 65) + "a = 1" + strings.Repeat(")", 65)), "64 levels"},
		"NOTs":          {where(strings.Repeat("NOT ", 1<<19) + "a = 1"), "64 levels"},
		"name":          {where(long + "x = 1"), "128 characters"},
		"tuple":         {where("(" + strings.Repeat("a,", 40) + "a) IN (1)"), "32 items"},
		"digits":        {where("a = " + strings.Repeat("9", 101)), "100 characters"},
		"exponent":      {where("a = 1e999999999999999999999"), "exponent"},
		"bound":         {message(t, `{"range": {"column": "a", "from": 0, "to": 1e300}}`), "100 characters"},
	} {
		if err := refusal(t, test.spec); err.Reason != events.ReasonLimitExceeded ||
			!strings.Contains(err.Message, test.want) {
			t.Errorf("%s: got %s %q, want %q", name, err.Reason, err, test.want)
		}
	}
}

func TestWhatIsAtALimitIsAccepted(t *testing.T) {
	compile(t, Spec{Keys: scatteredKeys(events.MaxKeys), MaxBytes: defaultBytes})
	if plan := compile(t,
		message(t, `{"range": {"column": "a", "from": 0, "to": 10000, "step": 1}}`)); plan.Shape.Parts() != events.MaxParts {
		t.Errorf("got %d parts", plan.Shape.Parts())
	}
}

func merge(t testing.TB, filters ...string) string {
	t.Helper()
	merged, err := Merge(filters)
	if err != nil {
		t.Fatalf("%.200q: %v", filters, err)
	}
	checkGrammar(t, merged)
	if bound := len(strings.Join(filters, "")) + len(filters)*MergeOverhead; len(merged) > bound {
		t.Fatalf("%.200q: merged to %d bytes, over %d", filters, len(merged), bound)
	}
	return merged
}

// halve returns two halves or none, and checks what must hold for them.
func halve(t testing.TB, filter string) []string {
	t.Helper()
	a, b, ok := Halve(filter)
	if !ok {
		return nil
	}
	checkGrammar(t, a)
	checkGrammar(t, b)
	if 4*max(len(a), len(b)) > 3*len(filter) {
		t.Fatalf("%.200q: halves of %d and %d bytes", filter, len(a), len(b))
	}
	return []string{a, b}
}

func TestMergeFoldsEqualitiesIntoBoundedLists(t *testing.T) {
	var filters []string
	for i := range 2500 {
		filters = append(filters, fmt.Sprint("id = ", i))
	}
	merged := merge(t, filters...)
	if strings.Count(merged, " IN (") != 3 || !slices.Equal(numbersIn(merged), numbersIn(filters...)) {
		t.Errorf("got %.100q, want three lists of every key", merged)
	}
}

func TestMergeKeepsAUnionThatIsAlwaysTrue(t *testing.T) {
	if got := merge(t, "x IS NULL", "x IS NOT NULL"); got != "x IS NULL OR x IS NOT NULL" {
		t.Errorf("got %q", got)
	}
}

func TestMergeLeavesOneFilterAlone(t *testing.T) {
	if got := merge(t, `b = 'x\' AND a = 1`); got != `b = 'x\' AND a = 1` {
		t.Errorf("got %q", got)
	}
}

func TestMergeNeverWidensWhatItCannotRead(t *testing.T) {
	for _, filters := range [][]string{nil, {""}, {"a = 1", " "}, {"a = 1", "1 = 1"}, {"a = 1", "b = 2) OR (c"}} {
		if got, err := Merge(filters); err == nil {
			t.Errorf("%q: got %q", filters, got)
		}
	}
}

func TestHalveFindsACutWhereThereIsOne(t *testing.T) {
	list := "IN (" + series(3000, "%d", ", ") + ")"
	for filter, want := range map[string]bool{
		"id IN (1, 2)":                                                  true,
		"a = 1 OR id " + list + " OR z = 1":                             true,
		"a = 1 AND id " + list:                                          true,
		"(a = 1 AND id " + list + ") OR z = 1":                          true,
		"a = 'xxxxxx' OR b = 'xxxxxxxxxxxxxxxxxxxxxxx' OR c = 'xxxxxx'": true,
		"id = 1":                             false,
		"id NOT " + list:                     false,
		"a NOT " + list + " AND b IN (1, 2)": false,
		"":                                   false,
	} {
		if got := halve(t, filter) != nil; got != want {
			t.Errorf("%.60q: got %t", filter, got)
		}
	}
}

func consecutiveKeys(n int) *events.Keys {
	return keysOf(n, func(i int) []events.Value { return []events.Value{events.Int(int64(i))} }, "id")
}

func TestKeysThatFitOnlyAsRangesWaitForTheirColumn(t *testing.T) {
	spec := message(t, `{"range": {"column": "n", "from": 0, "to": 1000, "step": 1}}`)
	spec.Keys = consecutiveKeys(events.MaxKeys)
	if plan := compile(t, spec); !plan.NeedsColumns || plan.Terms != nil || plan.Digest == "" {
		t.Errorf("got %d terms, NeedsColumns %t", len(plan.Terms), plan.NeedsColumns)
	}
}
