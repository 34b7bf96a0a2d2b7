package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/ledger"
	"github.com/backfiller/backfiller/internal/store/status"
)

// maxHistory is more than a table has in 400 days of hourly comparisons.
const maxHistory = 10_000

type reportFlags struct {
	at, stream, table string
	csv               bool
}

func (p *program) auditReportCommand() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use: "report", Args: cobra.NoArgs, Short: "Say how each table stands, or stood",
		Long: `Exits 0 if every table that is not skipped has a match that is not overdue, 1 if one differs, ` +
			`and otherwise 7.`,
		Example: `  backfiller audit report
  backfiller audit report --at "2026-12-22 09:00" --csv > tuesday.csv
  backfiller audit report --table public.orders`,
		RunE: func(c *cobra.Command, _ []string) error { return p.auditReport(c.Context(), f) },
	}
	c.Flags().StringVar(&f.at, "at", "", "a past `time`, in UTC unless it has an offset, or a duration such as 7d")
	c.Flags().StringVar(&f.table, "table", "", "give the history of this `schema.table`")
	c.Flags().StringVar(&f.stream, "stream", "", "only this stream, by ID or full name")
	c.Flags().BoolVar(&f.csv, "csv", false, "print CSV on standard output")
	p.connectionFlags(c)
	return c
}

// auditReport is what audit report --json prints. It has comparisons only for one table.
type auditReport struct {
	At time.Time `json:"at"`
	events.TableList
	Comparisons []events.Comparison `json:"comparisons,omitzero"`
}

func (p *program) auditReport(ctx context.Context, f reportFlags) (err error) {
	r := auditReport{At: p.Now().UTC()}
	if f.at != "" {
		r.At, err = status.ParseMoment(f.at, p.Now())
	}
	switch {
	case err != nil:
		return misuse("--at: %w", err)
	case r.At.After(p.Now()):
		return misuse("--at is %s, which is still to come", prose.Time(r.At))
	case f.csv && p.JSON:
		return misuse("give --csv or --json, not both")
	}
	reader, err := p.reader(ctx)
	if err == nil {
		err = r.read(ctx, reader, f)
	}
	if errors.Is(err, status.ErrNoTable) {
		return misuse("--table: %w", err)
	} else if err != nil {
		return err
	}
	if f.csv {
		return cmp.Or(p.printCSV(r, f.table != ""), r.exit())
	}
	return cmp.Or(p.Result(r, func() { p.sayReport(r) }), r.exit())
}

func (r *auditReport) read(ctx context.Context, reader status.Reader, f reportFlags) error {
	l, err := ledger.Read(ctx, reader.Store)
	if err != nil {
		return err
	}
	wanted := func(n ledger.Name) bool { return f.stream == "" || datastream.SameResource(f.stream, n.Stream) }
	if f.table != "" {
		t, err := status.FindTable(l, f.stream, f.table)
		if err := cmp.Or(err, r.readHistory(ctx, reader, t)); err != nil {
			return err
		}
		wanted = func(n ledger.Name) bool { return n == t.Name }
	}
	var standings []events.TableStanding
	if f.at != "" {
		standings, err = l.StandingsAt(ctx, r.At, reader.Now(), wanted)
	} else {
		standings = slices.DeleteFunc(l.Standings(r.At), func(s events.TableStanding) bool {
			return !wanted(ledger.Name{Stream: s.Stream, Table: s.Table})
		})
	}
	r.TableList = status.NewTableList(l, standings)
	r.Problems = slices.DeleteFunc(r.Problems, func(problem events.StreamProblem) bool {
		return f.at != "" || !wanted(ledger.Name{Stream: problem.Stream})
	})
	return err
}

func (r *auditReport) readHistory(ctx context.Context, reader status.Reader, t *ledger.Table) error {
	r.Comparisons = []events.Comparison{}
	q := ledger.ResultQuery{Until: r.At, PageSize: ledger.MaxPageSize}
	for more := t != nil; more && len(r.Comparisons) < maxHistory; more = q.PageToken != "" {
		q.Name = t.Name
		page, err := ledger.Results{Store: reader.Store, Now: reader.Now()}.List(ctx, q)
		if err != nil {
			return err
		}
		r.Comparisons = append(r.Comparisons, page.Comparisons...)
		q.PageToken = page.NextPageToken
	}
	return nil
}

