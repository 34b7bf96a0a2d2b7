package backfill_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/backfill"
)

// A scenario is a text file in testdata/scenarios. A line that begins with ">" is a step, and the
// indented lines below it are what follows: one paragraph for each decision that shows. All steps
// are about one table.
//
//	> request a b      delivers a request for one row under each ID
//	> deliver {…}      delivers any other message
//	> follow x/t       also shows the phases of a request that no message names
//	> wait 30s         lets time pass, and does what is then due, as a tick would
//	> answer …         answers the oldest call: see [player.answer]
//	> freeze starting  holds back the tasks that follow once the table next enters that phase
//	> thaw             carries those tasks out
//
// To add a scenario, write its steps, run the tests with -update, and read what was filled in.
var update = flag.Bool("update", false, "rewrite what follows each step of the scenarios")

func scenarios(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("testdata/scenarios/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scenario: %v", err)
	}
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(text)
	}
	return texts
}

func TestScenarios(t *testing.T) {
	for path, want := range scenarios(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got, err := play(t.Context(), want)
			switch {
			case err != nil:
				t.Fatalf("%v, after:\n%s", err, got)
			case *update:
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			case got != want:
				gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
				n := 0
				for n < min(len(gotLines), len(wantLines))-1 && gotLines[n] == wantLines[n] {
					n++
				}
				t.Errorf("%s:%d:\n got %s\nwant %s\nRun with -update to see the whole change in git.", path, n+1,
					gotLines[n], wantLines[n])
			}
		})
	}
}

// One decision can take several transitions, so the phases that the files show do not tell.
func TestTheScenariosTakeEveryTransition(t *testing.T) {
	all := scenarios(t)
	var untaken []string
	backfill.ForbidEachTransition(func(name string) {
		for _, text := range all {
			if _, err := play(t.Context(), text); err != nil && strings.Contains(err.Error(), "cannot go from") {
				return
			}
		}
		untaken = append(untaken, name)
	})
	slices.Sort(untaken)
	for _, name := range untaken {
		t.Errorf("no scenario takes %s: add one that does, or remove the transition", name)
	}
}
