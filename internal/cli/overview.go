package cli

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

func (p *program) overview(ctx context.Context, reader status.Reader, limit int) (view, error) {
	o, err := reader.Overview(ctx, limit)
	if err != nil {
		return view{}, err
	}
	failed, err := reader.Count(ctx, records.Failed, reader.Now().Add(-status.RecentTime))
	return view{value: struct {
		status.Overview
		RecentFailures int `json:"recentFailures"`
	}{o, failed}, say: func() {
		p.sayOverview(o)
		if failed == 0 {
			p.Say("\nNo failures in the last day.")
		} else {
			p.Say("\n%s in the last day, retried or not: %s", prose.Count(failed, "failure"),
				p.commandLine("list", "--state", "failures", "--since", "1d"))
		}
	}, warning: tickWarning(o, reader.Now())}, err
}

func tickWarning(o status.Overview, now time.Time) string {
	if len(o.Requests) > 0 && now.Sub(o.LastTick) > status.TickOverdue {
		return "no tick has arrived lately, so nothing moves this work on. Check the Cloud Scheduler job."
	}
	return ""
}

func (p *program) sayOverview(o status.Overview) {
	tables, running := [][]string{{"TABLE", "STREAM", "JOB", "QUEUED"}}, 0
	for _, t := range o.Tables {
		job := prose.Join(": ", "none", string(t.Reason))
		if !t.RunningSince.IsZero() {
			job, running = "started "+p.ago(t.RunningSince), running+1
		}
		tables = append(tables, []string{t.Table, path.Base(t.Stream), job, strconv.Itoa(t.Queued)})
	}
	requests := [][]string{{"REQUEST", "TABLE", "STATE", "PARTS", "WHY", "PRIORITY", "BY", "NOTE"}}
	for _, r := range o.Requests {
		progress := strconv.Itoa(r.Progress.Done) + "/" + strconv.Itoa(r.Progress.Total)
		if len(r.Tables) > 0 {
			progress = describe.Parts(r)
		}
		requests = append(requests, []string{
			r.ID, describe.Table(r), string(r.State), progress, cmp.Or(string(r.Reason), currentPart(r)), string(r.Priority),
			r.RequestedBy, prose.Shorten(r.Note, maxNoteShown),
		})
	}
	unfinished, tick := prose.Count(len(o.Requests), "unfinished request"), "no tick yet"
	if o.Truncated {
		unfinished = "at least " + unfinished + " (--limit shows more)"
	}
	if !o.LastTick.IsZero() {
		tick = "a tick " + p.ago(o.LastTick)
	}
	p.Say("%s running, %s, %s; %s.", prose.Count(running, "job"), unfinished, prose.Count(len(o.Pauses), "pause"), tick)
	p.Section(tables)
	p.Section(requests)
	p.sayPauses(o.Pauses)
}

func (p *program) sayPauses(pauses []events.Pause) {
	rows := [][]string{{"PAUSE", "COVERS", "SINCE", "JOBS", "BY", "NOTE"}}
	for _, pause := range pauses {
		jobs := "still running"
		if pause.Drained {
			jobs = "drained"
		}
		rows = append(rows, []string{
			pause.ID, describe.PauseScope(pause.Scope), p.ago(pause.Since), jobs, pause.RequestedBy, pause.Note,
		})
	}
	p.Section(rows)
}

// currentPart says which of several parts a job is reading, if one is.
func currentPart(r events.Request) string {
	if r.State != events.StatePending && r.State != events.StateActive || len(r.Tables) > 0 ||
		r.Progress.Total < 2 || r.Reason != "" {
		return ""
	}
	return fmt.Sprintf("reading part %d", min(r.Progress.Done+1, r.Progress.Total))
}

func (p *program) ago(t time.Time) string {
	return max(0, p.Now().Sub(t)).Round(time.Second).String() + " ago"
}
