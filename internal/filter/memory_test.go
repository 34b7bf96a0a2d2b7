package filter

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// peakMemory returns the most that the live heap grows while work runs. The collector runs
// almost without a pause meanwhile, since only it can tell what is live.
func peakMemory(work func()) int64 {
	live := func() int64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	defer debug.SetGCPercent(debug.SetGCPercent(5))
	runtime.GC()
	before, peak := live(), int64(0)
	done := make(chan struct{})
	go func() { work(); close(done) }()
	for tick := time.Tick(time.Millisecond); ; {
		select {
		case <-done:
			return peak
		case <-tick:
			peak = max(peak, live()-before)
		}
	}
}

func letterColumns(n int) []string {
	return append(strings.Split("abcdefghijklmnopqrstuvwxyz_", ""), "aa", "bb", "cc", "dd", "ee")[:n]
}

// repeated joins terms with OR, until there are so many operands or bytes.
func repeated(operands, bytes int, term func() string) string {
	var out strings.Builder
	for next := term(); operands <= maxOperands && out.Len()+len(next) <= bytes; next = "OR" + term() {
		out.WriteString(next)
		operands += strings.Count(next, ",") + strings.Count(next, "(")
	}
	return out.String()
}

// costlySpecs returns the messages that take the most memory for their size, up to the largest that is legal.
func costlySpecs() map[string]func() Spec {
	random := rand.New(rand.NewPCG(1, 2))
	tuple := func(below int) string {
		items := make([]string, MaxKeyColumns)
		for i := range items {
			items[i] = fmt.Sprint(random.IntN(below))
		}
		return "(" + strings.Join(items, ",") + ")"
	}
	names := "(" + strings.Join(letterColumns(MaxKeyColumns), ",") + ")"
	tuples := func(bytes, below int) string {
		return repeated(64, bytes, func() string { return names + ">" + tuple(below) })
	}
	keys := func(count, columns int, below int64) Spec {
		return Spec{MaxBytes: defaultBytes, Keys: keysOf(count, func(int) []events.Value {
			key := make([]events.Value, columns)
			for i := range key {
				key[i] = events.Int(random.Int64N(below))
			}
			return key
		}, letterColumns(columns)...)}
	}
	return map[string]func() Spec{
		"1,000 keys of 2 columns":    func() Spec { return keys(1000, 2, 1e9) },
		"100,000 keys of 1 column":   func() Spec { return keys(events.MaxKeys, 1, 1e9) },
		"100,000 keys of 2 columns":  func() Spec { return keys(events.MaxKeys, 2, 1e9) },
		"100,000 keys of 4 columns":  func() Spec { return keys(events.MaxKeys, 4, 1e8) },
		"100,000 keys of 10 columns": func() Spec { return keys(events.MaxKeys, 10, 1000) },
		"25,000 keys of 32 columns":  func() Spec { return keys(25_000, 32, 10_000) },
		"100 kB of tuples":           func() Spec { return where(tuples(100_000, 100)) },
		"2.9 MB of tuples":           func() Spec { return where(tuples(2_900_000, 1000)) },
		"4 MB of tuples with BETWEEN": func() Spec {
			return where(repeated(96, events.MaxDataBytes, func() string {
				return names + "BETWEEN" + tuple(1000) + "AND" + tuple(1000)
			}))
		},
		"tuples beside keys": func() Spec {
			spec := keys(90_000, 10, 10)
			spec.Where, spec.MaxBytes = tuples(2_100_000, 10), 1<<20
			return spec
		},
		"240,000 comparisons": func() Spec { return where(series(240_000, "a<%d", " OR ")) },
		"8,000 comparisons":   func() Spec { return where(series(8000, "a<%d", " OR ")) },
		"a text in every part": func() Spec {
			return where("c = 1 OR note = '" + strings.Repeat("1", 32_600) + "' AND b IN (" + series(5000, "%d", ",") + ")")
		},
		"50,000 keys of 2 timestamps": func() Spec {
			at := func(i int) events.Value { return events.Text(time.Unix(scattered(i), 0).UTC().Format(time.RFC3339)) }
			return Spec{
				MaxBytes: defaultBytes,
				Keys:     keysOf(50_000, func(i int) []events.Value { return []events.Value{at(i), at(i + 1)} }, "at", "to"),
			}
		},
		"10,000 steps": func() Spec {
			return Spec{
				MaxBytes: defaultBytes, Now: published, Range: &events.Range{Column: "at", Last: "9999d", Step: events.Text("1d")},
			}
		},
	}
}

// renamingTable makes typing replace every leaf of a costly spec, and every value of its keys.
func renamingTable(spec Spec) *schema.Table {
	table, columnType := tableOf(schema.MySQL, "AT", "timestamp", "TO", "timestamp", "NOTE", "text"), "text"
	if spec.Where != "" {
		columnType = "decimal"
	}
	for _, name := range letterColumns(MaxKeyColumns) {
		table.Columns = append(table.Columns, schema.Column{Name: strings.ToUpper(name), Type: columnType})
	}
	return table
}

// BenchmarkMemory reports the peak of the live heap, and fails if Spec.Memory is below it.
func BenchmarkMemory(b *testing.B) {
	for name, build := range costlySpecs() {
		b.Run(name+"/untyped", func(b *testing.B) { measureMemory(b, build()) })
		b.Run(name+"/typed", func(b *testing.B) {
			spec := build()
			spec.Table = renamingTable(spec)
			measureMemory(b, spec)
		})
	}
}

func measureMemory(b *testing.B, spec Spec) {
	var peak int64
	for b.Loop() {
		var err error
		peak = max(peak, peakMemory(func() { _, err = Compile(spec) }))
		if err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	b.ReportMetric(float64(spec.Memory())/(1<<20), "estimate-MiB")
	if peak > spec.Memory() {
		b.Errorf("the peak was %d bytes, and the estimate %d", peak, spec.Memory())
	}
}
