package compare_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
)

func TestARowIsJudgedByItsHistory(t *testing.T) {
	const inCondition = "status = 'open'"
	// Each history has a side's row at the scan, and then what is written to it during each time to
	// settle. A dash is no write, and a slash parts two writes.
	for name, c := range map[string]struct{ where, source, copied, want string }{
		"changed":                                 {"", "a", "b", "1 changed status"},
		"missing":                                 {"", "a", absent, "1 missing"},
		"extra":                                   {"", absent, "a", "1 extra"},
		"NULL in the copy":                        {"", "a", null, "1 changed status"},
		"a late update":                           {"", "b", "a b", ""},
		"a late insert":                           {"", "a", absent + " a", ""},
		"a late delete":                           {"", absent, "a " + absent, ""},
		"the copy is one write behind":            {"", "b c", "a b", ""},
		"the copy is ahead of the scan":           {"", "a b", "b", ""},
		"the copy catches up slowly":              {"", "c", "a b c", ""},
		"the copy is far behind":                  {"", "d", "a b c", "undecided"},
		"the copy moves to a wrong value":         {"", "a", "b c", "1 changed status"},
		"written once, and never copied":          {"", "a b", "c", "1 changed status"},
		"hot on both sides":                       {"", "d f h", "c e g", "changing"},
		"hot, with a dead copy":                   {"", "b c d", "a", "undecided"},
		"written, but never to what the copy has": {"", "a a a", "b", "1 changed status"},
		"deleted during the run":                  {"", "a " + absent, "b", "undecided"},
		"busy, and always copied wrongly":         {"", "a,x b,x c,x", "a,y b,y c,y", "1 changed email"},
		"busy, and wrong only at last":            {"", "b,x d,x f,x", "a,x c,x e,y", "undecided"},
		"busy, and gone from the copy":            {"", "b c d", "a " + absent, "1 missing"},
		"extra, and then inserted again":          {"", absent + " - a", "a - a", ""},
		"extra, and then at the source":           {"", absent + " - b", "a", "undecided"},
		"has left the condition":                  {inCondition, "shut", "open shut", ""},
		"has left it in the source only":          {inCondition, "shut", "open", "1 changed status"},
		"is outside it in the copy":               {inCondition, "open", "shut", "1 changed status"},
		"missing under a condition":               {inCondition, "open", absent, "1 missing"},
		"extra under a condition":                 {inCondition, absent, "open", "1 extra"},
		"wrong outside the condition":             {inCondition, "shut", "lost", ""},
	} {
		t.Run(name, func(t *testing.T) {
			source, copied := filled(2, 2, "open"), filled(2, 2, "open")
			// Row 3 is busy and late in the first wait, so that there is a second.
			busy := [][2]string{{"open,2", "open,1"}, {"open,4", "open,3"}, {"open,4", "open,4"}}
			write := func(step int) func() {
				return func() {
					source.set(3, busy[step][0])
					copied.set(3, busy[step][1])
					for side, history := range map[*fake]string{source: c.source, copied: c.copied} {
						for status := range strings.SplitSeq(append(strings.Fields(history), "-", "-")[step], "/") {
							if status != "-" {
								side.set(1, status)
							}
						}
					}
				}
			}
			write(0)()
			comparison := start(t, source, copied, compare.Options{Where: c.where})
			counts := comparison.finish(write(1), write(2))
			got := described(t, comparison.Wrong()) + strings.Repeat("changing", int(counts.Changing)) +
				strings.Repeat("undecided", int(counts.Undecided))
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

var repairing = compare.Options{Rules: compare.Rules{Repair: true, MaxPercent: 10}}

func nothing() {}

func TestATableInWhichEveryRowKeepsChangingHasNoVerdict(t *testing.T) {
	source, copied := filled(1, 1, "b"), filled(1, 1, "a")
	write := func(inSource, inCopy string) func() {
		return func() {
			source.set(1, inSource)
			copied.set(1, inCopy)
		}
	}
	got := start(t, source, copied, compare.Options{}).finish(write("d", "c"), write("f", "e"))
	if got.Result != events.VerdictUnknown || got.Reason != events.ComparisonRowsUndecided || got.Changing != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestRepairedRowsAreComparedAgain(t *testing.T) {
	source := newFake(map[int]string{1: "a", 2: "a", 3: "a", 4: "a", 10: ""})
	copied := newFake(map[int]string{1: "b", 3: "b", 4: "a", 5: "a", 10: null})
	c := start(t, source, copied, repairing)
	result := c.finish(nothing, func() {
		copied.set(1, "a")
		copied.set(2, "a")
		copied.set(10, "")
	})
	got := strings.Join(c.sent, " ") + "; " + described(t, c.Wrong()) + "; " + described(t, c.Repaired())
	if want := "1 2 3 10; 3 changed status, 5 extra; 1 changed status, 2 missing, 10 changed status"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if want := (events.RowCounts{Rows: 5, Changed: 1, Extra: 1, Repaired: 3}); result.RowCounts != want {
		t.Errorf("got %+v, want %+v", result.RowCounts, want)
	}
	if want := []events.ColumnCount{{Column: "status", Rows: 1}}; !slices.Equal(result.Columns, want) {
		t.Errorf("got %+v, want %+v", result.Columns, want)
	}
}

func TestTheLimitOnRepairsHasAFloor(t *testing.T) {
	for _, c := range []struct{ rows, wrong, sent int }{{5, 1, 1}, {10, 10, 10}, {50, 11, 0},
		{200, 20, 20}, {200, 21, 0}} {
		comparison := start(t, filled(0, c.rows, "a"), filled(c.wrong, c.rows-c.wrong, "a"), repairing)
		result := comparison.finish()
		if len(comparison.sent) != c.sent || (c.sent == 0) != (len(result.NotRepaired) == 1) {
			t.Errorf("%+v: sent %d, and left alone for %v", c, len(comparison.sent), result.NotRepaired)
		}
	}
}

func TestFindingsOutlastAFailedRecheck(t *testing.T) {
	copied := newFake(map[int]string{1: "b", 5: "a"})
	c := start(t, filled(1, 2, "a"), copied, repairing)
	result := c.finish(nothing, func() { copied.err = errors.New("the copy is gone") })
	if got, want := described(t, c.Wrong())+described(t, c.Repaired()),
		"1 changed status, 2 missing, 5 extra"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	want := events.RowCounts{Rows: 2, Changed: 1, Missing: 1, Extra: 1}
	if result.RowCounts != want || result.Unconfirmed != 2 || result.Reason != events.ComparisonReadFailed ||
		result.DeleteUpTo != nil {
		t.Errorf("got %+v", result)
	}
}

func TestARowThatTheSourceGainsIsNoLongerExtra(t *testing.T) {
	source := filled(1, 1, "a")
	source.whole = true
	c := start(t, source, filled(1, 3, "b"), repairing)
	result := c.finish(nothing, func() { source.set(2, "c") })
	if got, want := described(t, c.Wrong()), "1 changed status, 2 changed status, 3 extra"; got != want ||
		result.Extra != 1 {
		t.Errorf("got %q and %+v, want %q", got, result.RowCounts, want)
	}
}

func TestWhatDiffersEverywhereIsProbablyRepresentation(t *testing.T) {
	halfRight := filled(0, 1000, "A")
	for id := range 500 {
		halfRight.set(id, "a")
	}
	for name, c := range map[string]struct {
		rows   int
		copied *fake
		wrong  int64
		want   string
	}{
		"another form":   {1000, filled(0, 1000, "A"), 1000, "status"},
		"too few to say": {999, filled(0, 999, "A"), 999, ""},
		"only half":      {1000, halfRight, 500, ""},
		"a new column":   {1000, filled(0, 1000, null), 1000, ""},
		"an empty copy":  {1000, filled(0, 0, ""), 1000, ""},
		"other keys":     {1000, filled(5000, 1000, "a"), 2000, "id"},
	} {
		t.Run(name, func(t *testing.T) {
			c.copied.whole = true
			result := start(t, filled(0, c.rows, "a"), c.copied, compare.Options{Memory: 2000}).finish()
			if got := strings.Join(result.Representation, ","); got != c.want || result.Wrong() != c.wrong {
				t.Errorf("got %q and %d wrong rows, want %q and %d", got, result.Wrong(), c.want, c.wrong)
			}
		})
	}
}

func TestAKeyMustTellRowsApart(t *testing.T) {
	copied := filled(0, 3, "a")
	copied.also = [][][]byte{{[]byte("1.0"), []byte("a"), nil}}
	c := start(t, filled(0, 3, "a"), copied, compare.Options{})
	result := c.finish()
	if result.Reason != events.ComparisonNoKey || strings.Contains(result.Message, "[1]") {
		t.Errorf("got %+v", result)
	}
	if want := []string{"the copy has several rows with the key [1]"}; !slices.Equal(c.warnings, want) {
		t.Errorf("got %q, want %q", c.warnings, want)
	}
}

func TestAFewRowsMayHaveANullKey(t *testing.T) {
	nullKeyed := func(status string, rows int) [][][]byte {
		return slices.Repeat([][][]byte{{nil, []byte(status), nil}}, rows)
	}
	for _, c := range []struct {
		source, copied [][][]byte
		undecided      int64
		want           events.ComparisonReason
	}{
		{nullKeyed("a", 2), nullKeyed("a", 2), 0, ""},
		{nullKeyed("a", 2), nullKeyed("a", 1), 1, events.ComparisonRowsUndecided},
		{nullKeyed("a", 1), nullKeyed("b", 1), 1, events.ComparisonRowsUndecided},
		{nullKeyed("a", compare.MaxNullKeys+1), nil, 0, events.ComparisonNoKey},
	} {
		source, copied := filled(0, 3, "a"), filled(0, 3, "a")
		source.also, copied.also = c.source, c.copied
		if got := start(t, source, copied, compare.Options{}).finish(); got.Reason != c.want || got.Undecided != c.undecided {
			t.Errorf("%d and %d such rows give %+v", len(c.source), len(c.copied), got)
		}
	}
}

func TestValuesAreKeptOnlyOnRequest(t *testing.T) {
	secret := "secret" + strings.Repeat("é", 1000)
	for _, keep := range []bool{false, true} {
		c := start(t, filled(1, 1, secret), filled(1, 1, null), compare.Options{KeepValues: keep})
		c.finish()
		var saved bytes.Buffer
		if err := c.Save(&saved); err != nil {
			t.Fatal(err)
		}
		if bytes.Contains(saved.Bytes(), []byte("secret")) != keep {
			t.Errorf("with KeepValues %v, it saves %q", keep, &saved)
		}
		for row := range c.Wrong() {
			if want := (compare.Difference{Column: "status", Source: events.Text(secret[:1000] + "…")}); keep &&
				row.Differences[0] != want {
				t.Errorf("got %+v", row)
			}
		}
	}
}
