package importer

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// tableResult is a table's result, as another program may have saved it again: with its time and its
// counts in other forms.
type tableResult struct {
	events.Comparison
	ObservedAt string      `json:"observedAt"`
	Changed    json.Number `json:"changed"`
	Missing    json.Number `json:"missing"`
	Extra      json.Number `json:"extra"`
	StartedAt  string      `json:"startedAt"`
}

func (t tableResult) read() (events.Comparison, error) {
	c := t.Comparison
	count := func(n json.Number) int64 {
		f, _ := n.Float64() // One that was filtered out is 0.
		return int64(f)
	}
	c.Changed, c.Missing, c.Extra = count(t.Changed), count(t.Missing), count(t.Extra)
	at, hasOffset, ok := schema.ParseTime(t.ObservedAt)
	if t.ObservedAt != "" && (!ok || !hasOffset) {
		return c,
			fmt.Errorf(`"observedAt" is %s: write a time with its offset, such as 2026-12-24T18:00:00Z`, quote(t.ObservedAt))
	}
	c.ObservedAt = at
	return c, nil
}

// tableSummary is what all the runs in a file say of one table.
type tableSummary struct {
	observedAt     time.Time // the latest
	representation someNames
	// coversRows is false if a row came after the last summary, and so belongs to a run that has none.
	coversRows bool
	compared   events.Comparison
	// unproven is set if a run found extra rows, but no proof that they may be deleted.
	unproven bool
}

func (s *tableSummary) add(t events.Comparison) {
	s.coversRows = true
	if t.ObservedAt.After(s.observedAt) {
		s.observedAt = t.ObservedAt.UTC()
	}
	for _, name := range t.Representation {
		s.representation.add(name)
	}
	earlier := s.compared
	s.compared = t
	s.compared.TableRows = max(t.TableRows, t.Rows, earlier.TableRows)
	s.unproven = s.unproven || t.Extra > 0 && t.DeleteUpTo == nil
	switch {
	case s.unproven:
		s.compared.DeleteUpTo = nil
	case t.DeleteUpTo == nil, earlier.DeleteUpTo != nil && *earlier.DeleteUpTo < *t.DeleteUpTo:
		s.compared.DeleteUpTo = earlier.DeleteUpTo
	}
}

func (d *diffReader) summaryOf(table string) (*tableSummary, error) {
	if d.summaries[table] == nil {
		if len(d.summaries) == maxTables {
			return nil, errTooManyTables
		}
		d.summaries[table] = new(tableSummary)
	}
	return d.summaries[table], nil
}

func (d *diffReader) addSummary(l diffLine) error {
	switch {
	case l.result != "match" && l.result != "differ" && l.result != "unknown":
		return errNotDiff
	case l.result != "match" && len(l.tables) == 0:
		d.warn(noLine,
			fmt.Sprintf("the result is %s, but the summary names no table: check what diff compared", quote(l.result)))
	}
	d.anySummary = true
	for _, t := range l.tables {
		if !d.wantsTable(t.Table) {
			continue
		}
		s, err := d.summaryOf(t.Table)
		if err != nil {
			return err
		}
		result, err := t.read()
		if err != nil {
			return err
		}
		if result.Estimated {
			return fmt.Errorf("%s had too many wrong rows for diff to list them: backfill the whole table, "+
				"or run diff again with --max-repair-percent 100", quote(t.Table))
		}
		if len(result.Key) == 0 && len(result.Compared) > 0 && result.Wrong() > 0 {
			d.warn(noLine, quote(t.Table)+" has no key, so its wrong rows cannot be repaired")
			continue
		}
		s.add(result)
		d.counted += result.Wrong()
		if t.Result == events.VerdictUnknown {
			d.warn(noLine,
				fmt.Sprintf("%s was not compared to the end, so it may have wrong rows that the file lacks: run diff on it again",
					quote(t.Table)))
		}
	}
	return nil
}

// conclude makes the checks that need the whole file.
func (d *diffReader) conclude() error {
	if !d.anyLine {
		return errEmpty
	}
	d.tables = slices.DeleteFunc(d.tables, func(set *keySet) bool { return !set.anyFailed }) // All its rows were repaired.
	// A table that only a summary names may be picked too: it has nothing to repair.
	if len(d.tables) > 0 || len(d.summaries) == 0 {
		if err := d.pickTable(); err != nil {
			return err
		}
	}
	var unsummarised someNames
	for _, set := range d.tables {
		s := d.summaries[set.name]
		if len(s.representation) > 0 && !d.Insist {
			return fmt.Errorf("%s differs in nearly every row in %s, which is probably no damage but another representation "+
				"of the same values, "+
				"and a backfill would not change that: compare the table without those columns, "+
				"or give --insist to repair its rows all the same",
				quote(set.name), quoteAll(s.representation))
		}
		if s.coversRows {
			set.observedAt = s.observedAt
			set.compared = &s.compared
		} else {
			unsummarised.add(set.name)
		}
	}
	switch {
	case len(unsummarised) > 0:
		d.warn(noLine, fmt.Sprintf("no summary follows the rows of %s, so the file may be cut short", quoteAll(unsummarised)))
	case !d.anySummary:
		d.warn(noLine, "there is no summary, so the file may be cut short")
	case d.listed < d.counted:
		d.warn(noLine, fmt.Sprintf("the file has %d of the %d wrong rows that its summary counts", d.listed, d.counted))
	}
	return nil
}
