package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// requestReport is what status prints of a request with --json.
type requestReport struct {
	status.Detail
	// Next is what to do about it.
	Next status.Advice `json:"next,omitzero"`
	// Members is set for a message with tables.
	Members *batchReport `json:"members,omitempty"`
}

func requestStatus(ctx context.Context, reader status.Reader, id string) (view, error) {
	d, found, err := reader.Detail(ctx, id)
	if err != nil || !found {
		return view{}, cmp.Or(err, exit(exitNotDone,
			"no request has the ID %q: it may be on its way, or past its retention. For a batch, give --batch", id))
	}
	report := requestReport{Detail: d}
	retries, err := reader.Details(ctx, d.Retries)
	if err == nil {
		report.Next, err = reader.Advise(ctx, d, events.MaxTables)
	}
	if err == nil && d.HasTables() {
		var members batchReport
		members, _, err = readBatch(ctx, reader, id)
		report.Members = &members
	}
	return view{value: report, final: d.Final, say: func(p *program) {
		p.sayFacts(d, retries, report.Next)
		p.sayTimeline(d)
		if report.Members != nil {
			p.say("")
			p.sayBatch(*report.Members)
		}
	}}, err
}

func (p *program) sayFacts(d status.Detail, retries map[string]status.Detail, next status.Advice) {
	var notBefore, reading, retried string
	if next.Overtaken {
		d.Message = ""
	}
	filter, table := "filter", cmp.Or(words(", ", d.Tables...), tableOf(d.Request))
	if d.Progress.Total > 1 {
		filter = "first filter"
	}
	if !d.NotBefore.IsZero() {
		notBefore = timestamp(d.NotBefore)
	}
	if d.Full {
		d.Filter = "none: the whole table"
	}
	if !d.RunningSince.IsZero() {
		reading = "part " + strconv.Itoa(d.Progress.Done+1) + " of " + strconv.Itoa(d.Progress.Total) +
			", started " + p.ago(d.RunningSince)
	}
	for _, id := range distinct(d.Retries) {
		retried = words(", ", retried, retryOutcome(id, retries[id]))
	}
	var facts [][]string
	for _, fact := range [][]string{
		{"request", d.ID}, {"state", words("  ", string(d.State), parts(d.Request))}, {"why", explain(d.Request)},
		{"not before", notBefore},
		{"stream", d.Stream}, {"table", table}, {"batch", d.Batch}, {"priority", string(d.Priority)},
		{"requested by", d.RequestedBy}, {"note", d.Note}, {"retry of", d.RetryOf}, {"retried as", retried},
		{"next step", p.advice(next)},
		{filter, d.Filter}, {"now reading", words(": ", reading, d.Part)},
	} {
		if fact[1] != "" {
			facts = append(facts, fact)
		}
	}
	p.table("", append(facts, verificationFacts(d.Request)...))
}

func (p *program) advice(a status.Advice) string {
	if len(a.Command) == 0 {
		return a.Text
	}
	return a.Text + " " + p.commandLine(a.Command[0], a.Command[1:]...)
}

func (p *program) sayTimeline(d status.Detail) {
	rows := [][]string{{"#", "TIME", "STATE"}}
	previous := 0
	for _, step := range d.Timeline {
		if omitted := step.Sequence - previous - 1; omitted > 0 {
			rows = append(rows, []string{"…", count(omitted, "event") + " left out", ""})
		}
		previous = step.Sequence
		progress := parts(events.Request{
			Tables: d.Tables, Progress: events.Progress{Done: step.Done, Total: d.Progress.Total},
		})
		rows = append(rows, []string{
			strconv.Itoa(step.Sequence), timestamp(step.Time), words("  ", string(step.State), progress, string(step.Reason)),
		})
	}
	p.section(rows)
}
