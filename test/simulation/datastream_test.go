package simulation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// With a start call's timeout of half the lease, these add up to less than the lease of a minute.
const (
	maxLateness  = 10 * time.Second
	maxStaleness = 10 * time.Second
	maxSkew      = 2 * time.Second
)

// quirks takes a side on what Datastream's documentation leaves open.
type quirks struct {
	startAtActive, leftOverTimes, reformatEcho, noEcho, refusePoison bool
	maxFilterBytes, pageSize                                         int
	busy                                                             datastream.ErrorKind
	// pending and active give the lengths of a job's phases.
	pending, active func() time.Duration
}

type stream struct {
	datastream.Stream
	paused bool
}

type table struct {
	datastream.Target
	stream *stream
	jobs   []*job
	// views holds each thing that a read could show, and since when.
	views []view
	// freshUntil is a time before which no read is stale.
	freshUntil time.Time
	requests   []*request
	rowsTaken  int
}

type view struct {
	since time.Time
	job   *job
	shown datastream.JobSnapshot
}

type job struct {
	ours, manual bool
	filter       string
	rows         rowSet
	state        datastream.JobState
	// shownAt is when BigQuery begins to show the rows of a job that has completed.
	startedAt, shownAt time.Time
	// operatorStopped is true if an operator stopped it.
	operatorStopped bool
}

func (j *job) running() bool {
	return j != nil && (j.state == datastream.JobPending || j.state == datastream.JobActive)
}

func (t *table) job() *job { return t.views[len(t.views)-1].job }

func (w *world) addStream(id, source string, tables ...string) *stream {
	const parent = "projects/acme/locations/us/"
	s := &stream{Stream: datastream.Stream{
		Name: parent + "streams/" + id, Source: parent + "connectionProfiles/" + source, Database: schema.PostgreSQL,
	}}
	s.Destination = destination.Config{Kind: destination.KindBigQuery, Project: "acme", Dataset: "copies"}
	w.streams = append(w.streams, s)
	for _, name := range tables {
		target := datastream.Target{
			Stream: s.Stream, Object: s.Name + "/objects/" + name, Table: id + "." + name, Schema: id, Name: name,
		}
		t := &table{Target: target, stream: s, views: []view{{}}}
		w.tables, w.byName[t.Table], w.byName[t.Object] = append(w.tables, t), t, t
		w.byName[s.Name] = cmp.Or(w.byName[s.Name], t)
	}
	return s
}

func (w *world) begin(t *table, j *job) {
	j.rows, t.jobs = selectRows(j.filter), append(t.jobs, j)
	w.move(t, j, datastream.JobPending)
	w.after(w.quirks.pending(), func() {
		if !j.running() {
			return
		}
		w.move(t, j, datastream.JobActive)
		w.after(w.quirks.active(), func() {
			if j.running() && (j.rows.has(poisonRow) && j.filter != "" || w.chance(w.faults.jobFails)) {
				w.move(t, j, datastream.JobFailed)
			} else if j.running() {
				j.shownAt = w.now.Add(w.upTo(pick(w, w.staleness, w.staleness, 3*w.staleness)))
				w.move(t, j, datastream.JobCompleted)
			}
		})
	})
}

func (w *world) move(t *table, j *job, state datastream.JobState) {
	j.state = state
	shown := t.views[len(t.views)-1].shown
	if state == datastream.JobPending && (!w.quirks.startAtActive || !w.quirks.leftOverTimes) {
		shown = datastream.JobSnapshot{}
	}
	shown.State, shown.Manual, shown.Filter = state, j.manual, j.filter
	if w.quirks.reformatEcho && j.filter != "" {
		shown.Filter = "( " + strings.ReplaceAll(j.filter, ", ", ",") + " )"
	}
	if w.quirks.noEcho {
		shown.Filter = ""
	}
	switch {
	case state == datastream.JobPending && !w.quirks.startAtActive, state == datastream.JobActive &&
		w.quirks.startAtActive:
		j.startedAt, shown.StartedAt, shown.EndedAt = w.now, w.now, time.Time{}
	case !j.running():
		shown.EndedAt = w.now
	}
	shown.Errors = nil
	if state == datastream.JobFailed {
		shown.Errors = []datastream.ErrorDetail{{Reason: "BACKFILL_FAILED"}}
	}
	t.views = append(t.views, view{w.now, j, shown})
	w.tracef("datastream: %s job %d (ours: %t) is %s: %.60s", t.Table, len(t.jobs), j.ours, state, j.filter)
}

// fakeDatastream is an instance's client.
type fakeDatastream struct{ *instance }

func fault(kind datastream.ErrorKind) error {
	return &datastream.CallError{Kind: kind, Code: "SIMULATED"}
}

func query[T any](d fakeDatastream, question func() (T, error)) (T, error) {
	return ask(d.instance, &d.api, func() (none T, _ error) {
		d.used.calls++
		switch {
		case d.overQuota() || d.chance(d.faults.quota):
			return none, fault(datastream.Throttled)
		case d.denied:
			return none, fault(datastream.Denied)
		default:
			return question()
		}
	})
}

// googlesQuota is the calls that Datastream takes in a minute.
const googlesQuota = 1200

