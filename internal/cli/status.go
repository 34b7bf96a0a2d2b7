package cli

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
)

const (
	maxLimit = 1000
	// maxNoteShown is how many characters of a note a list shows.
	maxNoteShown = 60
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
			cl, err := p.client(c.Context())
			if err != nil {
				return err
			}
			return p.show(c.Context(), watch, func(ctx context.Context) (view, error) {
				switch {
				case batch != "":
					return p.batchStatus(ctx, cl, batch)
				case len(ids) > 0:
					return p.requestStatus(ctx, cl, ids[0])
				default:
					return p.overview(ctx, cl.Store, limit)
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

// view is one answer of status.
type view struct {
	// value is for --json, and say for a person.
	value   any
	say     func()
	warning string
	// final is true if it will not change again.
	final bool
}

// show prints what read returns. To watch is to do so again and again: in place on a terminal, and
// otherwise after each change. Ctrl-C is a proper end to that.
func (p *program) show(ctx context.Context, watch bool, read func(context.Context) (view, error)) error {
	var shown view
	step := func() (done bool, err error) {
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		defer cancel()
		v, err := read(ctx)
		switch {
		case err != nil:
			_, decided := exitCodeOf(err)
			return decided, err
		case watch && p.OutIsScreen && !p.JSON:
			err = p.Redraw(v.final, func() { _ = p.sayView(v) }) // Only JSON can fail.
		case !reflect.DeepEqual(v.value, shown.value) || v.warning != shown.warning:
			if shown.say != nil && !p.JSON {
				p.Say("\n--- %s", prose.Time(p.Now()))
			}
			err = p.sayView(v)
		}
		shown = v
		return v.final, err
	}
	if !watch {
		_, err := step()
		return err
	}
	if err := client.Poll(ctx, step); ctx.Err() == nil {
		return err
	}
	return nil
}

func (p *program) sayView(v view) error {
	if v.warning != "" {
		p.Warn("%s", v.warning)
	}
	return p.Result(v.value, v.say)
}

func (p *program) batchStatus(ctx context.Context, c *client.Client, id string) (view, error) {
	report, found, err := c.SampleBatch(ctx, id, describe.MaxListed)
	if err != nil || !found {
		return view{}, cmp.Or(err, client.UnknownBatch(id))
	}
	return view{value: report, final: report.Final, say: func() { p.sayBatch(report) }}, nil
}

func (p *program) sayBatch(report client.BatchReport) {
	p.sayTally(report.Batch)
	for _, r := range slices.Concat(report.Unconfirmed, report.NotCompleted) {
		p.Say("  %s", describe.Request(r, report.Retried))
	}
	if more := report.Total - report.States[events.StateCompleted] - len(report.NotCompleted); more > 0 {
		p.Say("  and %d more: %s", more, p.commandLine("list", "--batch", report.ID))
	}
}
