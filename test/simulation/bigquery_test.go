package simulation

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

// Every table's copy begins with old rows, but lacks some. Some others have been deleted at the
// source, and so no job ever writes them.
var absentRows, deletedRows = everyNth(6), everyNth(46)

func everyNth(n int) rowSet {
	var ids []int
	for id := n; id < tableRows; id += n {
		ids = append(ids, id)
	}
	return rowsOf(ids...)
}

// warehouse is the truth of BigQuery.
type warehouse struct {
	// staleness is what the tables admit to. A job's rows may show later still.
	staleness time.Duration
	queries   map[string]*bigQueryJob
	// tamper is a planted bug, which changes a result on its way to the engine.
	tamper func([]destination.Count)
}

type bigQueryJob struct {
	table  *table
	doneAt time.Time
	// asked holds the rows of each check, and counts the answers.
	asked  []rowSet
	counts []destination.Count
}

// written returns the rows that a table's copy shows as written at or after a time.
func (w *world) written(t *table, since time.Time) rowSet {
	rows := rowsOf()
	for _, j := range t.jobs {
		if j.state == datastream.JobCompleted && !j.shownAt.After(w.now) && !j.startedAt.Before(since) {
			rows = rows.or(j.rows)
		}
	}
	return rows.minus(deletedRows)
}

func (w *world) copied(t *table) rowSet {
	return rowsBelow(tableRows).minus(absentRows).or(w.written(t, time.Time{}))
}

// bigQuery is an instance's client.
type bigQuery struct{ *instance }

func (b bigQuery) Find(
	_ context.Context, candidates []destination.TableID,
) (destination.Table, *destination.Unverifiable, error) {
	found, err := ask(b.instance, &b.bigQuery, func() (destination.Table, error) {
		return destination.Table{
			ID: candidates[0], Columns: []destination.Column{{Name: "id", Type: destination.Int64}}, PrimaryKey: []string{"id"},
			MaxStaleness: b.staleness,
		}, nil
	})
	return found, nil, err
}

var (
	tableInQuery = regexp.MustCompile("FROM `\\w+\\.\\w+\\.(\\w+?)_(\\w+)`")
	matchInQuery = regexp.MustCompile(`(?m)^ +(.*) AS match\d+`)
	countInQuery = regexp.MustCompile(`BETWEEN (@p\d+) .* AS refreshed\d+, (0|@p\d+)`)
	valueInQuery = regexp.MustCompile(`UNNEST\(@p\d+\)|@p\d+`)
)

// Start evaluates a query at once, with the same evaluator as a job's filter.
func (b bigQuery) Start(_ context.Context, job destination.Job, q destination.Query, _ int64) error {
	value := func(name string) string {
		at, _ := strconv.Atoi(strings.Trim(name, "UNEST(@p)"))
		if p := q.Parameters[at]; p.Array {
			return "(" + strings.Join(p.Values, ",") + ")"
		}
		return q.Parameters[at].Values[0]
	}
	return b.call(&b.bigQuery, func() error {
		name := tableInQuery.FindStringSubmatch(q.SQL)
		run := &bigQueryJob{
			table: b.byName[name[1]+"."+name[2]], doneAt: b.now.Add(b.upTo(pick(b.world, time.Second, 40*time.Second))),
		}
		counts := countInQuery.FindAllStringSubmatch(q.SQL, -1)
		for i, match := range matchInQuery.FindAllStringSubmatch(q.SQL, -1) {
			asked := selectRows(strings.ReplaceAll(valueInQuery.ReplaceAllStringFunc(match[1], value), "TRUE", "id >= 0"))
			since, _ := strconv.ParseInt(value(counts[i][1]), 10, 64)
			rows := asked.and(b.copied(run.table))
			count := destination.Count{
				Rows: rows.count(), Refreshed: asked.and(b.written(run.table, time.UnixMilli(since-1))).count(),
			}
			if counts[i][2] != "0" {
				count.MissingKeys = asked.minus(rows).count()
			}
			run.asked, run.counts = append(run.asked, asked), append(run.counts, count)
		}
		b.tracef("bigquery: %s of %s finds %v", job.ID, run.table.Table, run.counts)
		b.require(b.queries[job.ID] == nil, 9, "the query %s is started twice", job.ID)
		b.queries[job.ID] = run
		return nil
	})
}

func (b bigQuery) Result(_ context.Context, job destination.Job) (destination.Result, error) {
	return ask(b.instance, &b.bigQuery, func() (destination.Result, error) {
		switch run := b.queries[job.ID]; {
		case run == nil:
			return destination.Result{}, fault(datastream.NotFound)
		case b.now.Before(run.doneAt):
			return destination.Result{}, nil
		case b.chance(b.faults.jobFails):
			return destination.Result{Done: true}, nil
		default:
			counts := slices.Clone(run.counts)
			if b.tamper != nil {
				b.tamper(counts)
			}
			return destination.Result{Done: true, Counts: counts}, nil
		}
	})
}

// checkVerification holds promise 9 against the copy, and against the queries that were really run.
func (w *world) checkVerification(r *request, v *events.Verification) {
	w.require((v != nil) == (r.message.Verify != nil), 9, "%s has the verification %v", r.ID, v)
	if v == nil {
		return
	}
	t, original := r.table, r.original()
	if v.Result == events.VerificationUnchecked {
		ended := len(r.cancels) > 0 || !r.ExpiresAt.IsZero()
		w.require(v.Reason == events.ReasonCancelled && ended || v.Reason == events.ReasonDestinationUnavailable &&
			w.hadFaults, 8, "%s is unchecked: %s", r.ID, v.Message)
		return
	}
	told, answered := destination.Count{Rows: v.Rows, Refreshed: v.Refreshed, MissingKeys: v.MissingKeys}, 0
	for _, run := range w.queries {
		for i, count := range run.counts {
			if run.table == t && count == told && run.asked[i].minus(original.rows).empty() &&
				original.rows.minus(run.asked[i]).empty() {
				answered++
			}
		}
	}
	w.require(answered > 0, 9, "%s is %s with %+v, which no query for its rows found", r.ID, v.Result, told)
	if v.Result == events.VerificationConfirmed {
		stale := original.rows.minus(w.written(t, original.seenAt))
		if original.message.Keys == nil {
			stale = stale.and(w.copied(t))
			w.require(answered > 1, 9, "%s is confirmed by one look", r.ID)
		}
		w.require(stale.empty(), 9, "%s is confirmed, but row %d is old or absent", r.ID, stale.first())
	}
}

func TestTheSimulationFindsPlantedBugsInVerification(t *testing.T) {
	for name, bug := range map[string]func([]destination.Count){
		"members get each other's counts": slices.Reverse[[]destination.Count],
		"old rows pass for new": func(counts []destination.Count) {
			for i := range counts {
				counts[i].Refreshed = counts[i].Rows
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(500) {
				w := newWorld(seed, nil)
				w.tamper = bug
				if err := w.play(); err != nil && strings.Contains(err.Error(), "promise 9") {
					return
				}
			}
			t.Error("no seed broke promise 9")
		})
	}
}
