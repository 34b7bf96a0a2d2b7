package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/store/status"
)

// controlTimeout leaves room for a few ticks, which see a job's end.
const controlTimeout = 5 * time.Minute

func (p *program) cancelCommand() *cobra.Command {
	var w waiting
	var batch string
	var a asker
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
			reader, err := p.reader(ctx)
			if err != nil {
				return err
			}
			if batch != "" {
				return p.cancelBatch(ctx, reader, batch, a)
			}
			return p.cancelIDs(ctx, reader, ids, a)
		},
	}
	c.Flags().StringVar(&batch, "batch", "", "batch to cancel")
	a.addFlags(c)
	w.addTimeout(c, controlTimeout)
	p.connectionFlags(c)
	return c
}

// checked encodes a message that has no rows, if the worker's reader accepts it.
func checked(m events.Message) ([]byte, error) {
	data, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	if c := message.Read(message.Delivery{ID: "unsent", Control: true, Data: data}, message.Options{}); c.Refusal != nil {
		return nil, misuse("%w", c.Refusal)
	}
	return data, nil
}

// sendChecked publishes messages that are no backfills, if the worker's reader accepts them all.
func (p *program) sendChecked(ctx context.Context, topic string, messages ...events.Message) ([]string, error) {
	all := make([][]byte, len(messages))
	for i, m := range messages {
		var err error
		all[i], err = checked(m)
		if err != nil {
			return nil, err
		}
	}
	ids, err := p.clientOf(status.Reader{}).Sender.Send(ctx, topic, all...)
	return ids, cmp.Or(context.Cause(ctx), err)
}

func (p *program) cancelIDs(ctx context.Context, reader status.Reader, ids []string, a asker) error {
	p.pointOutBatch(ctx, reader, ids)
	all, err := p.cancelEach(ctx, reader, ids, a)
	if err != nil {
		return err
	}
	var retries client.Tracked
	missed := 0
	for _, w := range all {
		failed := []events.Request{w.Request}
		if w.HasTables() {
			failed, err = failuresIn(ctx, reader, w.ID)
			if err != nil {
				return err
			}
		}
		own, err := p.cancelRetries(ctx, reader, failed, a)
		if err != nil {
			return err
		}
		retries = append(retries, own...)
		if w.State != events.StateCancelled && statesOf(own)[events.StateCancelled] == 0 {
			missed++
		}
	}
	var outcome error
	if missed > 0 {
		outcome = exit(exitNotDone, "%d of %s could not be cancelled", missed, count(len(all), "request"))
	}
	all = append(all, retries...)
	return cmp.Or(p.result(submitted{Requests: all.Requests()}, func() { p.sayCancels(all) }), outcome)
}

// cancelEach sends a cancel for each ID, and waits until all have taken effect.
func (p *program) cancelEach(ctx context.Context, reader status.Reader, ids []string, a asker) (client.Tracked, error) {
	messages := make([]events.Message, len(ids))
	earlier := make([]status.Cancel, len(ids))
	for i, id := range ids {
		var err error
		earlier[i], err = reader.RequestCancel(ctx, id)
		if err != nil {
			return nil, err
		}
		messages[i] = a.signed(events.Message{Action: events.ActionCancel, ID: id})
	}
	if _, err := p.sendChecked(ctx, p.requestsTopic, messages...); err != nil {
		return nil, err
	}
	all := client.Track(ids...)
	for i, w := range all {
		err := client.Poll(ctx, func() (bool, error) { return cancelTookEffect(ctx, reader, w, earlier[i]) })
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// cancelRetries cancels the unfinished retries of some requests. A retry has an ID and a batch of its own, so the
// cancel of its original does not reach it.
func (p *program) cancelRetries(
	ctx context.Context, reader status.Reader, requests []events.Request, a asker,
) (client.Tracked, error) {
	ids := client.IDs(requests)
	families, err := reader.Families(ctx, ids)
	if err != nil {
		return nil, err
	}
	var unfinished []string
	for _, id := range ids {
		for _, retry := range families.Retries(families[id]) {
			if !retry.Final {
				unfinished = append(unfinished, retry.ID)
			}
		}
	}
	if len(unfinished) == 0 {
		return nil, nil
	}
	return p.cancelEach(ctx, reader, distinct(unfinished), a)
}

// failuresIn returns the requests of a batch that have ended badly.
func failuresIn(ctx context.Context, reader status.Reader, id string) ([]events.Request, error) {
	batch, _, err := reader.Batch(ctx, id)
	if err != nil {
		return nil, err
	}
	return failuresOf(ctx, reader, batch, status.Query{})
}

// cancelTookEffect reports whether a request has ended, or is unknown with our cancel stored for it.
// It reads the cancel first, so a request that is absent afterwards cannot escape it.
func cancelTookEffect(
	ctx context.Context, reader status.Reader, w *client.Tracker, earlier status.Cancel,
) (bool, error) {
	cancel, err := reader.RequestCancel(ctx, w.ID)
	if err != nil {
		return false, err
	}
	r, found, err := reader.Request(ctx, w.ID)
	if !found {
		return cancel.PublishedAt.After(earlier.PublishedAt), err
	}
	w.Request = r
	return r.Final, err
}

func (p *program) sayCancels(all client.Tracked) {
	for _, w := range all {
		switch w.State {
		case events.StateCancelled:
			p.say("%s: cancelled  %s", safe(w.ID), safe(words("  ", tableOf(w.Request), parts(w.Request))))
		case "":
			p.say("%s: no request has this ID. The cancel is stored, in case one is on its way.", safe(w.ID))
		default:
			how := "had already ended as " + string(w.State)
			if v := w.Verification; v != nil && v.Reason == events.ReasonCancelled {
				how = "completed: its rows had been read, so only its verification was cancelled"
			}
			p.say("%s: %s  %s", safe(w.ID), how, safe(tableOf(w.Request)))
		}
	}
}

func (p *program) cancelBatch(ctx context.Context, reader status.Reader, id string, a asker) error {
	earlier, err := reader.BatchCancel(ctx, id)
	if err == nil {
		_, err = p.sendChecked(ctx, p.requestsTopic, a.signed(events.Message{Action: events.ActionCancel, Batch: id}))
	}
	if err != nil {
		return err
	}
	if err := client.Poll(ctx, func() (bool, error) {
		cancel, err := reader.BatchCancel(ctx, id)
		return cancel.Swept && cancel.PublishedAt.After(earlier.PublishedAt), err
	}); err != nil {
		return err
	}
	// The rest of a batch may never come, unless a message with tables is making it.
	parent, _, err := reader.Request(ctx, id)
	if err != nil {
		return err
	}
	batch, outcome := p.awaitBatch(ctx, reader, id, 0, func(b events.Batch) bool {
		return b.Final || len(parent.Tables) == 0 && ended(b.States) == b.Total
	})
	if outcome == nil && batch.Total == 0 {
		outcome = exit(exitNotDone, "no request is in the batch %q. The cancel is stored, in case some are on their way", id)
	}
	var retries client.Tracked
	if outcome == nil {
		var failed []events.Request
		failed, outcome = failuresOf(ctx, reader, batch, status.Query{})
		retries, err = p.cancelRetries(ctx, reader, failed, a)
	}
	result := struct {
		events.Batch
		Retries []events.Request `json:"retries,omitempty"`
	}{batch, retries.Requests()}
	return cmp.Or(p.result(result, func() {
		p.sayTally(batch)
		p.sayCancels(retries)
	}), outcome, err)
}
