package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

// requestReport is what status prints of a request with --json.
type requestReport struct {
	status.Detail
	// Next is what to do about it.
	Next status.Advice `json:"next,omitzero"`
	// Members is set for a message with tables.
	Members *client.BatchReport `json:"members,omitempty"`
}

func (p *program) requestStatus(ctx context.Context, c *client.Client, id string) (view, error) {
	d, found, err := c.Store.Detail(ctx, id)
	if err != nil || !found {
		return view{}, cmp.Or(err, exit(exitNotDone,
			"no request has the ID %q: it may be on its way, or past its retention. For a batch, give --batch", id))
	}
	report := requestReport{Detail: d}
	retries, err := c.Store.Details(ctx, d.Retries)
	if err == nil {
		report.Next, err = c.Store.Advise(ctx, d, events.MaxTables)
	}
	if err == nil && d.HasTables() {
		var members client.BatchReport
		members, _, err = c.SampleBatch(ctx, id, describe.MaxListed)
		report.Members = &members
	}
	return view{value: report, final: d.Final, say: func() {
		p.sayFacts(d, retries, report.Next)
		p.sayTimeline(d)
		if report.Members != nil {
			p.Say("")
			p.sayBatch(*report.Members)
		}
	}}, err
}

func (p *program) sayFacts(d status.Detail, retries map[string]status.Detail, next status.Advice) {
	var notBefore, reading, retried string
	if next.Overtaken {
		d.Message = ""
	}
	filter, table := "filter", cmp.Or(prose.Join(", ", d.Tables...), describe.Table(d.Request))
	if d.Progress.Total > 1 {
		filter = "first filter"
	}
	if !d.NotBefore.IsZero() {
		notBefore = prose.Time(d.NotBefore)
	}
	if d.Full {
		d.Filter = "none: the whole table"
	}
	if !d.RunningSince.IsZero() {
		reading = "part " + strconv.Itoa(d.Progress.Done+1) + " of " + strconv.Itoa(d.Progress.Total) +
			", started " + p.ago(d.RunningSince)
	}
	for _, id := range selection.Distinct(d.Retries) {
		retried = prose.Join(", ", retried, retryOutcome(id, retries[id]))
	}
	var facts [][]string
	for _, fact := range [][]string{
		{"request", d.ID}, {"state", prose.Join("  ", string(d.State), describe.Parts(d.Request))},
		{"why", describe.Why(d.Request)},
		{"not before", notBefore},
		{"stream", d.Stream}, {"table", table}, {"batch", d.Batch}, {"priority", string(d.Priority)},
		{"requested by", d.RequestedBy}, {"note", d.Note}, {"retry of", d.RetryOf}, {"retried as", retried},
		{"next step", p.advice(next)},
		{filter, d.Filter}, {"now reading", prose.Join(": ", reading, d.Part)},
	} {
		if fact[1] != "" {
			facts = append(facts, fact)
		}
	}
	p.Table("", append(facts, verificationFacts(d.Request)...))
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
			rows = append(rows, []string{"…", prose.Count(omitted, "event") + " left out", ""})
		}
		previous = step.Sequence
		progress := describe.Parts(events.Request{
			Tables: d.Tables, Progress: events.Progress{Done: step.Done, Total: d.Progress.Total},
		})
		rows = append(rows, []string{
			strconv.Itoa(step.Sequence), prose.Time(step.Time),
			prose.Join("  ", string(step.State), progress, string(step.Reason)),
		})
	}
	p.Section(rows)
}

// verificationFacts are the rows that status shows of a request's verification.
func verificationFacts(r events.Request) [][]string {
	v := r.Verification
	if v == nil {
		return nil
	}
	facts := [][]string{{"verification", describe.Verification(r)}}
	if v.Result != events.VerificationUnchecked {
		facts = append(facts, []string{"", v.Message})
	}
	if v.BytesBilled > 0 {
		facts = append(facts, []string{
			"billed", strconv.FormatFloat(float64(v.BytesBilled)/(1<<20), 'f', 0, 64) +
				" MiB, for queries that other requests may have shared",
		})
	}
	return facts
}

// retryOutcome says how a retry stands. It names the next one, or a failure would pass for the last word.
func retryOutcome(id string, retry status.Detail) string {
	outcome := prose.Join(": ", id, string(retry.State))
	if n := len(retry.Retries); n > 0 {
		outcome += ", then as " + retry.Retries[n-1]
	}
	return outcome
}
