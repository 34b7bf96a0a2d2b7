package compare_test

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/backfiller/backfiller/internal/compare"
)

func TestTheDesignPageDrawsExactlyTheTransitions(t *testing.T) {
	page, err := os.ReadFile("../../docs/design.md")
	if err != nil {
		t.Fatal(err)
	}
	diagram := regexp.MustCompile("(?s)opening -->.*?```").FindString(string(page))
	drawn := regexp.MustCompile(`\w+ --> \w+`).FindAllString(diagram, -1)
	var want []string
	for from, all := range compare.Transitions {
		for _, to := range all {
			want = append(want, string(from+" --> "+to))
		}
	}
	slices.Sort(drawn)
	slices.Sort(want)
	if !slices.Equal(drawn, want) {
		t.Errorf("the page has %q, and the code %q", drawn, want)
	}
}
