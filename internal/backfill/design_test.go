package backfill

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"testing"
)

func arrows[Phase ~string](transitions map[Phase][]Phase, zero string) (all []string) {
	for from, next := range transitions {
		for _, to := range next {
			all = append(all, cmp.Or(string(from), zero)+" --> "+cmp.Or(string(to), zero))
		}
	}
	return all
}

func TestTheDesignPageDrawsExactlyTheTransitions(t *testing.T) {
	page, err := os.ReadFile("../../docs/design.md")
	if err != nil {
		t.Fatal(err)
	}
	diagrams := regexp.MustCompile("(?s)stateDiagram-v2.*?```").FindAllString(string(page), -1)
	for i, want := range [][]string{arrows(requestTransitions, "[*]"), arrows(tableTransitions, "idle")} {
		drawn := regexp.MustCompile(`\S+ --> \w+`).FindAllString(diagrams[i], -1)
		slices.Sort(drawn)
		slices.Sort(want)
		if !slices.Equal(drawn, want) {
			t.Errorf("diagram %d has %q, and the code %q", i+1, drawn, want)
		}
	}
}
