package backfill

import (
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	repeatMemory = 24 * time.Hour
	maxDoublings = 4
)

// Rows is the record of one set of rows in one table. It names their leader: the last request
// that was given a job for them. Other requests for the same rows wait for it to end.
type Rows struct {
	Leader string `json:"leader,omitzero"`
	Token  string `json:"token,omitzero"`
	// Repeats holds the latest times at which the rows were read again within a day.
	Repeats   []time.Time `json:"repeats,omitempty"`
	KeepUntil time.Time   `json:"keepUntil,omitzero"`
	Extra     Extra       `json:",embed"`
}

func (r *Request) rowsKey() string { return Hash(r.Target.Object, r.Work.Rows) }

// priorRun is what is known of earlier jobs for a request's rows. The leader may be nil.
type priorRun struct {
	rows   *Rows
	leader *Request
}

// priorRuns holds a priorRun under the rows key of each of some requests.
type priorRuns map[string]priorRun

// priorRuns reads them all at once. If a record cannot be read, its rows are neither shared nor
// cooled down.
func (d *decision) priorRuns(requests ...*Request) priorRuns {
	keys := make([]string, len(requests))
	for i, r := range requests {
		keys[i] = r.rowsKey()
	}
	runs, leaders := priorRuns{}, []string(nil)
	for i, rows := range d.Rows(keys) {
		if rows == nil {
			rows = &Rows{}
		}
		runs[keys[i]] = (priorRun{rows: rows})
		if rows.Leader != "" {
			leaders = append(leaders, rows.Leader)
		}
	}
	for _, leader := range d.Requests(leaders) {
		if run, ok := runs[leader.rowsKey()]; ok && run.rows.Token == leader.Token {
			runs[leader.rowsKey()] = priorRun{run.rows, leader}
		}
	}
	return runs
}

// needsJob reports whether a queued request needs a job of its own now. If it does not, it may have
// ended, have been delayed, or be waiting in the queue for its leader.
func (d *decision) needsJob(r *Request, runs priorRuns) (ready bool) {
	run := runs[r.rowsKey()]
	d.applyCancels(r)
	if r.Phase != Queued {
		return false
	}
	if d.reached(r.ExpiresAt) {
		if !sharesJob(r, run.leader) {
			d.finish(r, events.StateExpired)
			return false
		}
		r.ExpiresAt = d.Now.Add(d.Lease) // It is not waiting, any more than the job's own members are.
	}
	switch leader := run.leader; {
	case r.Outbox.full():
		d.setBack(r)
	case leader == nil || leader == r:
		return true
	case leader.Phase == Delayed:
		d.delay(r, times.Later(leader.WakeAt, d.soon()), leader.Why)
	case !leader.jobsEnded():
		leader.raiseTo(r.QueuePriority())
	case answers(leader, r):
		d.share(r, leader)
	default:
		return leader.outcome() != events.StateCompleted || d.cooledDown(r, run)
	}
	return false
}

// withLeaders returns a queue, and then the queued leaders that it waits for but does not reach.
func withLeaders(queue []*Request, runs priorRuns) []*Request {
	for _, r := range slices.Clone(queue) {
		if leader := runs[r.rowsKey()].leader; leader != nil && leader.Phase == Queued && !slices.Contains(queue, leader) {
			queue = append(queue, leader)
		}
	}
	return queue
}

// sharesJob reports whether a queued request is answered by its leader's running or ended job.
func sharesJob(r, leader *Request) bool {
	return leader != nil &&
		(leader.Phase == Running && !leader.TriedAt.Before(r.ObservedAt) || leader.jobsEnded() && answers(leader, r))
}

// answers reports whether an ended leader's outcome is r's too. A success is, if all its reads
// came after r's fault. A bad end is only for those who were already waiting on it.
func answers(leader, r *Request) bool {
	switch leader.outcome() {
	case events.StateCompleted:
		return leader.ReadFrom.After(r.ObservedAt)
	case events.StateFailed, events.StateStopped, events.StateUnsupported:
		return !leader.TriedAt.Before(r.ObservedAt) && r.AcceptedAt.Before(leader.Since)
	default:
		return false
	}
}

func (d *decision) share(r, leader *Request) {
	d.announce(r, "")
	r.DuplicateOf, r.Job, r.Errors = leader.ID, leader.Job, leader.Errors
	if leader.outcome() != events.StateCompleted {
		outcome := leader.Outbox.latestData()
		d.end(r, outcome.State, outcome.Reason, outcome.Message)
		return
	}
	if r.Verify && r.FirstJobAt.IsZero() {
		r.FirstJobAt = leader.ReadFrom
	}
	r.Work.Progress.Done = r.Work.Progress.Total
	d.complete(r)
}

// cooledDown reports whether rows that the leader read may be read again, and delays r if not.
func (d *decision) cooledDown(r *Request, run priorRun) bool {
	ended := run.leader.Job.EndedAt
	if ended.IsZero() {
		ended = run.leader.Since
	}
	r.Repeated = r.Repeated || d.Now.Sub(ended) < repeatMemory
	doublings := 0
	for _, repeat := range run.rows.Repeats {
		if ended.Sub(repeat) < repeatMemory {
			doublings++
		}
	}
	until := ended.Add(d.Cooldown << doublings)
	if r.Force || d.Cooldown == 0 || d.reached(until) {
		return true
	}
	d.delay(r, until, events.ReasonCooldown)
	return false
}

// lead makes r the leader of its rows.
func (x Rules) lead(r *Request, rows *Rows) {
	if rows.Token == r.Token {
		return
	}
	rows.Leader, rows.Token, rows.KeepUntil = r.Key(), r.Token, r.ExpiresAt.Add(x.Retention)
	if r.Repeated {
		rows.Repeats = lastOf(append(rows.Repeats, x.Now), maxDoublings)
	}
}
