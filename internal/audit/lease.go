package audit

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/internal/store/ledger"
)

var (
	errLeaseLost = errors.New("the task's lease could not be renewed in time, so others may have its work")
	// errTaken is for work that another task has, or has done.
	errTaken = errors.New("another task has taken it")
)

// withLease runs work under a lease. It ends that work's context before the lease can run out.
func (t *task) withLease(ctx context.Context, work func(context.Context) error) error {
	renewed := t.now()
	if err := t.ledger.Change(ctx, ledger.NoShard, t.join); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	leased, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { cancel(t.keepLease(leased, renewed)) })
	err := work(leased)
	if err != nil && leased.Err() != nil {
		err = context.Cause(leased)
	}
	cancel(nil)
	renewing.Wait()
	t.disconnect()
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer stop()
	return cmp.Or(err, t.ledger.Change(ctx, ledger.NoShard, t.leave))
}

// join takes a lease. With --now, it uses the time of any task that has just asked for the same. Otherwise each
// task of one run would make the tables due again.
func (t *task) join(tx *ledger.Tx) error {
	now := t.now()
	tx.Expire(now)
	own := &ledger.Task{Until: now.Add(t.Lease)}
	if t.Demand != nil {
		own.DemandedAt = now
		for _, other := range tx.Tasks {
			if now.Sub(other.DemandedAt) < 2*time.Minute {
				own.DemandedAt = other.DemandedAt
			}
		}
	}
	if tx.Tasks == nil {
		tx.Tasks = map[string]*ledger.Task{}
	}
	tx.Tasks[t.id], tx.LastRun = own, now
	t.demandedAt = own.DemandedAt
	return nil
}

func (t *task) leave(tx *ledger.Tx) error {
	if own := tx.Tasks[t.id]; own != nil {
		own.Until = time.Time{}
	}
	tx.Expire(t.now())
	return nil
}

// keepLease renews the lease every quarter of its time, and gives up with a quarter left.
func (t *task) keepLease(ctx context.Context, renewed time.Time) error {
	own := &ledger.Ledger{Store: t.Store.Store}
	for gax.Sleep(ctx, t.Lease/4) == nil {
		now := t.now()
		limited, cancel := context.WithTimeout(ctx, renewed.Add(t.Lease*3/4).Sub(now))
		err := own.Change(limited, ledger.NoShard, func(tx *ledger.Tx) error {
			if !tx.IsAlive(t.id, t.now()) {
				return errLeaseLost
			}
			tx.Tasks[t.id].Until, tx.LastRun = now.Add(t.Lease), now
			return nil
		})
		cancel()
		if err == nil {
			renewed = now
		} else if errors.Is(err, errLeaseLost) || t.now().Sub(renewed) >= t.Lease/2 {
			return errors.Join(errLeaseLost, err)
		}
	}
	return nil
}

// change is the ledger's Change, for a task that still has its lease.
func (t *task) change(ctx context.Context, shard int, decide func(*ledger.Tx, *ledger.Task) error) error {
	return t.ledger.Change(ctx, shard, func(tx *ledger.Tx) error {
		tx.Expire(t.now())
		if tx.Tasks[t.id] == nil {
			return errLeaseLost
		}
		return decide(tx, tx.Tasks[t.id])
	})
}

// reading is a source, with the readers that the ledger has granted.
type reading struct {
	Source
	stream  *stream
	readers int
}

// hasReader reports whether a job can have a connection to its source, if it needs one.
func (t *task) hasReader(shared *ledger.Shared, j job) bool {
	return j.stream.whyNotCompared != "" || shared.ReadersBeside(t.id, j.Stream, t.now()) < j.stream.Readers
}

// disconnect must come before the ledger is told of fewer readers.
func (t *task) disconnect() {
	if t.reading != nil {
		_ = t.reading.Close() // It has only read.
	}
	t.reading = nil
}

// stopReading gives the task's readers back.
func (t *task) stopReading(ctx context.Context) error {
	t.disconnect()
	return t.change(ctx, ledger.NoShard, func(_ *ledger.Tx, own *ledger.Task) error {
		own.Stream, own.Readers = "", 0
		return nil
	})
}

// takeFreeReaders adds those of its stream that no task holds, and returns how many the task then has.
func (t *task) takeFreeReaders(ctx context.Context, s *stream) (readers int, err error) {
	err = t.change(ctx, ledger.NoShard, func(tx *ledger.Tx, own *ledger.Task) error {
		readers = max(own.Readers, s.Readers-tx.ReadersBeside(t.id, s.Name, t.now()))
		own.Readers = readers
		return nil
	})
	return readers, err
}

// connect needs the readers to have been granted.
func (t *task) connect(ctx context.Context, s *stream, readers int) error {
	if r := t.reading; s.unreachable != nil || r != nil && r.stream == s && r.readers == readers {
		return s.unreachable
	}
	t.disconnect()
	source, err := t.Outside.Connect(ctx, s.Stream, readers)
	if err == nil {
		t.reading = &reading{source, s, readers}
	} else if ctx.Err() == nil {
		s.unreachable = err
	}
	return err
}
