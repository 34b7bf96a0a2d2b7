package importer

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/internal/schema"
)

// runLog tells which runs of DVT judged one table's keys. Several runs are normal, because each
// partition of a table gets its own. But where two judge the same row, either may be out of date.
type runLog struct {
	ids someNames
	// byKey has a checksum of the run for each of the table's keys, or else severalRuns.
	byKey []uint32
	// earliest is the earliest start of a run. undated is set if a row tells none.
	earliest time.Time
	undated  bool
}

// seeStart takes a time as DVT or BigQuery writes it: in ISO 8601 and UTC, or as milliseconds.
func (l *runLog) seeStart(text string) {
	at, _, ok := schema.ParseTime(text)
	if milliseconds, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == len("1767323045000") {
		at, ok = time.UnixMilli(milliseconds), true
	}
	l.undated = l.undated || !ok
	if l.earliest.IsZero() || at.Before(l.earliest) {
		l.earliest = at.UTC()
	}
}

func (l *runLog) startedAt() time.Time {
	if l.undated {
		return time.Time{}
	}
	return l.earliest
}

// severalRuns is no run's checksum, since those are made odd.
const severalRuns = 0

// see notes that a run judged the key at a position, which is new or has been seen.
func (l *runLog) see(id string, position int) {
	l.ids.add(id)
	switch sum := crc32.ChecksumIEEE([]byte(id)) | 1; {
	case position == len(l.byKey):
		l.byKey = append(l.byKey, sum)
	case l.byKey[position] != sum:
		l.byKey[position] = severalRuns
	}
}

// checkRuns refuses runs that overlap on a failed row, unless the user has chosen them.
func (d *dvtReader) checkRuns() error {
	if len(d.RunIDs) > 0 {
		return d.checkChosenRuns()
	}
	for _, set := range d.tables {
		if !set.anyFailed || len(set.runs.ids) < 2 {
			continue
		}
		runs := fmt.Sprintf("the runs %s of %s", quoteAll(set.runs.ids), quote(set.name))
		for i, run := range set.runs.byKey {
			if run == severalRuns && set.evidence[i]&failed != 0 {
				return errors.New(runs + " judge the same rows: choose with --run-id, which may be repeated")
			}
		}
		d.warn(noLine, runs+" are read together, as parts of one validation: if one is out of date, choose with --run-id")
	}
	return nil
}

func (d *dvtReader) checkChosenRuns() error {
	for _, id := range d.RunIDs {
		switch {
		case d.chosenRunsSeen[id]:
		case !slices.ContainsFunc(d.allRuns, func(id string) bool { return id != "" }):
			return errors.New("the report has no run_id: leave out --run-id")
		default:
			return fmt.Errorf("--run-id names %s, but the report's runs are %s", quote(id), quoteAll(d.allRuns))
		}
	}
	return nil
}
