package probe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/runner"
	"github.com/backfiller/backfiller/internal/datastream"
)

// Comparison tests what a comparison assumes of a stream's slot and metrics, and of BigQuery's sums. It starts no job.
type Comparison struct {
	Config
	Runner runner.Config
	// Table is open, and has read nothing.
	Table *runner.Table
}

// Run returns what it has found, even beside an error.
func (c Comparison) Run(ctx context.Context) (report Report, err error) {
	report = Report{Stream: c.Runner.Stream.Name, Table: c.Table.Table}
	for _, experiment := range []func(context.Context) (Finding, error){c.slot, c.metrics, c.texts, c.sums} {
		var f Finding
		f, err = experiment(ctx)
		if err != nil {
			break
		}
		report.Findings = append(report.Findings, f)
		if c.Found != nil {
			c.Found(f)
		}
	}
	report.Queries, report.BytesBilled = c.Table.InBigQuery.Queries(), c.Table.InBigQuery.BytesBilled()
	return report, err
}

// slot notes the source's position, and waits for the stream's slot to pass it.
func (c Comparison) slot(ctx context.Context) (Finding, error) {
	name, began := c.Runner.Stream.Slot, c.Clock.Now()
	noted, err := c.Runner.Source.Position(ctx, name)
	for now := noted; err == nil; now, err = c.Runner.Source.Position(ctx, name) {
		waited := c.Clock.Now().Sub(began)
		switch {
		case now.Slot == nil:
			return Finding{
				Question: Slot, Answer: Missing, Detail: "This server has no slot of the stream, so the metrics stand in for it.",
			}, nil
		case now.Slot.Confirmed >= noted.Log:
			return Finding{
				Question: Slot, Answer: Advances,
				Detail: fmt.Sprintf("It passed the source's position after %s. Try it while the source is idle, too.",
					waited.Round(time.Second)),
			}, nil
		case waited >= c.JobTimeout:
			return Finding{
				Question: Slot, Answer: Stalls,
				Detail: fmt.Sprintf("It was still %d bytes behind after %s.", noted.Log-now.Slot.Confirmed, c.JobTimeout),
				Advice: "If the stream is not lagging, comparisons will end as COPY_BEHIND. Give them a settle time.",
			}, nil
		}
		if err := c.Clock.Sleep(ctx, c.Poll); err != nil {
			return Finding{}, err
		}
	}
	return Finding{}, fmt.Errorf("asking the source for its position: %w", err)
}

func (c Comparison) metrics(ctx context.Context) (Finding, error) {
	m, err := c.Runner.Metrics(ctx, c.Runner.Stream.Name)
	switch {
	case datastream.AsCallError(err).HasKind(datastream.Denied):
		return Finding{
			Question: Metrics, Answer: Refused, Detail: "Without the metrics, a table with suspects ends as LAG_UNKNOWN.",
			Advice: "Grant " + datastream.MetricsPermission + ", as in roles/monitoring.viewer.",
		}, nil
	case err != nil:
		return Finding{}, fmt.Errorf("reading the stream's metrics: %w", err)
	case m.MeasuredAt.IsZero():
		return Finding{
			Question: Metrics, Answer: Missing, Detail: "The stream's freshness has no recent point.",
			Advice: "Probe again while the source is being written. If it stays so, only a slot or a settle time will do.",
		}, nil
	}
	return Finding{Question: Metrics, Answer: Shown, Detail: fmt.Sprintf(
		"%s ago, Datastream was %s behind. A write is allowed %s. Check these against the stream's page.",
		c.Clock.Now().Sub(m.MeasuredAt).Round(time.Second), m.Freshness.Round(time.Second), m.WriteTime.Round(time.Second),
	)}, nil
}

func (c Comparison) texts(ctx context.Context) (Finding, error) {
	rows, columns, err := c.Table.InBigQuery.Misprinted(ctx, c.Table.CopyQuery())
	if len(columns) == 0 {
		return Finding{
			Question: SumTexts, Answer: Agree, Detail: fmt.Sprintf("BigQuery prints every value of %d rows as expected.", rows),
		}, err
	}
	var counts []string
	for _, column := range columns {
		counts = append(counts, fmt.Sprintf("%q in %d", column.Column, column.Rows))
	}
	return Finding{
		Question: SumTexts, Answer: Disagree,
		Detail: fmt.Sprintf("Of %d rows, BigQuery prints otherwise: %s.", rows, strings.Join(counts, ", ")),
		Advice: "Verdicts stay true, but such rows are always looked up, and many make a scan slow. " +
			"Please report their types.",
	}, err
}

// sums takes the comparison as far as its suspects.
func (c Comparison) sums(ctx context.Context) (Finding, error) {
	t := c.Table
	if t.State().Method() != compare.BySums {
		return Finding{Question: Sums, Answer: NotSeen, Detail: "The table has no key that the sums can go by."}, nil
	}
	for summed := false; !summed; {
		summed = t.State().Phase == compare.Summing
		if err := t.Advance(ctx); err != nil {
			return Finding{}, err
		}
		if s := t.State(); s.Failure != nil || !s.FailingSince.IsZero() {
			return Finding{}, errors.New("the table could not be summed: " + s.Result().Message)
		}
	}
	s := t.State()
	if s.Phase == compare.Scanning || s.Sums.Sampled || s.Tally.Suspects >= max(1, s.Scan.Rows) {
		return Finding{
			Question: Sums, Answer: Disagree, Detail: "The sums of most rows do not cancel.",
			Advice: "If diff --method rows finds the table right, use that method, and please report this.",
		}, nil
	}
	return Finding{Question: Sums, Answer: Agree, Detail: fmt.Sprintf(
		"The sums of %d rows cancel but for %d, which are wrong, in flight or printed otherwise.",
		s.Scan.Rows, s.Tally.Suspects,
	)}, nil
}
