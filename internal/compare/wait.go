package compare

import (
	"math/rand/v2"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/times"
)

// Wait is the evidence that the copy has passed a moment. It takes three things, one after another:
// Datastream has read past the moment, it has had the time to write, and a query can see that.
type Wait struct {
	// Since is the moment, and Log the source's position then.
	Since    time.Time       `json:"since"`
	Log      uint64          `json:"log,omitzero"`
	Evidence events.Evidence `json:"evidence"`
	// ReadAt is when Datastream is known to have read past it. Until then, Metrics say how far behind it is.
	ReadAt  time.Time          `json:"readAt,omitzero"`
	Metrics datastream.Metrics `json:"metrics,omitzero"`
	// VisibleAt is when the copy may be read. It is zero until that is known, and may still be put off.
	VisibleAt time.Time `json:"visibleAt,omitzero"`
	// ReplicaBehind is set while the source, a replica, has yet to catch up with what was read of the copy.
	ReplicaBehind time.Duration `json:"replicaBehind,omitzero"`

	// SamplesLeft are to be taken, about SampleEvery apart, from SampleAt on.
	SamplesLeft int           `json:"samplesLeft,omitzero"`
	SampleEvery time.Duration `json:"sampleEvery,omitzero"`
	SampleAt    time.Time     `json:"sampleAt,omitzero"`
}

const (
	// maxSilence is how long the metrics may say nothing. A point can take minutes to appear.
	maxSilence = 15 * time.Minute
	// A wait takes up to maxSamples, which read up to maxSampledRows in all.
	maxSamples     = 20
	maxSampledRows = 200_000
	// A busy row is called wrong only after all but spareSamples have been taken, however long that takes.
	spareSamples = 8
	// keylessSamples are taken of a large table without a key, of which each reads every row.
	keylessSamples = 4
	// usualWriteTime only spaces the samples of a first wait.
	usualWriteTime = 30 * time.Second
)

// hasWaited is false until the scan has left a suspect to wait for.
func (s State) hasWaited() bool { return !s.Wait.Since.IsZero() }

func (s State) newWait(o Observation) Wait {
	w := Wait{Since: o.At, Evidence: events.EvidenceMetrics}
	expected := s.Subject.Staleness + usualWriteTime
	if s.hasWaited() {
		expected = s.Wait.VisibleAt.Sub(s.Wait.Since)
	}
	switch {
	case s.Rules.Settle != nil:
		expected = *s.Rules.Settle
		w.Evidence = events.EvidenceSettle
		w.VisibleAt = o.At.Add(expected)
	case o.Position.Slot != nil:
		w.Evidence = events.EvidenceSlot
		w.Log = o.Position.Log
	}
	w.SamplesLeft = int(min(maxSamples, maxSampledRows/max(1, s.Tally.Suspects)))
	if s.Subject.isKeyless() {
		w.SamplesLeft = min(w.SamplesLeft, max(keylessSamples, int(maxSampledRows/max(1, s.Scan.Rows))))
	}
	w.SampleEvery = max(minPoll, expected/time.Duration(w.SamplesLeft+1))
	w.SampleAt = o.At.Add(w.SampleEvery)
	return w
}

// sampled sets the next sample at an uneven distance, so that no writer's rhythm can match ours.
func (w *Wait) sampled(seed uint64, began time.Time) {
	w.SamplesLeft--
	jitter := rand.New(rand.NewPCG(seed, uint64(w.SamplesLeft))).Int64N(int64(w.SampleEvery))
	w.SampleAt = began.Add(w.SampleEvery/2 + time.Duration(jitter))
}

// owesSamples is true while a row may be called wrong for a column that has only seemed to rest.
func (s State) owesSamples() bool { return s.Tally.Stale > 0 && s.Wait.SamplesLeft > spareSamples }

