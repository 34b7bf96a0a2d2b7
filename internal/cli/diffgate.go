package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/status"
)

const (
	pauseCheckInterval  = 2 * time.Second
	streamCheckInterval = 30 * time.Second
	// streamCheckTries ride out a passing fault, a second apart.
	streamCheckTries = 5
)

// deployment is what a run of diff heeds besides its flags.
type deployment struct {
	// catalog is nil if the run has no stream. The stream then has at most the default's name.
	catalog *catalog
	stream  datastream.Stream
	// store is nil if there is none to be read.
	store  *status.Reader
	pauses []events.Pause

	pausesReadAt, streamReadAt time.Time
}

// openDeployment looks for no credentials if the copy is in a database, unless something names a deployment.
func (d *diffRun) openDeployment(ctx context.Context) error {
	name, err := d.fullStreamName(cmp.Or(d.project, d.deploymentProject))
	needsStream := d.destination == "" || d.stream != "" || d.repair
	switch {
	case needsStream && err != nil && d.stream+os.Getenv(defaultStreamVariable) == "" && !d.repair:
		return misuse("where is the copy? Give --stream for its table in BigQuery, or --destination for another database")
	case needsStream && err != nil:
		return misuse("%w", err)
	case needsStream:
		if err := d.openStream(ctx, name); err != nil {
			return err
		}
	case err != nil && d.deploymentProject == "" && !d.flags.Changed("project") && !emulatedStore():
		return nil
	default:
		d.deployment.stream.Name = name
	}
	return d.openPauses(ctx)
}

func (d *diffRun) openStream(ctx context.Context, name string) (err error) {
	if d.deployment.catalog == nil {
		if d.deployment.catalog, err = d.openCatalog(ctx); err != nil {
			return err
		}
	}
	d.deployment.stream, err = d.deployment.catalog.stream(ctx, name)
	if _, refused := errors.AsType[*backfill.Refusal](err); refused {
		return misuse("%w", err)
	}
	return err
}

// openPauses goes on without a store, since a stream can be compared where Backfiller is not deployed.
func (d *diffRun) openPauses(ctx context.Context) error {
	var err error
	if d.deployment.store == nil {
		var reader status.Reader
		reader, err = d.reader(ctx)
		d.deployment.store = &reader
	}
	if err == nil {
		err = d.readPauses(ctx)
	}
	if err == nil || d.repair {
		return err
	}
	d.deployment.store = nil
	d.note("Warning: no pause will be heeded, since Backfiller's store cannot be read: %s", safeLines(err.Error()))
	return nil
}

func (d *diffRun) readPauses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
	defer cancel()
	all, err := d.deployment.store.Pauses(ctx)
	if d.deployment.pausesReadAt = d.now(); err == nil {
		d.deployment.pauses = all.Pauses
	}
	return err
}

// beforeChunk holds the source's reader back.
func (d *diffRun) beforeChunk(ctx context.Context, rows int) error {
	if d.maxRowsPerSecond > 0 {
		var total int64
		for _, t := range d.compared {
			if t.Comparison != nil {
				source, _ := t.RowsRead()
				total += source
			}
		}
		if err := sleep(ctx, d.pace.delay(d.now(), total, rows, d.maxRowsPerSecond)); err != nil {
			return err
		}
	}
	return d.mayRead(ctx, d.current, false)
}

// pace spaces the chunks of all the tables.
type pace struct {
	// began is when the last chunk was let through, and total is the rows that had been read by then.
	began time.Time
	total int64
}

// delay gives the last chunk the time that its rows are due. Time in which nothing was read earns no burst.
func (p *pace) delay(now time.Time, total int64, lastChunk int, perSecond uint) time.Duration {
	rows := max(total-p.total, int64(lastChunk))
	delay := max(0, p.began.Add(time.Duration(rows)*time.Second/time.Duration(perSecond)).Sub(now))
	p.began, p.total = now.Add(delay), total
	return delay
}

// mayRead waits while a pause holds a table, and returns an error if its stream has stopped. Unless
// afresh is set, it relies on what it has seen lately.
func (d *diffRun) mayRead(ctx context.Context, t *comparedTable, afresh bool) error {
	for announced := false; d.deployment.store != nil; announced = true {
		if afresh || announced || d.now().Sub(d.deployment.pausesReadAt) >= pauseCheckInterval {
			_ = d.readPauses(ctx) // While the store is down, the pauses stand as they were.
		}
		i := slices.IndexFunc(d.deployment.pauses, func(p events.Pause) bool { return backfill.Scope(p.Scope).Holds(t.Target) })
		if i < 0 {
			break
		}
		if pause := d.deployment.pauses[i]; !announced {
			d.progress.note(fmt.Sprintf("%s: waiting until the pause of %s is lifted.", t.Table, words(", by ", scopeOf(pause.Scope), pause.RequestedBy)))
		}
		if err := sleep(ctx, pauseCheckInterval); err != nil {
			return err
		}
	}
	if afresh || d.now().Sub(d.deployment.streamReadAt) >= streamCheckInterval {
		return d.checkStream(ctx, t)
	}
	return nil
}

// checkStream returns an error unless the table's copy is being kept up to date. If it is not, late
// rows cannot be told from wrong ones, and a match may not last.
func (d *diffRun) checkStream(ctx context.Context, t *comparedTable) (err error) {
	if d.deployment.catalog == nil {
		return nil
	}
	var state datastream.StreamState
	var job datastream.JobSnapshot
	for try := 1; ; try++ {
		state, job, err = d.deployment.catalog.states(ctx, t.Target)
		if err == nil || try == streamCheckTries || !datastream.AsCallError(err).Passing() || sleep(ctx, time.Second) != nil {
			break
		}
	}
	switch d.deployment.streamReadAt = d.now(); {
	case err != nil:
		return failedCall(err, "asking whether the stream is running", "datastream.streams.get and datastream.objects.get")
	case state != datastream.StreamRunning:
		return errors.New("the stream is not running, so late rows cannot be told from wrong ones. Compare again when it has caught up")
	case job.Filter == "" && (job.State == datastream.JobPending || job.State == datastream.JobActive):
		return errors.New("a backfill of the whole table is running. Compare again when it has ended")
	}
	return nil
}
