package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
)

// minTableRows is the least size that a table counts as, so that one wrong row of five can be repaired.
const minTableRows = 100

// Percent returns the share of a table that some rows are, as limits reckon it.
func Percent(rows, tableRows int64) float64 {
	return min(100, 100*float64(rows)/float64(max(tableRows, minTableRows)))
}

func (s State) tableRows() int64 {
	if s.Subject.Scope != nil {
		return max(s.Scan.Rows, s.Subject.Estimate)
	}
	return s.Scan.Rows
}

// allowance is how many rows a repair may read.
func (s State) allowance() int64 {
	if s.Rules.MaxPercent >= 100 {
		return math.MaxInt64
	}
	return int64(s.Rules.MaxPercent * float64(max(s.tableRows(), minTableRows)) / 100)
}

// OverLimit returns the cause for leaving rows alone if they are too large a share of their table, and
// otherwise nothing. The action has a place for that share.
func OverLimit(rows, tableRows int64, maxPercent float64, action string) []events.Cause {
	percent := Percent(rows, tableRows)
	if percent <= maxPercent {
		return nil
	}
	action = fmt.Sprintf(action, fmt.Sprintf("%.3g%%", percent))
	return []events.Cause{{
		Reason:  events.ComparisonOverLimit,
		Message: fmt.Sprintf("it would %s, and the limit is %g%%", action, maxPercent),
	}}
}

// The actions that [OverLimit] describes.
const (
	ToRepair = "read %s of the table again"
	ToDelete = "delete %s of the table"
)

// A column that differs in nearlyAllPercent of manyRows or more is more likely written otherwise than damaged.
const (
	manyRows         = 1000
	nearlyAllPercent = 95
)

func nearlyAll(some, all int64) bool { return all >= manyRows && 100*some >= nearlyAllPercent*all }

// keyIsRepresentation reports whether nearly every row seems both missing and extra, as it does if
// the copy writes the key otherwise.
func (s State) keyIsRepresentation() bool {
	return !s.Subject.isKeyless() && nearlyAll(s.scaled(min(s.Tally.Missing, s.Tally.Extra)), s.Scan.Rows)
}

// representation names the columns that are probably only written otherwise in the copy. NULLs in
// the copy do not count, since that is how a newly added column looks.
func (s State) representation() (columns []string) {
	if s.keyIsRepresentation() {
		columns = slices.Clone(s.Subject.Fields[:s.Subject.Key])
	}
	for value, rows := range s.Tally.DifferingNotNull {
		if nearlyAll(s.scaled(rows), s.Scan.Paired) {
			columns = append(columns, s.Subject.Fields[s.Subject.Key+value])
		}
	}
	return columns
}

func (s State) whyNotRepair() (causes []events.Cause) {
	rows := s.scaled(s.Tally.Changed + s.Tally.Missing)
	if rows > 0 && s.Subject.isKeyless() {
		return []events.Cause{{Reason: events.ComparisonNoKey, Message: "it has no key, so a backfill would double its rows"}}
	}
	if rows > 0 && len(s.representation()) > 0 && !s.Rules.Insist {
		causes = append(causes, events.Cause{
			Reason: events.ComparisonRepresentation, Message: "a backfill does not change a representation",
		})
	}
	return append(causes, OverLimit(rows, s.tableRows(), s.Rules.MaxPercent, ToRepair)...)
}

// plan says what a repair is to read. Beside the wrong rows, that may be a proof for deleting the extra ones: a
// backfill of their keys, the probes, must bring none back, and must bring back a right row, the control.
type plan struct {
	wrongRows bool
	// probes is how many extra rows to ask for. The stream's source must not have them.
	probes int64
}

func (s State) plan() (p plan) {
	p.wrongRows = s.Tally.Changed+s.Tally.Missing > 0 && len(s.Repair.Withheld) == 0
	if !s.Rules.NoDeletes && !s.SlotInUse && len(s.whyNotByKey()) == 0 {
		p.probes = min(s.Tally.Extra, s.allowance())
	}
	return p
}

// whyNotByKey says why no statement could be trusted with the extra rows' keys, whatever the source is.
func (s State) whyNotByKey() []events.Cause {
	switch {
	case !s.Subject.Stamped:
		return []events.Cause{{
			Reason: events.ComparisonNotBigQuery, Message: "the copy is not in BigQuery, which the script is for",
		}}
	case s.Subject.isKeyless():
		return []events.Cause{{Reason: events.ComparisonNoKey, Message: "it has no key to name a row by"}}
	case !s.Subject.OwnKey:
		return []events.Cause{{
			Reason:  events.ComparisonOtherKey,
			Message: "the rows were not compared by the table's own key, so an extra one may be a live row with a stale value",
		}}
	case s.keyIsRepresentation() && !s.Rules.Insist:
		return []events.Cause{{Reason: events.ComparisonRepresentation, Message: "the rows probably only seem extra"}}
	}
	return nil
}

// whyNotGone says why the extra rows are not proven to be gone from the stream's source.
func (s State) whyNotGone() []events.Cause {
	if s.Failure != nil {
		return []events.Cause{{Reason: events.ComparisonUnfinished, Message: "the comparison did not reach its end"}}
	}
	if s.Sums.Sampled {
		return []events.Cause{{Reason: events.ComparisonOverLimit, Message: "too many rows are wrong to list them"}}
	}
	if causes := s.whyNotByKey(); causes != nil {
		return causes
	}
	const unproven = "nothing shows that this database is the stream's source, and not a restored copy"
	cause := events.Cause{Reason: events.ComparisonSourceUnproven}
	switch t := s.Tally; {
	case s.SlotInUse, t.Probed == t.Extra && s.Repair.Completed && t.Returned > 0:
		return nil
	case !s.Rules.Repair || s.Rules.NoDeletes || t.Extra > s.allowance():
		cause.Message = unproven + ". A repair shows that, by a backfill of the extra keys"
	case t.Probed < t.Extra:
		cause.Message = unproven + ": no filter can ask for some of the extra keys. Look for them in the source yourself"
	default:
		cause.Message = unproven + ": the backfill of the extra keys failed, or no live row came back with it"
	}
	return []events.Cause{cause}
}

// mismatched reports whether the rows were compared with another database than the stream's source.
func (s State) mismatched() bool {
	return s.Failure != nil && s.Failure.Reason == events.ComparisonSourceMismatch
}

// Queries returns how many the next step asks of the copy, at most.
func (s State) Queries() int64 {
	switch {
	case s.Phase == Summing, s.Phase == Scanning && s.Method() == ByRows:
		return 1
	case s.Phase == Rereading:
		return 1 + (s.Tally.Suspects+s.Tally.Extra+maxControls)/destination.MaxKeys
	}
	return 0
}
