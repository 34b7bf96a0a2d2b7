package backfill

import (
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	// runningLife is for how long a stream that was seen running is not read again before a start.
	// If it has stopped meanwhile, the start is refused, and the stream is read then.
	runningLife = 30 * time.Second
	// maxStreamPolls bounds the time between two reads of a stream that holds tables up, in polls.
	maxStreamPolls = 30
	maxStreams     = 200
)

// StreamStatus is what a source remembers of one of its streams. If the stream cannot take jobs,
// that is one thing to check again, however many of its tables wait.
type StreamStatus struct {
	Name string `json:"name"`
	// RunningAt is when the stream was last seen running.
	RunningAt time.Time `json:"runningAt,omitzero"`
	// Why is set while the stream holds its tables up, which it has done since Since. At NextCheck,
	// one of them gets a slot in order to read it.
	Why       events.Reason `json:"why,omitzero"`
	Since     time.Time     `json:"since,omitzero"`
	NextCheck time.Time     `json:"nextCheck,omitzero"`
	Denial    Denial        `json:"denial,omitzero"`
	Extra     Extra         `json:",embed"`
}

// stream returns the status of a stream. For one that is unknown, that is a new one, which is not kept.
func (s *Source) stream(name string) *StreamStatus {
	if i := slices.IndexFunc(s.Streams, func(s StreamStatus) bool { return s.Name == name }); i >= 0 {
		return &s.Streams[i]
	}
	return &StreamStatus{}
}

// mayTryStream reports whether a table of a stream may have a slot.
func (x Rules) mayTryStream(source *Source, name string) bool {
	s := source.stream(name)
	return s.Why == "" || x.reached(s.NextCheck)
}

// tryStream notes that one has been given a slot, and reports whether it must then read the stream.
func (x Rules) tryStream(source *Source, name string) (readStream bool) {
	s := source.stream(name)
	if s.Why != "" {
		s.NextCheck = x.claimEnd()
	}
	return s.Why != "" || x.reached(s.RunningAt.Add(runningLife))
}

// noteStream stores what a read showed of a table's stream. It returns the reason for which the
// table's requests must fail, if there is one.
func (d *decision) noteStream(t *Table, o Observation) (fatal events.Reason) {
	name, s := t.Target.Stream.Name, &StreamStatus{}
	if source := d.Source(SourceKey(t.Target.Stream.Source)); source != nil {
		if source.stream(name).Name == "" {
			source.Streams = lastOf(append(source.Streams, StreamStatus{Name: name}), maxStreams)
		}
		s = source.stream(name)
	}
	if o.streamRuns() {
		if s.Why != "" {
			d.follow(LaneSlots, FillSlots{t.Target.Stream.Source})
		}
		if s.Why != "" || d.reached(s.RunningAt.Add(runningLife)) {
			*s = StreamStatus{Name: name, RunningAt: o.At, Extra: s.Extra}
		}
		return ""
	}
	if s.Why == "" {
		s.Since = d.Now
	}
	s.Why, s.RunningAt = events.ReasonRetrying, time.Time{}
	if o.Err == nil {
		s.Why, s.Denial = events.ReasonStreamNotRunning, Denial{}
	}
	switch {
	case o.Err.HasKind(datastream.NotFound):
		fatal = events.ReasonTableGone
	case d.denialLasts(&s.Denial, o.Err):
		fatal = events.ReasonPermissionDenied
	case o.Stream == datastream.StreamFailedPermanently:
		fatal = events.ReasonStreamFailed
	}
	s.NextCheck = d.Now.Add(max(d.Poll, min(d.Now.Sub(s.Since)/4, maxStreamPolls*d.Poll)))
	if fatal != "" { // Each of the other tables has to learn the same, and need not wait for that.
		s.NextCheck = d.Now
	}
	return fatal
}

func (o Observation) streamRuns() bool { return !o.OfStream && o.Stream == datastream.StreamRunning }

func (o Observation) errors() []datastream.ErrorDetail {
	if o.Err != nil {
		return detailsOf(o.Err)
	}
	return redacted(o.Job.Errors, o.Job.Filter)
}