// overQuota counts a call, unless the last minute has had all that it may.
func (w *world) overQuota() bool {
	for len(w.lastMinute) > 0 && w.now.Sub(w.lastMinute[0]) >= time.Minute {
		w.lastMinute = w.lastMinute[1:]
	}
	if len(w.lastMinute) >= googlesQuota {
		w.used.refused++
		return true
	}
	w.lastMinute = append(w.lastMinute, w.now)
	return false
}

func (d fakeDatastream) Stream(_ context.Context, name string) (datastream.Stream, error) {
	return query(d, func() (datastream.Stream, error) {
		d.used.lookUps++
		return d.byName[name].Stream, nil
	})
}

func (d fakeDatastream) Table(
	_ context.Context, _ datastream.Stream, ref datastream.Ref, _ func(context.Context) error,
) (datastream.Target, error) {
	return query(d, func() (datastream.Target, error) {
		d.used.lookUps++
		if t := d.byName[ref.Table]; t != nil {
			return t.Target, nil
		}
		return datastream.Target{}, fault(datastream.NotFound)
	})
}

func (d fakeDatastream) TablePage(_ context.Context, s datastream.Stream, token string) (datastream.TablePage, error) {
	return query(d, func() (page datastream.TablePage, _ error) {
		d.used.lookUps++
		for _, t := range d.tables {
			switch {
			case t.stream.Name != s.Name || token != "" && page.Names == nil && t.Table != token:
			case len(page.Names) < d.quirks.pageSize:
				page.Names = append(page.Names, t.Table)
			case page.NextToken == "":
				page.NextToken = t.Table
			}
		}
		return page, nil
	})
}

func (d fakeDatastream) Columns(context.Context, string, schema.Table) ([]schema.Column, error) {
	return query(d, func() ([]schema.Column, error) {
		d.used.lookUps++
		return []schema.Column{{Name: "id", Type: "INTEGER", Key: true}}, nil
	})
}

func (fakeDatastream) CheckSource(context.Context, string) error { return fault(datastream.Denied) }

func (d fakeDatastream) StreamState(_ context.Context, name string) (datastream.StreamState, error) {
	return query(d, func() (datastream.StreamState, error) {
		if d.byName[name].stream.paused {
			return datastream.StreamNotRunning, nil
		}
		return datastream.StreamRunning, nil
	})
}

func (d fakeDatastream) Job(_ context.Context, object string) (datastream.JobSnapshot, error) {
	t, by := d.byName[object], d.current
	return query(d, func() (datastream.JobSnapshot, error) {
		at, i := d.now, len(t.views)-1
		if d.now.After(t.freshUntil) && d.chance(d.faults.staleRead) {
			at = at.Add(-d.upTo(maxStaleness))
		}
		for t.views[i].since.After(at) {
			i--
		}
		by.read[t] = t.views[i].job
		d.tracef("%s reads %s: job %d is %q", by.name, t.Table, slices.Index(t.jobs, t.views[i].job)+1,
			t.views[i].shown.State)
		return t.views[i].shown, nil
	})
}

// command is a start or a stop, which lands no later than maxLateness after its timeout.
func (d fakeDatastream) command(t *table, timeout time.Duration, effect func() error) (datastream.JobSnapshot, error) {
	deadline := d.now.Add(timeout)
	shown, err := query(d, func() (datastream.JobSnapshot, error) {
		if d.now.After(deadline.Add(maxLateness)) {
			return datastream.JobSnapshot{}, errLost
		}
		err := effect()
		return t.views[len(t.views)-1].shown, err
	})
	if d.now.After(deadline) {
		shown, err = datastream.JobSnapshot{}, errLost
	}
	d.tracef("%s hears from %s: %s", d.current.name, t.Table, outcome(err))
	return shown, err
}

func (d fakeDatastream) Start(
	_ context.Context, call datastream.StartCall, timeout time.Duration,
) (datastream.JobSnapshot, error) {
	t := d.byName[call.Object]
	d.startCalled(t, call, d.current)
	return d.command(t, timeout, func() error {
		d.startLanded(t)
		switch q := d.quirks; {
		case t.job().running():
			return fault(q.busy)
		case t.stream.paused:
			d.flaky = true
			return fault(datastream.Refused)
		case q.maxFilterBytes > 0 && len(call.Filter) > q.maxFilterBytes,
			q.refusePoison && !call.Full && selectRows(call.Filter).has(poisonRow):
			return fault(datastream.Invalid)
		}
		d.begin(t, &job{ours: true, manual: true, filter: call.Filter})
		d.jobBegan(t)
		if d.chance(d.faults.doubledCall) { // A proxy repeats the call, and reports the second answer.
			t.freshUntil = d.now.Add(time.Minute)
			return fault(d.quirks.busy)
		}
		return nil
	})
}

func (d fakeDatastream) Stop(_ context.Context, object string, timeout time.Duration) (datastream.JobSnapshot, error) {
	t := d.byName[object]
	meant := d.current.read[t]
	d.stopCalled(t, meant)
	return d.command(t, timeout, func() error {
		j := t.job()
		if !j.running() {
			return fault(datastream.Refused)
		}
		d.stopLanded(t, meant)
		d.move(t, j, datastream.JobStopped)
		return nil
	})
}
