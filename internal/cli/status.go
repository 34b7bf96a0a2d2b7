package cli

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

const (
	maxLimit = 1000
	// maxSampled bounds the requests of a batch that are read to show a few.
	maxSampled = 10 * status.PageSize
)

func (p *program) statusCommand() *cobra.Command {
	var batch string
	var limit int
	var watch bool
	c := &cobra.Command{
		Use: "status [ID]", GroupID: groupOperate, Args: cobra.MaximumNArgs(1),
		Short: "Show what runs, waits and is paused, or one request or batch",
		Long:  "With an ID, it shows that request's timeline and the start of its filter, which may hold personal data.",
		Example: `  backfiller status
  backfiller status --watch
  backfiller status nightly-42/1
  backfiller status --batch nightly-42 --json`,
		RunE: func(c *cobra.Command, ids []string) error {
			if len(ids) > 0 && batch != "" {
				return misuse("give an ID or --batch, not both")
			} else if limit < 1 || limit > maxLimit {
				return misuse("--limit must be from 1 to %d", maxLimit)
			}
			reader, err := p.reader(c.Context())
			if err != nil {
				return err
			}
			return p.show(c.Context(), watch, func(ctx context.Context) (view, error) {
				switch {
				case batch != "":
					return batchStatus(ctx, reader, batch)
				case len(ids) > 0:
					return requestStatus(ctx, reader, ids[0])
				default:
					return overview(ctx, reader, limit)
				}
			})
		},
	}
	c.Flags().StringVar(&batch, "batch", "", "batch to show")
	c.Flags().IntVar(&limit, "limit", 50, "most requests, and waiting tables, to list")
	c.Flags().BoolVar(&watch, "watch", false, "keep showing it, until the request or the batch has ended, or Ctrl-C")
	p.connectionFlags(c)
	return c
}

func batchStatus(ctx context.Context, reader status.Reader, id string) (view, error) {
	report, found, err := readBatch(ctx, reader, id)
	if err != nil || !found {
		return view{}, cmp.Or(err, unknownBatch(id))
	}
	return view{value: report, final: report.Final, say: func(p *program) { p.sayBatch(report) }}, nil
}

// readBatch returns a batch's counts, and some of its requests that have not completed or are not confirmed.
func readBatch(ctx context.Context, reader status.Reader, id string) (report batchReport, found bool, err error) {
	report.Batch, found, err = reader.Batch(ctx, id)
	if missing := report.Total - report.States[events.StateCompleted]; err == nil && missing > 0 {
		states := slices.DeleteFunc(status.States(), func(s events.State) bool { return s == events.StateCompleted })
		report.NotCompleted, err = reader.Members(ctx, status.Query{Batch: id, States: states},
			min(missing, maxListed), maxSampled)
	}
	if err == nil {
		err = report.readRetries(ctx, reader, report.NotCompleted)
	}
	if results := report.Verifications; err == nil &&
		(len(results) > 1 || len(results) == 1 && results[events.VerificationConfirmed] == 0) {
		var completed []events.Request
		completed, err = reader.Members(ctx, completedIn(id), maxSampled, maxSampled)
		completed = slices.DeleteFunc(completed, func(r events.Request) bool { return r.Verification == nil || confirmed(r) })
		report.Unconfirmed = completed[:min(len(completed), maxListed)]
	}
	return report, found, err
}

func unknownBatch(id string) error {
	return exit(exitNotDone, "no request is in the batch %q: they may be on their way, or past their retention", id)
}

func (p *program) sayBatch(report batchReport) {
	p.sayTally(report.Batch)
	for _, r := range slices.Concat(report.Unconfirmed, report.NotCompleted) {
		p.say("  %s", standingWithRetry(r, report.Retried))
	}
	if more := report.Total - report.States[events.StateCompleted] - len(report.NotCompleted); more > 0 {
		p.say("  and %d more: %s", more, p.commandLine("list", "--batch", report.ID))
	}
}

func overview(ctx context.Context, reader status.Reader, limit int) (view, error) {
	o, err := reader.Overview(ctx, limit)
	if err != nil {
		return view{}, err
	}
	failed, err := reader.Count(ctx, records.Failed, reader.Now().Add(-status.RecentTime))
	return view{value: struct {
		status.Overview
		RecentFailures int `json:"recentFailures"`
	}{o, failed}, say: func(p *program) {
		p.sayOverview(o)
		if failed == 0 {
			p.say("\nNo failures in the last day.")
		} else {
			p.say("\n%s in the last day, retried or not: %s", count(failed, "failure"),
				p.commandLine("list", "--state", "failures", "--since", "1d"))
		}
	}, warning: tickWarning(o, reader.Now())}, err
}

func tickWarning(o status.Overview, now time.Time) string {
	if len(o.Requests) > 0 && now.Sub(o.LastTick) > status.TickOverdue {
		return "Warning: no tick has arrived lately, so nothing moves this work on. Check the Cloud Scheduler job."
	}
	return ""
}

func (p *program) sayOverview(o status.Overview) {
	tables, running := [][]string{{"TABLE", "STREAM", "JOB", "QUEUED"}}, 0
	for _, t := range o.Tables {
		job := words(": ", "none", string(t.Reason))
		if !t.RunningSince.IsZero() {
			job, running = "started "+p.ago(t.RunningSince), running+1
		}
		tables = append(tables, []string{t.Table, path.Base(t.Stream), job, strconv.Itoa(t.Queued)})
	}
	requests := [][]string{{"REQUEST", "TABLE", "STATE", "PARTS", "WHY", "PRIORITY", "BY", "NOTE"}}
	for _, r := range o.Requests {
		progress := strconv.Itoa(r.Progress.Done) + "/" + strconv.Itoa(r.Progress.Total)
		if len(r.Tables) > 0 {
			progress = parts(r)
		}
		requests = append(requests, []string{
			r.ID, tableOf(r), string(r.State), progress, cmp.Or(string(r.Reason), currentPart(r)), string(r.Priority),
			r.RequestedBy, shorten(r.Note, maxNoteShown),
		})
	}
	unfinished, tick := count(len(o.Requests), "unfinished request"), "no tick yet"
	if o.Truncated {
		unfinished = "at least " + unfinished + " (--limit shows more)"
	}
	if !o.LastTick.IsZero() {
		tick = "a tick " + p.ago(o.LastTick)
	}
	p.say("%s running, %s, %s; %s.", count(running, "job"), unfinished, count(len(o.Pauses), "pause"), tick)
	p.section(tables)
	p.section(requests)
	p.sayPauses(o.Pauses)
}

func (p *program) sayPauses(pauses []events.Pause) {
	rows := [][]string{{"PAUSE", "COVERS", "SINCE", "JOBS", "BY", "NOTE"}}
	for _, pause := range pauses {
		jobs := "still running"
		if pause.Drained {
			jobs = "drained"
		}
		rows = append(rows, []string{pause.ID, scopeOf(pause.Scope), p.ago(pause.Since), jobs, pause.RequestedBy, pause.Note})
	}
	p.section(rows)
}

// section prints a table, unless it has only its heading.
func (p *program) section(rows [][]string) {
	if len(rows) > 1 {
		p.say("")
		p.table("", withoutEmptyColumns(rows))
	}
}
