package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
)

const (
	// recurringRepairs is how many comparisons must have repaired rows for a table to be flagged.
	recurringRepairs = 3
	// A verdict may be a tenth older than its rule demands, since one comparison takes longer than another.
	graceShare = 10
	maxGrace   = 12 * time.Hour
	// Stopped is how long after its last run an audit is taken to have stopped. A nightly one runs sooner.
	Stopped = 26 * time.Hour
)

// Standings returns those of all tables that are in the policy's streams, the worst first and then by name.
func (l *Ledger) Standings(now time.Time) []events.TableStanding {
	var all []events.TableStanding
	for t := range l.Tables() {
		if t.Covered().Kind != Gone {
			all = append(all, l.Standing(t, now))
		}
	}
	slices.SortFunc(all, CompareStandings)
	return all
}

// CompareStandings is the order of [Ledger.Standings].
func CompareStandings(a, b events.TableStanding) int {
	rank := func(s events.TableStanding) int { return slices.Index(events.Standings(), s.Standing) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Stream, b.Stream))
}

// Standing says how a table stands now, and what its next comparison waits for.
func (l *Ledger) Standing(t *Table, now time.Time) events.TableStanding {
	s := t.standing(now)
	if t.Covered().Kind == Compared {
		s.DueAt = t.DueAt
		s.Message = cmp.Or(s.Message, l.waitsFor(t, now))
	}
	if stream := l.Streams[t.Stream]; stream != nil {
		s.Message = cmp.Or(s.Message, stream.Problem)
	}
	return s
}

func (t *Table) standing(at time.Time) events.TableStanding {
	c := t.Covered()
	s := events.TableStanding{
		Stream: t.Stream, Table: t.Table, Days: t.Days.Until(at), Recurring: t.Repairs >= recurringRepairs,
	}
	if s.Recurring {
		s.RecurringColumns = t.RepairedColumns
	}
	if v := t.Verdict; v != nil {
		s.Verdict, s.Comparison, s.ComparedAt, s.WrongRows = v.Result, v.ID, v.At, v.Wrong
		if v.Reason != "" && c.Kind == Compared {
			s.Reason, s.Message = v.Reason, v.Message
		}
	}
	if c.Kind == Compared {
		s.Every = config.FormatDuration(c.Every)
		since := cmp.Or(t.JudgedAt, c.Since)
		s.Overdue = at.Sub(since) > c.Every+min(c.Every/graceShare, maxGrace)
	}
	// No verdict can follow the loss of a table that is only watched, so that is shown for one period of its rule.
	if u := t.Unknown; u != nil && (c.Kind == Compared || c.Kind == Watched && at.Sub(u.At) <= c.Every) {
		s.Reason, s.Message = u.Reason, u.Message
	}
	switch {
	case c.Kind == Skipped:
		s.Standing, s.Message = events.StandingSkipped, c.Why
	case c.Kind != Compared && s.Reason == "":
		s.Standing, s.Message = events.StandingNotCovered, c.Why
	case s.Verdict == events.VerdictDiffer:
		s.Standing = events.StandingDiffer
	case s.Reason != "":
		s.Standing = events.StandingUnknown
	case s.Overdue:
		s.Standing = events.StandingOverdue
	case s.Verdict == "":
		s.Standing = events.StandingPending
	default:
		s.Standing = events.StandingMatch
	}
	return s
}

// waitsFor is empty for a table that is not due.
func (l *Ledger) waitsFor(t *Table, now time.Time) string {
	stream := cmp.Or(l.Streams[t.Stream], &Stream{})
	switch {
	case t.Work == nil && now.Before(t.DueAt):
		return ""
	case t.Work != nil && l.IsAlive(t.Work.Task, now):
		return "It is being compared."
	case now.Sub(l.LastRun) > Stopped:
		return fmt.Sprintf("No audit has run since %s.", l.LastRun.UTC().Format(time.RFC3339))
	case t.Paused:
		return "A pause holds its comparison."
	case stream.Problem != "":
		return stream.Problem
	case t.Work != nil && t.Work.Why != "":
		return t.Work.Why
	case stream.Hours != "":
		return "It is due, and waits its turn in the hours " + stream.Hours + "."
	}
	return "It is due, and waits its turn."
}

// StandingsAt works out from the results how the tables stood at a past time. It takes a read or more for each.
func (l *Ledger) StandingsAt(
	ctx context.Context, at, now time.Time, wanted func(Name) bool,
) ([]events.TableStanding, error) {
	const readsAtOnce = 16
	var past []*Table
	for t := range l.Tables() {
		coverage := slices.DeleteFunc(slices.Clone(t.Coverage), func(c Coverage) bool { return c.Since.After(at) })
		if len(coverage) > 0 && coverage[len(coverage)-1].Kind != Gone && wanted(t.Name) {
			past = append(past, &Table{Name: t.Name, Coverage: coverage})
		}
	}
	all := make([]events.TableStanding, len(past))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for i, t := range past {
		group.Go(func() error {
			err := Results{l.Store, now}.replay(ctx, t, at)
			all[i] = t.standing(at)
			all[i].Days, all[i].Recurring, all[i].RecurringColumns = "", false, nil // They would take more results.
			return err
		})
	}
	err := group.Wait()
	slices.SortFunc(all, CompareStandings)
	return all, err
}

// replay records a table's results up to a time, from its last verdict of all rows on.
func (r Results) replay(ctx context.Context, t *Table, at time.Time) error {
	const maxReplayed = 2000
	q := ResultQuery{Name: t.Name, Until: at, PageSize: 2}
	var results []events.Comparison
	isVerdict := func(c events.Comparison) bool { return c.Scope == nil && c.Result != events.VerdictUnknown }
	for more := true; more && len(results) < maxReplayed && !slices.ContainsFunc(results, isVerdict); {
		page, err := r.List(ctx, q)
		if err != nil {
			return err
		}
		results = append(results, page.Comparisons...)
		q.PageToken, q.PageSize = page.NextPageToken, min(4*q.PageSize, MaxPageSize)
		more = q.PageToken != ""
	}
	for _, c := range slices.Backward(results) {
		t.Record(c)
	}
	return nil
}
