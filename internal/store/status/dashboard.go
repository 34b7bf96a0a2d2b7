package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

// With these bounds a dashboard takes under 350 reads, and its counts two more for each 1,000 requests.
const (
	shownSources = 12
	shownJobs    = 12
	shownBatches = 6
	shownEnded   = 5
	// runningScanned is how many running requests are searched for their batches.
	runningScanned = 24
	// parallelCounts bounds the calls that are made at once.
	parallelCounts = 12
)

// Dashboard is a summary of a deployment, of a fixed size. It is not one snapshot.
type Dashboard struct {
	Pauses []events.Pause
	// Sources has the busy ones first.
	Sources     []Source
	MoreSources bool
	// Jobs has those that have run longest on these sources, and JobCount counts all.
	Jobs       []Job
	JobCount   int
	Waiting    Waiting
	Unfinished int
	// Failed and Completed have the latest requests with those outcomes.
	Failed, Completed []events.ListedRequest
	// Batches has the first few of those that are unfinished, or that the requests above belong to.
	Batches []Progress
	// Hours covers the last [RecentTime] by the hours of the clock, so the first and the last are parts of one.
	Hours []Hour
}

// Source is a connection profile's slots. Cap is 0 if it is not known.
type Source struct {
	Name       string
	Taken, Cap int
}

// Job is a job of ours.
type Job struct {
	Stream, Table string
	Since         time.Time
	Stopping      bool
	// Request is the first of the Members that the job runs for. A job that is stopping may have none.
	Request *events.ListedRequest
	Members int
}

// Hour counts the requests that ended in one hour, by outcome.
type Hour struct {
	Start                        time.Time
	Completed, Failed, Cancelled int
}

// Time returns the time by the reader's clock.
func (r Reader) Time() time.Time { return r.Now() }

// Dashboard reads the summary.
func (r Reader) Dashboard(ctx context.Context) (d Dashboard, err error) {
	pauses, err := r.Pauses(ctx)
	if err != nil {
		return d, err
	}
	tx := r.view(ctx)
	sources, more := tx.FirstSources(shownSources)
	d = Dashboard{
		Pauses: pauses.Pauses, Sources: slotsOf(sources), MoreSources: more,
		Jobs: r.longestJobs(tx, sources), JobCount: tx.JobCount(),
		Unfinished: tx.CountHistory(records.OutcomeHistory(records.Unfinished), time.Time{}, time.Time{}),
		Failed:     r.listAll(tx, r.latest(tx, records.OutcomeHistory(records.Failed), shownEnded)),
		Completed:  r.listAll(tx, r.latest(tx, records.OutcomeHistory(records.Completed), shownEnded)),
	}
	var waiting []events.ListedRequest
	d.Waiting, waiting = r.waiting(tx)
	batches := batchNames(
		d.Waiting.First, r.listAll(tx, r.latest(tx, records.RunningHistory(), runningScanned)), waiting,
		r.listAll(tx, r.latest(tx, records.OutcomeHistory(records.Unfinished), shownEnded)), d.Failed, d.Completed,
	)
	if err := tx.Err(); err != nil {
		return Dashboard{}, err
	}
	return d, r.addCounts(ctx, &d, batches)
}

func slotsOf(sources []*backfill.Source) (all []Source) {
	for _, s := range sources {
		if len(s.Names) > 0 {
			all = append(all, Source{Name: s.Names[len(s.Names)-1], Taken: len(s.Slots), Cap: s.Cap})
		}
	}
	slices.SortFunc(all, func(a, b Source) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// longestJobs finds the jobs through their slots, whose order does not change with each poll.
func (r Reader) longestJobs(tx *records.Tx, sources []*backfill.Source) (jobs []Job) {
	var slots []backfill.Slot
	for _, s := range sources {
		slots = append(slots, s.Slots...)
	}
	slices.SortStableFunc(slots, func(a, b backfill.Slot) int { return a.Since.Compare(b.Since) })
	var keys []string
	for _, slot := range slots[:min(len(slots), shownJobs)] {
		keys = append(keys, backfill.KeyOf(slot.Target))
	}
	for _, t := range tx.Tables(keys) {
		if t == nil || t.Job == nil {
			continue
		}
		job := Job{
			Stream: t.Target.Stream.Name, Table: t.Target.Table, Since: t.Job.DecidedAt,
			Stopping: t.Phase == backfill.Stopping || t.Job.Abandoned, Members: len(t.Job.Members),
		}
		if job.Members > 0 {
			if first := tx.Request(t.Job.Members[0]); first != nil && first.Phase == backfill.Running {
				job.Request = new(r.listed(tx, first))
			}
		}
		if job.Request != nil || job.Stopping { // Otherwise it has ended since the table was read.
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (r Reader) latest(tx *records.Tx, h records.History, limit int) (requests []*backfill.Request) {
	for _, change := range tx.Changes(h, time.Time{}, records.Position{}, limit) {
		if change.Request != nil && change.Request.RememberedAt(r.Now()) {
			requests = append(requests, change.Request)
		}
	}
	return requests
}

func (r Reader) listAll(tx *records.Tx, requests []*backfill.Request) (listed []events.ListedRequest) {
	for _, request := range requests {
		listed = append(listed, r.listed(tx, request))
	}
	return listed
}

// BatchOf returns the batch that a request is in, or that its message became. It can be empty.
func BatchOf(r events.Request) string {
	if len(r.Tables) > 0 {
		return r.ID
	}
	return r.Batch
}

// batchNames returns the batches to show. No index lists batches, so they are found through their requests.
func batchNames(lists ...[]events.ListedRequest) (names []string) {
	for _, request := range slices.Concat(lists...) {
		if name := BatchOf(request.Request); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names[:min(len(names), shownBatches)]
}

// RecentTime is how far back an overview counts the requests that have ended.
const RecentTime = 24 * time.Hour

// addCounts makes over a hundred small calls, and so makes them in parallel.
func (r Reader) addCounts(ctx context.Context, d *Dashboard, batches []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCounts)
	d.Batches, d.Hours = make([]Progress, len(batches)), make([]Hour, RecentTime/time.Hour+1)
	for i, name := range batches {
		group.Go(func() (err error) {
			d.Batches[i], err = r.BatchProgress(ctx, name)
			return err
		})
	}
	since := r.Now().UTC().Add(-RecentTime)
	for i := range d.Hours {
		group.Go(func() error {
			tx, start := r.view(ctx), since.Truncate(time.Hour).Add(time.Duration(i)*time.Hour)
			end := start.Add(time.Hour)
			if i == 0 {
				start = since
			}
			count := func(o records.Outcome) int { return tx.CountHistory(records.OutcomeHistory(o), start, end) }
			d.Hours[i] = Hour{start, count(records.Completed), count(records.Failed), count(records.Cancelled)}
			return tx.Err()
		})
	}
	err := group.Wait()
	d.Batches = slices.DeleteFunc(d.Batches, func(b Progress) bool { return b.Total+b.Size == 0 })
	return err
}

// Pulse sums up what a few reads can tell of change. While it stays the same, no request has had an event, no pause
// has changed, and no comparison has ended.
func (r Reader) Pulse(ctx context.Context) (string, error) {
	tx := r.view(ctx)
	var latest records.Position
	for _, change := range tx.Changes(records.AllHistory(), time.Time{}, records.Position{}, 1) {
		latest = change.Position
	}
	pauses, pausesErr := r.Pauses(ctx)
	result, resultErr := r.results().Latest(ctx)
	return backfill.Hash(fmt.Sprint(latest, pauses, result)), cmp.Or(tx.Err(), pausesErr, resultErr)
}
