package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
)

// load is some deliveries of one kind. Each has rows of its own, so that none shares another's job.
type load struct {
	count int
	rows  func(*rand.Rand) events.Message
	// refused is true if the messages are past a limit.
	refused bool
	// structured wraps each delivery in a structured CloudEvent, the form that takes the most copying.
	structured bool
}

// memoryMixes lists what is delivered at once. The first four are plausible, and the rest are as
// costly as the limits allow.
var memoryMixes = []struct {
	name  string
	loads []load
}{
	{"10x-100k-keys-of-2-columns", []load{{count: 10, rows: randomKeys(100_000, 2, 1e9)}}},
	{"16x-100k-keys-of-4-columns", []load{{count: 16, rows: randomKeys(100_000, 4, 1e8)}}},
	{"16x-100k-keys-of-10-columns", []load{{count: 16, rows: randomKeys(100_000, 10, 1000)}}},
	{"1x-2.9MB-of-tuples", []load{{count: 1, rows: tupleComparisons(2_900_000)}}},
	{"16x-one-digit-keys-of-32-columns", []load{{count: 16, rows: randomKeys(31_000, 32, 10)}}},
	{"16x-too-many-one-digit-keys", []load{{count: 16, rows: randomKeys(63_000, 32, 10), refused: true}}},
	{"16x-10MB", []load{{count: 16, rows: oversized, refused: true, structured: true}}},
	{"16x-small-tuples", []load{{count: 16, rows: tupleComparisons(48_000)}}},
	{"16x-small-with-text-in-every-part", []load{{count: 16, rows: textInEveryPart}}},
	{"16x-10k-steps", []load{{count: 16, rows: manySteps}}},
	{"costliest-beside-small-ones", []load{{count: 2, rows: tupleRanges}, {count: 14, rows: textInEveryPart}}},
	{"some-of-each", []load{
		{count: 1, rows: tupleComparisons(2_900_000)},
		{count: 1, rows: tupleRanges},
		{count: 2, rows: randomKeys(100_000, 10, 1000)},
		{count: 1, rows: randomKeys(63_000, 32, 10), refused: true},
		{count: 2, rows: oversized, refused: true, structured: true},
		{count: 3, rows: tupleComparisons(48_000)},
		{count: 5, rows: textInEveryPart},
		{count: 1, rows: manySteps},
	}},
}

// shortColumns returns the shortest names, which let a message hold the most.
func shortColumns(n int) (names []string) {
	for i := range n {
		names = append(names, string(rune('a'+i%26))+strings.Repeat("_", i/26))
	}
	return names
}

func randomKeys(count, columns int, below int64) func(*rand.Rand) events.Message {
	return func(random *rand.Rand) events.Message {
		values := make([]events.Value, count*columns)
		for i := range values {
			values[i] = events.Int(random.Int64N(below))
		}
		return events.Message{Keys: &events.Keys{
			Columns: shortColumns(columns), Values: slices.Collect(slices.Chunk(values, columns)),
		}}
	}
}

func randomNumbers(random *rand.Rand, count, below int) string {
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = fmt.Sprint(random.IntN(below))
	}
	return strings.Join(numbers, ",")
}

// tupleComparisons joins comparisons of 32 columns with OR. Each becomes 63 tests.
func tupleComparisons(bytes int) func(*rand.Rand) events.Message {
	return func(random *rand.Rand) events.Message {
		columns := strings.Join(shortColumns(32), ",")
		var terms []string
		for size := 0; size < bytes; size += len(terms[len(terms)-1]) + len("OR") {
			terms = append(terms, "("+columns+")>("+randomNumbers(random, 32, 1000)+")")
		}
		return events.Message{Where: strings.Join(terms, "OR")}
	}
}

// tupleRanges is the costliest message known. It comes near the limit on a where's operands.
// Each tuple repeats one number, so that the plan packs into the 4 MiB that Firestore's emulator takes.
func tupleRanges(random *rand.Rand) events.Message {
	columns, terms := strings.Join(shortColumns(32), ","), make([]string, 10_400)
	tuple := func(n int) string { return strings.Repeat(fmt.Sprint(",", n), 32)[1:] }
	for i := range terms {
		terms[i] = "(" + columns + ")BETWEEN(" + tuple(random.IntN(500)) + ")AND(" + tuple(500+random.IntN(500)) + ")"
	}
	return events.Message{Where: strings.Join(terms, "OR")}
}

// textInEveryPart is a small message with a huge plan: each part has room for only a few values
// beside the long text, and must repeat it.
func textInEveryPart(random *rand.Rand) events.Message {
	return events.Message{Where: "c = 1 OR a = '" + strings.Repeat("x", 32_720) + "' AND b IN (" +
		randomNumbers(random, 2400, 100_000) + ")"}
}

func manySteps(random *rand.Rand) events.Message {
	from := random.Int64N(1e18)
	return events.Message{Range: &events.Range{
		Column: strings.Repeat("𠀀", 128), From: events.Int(from), To: events.Int(from + events.MaxParts), Step: events.Int(1),
	}}
}

// oversized is as large as Pub/Sub allows.
func oversized(*rand.Rand) events.Message {
	return events.Message{Where: strings.Repeat("x", 9_999_000)}
}
