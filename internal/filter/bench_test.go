package filter

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
)

func BenchmarkKeys(b *testing.B) {
	id := func(i int) events.Value { return events.Int(scattered(i)) }
	tenant := func(i int) events.Value { return events.Text(fmt.Sprintf("tenant-%x", scattered(i))) }
	for _, shape := range []struct {
		name    string
		columns []string
		key     func(int) []events.Value
	}{
		{"integers", []string{"id"}, func(i int) []events.Value { return []events.Value{id(i)} }},
		{"strings", []string{"id"}, func(i int) []events.Value { return []events.Value{tenant(i)} }},
		{"composite", []string{"tenant", "id"}, func(i int) []events.Value { return []events.Value{tenant(i % 100), id(i)} }},
		{"ungroupable", []string{"tenant", "id"}, func(i int) []events.Value { return []events.Value{tenant(i), id(i)} }},
	} {
		for _, n := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.name, n), func(b *testing.B) {
				spec := Spec{Keys: keysOf(n, shape.key, shape.columns...), MaxBytes: defaultBytes}
				b.ReportAllocs()
				for b.Loop() {
					compile(b, spec)
				}
			})
		}
	}
}

// BenchmarkHostileWhere compiles or refuses conditions about as large as a message may be.
func BenchmarkHostileWhere(b *testing.B) {
	terms := series(240_000, "a<%d", " OR ")
	for name, condition := range map[string]string{
		"parentheses": strings.Repeat("(", events.MaxDataBytes),
		"quotes":      strings.Repeat("'", events.MaxDataBytes),
		"repeats":     strings.Repeat("a=1 OR ", 499_000) + "a=1",
		"terms":       terms,
		"rewrapped":   strings.Repeat("(", 64) + terms + strings.Repeat(") AND 1=1 OR b=1", 64),
		"exponents":   strings.Repeat("a<1e400 OR a>1e-400 AND ", 170_000) + "a=1",
		"choices":     series(130_000, "(a=%d OR b=1)", " AND "),
		"texts": series(30, "(a=%d OR b>%[1]d OR c<%[1]d)", " AND ") + " AND z='y' AND (z='x' OR z='" +
			strings.Repeat("é", 2_000_000) + "')",
		"tuples": "(a,b,c,d,e,f,g,h,i) IN (" + series(100_000, "(%d,1,2,3,4,5,6,7,8)", ",") + ")",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = Compile(where(condition))
			}
		})
	}
}
