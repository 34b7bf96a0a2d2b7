package comparison

import (
	"bytes"
	"flag"
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/test/copysim"
)

var (
	first = flag.Uint64("first", 1, "the first seed")
	seeds = flag.Uint64("seeds", 1000, "how many seeds to run")
)

// run is one scenario's comparison.
type run struct {
	*scenario
	*compare.Comparison
	t    *testing.T
	seed uint64
	// seen counts what the seeds have come across.
	seen   map[string]int
	killed bool
	// rescanned is true once the verdict on a sample has led to another scan.
	rescanned bool
}

func TestSeeds(t *testing.T) {
	seen := map[string]int{}
	for seed := *first; seed < *first+*seeds && !t.Failed(); seed++ {
		r := &run{scenario: newScenario(seed), t: t, seed: seed, seen: seen}
		r.finish()
		r.check()
		r.Close()
	}
	t.Log(seen)
	wanted := []string{
		"match", "differ", "COPY_BEHIND", "SOURCE_MISMATCH", "repaired", "deleted", "estimated", "killed", "changing",
	}
	for from, all := range compare.Transitions {
		for _, to := range all {
			wanted = append(wanted, fmt.Sprint(from, ">", to))
		}
	}
	// These take a key that no filter can name, and a table that is rewritten during its scan.
	seen["planning>done"]++
	seen["marking>scanning"]++
	for _, what := range wanted {
		if seen[what] == 0 && *seeds >= 1000 && !t.Failed() {
			t.Errorf("no seed came across %s", what)
		}
	}
}

func (r *run) failf(format string, args ...any) {
	r.t.Helper()
	r.t.Errorf("seed %d: %s", r.seed, fmt.Sprintf(format, args...))
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("seed %d: %v", r.seed, err)
	}
}

func (r *run) open() {
	ports := r.Ports()
	ports.Yield = func() bool { return r.chance(0.3) }
	var err error
	r.Comparison, err = compare.New(ports, r.options)
	r.must(err)
}

// finish saves after most steps. A kill loses what has been done since.
func (r *run) finish() {
	const maxSteps = 100_000
	var saved bytes.Buffer
	killRate := oneOf(r.Rand, 0, 0.05)
	r.open()
	r.must(r.Save(&saved))
	for steps := 0; r.State().Phase != compare.Done; steps++ {
		before := r.State()
		r.elapsed.Add(int64(max(0, before.Due.Sub(r.now()))))
		r.must(r.Advance(r.t.Context()))
		r.checkStep(before, r.State())
		switch {
		case steps == maxSteps:
			r.t.Fatalf("seed %d: it does not end: %+v", r.seed, r.State())
		case r.chance(killRate):
			r.seen["killed"]++
			r.killed = true
			r.Close()
			r.elapsed.Add(int64(r.within(5 * time.Minute)))
			r.open()
			r.must(r.Resume(bytes.NewReader(saved.Bytes())))
		case killRate > 0 && r.chance(0.7):
			saved.Reset()
			r.must(r.Save(&saved))
		}
	}
}

func (r *run) checkStep(before, after compare.State) {
	if before.Phase == after.Phase || after.Failure != nil {
		return
	}
	r.seen[fmt.Sprint(before.Phase, ">", after.Phase)]++
	r.rescanned = r.rescanned || before.Phase == compare.Judging && after.Phase == compare.Scanning
	if *seeds == 1 {
		r.t.Logf("%s: %s, %+v", r.now().Sub(start), after.Phase, after.Tally)
	}
	if !slices.Contains(compare.Transitions[before.Phase], after.Phase) {
		r.failf("%s follows %s", after.Phase, before.Phase)
	}
}

func (r *run) rows(all iter.Seq2[compare.WrongRow, error]) map[int]compare.RowKind {
	kinds := map[int]compare.RowKind{}
	for row, err := range all {
		r.must(err)
		kinds[copysim.ID(row.Key)] = row.Kind
	}
	return kinds
}

