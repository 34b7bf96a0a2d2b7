package backfill

import (
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// maxStrikes is how many suspects must fail alone, with none succeeding, to blame the source.
const maxStrikes = 2

// Bisection finds which member made a merged job fail, at no cost in attempts to the others.
//
// First one suspect runs alone, to show that the source is healthy. Then half of the suspects run
// at a time: a success clears that half, and a failure clears the other. If the fifth of eight is bad:
//
//	members   outcome     suspects afterwards
//	1 to 8    fails       1 to 8
//	1         completes   2 to 8
//	2 to 4    completes   5 to 8
//	5, 6      fails       5, 6
//	5         fails       none: it uses an attempt, and its retries run alone too
//
// So a good request can use up its attempts for others' faults, but only if the first and the last member of its job
// are both bad, each time.
type Bisection struct {
	Suspects []string `json:"suspects"`
	// Healthy is true once a job of suspects has completed.
	Healthy bool `json:"healthy,omitzero"`
	// Strikes counts the suspects that have failed alone before that.
	Strikes int `json:"strikes,omitzero"`
	// RefusedBytes is the size of the last merged filter that was refused.
	RefusedBytes int   `json:"refusedBytes,omitzero"`
	Extra        Extra `json:",embed"`
}

func (b *Bisection) suspects(r *Request) bool {
	return b != nil && slices.Contains(b.Suspects, r.Key())
}

// width returns how many of the ready requests may share the next job, given the first of them.
func (b *Bisection) width(first *Request, ready int) int {
	switch {
	case !b.suspects(first):
		return MaxMembers
	case b.Healthy:
		return max(1, ready/2)
	default:
		return 1
	}
}

// suspects returns those of a bisection's suspects that are still in the table's queue. An ID may
// have been used again since, for another table.
func (d *decision) suspects(t *Table) []*Request {
	if t.Bisection == nil {
		return nil
	}
	return slices.DeleteFunc(d.Requests(t.Bisection.Suspects), func(r *Request) bool {
		return r.Phase != Queued || r.Target.Object != t.Target.Object
	})
}

// suspectsFirst returns the suspects that have the priority of some ready requests, or else those
// requests. So a bisection takes only the turns that are its members'.
func (d *decision) suspectsFirst(t *Table, ready []*Request, runs priorRuns) ([]*Request, priorRuns) {
	suspects, suspectRuns := d.selectReady(d.suspects(t))
	if len(suspects) == 0 {
		t.Bisection = nil
		return ready, runs
	}
	suspects = withPriority(suspects, ready[0].QueuePriority())
	if len(suspects) > 0 {
		return suspects, suspectRuns
	}
	return ready, runs
}

// failure is a failed job, or a refusal that nothing but the filter explains.
type failure struct {
	reason events.Reason
	errors []datastream.ErrorDetail
	// certain is true if the code says that the same filter will be refused again.
	certain bool
}

func (f failure) refused() bool { return f.reason == events.ReasonStartRefused }

// blame ends a job that failed or was refused.
func (d *decision) blame(t *Table, f failure) {
	if t.Job.Merged {
		d.suspectMembers(t, f)
		return
	}
	sick := false
	d.endJob(t, func(r *Request) {
		// The filter may only have been too long. A refusal costs the source nothing, and so no attempt.
		size := len(r.Work.Todo[0])
		if f.refused() && r.Work.halve(0) {
			r.Work.MaxBytes = size * 3 / 4
			d.requeue(r)
			return
		}
		if size > largeFilterBytes {
			r.Work.halveAll()
		}
		d.failedAlone(r, f)
		sick = d.strike(t, r, f)
	})
	if sick {
		d.backOff(t, nil)
	}
}

// suspectMembers narrows the bisection, or begins one, with the members of a merged job.
func (d *decision) suspectMembers(t *Table, f failure) {
	t.Bisection = &Bisection{Suspects: slices.Clone(t.Job.Members), Healthy: t.Bisection != nil && t.Bisection.Healthy}
	if f.refused() {
		t.Bisection.RefusedBytes = t.Job.Bytes
	}
	d.endJob(t, func(r *Request) {
		r.Errors = f.errors
		d.emitQueued(r, events.ReasonRetrying)
		d.requeue(r)
	})
}

// failedAlone charges a request whose part failed, or was refused, in a job of its own.
//
// A first refusal never ends the request. The table may have been busy while the read that followed
// was stale, so the part is tried again once reads have had a lease to catch up.
func (d *decision) failedAlone(r *Request, f failure) {
	w := &r.Work
	w.Alone = true
	switch {
	case f.refused() && !w.Refused:
		w.Refused, w.Attempts = true, min(w.Attempts+1, d.MaxAttempts-1)
		d.retry(r, d.Now.Add(d.Lease), f.errors)
	case f.certain:
		d.fail(r, f.reason, f.errors)
	default:
		d.charge(r, f.reason, f.errors)
	}
}

// strike takes a request that failed alone out of the bisection. If its failure shows the source to
// be sick, the other suspects are charged too, rather than each run against it, and strike reports so.
func (d *decision) strike(t *Table, r *Request, f failure) (sick bool) {
	if !t.Bisection.suspects(r) {
		return false
	}
	if b := t.Bisection; !b.Healthy {
		b.Suspects = without(b.Suspects, r)
		slices.Reverse(b.Suspects) // Bad requests come in runs, so try the other end next.
		b.Strikes++
		if b.Strikes < maxStrikes {
			return false
		}
		for _, other := range d.suspects(t) {
			d.charge(other, f.reason, f.errors)
			sick = true
		}
	}
	t.Bisection = nil
	return sick
}

// clearMembers takes the members of a completed job out of the bisection. If that leaves no suspect
// of a refusal, the filter was refused for its size.
func (t *Table) clearMembers() {
	b := t.Bisection
	if b == nil {
		return
	}
	b.Healthy = true
	b.Suspects = slices.DeleteFunc(b.Suspects, func(key string) bool { return slices.Contains(t.Job.Members, key) })
	if len(b.Suspects) > 0 {
		return
	}
	if b.RefusedBytes > minHalvedBytes {
		t.MaxBytes = b.RefusedBytes / 2
	}
	t.Bisection = nil
}
