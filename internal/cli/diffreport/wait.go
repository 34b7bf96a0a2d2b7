package diffreport

import (
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/prose"
)

const (
	// A wait shorter than this is not worth a word.
	shortWait = time.Second / 2
	// lagInterval is how often a table says how far behind its copy is.
	lagInterval = time.Minute
)

var evidenceNames = map[events.Evidence]string{
	events.EvidenceSlot: "its replication slot", events.EvidenceMetrics: "its metrics",
}

// sayWait says what a table is waiting for, whenever that has changed.
func (r *Report) sayWait(t *runner.Table, before compare.Wait, s compare.State) {
	w, now := s.Wait, r.Now()
	left := w.VisibleAt.Sub(now)
	rows := prose.Count(s.Tally.Suspects+s.Tally.Extra, "row")
	isNew := !w.Since.Equal(before.Since)
	switch {
	case isNew && w.Evidence == events.EvidenceSettle && left > shortWait:
		r.tell(t, "letting the copy settle for %s, to look at %s again.", left.Round(time.Second), rows)
	case w.Since.IsZero(), w.Evidence == events.EvidenceSettle:
	case isNew:
		r.tell(t, "waiting until Datastream has read past %s, by %s, to look at %s again.",
			w.Since.Local().Format(time.TimeOnly), evidenceNames[w.Evidence], rows)
		r.toldAt[t] = now
	case w.VisibleAt.Sub(before.VisibleAt) > shortWait && left > shortWait:
		r.tell(t, "Datastream has read that far. Waiting %s more: it may take %s to write, and the table may be %s stale.",
			left.Round(time.Second), w.Metrics.WriteTime.Round(time.Second), s.Subject.Staleness)
	case w.ReplicaBehind > 0 && (before.ReplicaBehind == 0 || now.Sub(r.toldAt[t]) >= lagInterval):
		r.tell(t, "waiting for the source, a replica that is %s behind.", w.ReplicaBehind.Round(time.Second))
		r.toldAt[t] = now
	case w.VisibleAt.IsZero() && now.Sub(r.toldAt[t]) >= lagInterval:
		r.tell(t, "still waiting: %s.", lagText(w, now))
		r.toldAt[t] = now
	}
}

func lagText(w compare.Wait, now time.Time) string {
	switch {
	case w.Evidence == events.EvidenceSlot:
		return fmt.Sprintf("Datastream is at least %s behind", max(now.Sub(w.Since), w.Metrics.Freshness).Round(time.Second))
	case w.Metrics.MeasuredAt.IsZero():
		return "the stream's metrics have no recent point"
	}
	return fmt.Sprintf("Datastream was %s behind at %s",
		w.Metrics.Freshness.Round(time.Second), w.Metrics.MeasuredAt.Local().Format(time.TimeOnly))
}

func describeRepair(s compare.State) string {
	var rows, probes string
	if s.Tally.Addressed > 0 {
		rows = prose.Count(s.Tally.Addressed, "wrong row")
	}
	if s.Tally.Probed > 0 {
		probes = prose.Count(s.Tally.Probed, "extra key") + ", which the stream's source must not have"
	}
	return prose.Count(len(s.Repair.Requests), "request") + " for " + prose.Join(" and ", rows, probes)
}
