package compare_test

import (
	"cmp"
	"errors"
	"os"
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
		"changed":                         {"", "a", "b", "1 changed status"},
		"missing":                         {"", "a", absent, "1 missing"},
		"extra":                           {"", absent, "a", "1 extra"},
		"NULL in the copy":                {"", "a", null, "1 changed status"},
		"a late update":                   {"", "b", "a b", ""},
		"a late insert":                   {"", "a", absent + " a", ""},
		"a late delete":                   {"", absent, "a " + absent, ""},
		"the copy is one write behind":    {"", "b c", "a b", ""},
		"the copy is ahead of the scan":   {"", "a b", "b", ""},
		"the copy catches up slowly":      {"", "c", "a b c", ""},
		"the copy is far behind":          {"", "d", "a b c", "undecided"},
		"the copy moves to a wrong value": {"", "a", "b c", "1 changed status"},
		"written once, and never copied":  {"", "a b", "c", "1 changed status"},
		"hot on both sides":               {"", "d f h", "c e g", "changing"},
		"hot, with a dead copy":           {"", "b c d", "a", "undecided"},
		"written back to what it was":     {"", "a b/a b/a", "b", "undecided"},
		"deleted during the run":          {"", "a " + absent, "b", "undecided"},
		"has left the condition":          {inCondition, "shut", "open shut", ""},
		"has left it in the source only":  {inCondition, "shut", "open", "1 changed status"},
		"is outside it in the copy":       {inCondition, "open", "shut", "1 changed status"},
		"missing under a condition":       {inCondition, "open", absent, "1 missing"},
		"extra under a condition":         {inCondition, absent, "open", "1 extra"},
		"wrong outside the condition":     {inCondition, "shut", "lost", ""},
	} {
		t.Run(name, func(t *testing.T) {
			source, copied := newFake(map[int]string{2: "open"}), newFake(map[int]string{2: "open"})
			write := func(step int) func() {
				return func() {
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
			comparison := scanned(t, source, copied, compare.Options{Where: c.where})
			settle(t, comparison, write(1), write(2))
			counts := comparison.Counts()
			got := described(t, comparison.Wrong()) + strings.Repeat("changing", int(counts.Changing)) + strings.Repeat("undecided", int(counts.Undecided))
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestRepairedRowsAreComparedAgain(t *testing.T) {
	source := newFake(map[int]string{1: "a", 2: "a", 3: "a", 4: "a", 10: ""})
	copied := newFake(map[int]string{1: "b", 3: "b", 4: "a", 5: "a", 10: null})
	c := scanned(t, source, copied, compare.Options{})
	settle(t, c)
	if got, want := described(t, c.Wrong()), "1 changed status, 2 missing, 3 changed status, 5 extra, 10 changed status"; got != want {
		t.Errorf("found %q, want %q", got, want)
	}
	if err := c.Reopen(t.Context()); err != nil {
		t.Fatal(err)
	}
	settle(t, c, func() { copied.set(1, "a"); copied.set(2, "a"); copied.set(10, "") })
	if got, want := described(t, c.Wrong())+"; "+described(t, c.Repaired()), "3 changed status, 5 extra; 1 changed status, 2 missing, 10 changed status"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := c.Counts(), (compare.Counts{Rows: 5, Changed: 1, Extra: 1, Repaired: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, want := c.Columns(), []compare.ColumnCount{{Column: "status", Rows: 1}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestFindingsOutlastAFailedRecheck(t *testing.T) {
	copied := newFake(map[int]string{1: "b", 5: "a"})
	c := scanned(t, filled(1, 2, "a"), copied, compare.Options{})
	settle(t, c)
	copied.set(1, "a")
	if err := cmp.Or(c.Reopen(t.Context()), c.Recheck(t.Context())); err != nil || c.Counts().Repaired != 1 {
		t.Fatal(err, c.Counts())
	}
	c.Revert()
	if got, want := described(t, c.Wrong())+described(t, c.Repaired()), "1 changed status, 2 missing, 5 extra"; got != want || c.Suspects() > 0 {
		t.Errorf("got %q and %d suspects, want %q", got, c.Suspects(), want)
	}
	if got, want := c.Counts(), (compare.Counts{Rows: 2, Changed: 1, Missing: 1, Extra: 1}); got != want || len(c.Columns()) != 1 {
		t.Errorf("got %+v and %+v, want %+v", got, c.Columns(), want)
	}
}

func TestARowThatTheSourceGainsIsNoLongerExtra(t *testing.T) {
	source := filled(1, 1, "a")
	source.whole = true
	c := scanned(t, source, filled(1, 3, "b"), compare.Options{})
	settle(t, c)
	source.set(2, "c")
	if err := c.ConfirmExtra(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got, want := described(t, c.Wrong()), "1 changed status, 3 extra"; got != want || c.Counts() != (compare.Counts{Rows: 1, Changed: 1, Extra: 1, Undecided: 1}) {
		t.Errorf("got %q and %+v, want %q", got, c.Counts(), want)
	}
}

func filled(from, rows int, status string) *fake {
	f := newFake(map[int]string{})
	for id := range rows {
		f.set(from+id, status)
	}
	return f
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
		"another spelling": {1000, filled(0, 1000, "A"), 1000, "status"},
		"too few to say":   {999, filled(0, 999, "A"), 999, ""},
		"only half":        {1000, halfRight, 500, ""},
		"a new column":     {1000, filled(0, 1000, null), 1000, ""},
		"an empty copy":    {1000, filled(0, 0, ""), 1000, ""},
		"other keys":       {1000, filled(5000, 1000, "a"), 2000, "id"},
	} {
		t.Run(name, func(t *testing.T) {
			c.copied.whole = true
			comparison := scanned(t, filled(0, c.rows, "a"), c.copied, compare.Options{Memory: 2000})
			settle(t, comparison)
			if got, wrong := strings.Join(comparison.Representation(), ","), comparison.Counts().Wrong(); got != c.want || wrong != c.wrong {
				t.Errorf("got %q and %d wrong rows, want %q and %d", got, wrong, c.want, c.wrong)
			}
		})
	}
}

func TestAKeyMustTellRowsApart(t *testing.T) {
	for want, row := range map[string][][]byte{"the copy has several rows with the key [1]": {[]byte("1.0"), []byte("a")}, "NULL": {nil, []byte("a")}} {
		copied := filled(0, 3, "a")
		copied.also = append(copied.also, row)
		c, err := compare.New(filled(0, 3, "a"), copied, compare.Options{Dir: t.TempDir()})
		if err == nil {
			err = c.Scan(t.Context())
		}
		if !errors.Is(err, compare.ErrBadKey) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestValuesReachTheDiskOnlyOnRequest(t *testing.T) {
	secret := "secret" + strings.Repeat("é", 1000)
	for _, keep := range []bool{false, true} {
		o := compare.Options{Dir: t.TempDir(), KeepValues: keep}
		c, err := compare.New(filled(1, 1, secret), filled(1, 1, null), o)
		if err == nil {
			err = c.Scan(t.Context())
		}
		settle(t, c)
		files, listErr := os.ReadDir(o.Dir)
		if err != nil || listErr != nil || len(files) != 1 {
			t.Fatal(err, listErr, files)
		}
		if data, err := os.ReadFile(o.Dir + "/" + files[0].Name()); err != nil || strings.Contains(string(data), "secret") != keep {
			t.Errorf("with KeepValues %v, the file has %q: %v", keep, data, err)
		}
		for row := range c.Wrong() {
			if want := (compare.Difference{Column: "status", Source: events.Text(secret[:1000] + "…")}); keep && row.Differences[0] != want {
				t.Errorf("got %+v", row)
			}
		}
	}
}
