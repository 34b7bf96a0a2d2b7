package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
)

// controlTimeout leaves room for a few ticks, which see a job's end.
const controlTimeout = 5 * time.Minute

func (p *program) cancelCommand() *cobra.Command {
	var w waiting
	var batch string
	var from events.Message
	c := &cobra.Command{
		Use: "cancel {ID... | --batch BATCH}", GroupID: groupOperate,
		Short: "End requests or a batch, with their retries, and stop their jobs",
		Long:  "Waits until they have ended. It exits 1 for an unknown ID, or a request that had ended otherwise.",
		Example: `  backfiller cancel nightly-42/1
  backfiller cancel --batch nightly-42`,
		RunE: func(c *cobra.Command, ids []string) error {
			if (len(ids) == 0) == (batch == "") {
				return misuse("give request IDs, or else --batch")
			}
			ctx, cancel := w.limit(c.Context())
			defer cancel()
			cl, err := p.client(ctx)
			if err != nil {
				return err
			}
			if batch != "" {
				return p.cancelBatch(ctx, cl, batch, p.defaults().Complete(from))
			}
			return p.cancelIDs(ctx, cl, ids, p.defaults().Complete(from))
		},
	}
	c.Flags().StringVar(&batch, "batch", "", "batch to cancel")
	addAskerFlags(c, &from)
	w.addTimeout(c, controlTimeout)
	p.connectionFlags(c)
	return c
}

func (p *program) cancelIDs(ctx context.Context, c *client.Client, ids []string, from events.Message) error {
	p.pointOutBatch(ctx, c, ids)
	all, missed, err := c.Cancel(ctx, from, ids)
	if err != nil {
		return err
	}
	if missed > 0 {
		err = exit(exitNotDone, "%d of %s could not be cancelled", missed, prose.Count(len(ids), "request"))
	}
	return cmp.Or(p.Result(submitted{Requests: all.Requests()}, func() { p.sayCancels(all) }), err)
}

func (p *program) cancelBatch(ctx context.Context, c *client.Client, id string, from events.Message) error {
	m := p.Meter()
	batch, retries, err := c.CancelBatch(ctx, from, id, func(b events.Batch) { m.Show(batchProgress(b, 0, "")) })
	m.Clear()
	if batch.ID == "" { // The worker was not seen to take the cancel, so there is nothing to show.
		return err
	}
	result := struct {
		events.Batch
		Retries []events.Request `json:"retries,omitempty"`
	}{batch, retries.Requests()}
	return cmp.Or(p.Result(result, func() {
		p.sayTally(batch)
		p.sayCancels(retries)
	}), err)
}

func (p *program) sayCancels(all client.Tracked) {
	for _, w := range all {
		switch w.State {
		case events.StateCancelled:
			p.Say("%s: cancelled  %s", w.ID, prose.Join("  ", describe.Table(w.Request), describe.Parts(w.Request)))
		case "":
			p.Say("%s: no request has this ID. The cancel is stored, in case one is on its way.", w.ID)
		default:
			how := "had already ended as " + string(w.State)
			if v := w.Verification; v != nil && v.Reason == events.ReasonCancelled {
				how = "completed: its rows had been read, so only its verification was cancelled"
			}
			p.Say("%s: %s  %s", w.ID, how, describe.Table(w.Request))
		}
	}
}
