package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/prose"
)

const maxRequestsNamed = 100

// Result says how the table stands. The names of the table and of its sides, and the cost, are left to the caller.
func (s State) Result() events.Comparison {
	r := events.Comparison{
		Result: events.VerdictMatch, Scope: s.Subject.Scope, Evidence: s.Wait.Evidence,
		Key: s.Subject.Fields[:s.Subject.Key], Compared: s.Subject.Fields[s.Subject.Key:],
		Requests:  s.Repair.Requests[:min(len(s.Repair.Requests), maxRequestsNamed)],
		StartedAt: s.StartedAt.UTC(), ObservedAt: s.ObservedAt.UTC(),
	}
	if s.Subject.isKeyless() {
		r.Key, r.Compared = nil, s.Subject.Counted
	}
	for _, c := range s.Subject.Skipped {
		r.NotCompared = append(r.NotCompared, events.ColumnNotCompared{Column: c.Column, Reason: c.Reason})
	}
	if !s.mismatched() {
		s.addRows(&r)
	}
	if cause := s.whyIncomplete(); cause != nil {
		r.Result, r.Reason, r.Message = events.VerdictUnknown, cause.Reason, cause.Message
	}
	if r.Wrong() > 0 {
		r.Result = events.VerdictDiffer
	}
	return r
}

func (s State) addRows(r *events.Comparison) {
	t := s.Tally
	r.RowCounts = events.RowCounts{
		Rows: s.Scan.Rows, Changed: s.scaled(t.Changed), Missing: s.scaled(t.Missing), Extra: s.scaled(t.Extra),
		Repaired: t.Repaired, Changing: s.scaled(t.Changing),
		Undecided: s.scaled(t.Undecided + t.Suspects - t.Unconfirmed + s.Scan.NullKeys),
	}
	if s.Subject.KeepsOldRows {
		r.Undecided += r.Extra
		r.Extra = 0
	}
	if s.Sums.Sampled {
		r.Estimated = true
		r.CopyRows = s.Sums.CopyRows
		r.Missing = min(r.Missing, r.Rows)
		r.Changed = min(r.Changed, r.Rows-r.Missing)
		r.Extra = min(r.Extra, r.CopyRows)
	}
	for value, rows := range t.Mended {
		if rows > 0 {
			r.RepairedColumns = append(r.RepairedColumns, r.Compared[value])
		}
	}
	if r.Wrong() == 0 {
		return
	}
	r.TableRows = s.tableRows()
	r.Unconfirmed = t.Unconfirmed
	r.Representation = s.representation()
	for value, rows := range t.Differing {
		if rows > 0 {
			r.Columns = append(r.Columns, events.ColumnCount{
				Column: s.Subject.Fields[s.Subject.Key+value], Rows: min(s.scaled(rows), r.Changed),
			})
		}
	}
	r.NotRepaired = slices.Clone(s.Repair.Withheld)
	if t.Unwritable > 0 {
		r.NotRepaired = append(r.NotRepaired, events.Cause{
			Reason:  events.ComparisonKeyNotWritable,
			Message: "no filter can select " + prose.Count(t.Unwritable, "row") + " by the key, or by another indexed column",
		})
	}
	if t.Unhealed > 0 {
		r.NotRepaired = append(r.NotRepaired, events.Cause{
			Reason: events.ComparisonUnhealed,
			Message: "an earlier repair did not heal " + prose.Count(t.Unhealed, "row") +
				". Look for a value that Datastream changes",
		})
	}
	if r.Extra == 0 {
		return
	}
	r.NotDeletable = s.whyNotGone()
	if r.NotDeletable == nil {
		// A stamp from a clock that runs ahead must not cover what is written from now on.
		r.DeleteUpTo = new(min(t.NewestExtra, s.ObservedAt.UnixMilli()))
	}
	r.NotDeletable = append(r.NotDeletable, OverLimit(r.Extra, s.tableRows(), s.Rules.MaxPercent, ToDelete)...)
}

// whyIncomplete says why there may be wrong rows besides those that were found, and is nil if there are none.
func (s State) whyIncomplete() *events.Cause {
	var blocking []string
	for _, c := range s.Subject.Skipped {
		if c.Blocks {
			blocking = append(blocking, fmt.Sprintf("%q", c.Column))
		}
	}
	cause := events.Cause{Reason: events.ComparisonRowsUndecided}
	switch t := s.Tally; {
	case s.Failure != nil:
		return s.Failure
	case s.Sums.Sampled && s.Phase == Done:
		return nil
	case s.Phase != Done && s.ObservedAt.IsZero(), t.Suspects > 0, s.Sums.Sampled:
		return new(Interrupted)
	case s.Subject.KeepsOldRows && t.Extra > 0:
		cause.Reason = events.ComparisonNoKey
		cause.Message = "it has no primary key, and its copy has " + prose.Count(t.Extra, "row") +
			" more, which updates may have " +
			"left behind. Only an append-only stream says which row an update has replaced"
	case t.Undecided > 0:
		cause.Message = prose.Count(t.Undecided, "row") +
			" changed during the run, and the copy was not seen to catch up. Compare again"
	case s.Scan.NullKeys > 0:
		cause.Message = prose.Count(s.Scan.NullKeys, "row") + " with a NULL or a zero date in the key did not match, " +
			"and cannot be looked up. Give such rows a proper key"
	case t.Changing > 0 && t.Changing >= s.Scan.Rows:
		cause.Message = "every row kept changing, so none could be judged. Compare again at a quieter time"
	case len(blocking) > 0:
		cause.Reason = events.ComparisonColumnsNotCompared
		cause.Message = "it cannot be compared in " + strings.Join(blocking, ", ")
	default:
		return nil
	}
	return &cause
}