// WakeAt is when a comparison that is stored should be taken up again. Unlike Due, it passes over the samples and
// the polls that a wait can do without.
func (s State) WakeAt() time.Time {
	waits := s.Phase == Waiting || s.Phase == Sampling
	if waits && !s.owesSamples() && s.Wait.VisibleAt.After(s.Due) {
		return s.Wait.VisibleAt
	}
	return s.Due
}

func (s State) afterWaiting(o Observation) State {
	w := &s.Wait
	if w.Evidence != events.EvidenceSettle {
		w.see(o, s.Subject.Staleness)
	}
	waited := o.At.Sub(w.Since)
	isVisible := !w.VisibleAt.IsZero() && !o.Began.Before(w.VisibleAt)
	switch {
	case w.Metrics.WriteTime > s.Rules.MaxLag:
		return s.failf(events.ComparisonCopyBehind, "Datastream may take %s to write a change, which is longer than is "+
			"waited for. Compare again when it has caught up", w.Metrics.WriteTime.Round(time.Second))
	case isVisible && s.owesSamples():
		s.Due = w.SampleAt
		return s.enter(Sampling)
	case isVisible:
		return s.enter(Rereading)
	case w.VisibleAt.IsZero() && w.Evidence == events.EvidenceMetrics && w.Metrics.MeasuredAt.IsZero() &&
		waited >= min(maxSilence, s.Rules.MaxLag):
		return s.failf(events.ComparisonLagUnknown, "the stream's metrics do not say how far it has read, as happens "+
			"while its source is idle or it reports errors. Compare again when the source is being written")
	case w.VisibleAt.IsZero() && waited >= s.Rules.MaxLag:
		return s.failf(events.ComparisonCopyBehind, "the copy is %s behind, or more. Compare again when it has caught up",
			max(waited, w.Metrics.Freshness).Round(time.Second))
	}
	s = s.again(w.Since, o.At, maxPoll)
	if !w.VisibleAt.IsZero() {
		s.Due = times.Earlier(o.At.Add(maxPoll), w.VisibleAt)
	}
	if w.SamplesLeft > 0 && s.Tally.Suspects > 0 && w.SampleAt.Before(s.Due) {
		s.Due = w.SampleAt
		return s.enter(Sampling)
	}
	return s
}

// see takes in the slot and the metrics. The time to write only ever grows during one wait.
func (w *Wait) see(o Observation, staleness time.Duration) {
	metrics := o.Metrics
	if o.Stream.HasErrors {
		metrics.MeasuredAt = time.Time{}
	}
	metrics.WriteTime = max(metrics.WriteTime, w.Metrics.WriteTime)
	w.Metrics = metrics
	switch {
	case !w.ReadAt.IsZero():
	case w.Evidence == events.EvidenceSlot && o.Position.Slot != nil && o.Position.Slot.Confirmed >= w.Log:
		w.ReadAt = o.At
	case w.Evidence == events.EvidenceMetrics && metrics.HasRead(w.Since):
		w.ReadAt = metrics.MeasuredAt
	default:
		return
	}
	w.VisibleAt = w.ReadAt.Add(metrics.WriteTime + staleness)
}

// awaitReplica holds the verdict back until the source has every change that the copy could have shown.
func (s State) awaitReplica(r Replica, o Observation) State {
	s.Wait.ReplicaBehind = 0
	switch {
	case r.Needs != "":
		return s.failf(events.ComparisonLagUnknown,
			"the source may be a replica, and will not say how far behind it is. Its user needs %s", r.Needs)
	case !r.Stopped && !o.Began.Add(-r.Behind).Before(s.CopyReadAt):
		return s.enter(Judging)
	}
	s.Wait.ReplicaBehind = max(r.Behind, o.At.Sub(s.CopyReadAt))
	if o.At.Sub(s.CopyReadAt) >= s.Rules.MaxLag {
		return s.failf(events.ComparisonCopyBehind,
			"the source is a replica that is %s behind, or more. Compare again when it has caught up, or read its primary",
			s.Wait.ReplicaBehind.Round(time.Second))
	}
	return s.again(s.CopyReadAt, o.At, maxPoll)
}
