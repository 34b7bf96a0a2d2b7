package audit

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/records"
)

var (
	first  = flag.Uint64("first", 1, "the first seed")
	seeds  = flag.Uint64("seeds", 1, "how many seeds to run")
	tables = flag.Int("tables", 60, "how many tables the three streams have together")
	cost   = flag.Bool("cost", false, "run TestCost")
	days   = flag.Int("days", 15, "how long each seed runs")
)

const (
	tasks        = 4
	triggerEvery = 30 * time.Minute
)

func TestSeeds(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	for seed := *first; seed < *first+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(start))
				w := newWorld(t, seed, *tables, *days)
				w.play()
				w.check()
			})
		})
	}
}

func (w *world) play() {
	var running sync.WaitGroup
	running.Go(w.keepPauses)
	for next := start; next.Before(w.end) && !w.Failed(); next = next.Add(triggerEvery) {
		time.Sleep(time.Until(next))
		if next.After(start) && next.Sub(start)%day == 0 {
			w.checkStandings()
		}
		for range tasks * []int{0, 2, 1, 1, 1, 1, 1, 1, 1, 1}[w.random.IntN(10)] { // A trigger is missed, or doubled.
			t := &task{world: w, random: rand.New(rand.NewPCG(w.random.Uint64(), 0))}
			t.commits.Store(w.random.Uint64N(1000))
			delay, killAfter := w.within(5*time.Second), day
			if w.random.IntN(8) == 0 {
				killAfter = w.within([]time.Duration{time.Minute, 20 * time.Minute}[w.random.IntN(2)])
			}
			running.Go(func() {
				time.Sleep(delay)
				t.run(killAfter)
			})
		}
	}
	running.Wait()
	w.storeDown, w.topicDown = nil, nil
	(&task{world: w, random: w.random}).run(day)
}

func (w *world) keepPauses() {
	var changes []time.Time
	for _, s := range w.streams {
		for _, p := range s.paused {
			changes = append(changes, p.from, p.until)
		}
	}
	slices.SortFunc(changes, time.Time.Compare)
	for _, at := range changes {
		time.Sleep(time.Until(at))
		tx := records.Begin(w.Context(), w.store, new(records.Cache), noLog)
		tx.Pauses().All = nil
		for name, s := range w.streams {
			if s.paused.contain(at) {
				tx.Pauses().All = append(tx.Pauses().All, backfill.Pause{ID: name, Scope: backfill.Scope{Stream: name}})
			}
		}
		w.must(tx.Commit())
	}
}

// checkStandings holds promise 14's second half.
func (w *world) checkStandings() {
	l, err := ledger.Read(w.Context(), w.store)
	w.must(err)
	all := l.Standings(time.Now())
	if len(all) != len(w.tables) {
		w.Errorf("%d of the %d tables have a standing", len(all), len(w.tables))
	}
	for _, s := range all {
		w.note(string(s.Standing))
		if (s.ComparedAt.IsZero() || s.Overdue) && s.Message == "" {
			w.Errorf("at %s, %s in %s has no recent verdict, and no reason: %+v", time.Now().UTC(), s.Table, s.Stream, s)
		}
	}
}

func (w *world) check() {
	for _, t := range w.tables {
		results := w.results(t)
		if t.rule == nil || t.rule.Skip != "" {
			if len(results) > 0 {
				w.Errorf("%v was compared", t.name)
			}
			continue
		}
		for i, c := range results {
			w.checkResult(t, c)
			if i > 0 && c.StartedAt.Before(results[i-1].FinishedAt) {
				w.Errorf("%v: the comparisons %s and %s overlap", t.name, results[i-1].ID, c.ID)
			}
		}
		for _, f := range t.faults {
			w.checkFault(t, f, results)
		}
	}
	for _, bytes := range w.billed {
		if bytes > w.policy.MaxBytesPerDay*9/10 {
			w.note("a day near its budget")
		}
	}
	w.Log(w.seen)
	for _, what := range []string{"kill", "healed", "reported", "recovery", "dropped", "schedule"} {
		if w.seen[what] == 0 && *seeds == 1 {
			w.Errorf("it came across no %s", what)
		}
	}
}

func (w *world) checkResult(t *table, c events.Comparison) {
	w.note(string(c.Trigger))
	w.note(string(c.Result) + string(c.Reason))
	if !w.published[c.ID] {
		w.Errorf("%s was not published", c.ID)
	}
	planted, gone := 0, 0
	for _, f := range t.faults {
		if f.at.Before(c.FinishedAt) {
			planted++
		}
		if _, live := t.AtSource(f.row, c.FinishedAt); !live {
			gone++
		}
		if c.Result == events.VerdictMatch && f.at.Before(c.StartedAt) && t.Differs(f.row, c.FinishedAt) {
			w.Errorf("promise 11: %s says that %v matches, and row %d is wrong since %s", c.ID, t.name, f.row, f.at)
		}
	}
	if int(c.Wrong()+c.Repaired) > planted {
		w.Errorf("promise 12: %s finds %+v in %v, which has %d faults", c.ID, c.RowCounts, t.name, planted)
	}
	if c.DeleteUpTo != nil && (!t.HasSlot || int(c.Extra) > gone) {
		w.Errorf("promise 13: %s allows %d deletes, of %d rows that are gone, with the slot: %t", c.ID,
			c.Extra, gone, t.HasSlot)
	}
}

// checkFault allows a comparison a day and a half to have a verdict: it may meet an outage, its hours may close, and
// the day's budget may be spent. After a recovery every table is due at once, which takes a day of the budget more.
func (w *world) checkFault(t *table, f fault, results []events.Comparison) {
	const oneComparison = 36 * time.Hour
	allowed := t.rule.Every + oneComparison
	if f.signalled {
		allowed = min(allowed, 2*day+oneComparison)
	}
	at := slices.IndexFunc(results, func(c events.Comparison) bool {
		healed := c.Repaired > 0 && !t.Differs(f.row, c.FinishedAt)
		return c.FinishedAt.After(f.at) && healed || c.StartedAt.After(f.at) && c.Result == events.VerdictDiffer
	})
	deadline := f.at.Add(allowed)
	switch {
	case at < 0 && (deadline.After(w.end) || !t.Differs(f.row, deadline)):
	case at < 0 || results[at].FinishedAt.After(deadline):
		w.Errorf("%v: %+v was neither healed nor reported by %s: %s", t.name, f, deadline, story(results))
	case t.Differs(f.row, results[at].FinishedAt):
		w.note("reported")
	default:
		w.note("healed")
	}
	// A repair whose request failed is rightly sent again.
	if sent := len(t.repairs[f.row]); sent > 2 {
		w.Errorf("%v: row %d was sent for repair by %d comparisons: %s", t.name, f.row, sent, story(results))
	}
}

func story(results []events.Comparison) (text string) {
	for _, c := range results {
		text += fmt.Sprintf("\n%s to %s %s %s %s %+v", c.StartedAt.Format(time.Stamp), c.FinishedAt.Format(time.Stamp),
			c.Trigger, c.Result, c.Reason, c.RowCounts)
	}
	return text
}