func (r *run) check() {
	result, wrong, repaired := r.State().Result(), r.rows(r.Wrong()), r.rows(r.Repaired())
	r.seen[string(result.Result)]++
	r.seen[string(result.Reason)]++
	r.seen["repaired"] += len(repaired)
	r.seen["changing"] += int(result.Changing)
	r.checkDeletes(result, wrong)
	if !r.RestoredAt.IsZero() { // Only promise 13 holds for another database.
		return
	}
	found := maps.Clone(wrong)
	maps.Copy(found, repaired)
	for id, kind := range found {
		if !r.Tainted[id] {
			r.failf("promise 12: row %d is called %s, and was only late", id, kind)
		}
	}
	r.checkEnd(result)
	switch {
	case result.Estimated:
		r.seen["estimated"]++
		if len(found) > 0 || len(r.Tainted) == 0 {
			r.failf("an estimate lists %d rows, and %d are tainted", len(found), len(r.Tainted))
		}
	case result.Wrong() != int64(len(wrong)):
		r.failf("%d rows are counted, and %d listed", result.Wrong(), len(wrong))
	case r.State().Failure == nil:
		r.checkLastingFaults(result, wrong, repaired)
	}
}

// checkEnd allows a comparison to give up only for a lag beyond its patience, or for calls that fail.
func (r *run) checkEnd(result events.Comparison) {
	const metricsDelay = 5 * time.Minute
	behind := r.ReadLag + r.StallUntil.Sub(r.StallFrom) + metricsDelay
	switch {
	case r.State().Failure == nil:
	case result.Reason == events.ComparisonCopyBehind && behind >= compare.DefaultMaxLag:
	case result.Reason == events.ComparisonSourceMismatch && slices.ContainsFunc(r.IDs(), r.cameAndWent):
		r.seen["came and went"]++
	case r.FailRate > 0 && result.Reason != events.ComparisonCopyBehind &&
		result.Reason != events.ComparisonSourceMismatch:
	default:
		r.failf("it gave up: %s: %s", result.Reason, result.Message)
	}
	maxQueries := 4
	if r.rescanned {
		maxQueries = 7
	}
	if r.FailRate == 0 && !r.killed && !r.options.Repair && r.Queries > maxQueries {
		r.failf("it took %d queries", r.Queries)
	}
}

// cameAndWent reports whether a row was inserted and deleted again during the repair, and the copy has it still. No
// read can tell that from a row which only the stream's own source has, so giving no verdict is right.
func (r *run) cameAndWent(id int) bool {
	_, lives := r.AtSource(id, r.now())
	copied, lingers := r.InCopy(id, r.State().CopyReadAt)
	return !lives && lingers && copied.At.After(r.State().Repair.SentAt)
}

// checkLastingFaults looks at the rows that were wrong from long before the start, and at no time just late.
func (r *run) checkLastingFaults(result events.Comparison, wrong, repaired map[int]compare.RowKind) {
	longBefore := start.Add(-lead)
	for _, id := range r.IDs() {
		rested := r.LastWritten(id, r.now()).Before(longBefore)
		_, isWrong := wrong[id]
		_, isRepaired := repaired[id]
		switch {
		case rested && isRepaired && r.Differs(id, r.now()):
			r.failf("row %d is called repaired, and still differs", id)
		case rested && r.Differs(id, r.now()) && !isWrong:
			r.failf("promise 11: row %d has been wrong all along, and the result is %s", id, result.Result)
		case r.Miscopied[id] && r.alwaysMiscopied(id) && result.Result == events.VerdictMatch:
			r.failf("promise 11: busy row %d is always copied wrongly, and the table matches", id)
		}
	}
}

func (r *run) alwaysMiscopied(id int) bool {
	v, found := r.InCopy(id, start.Add(-r.Staleness))
	return found && v.Values[1] == 0
}

// checkDeletes runs the script at some time from now until a week on.
func (r *run) checkDeletes(result events.Comparison, wrong map[int]compare.RowKind) {
	if result.DeleteUpTo == nil || len(result.NotDeletable) > 0 {
		return
	}
	lastSeen := r.State().Wait.Since.Add(-r.ReplicaLag)
	if !r.RestoredAt.IsZero() { // Only the backfill has read the stream's own source.
		lastSeen = r.State().Repair.SentAt
	}
	at := r.now().Add(r.within(oneOf(r.Rand, time.Second, 7*24*time.Hour)))
	for id, kind := range wrong {
		copied, inCopy := r.InCopy(id, at)
		if kind != compare.Extra || !inCopy || copied.At.UnixMilli() > *result.DeleteUpTo {
			continue
		}
		r.seen["deleted"]++
		// A row that has come back since is written anew by the stream, unless that change is lost too.
		if live, isLive := r.AtSource(id, at); isLive && !live.At.After(lastSeen) {
			r.failf("promise 13: the script deletes the live row %d", id)
		} else if isLive && live.Values == copied.Values {
			r.failf("promise 13: the script deletes row %d, which has come back", id)
		}
	}
}