func (r auditReport) exit() error {
	switch rest := len(r.Tables) - r.Standings[events.StandingMatch] - r.Standings[events.StandingSkipped]; {
	case r.Standings[events.StandingDiffer] > 0:
		return exit(exitNotDone, "%d of %s differed", r.Standings[events.StandingDiffer], prose.Count(len(r.Tables), "table"))
	case len(r.Tables) == 0:
		return exit(exitUndecided, "no audit had seen such a table by %s", prose.Time(r.At))
	case rest > 0:
		return exit(exitUndecided, "%d of %s had no recent match", rest, prose.Count(len(r.Tables), "table"))
	case len(r.Problems) > 0:
		return exit(exitUndecided, "the audit has a problem with %s", prose.Count(len(r.Problems), "stream"))
	}
	return nil
}

func (p *program) sayReport(r auditReport) {
	rows := [][]string{{"STANDING", "TABLE", "STREAM", "VERDICT", "AGE", "EVERY", "NOTE"}}
	for _, s := range r.Tables {
		var age string
		if s.Verdict != "" {
			age = status.Elapsed(r.At.Sub(s.ComparedAt))
		}
		rows = append(rows, []string{
			status.StandingName(s.Standing), s.Table, path.Base(s.Stream), string(s.Verdict), age, s.Every,
			status.StandingNote(s),
		})
	}
	p.Say("%s", prose.Join(" ", "At "+prose.Time(r.At)+":", standingsText(r.Standings)))
	for _, problem := range r.Problems {
		p.Say("%s", p.Paint(console.Yellow, path.Base(problem.Stream)+": "+problem.Message))
	}
	p.Section(rows)
	history := [][]string{{"ENDED", "COMPARISON", "TRIGGER", "SCOPE", "RESULT"}}
	for _, c := range r.Comparisons {
		history = append(history, []string{
			prose.Time(c.FinishedAt), c.ID, string(c.Trigger), describe.Scope(c.Scope), describe.Headline(c),
		})
	}
	p.Section(history)
}

func standingsText(counts map[events.Standing]int) string {
	var texts []string
	total := 0
	for _, standing := range events.Standings() {
		if n := counts[standing]; n > 0 {
			texts = append(texts, prose.Number(n)+" "+status.StandingName(standing))
			total += n
		}
	}
	return prose.Join(": ", prose.Count(total, "table"), strings.Join(texts, ", ")) + "."
}

func (p *program) printCSV(r auditReport, history bool) error {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	rows := [][]string{{"at", "stream", "table", "standing", "verdict", "comparedAt", "comparison", "wrongRows", "overdue",
		"every", "reason", "message"}}
	for _, s := range r.Tables {
		rows = append(rows, []string{
			prose.Time(r.At), s.Stream, s.Table, string(s.Standing), string(s.Verdict),
			prose.Time(s.ComparedAt), s.Comparison,
			number(s.WrongRows), strconv.FormatBool(s.Overdue), s.Every, string(s.Reason), s.Message,
		})
	}
	if history {
		rows = [][]string{{
			"comparison", "stream", "table", "source", "destination", "trigger", "scope", "startedAt",
			"finishedAt", "result", "reason",
			"rows", "changed", "missing", "extra", "repaired", "evidence", "bytesBilled", "version",
		}}
	}
	for _, c := range r.Comparisons {
		rows = append(rows, []string{
			c.ID, c.Stream, c.Table, c.Source, c.Destination, string(c.Trigger), describe.Scope(c.Scope),
			prose.Time(c.StartedAt),
			prose.Time(c.FinishedAt), string(c.Result), string(c.Reason), number(c.Rows), number(c.Changed), number(c.Missing),
			number(c.Extra), number(c.Repaired), string(c.Evidence), number(c.BytesBilled), c.Version,
		})
	}
	for _, row := range rows {
		for i, cell := range row {
			row[i] = spreadsheetText(cell)
		}
	}
	if err := csv.NewWriter(p.Out).WriteAll(rows); err != nil {
		return fmt.Errorf("printing the report: %w", err)
	}
	return nil
}

// spreadsheetText keeps a spreadsheet from taking a name for a formula.
func spreadsheetText(cell string) string {
	cell = console.Safe(cell)
	if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}
