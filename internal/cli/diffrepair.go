package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
)

// checkRepair refuses bad flags before the tables are read, and not hours later.
func (d *diffRun) checkRepair() error {
	if !d.repair {
		return nil
	}
	limit, err := d.filterLimit()
	if err == nil {
		stream := datastream.Stream{Name: "projects/p/locations/l/streams/s"}
		m := d.repairMessage(&comparedTable{Target: datastream.Target{Stream: stream, Table: unnamed}})
		m.Where = "id = 1"
		_, err = client.Read(m, d.now(), limit)
	}
	if err != nil {
		return misuse("%w", err)
	}
	return nil
}

// repairAll repairs each row once. Whatever becomes of that, what was found before is not lost.
func (d *diffRun) repairAll(ctx context.Context) error {
	sent, err := d.sendRepairs(ctx)
	if len(sent) == 0 {
		return cmp.Or(context.Cause(ctx), err)
	}
	// These are the tables whose findings the wait can outdate.
	var waiting []*comparedTable
	observedAt := map[*comparedTable]time.Time{}
	for _, t := range d.compared {
		if t.doubt == nil && (t.sentForRepair || t.Counts().Extra > 0) {
			waiting, observedAt[t] = append(waiting, t), t.observedAt
		}
	}
	if err == nil {
		err = d.awaitRepairs(ctx, sent)
	}
	if err == nil {
		d.compareAgain(ctx, waiting)
	}
	for _, t := range waiting {
		if t.outdated = cmp.Or(orCutShort(ctx, err), t.doubt); t.outdated != nil {
			t.Revert()
			t.doubt, t.observedAt = nil, observedAt[t]
		}
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (d *diffRun) sendRepairs(ctx context.Context) (sent client.Tracked, err error) {
	for _, t := range d.compared {
		if t.doubt != nil || t.Counts().Repairable() == 0 {
			continue
		}
		if t.notRepaired = d.whyNotRepair(t); t.notRepaired != "" {
			continue
		}
		err := d.sendRepair(ctx, t, &sent)
		if refusal, refused := errors.AsType[*backfill.Refusal](err); refused {
			t.notRepaired = "Its keys cannot be put in a request: " + refusal.Error()
		} else if err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (d *diffRun) awaitRepairs(ctx context.Context, sent client.Tracked) error {
	d.note("Waiting for the batch %s.", d.repairBatch)
	if err := d.await(ctx, *d.deployment.store, sent); err != nil {
		return err
	}
	for _, w := range sent {
		if client.EndedBadly(w.Request) {
			d.note("Warning: %s", standing(w.Request))
		}
	}
	return nil
}

// compareAgain looks at a row even if its request has failed: only that tells how it stands. The
// extra rows come last, so that none which the source has gained meanwhile reaches --deletes.
func (d *diffRun) compareAgain(ctx context.Context, tables []*comparedTable) {
	for _, t := range tables {
		if t.sentForRepair {
			d.step(ctx, t, "rechecking", t.Reopen)
		}
	}
	d.recheck(ctx)
	for _, t := range tables {
		if t.Counts().Extra > 0 {
			d.step(ctx, t, "rechecking", t.ConfirmExtra)
		}
	}
}

// whyNotRepair returns "" if a table's wrong rows may be read again.
func (d *diffRun) whyNotRepair(t *comparedTable) string {
	counts, size := t.Counts(), t.Counts().Rows
	if t.Conditional() {
		size = max(size, t.Source().Rows)
	}
	percent := min(100, 100*float64(counts.Repairable())/float64(max(size, 1)))
	var reasons, flags []string
	if len(t.Representation()) > 0 && !d.insist {
		reasons, flags = append(reasons, "a backfill does not change a representation"), append(flags, "--insist")
	}
	if percent > d.maxRepairPercent {
		reasons = append(reasons, fmt.Sprintf("it would read %.3g%% of the table again, and the limit is %g%%", percent, d.maxRepairPercent))
		flags = append(flags, fmt.Sprintf("--max-repair-percent %g", math.Ceil(percent)))
	}
	if len(reasons) == 0 {
		return ""
	}
	return fmt.Sprintf("Not repaired: %s. To repair it all the same, add %s.", strings.Join(reasons, "; "), strings.Join(flags, " "))
}

func (d *diffRun) sendRepair(ctx context.Context, t *comparedTable, sent *client.Tracked) error {
	d.repairBatch = cmp.Or(d.repairBatch, "diff-"+client.NewID(d.now()))
	limit, err := d.filterLimit()
	if err != nil {
		return err
	}
	keys := client.Keys{Message: d.repairMessage(t), Columns: t.Source().KeyColumns(), MaxFilterBytes: limit}
	keys.Message.ID = fmt.Sprintf("%s/%d", d.repairBatch, len(*sent)+1)
	keys.Values = func(yield func([]events.Value, error) bool) {
		for row, err := range t.Wrong() {
			if (err != nil || row.Fault != compare.Extra) && !yield(row.Key, err) {
				return
			}
		}
	}
	requests, err := d.clientOf(*d.deployment.store).SendKeys(ctx, keys)
	*sent = append(*sent, requests...)
	t.sentForRepair = len(requests) > 0
	if err != nil {
		return withAdvice(err, "It is safe to run diff again")
	}
	d.note("Sent %s, %s.", count(len(requests), "request"), count(int(t.Counts().Repairable()), "key"))
	return nil
}

// repairMessage leaves out the condition, which a wrong row need not meet. It asks for no verification,
// since the rows will be compared.
func (d *diffRun) repairMessage(t *comparedTable) events.Message {
	return d.asker.signed(events.Message{
		Batch: d.repairBatch, Stream: t.Stream.Name, Table: t.Table, ObservedAt: t.observedAt.UTC(),
		Priority: events.Priority(d.priority), Labels: d.labels, Force: d.force, Verify: new(false),
	})
}
