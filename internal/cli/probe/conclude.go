package probe

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// The default of BACKFILLER_LEASE, and the most that it allows.
const defaultLease, maxLease = time.Minute, 10 * time.Minute

// conclude completes the report.
func (p *Probe) conclude() {
	questions, lag := []Question{SourceTimestamp, TimestampUnit}, time.Duration(0)
	if p.config.Key == nil {
		questions, lag = Questions(), p.judgeJobs()
	}
	for _, q := range questions {
		p.add(Finding{Question: q, Answer: NotSeen, Detail: "The probe did not get to see this."})
	}
	p.report.Starts, p.report.Settings = len(p.trials), settings(p.maxBytes, lag)
}

// judgeJobs answers the questions that every job bears on, and returns how far reads lagged a start.
func (p *Probe) judgeJobs() (lag time.Duration) {
	var stale, answered int
	for _, t := range p.trials {
		lag, stale = max(lag, t.lag), stale+t.staleReads
		if t.callErr == nil {
			answered++
		}
	}
	p.add(readEcho(p.trials))
	p.add(echo(p.trials))
	p.add(startTime(p.trials))
	p.add(staleReads(stale, answered, lag))
	return lag
}

func settings(maxBytes int, lag time.Duration) []Setting {
	all := []Setting{}
	if maxBytes > 0 {
		all = append(all, Setting{"BACKFILLER_MAX_FILTER_BYTES", strconv.Itoa(maxBytes)})
	}
	// A call may take half of the lease, and reads must show it within the other half.
	if lease := min(3*lag, maxLease).Round(time.Second); lease > defaultLease {
		all = append(all, Setting{"BACKFILLER_LEASE", lease.String()})
	}
	return all
}

// readEcho reports whether reading the table shows its job's filter. A start's answer does not count.
func readEcho(trials []*trial) Finding {
	if i := slices.IndexFunc(trials, (*trial).hidesFilter); i >= 0 {
		f := Finding{Question: ReadEcho, Answer: Missing,
			Detail: "A read showed the probe's job without a filter, and so did the start's answer.",
			Advice: "The probe cannot tell whether Datastream hides the filter or ignores it. " +
				"Ask Google before you use Backfiller on this stream."}
		if trials[i].answer.Filter != "" {
			f.Detail = "A read showed the probe's job without a filter, although the start's answer showed one."
		}
		return f
	}
	if slices.ContainsFunc(trials, func(t *trial) bool { return t.last.Filter != "" }) {
		return Finding{Question: ReadEcho, Answer: Shown, Detail: "Every read of one of the probe's jobs showed a filter."}
	}
	return Finding{
		Question: ReadEcho, Answer: NotSeen, Detail: "No read showed a job that the probe could tell to be its own.",
	}
}

// echo reports the worst echo of a filter that the worker might have sent.
func echo(trials []*trial) Finding {
	findings := []Finding{
		{Question: Echo, Answer: NotSeen, Detail: "No job showed its filter when it was read."},
		{Question: Echo, Answer: Verbatim, Detail: "Jobs show their filter byte for byte."},
		{Question: Echo, Answer: Reformatted, Detail: "Jobs show their filter reformatted, and the worker recognises it."},
		{Question: Echo, Answer: Unrecognisable,
			Detail: "A job showed its filter in a form that the worker does not recognise.",
			Advice: "The worker can then know its job only from the start call's answer. " +
				"If that is lost, it reads the rows again."},
	}
	worst := 0
	for _, t := range trials {
		if !t.unusual {
			worst = max(worst, slices.IndexFunc(findings, func(f Finding) bool { return f.Answer == t.echo() }))
		}
	}
	return findings[worst]
}

func (t *trial) echo() Answer {
	switch shown := cmp.Or(t.last.Filter, t.answer.Filter); {
	case shown == "", t.hidesFilter(), t.last.Filter == "" && shown == t.baseline.Filter:
		return NotSeen
	case shown == t.filter:
		return Verbatim
	case filter.Fingerprint(shown) == filter.Fingerprint(t.filter):
		return Reformatted
	default:
		return Unrecognisable
	}
}

// startTime goes by the latest job that can tell, since the first may have had none before it.
func startTime(trials []*trial) Finding {
	for _, t := range slices.Backward(trials) {
		if t.answer.State != datastream.JobPending || !t.completed() || !t.last.StartedAt.After(t.baseline.StartedAt) {
			continue
		}
		f := Finding{
			Question: StartTime, Answer: AfterPending, Detail: "A pending job shows the start time of the job before.",
		}
		switch shown := t.answer.StartedAt; {
		case shown.IsZero():
			f.Detail = "A pending job shows no start time."
		case shown.Equal(t.last.StartedAt):
			f.Answer, f.Detail = AtPending, "A pending job shows the start time that it keeps."
		case shown.After(t.baseline.StartedAt):
			f.Answer, f.Detail = AtPending, "A pending job shows a new start time, which changes later."
		}
		return f
	}
	return Finding{
		Question: StartTime, Answer: NotSeen, Detail: "No job was seen both pending and completed with a new start time.",
	}
}

func staleReads(stale, starts int, lag time.Duration) Finding {
	if stale == 0 {
		return Finding{
			Question: StaleReads, Answer: NotSeen,
			Detail: fmt.Sprintf("No read showed an older job after any of %d starts.", starts),
		}
	}
	return Finding{Question: StaleReads, Answer: Seen,
		Detail: fmt.Sprintf("%d reads showed an older job, up to %v after a start.", stale, lag.Round(time.Millisecond))}
}
