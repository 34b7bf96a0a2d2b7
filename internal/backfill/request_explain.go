package backfill

import "github.com/backfiller/backfiller/events"

// Status returns the data of a request's latest event, with the reason that holds now. It changes
// no record.
func Status(x Rules, s Snapshot, r *Request) events.Request {
	if r.Phase == Ended {
		return r.Outbox.latestData()
	}
	data := r.describe(events.StateQueued)
	if r.Announced() {
		data = r.Outbox.latestData()
	}
	data.Reason, data.Errors = (&decision{Rules: x, Snapshot: s}).waitReason(r), publicErrors(r.Errors)
	data.Message = reasonMessages[data.Reason]
	if r.Phase == Expanding || r.Phase == Collecting {
		if b := s.Batch(BatchKey(r.ID)); b != nil {
			data.Progress.Done = b.Round.Ended[events.StateCompleted]
		}
	}
	return data
}

// TableStatus returns why a table that has work has no job, if that is known. It changes no record.
func TableStatus(x Rules, s Snapshot, t *Table) events.Reason {
	d := &decision{Rules: x, Snapshot: s}
	if d.paused(t.Target) {
		return events.ReasonPaused
	}
	return d.tableWaitReason(t)
}

// waitReason returns what holds a request up now, if anything is known to.
func (d *decision) waitReason(r *Request) events.Reason {
	switch {
	case r.Phase == Verifying:
		return events.ReasonVerifying
	case !r.Waiting():
		return ""
	case r.Resolved() && d.paused(r.Target):
		return events.ReasonPaused
	case r.Phase != Queued:
		return r.Why
	}
	t := d.Table(KeyOf(r.Target))
	if t == nil {
		return ""
	}
	return d.tableWaitReason(t)
}

func (d *decision) tableWaitReason(t *Table) events.Reason {
	switch {
	case t.Job != nil:
		return events.ReasonTableBusy
	case t.Phase == Blocked:
		return t.Why
	case t.Phase == Idle:
		return ""
	}
	source := d.Source(SourceKey(t.Target.Stream.Source))
	if source == nil {
		return ""
	}
	// A stream that nobody has waited for lately may have been started since.
	if stream := source.stream(t.Target.Stream.Name); stream.Why != "" && !d.reached(stream.NextCheck.Add(maxBackoff)) {
		return stream.Why
	}
	if source.full(t.Target) {
		return events.ReasonSourceBusy
	}
	return ""
}

// reasonMessages and stateMessages give a person the cause, and what to do.
var reasonMessages = map[events.Reason]string{
	events.ReasonTableBusy: "The table runs one backfill at a time. " +
		"This request starts by itself when its turn comes.",
	events.ReasonSourceBusy: "The source is running as many jobs as BACKFILLER_MAX_RUNNING allows. " +
		"This request starts when a slot frees.",
	events.ReasonStreamNotRunning: "The stream is not running. Start or recover it, and this request goes on by itself.",
	events.ReasonPaused:           "An operator has paused backfills here. This request goes on after the resume.",
	events.ReasonCooldown: "These rows were repaired a short while ago, " +
		"and will be read again after the cool-down. A request with force skips it.",
	events.ReasonRetrying: "The last try did not succeed. Another follows by itself.",
	events.ReasonVerifying: "The source has been read. The request ends once its rows have been looked for in the " +
		"destination.",
	events.ReasonJobFailed: "The job failed on its last attempt. Fix what the errors name, then retry the request.",
	events.ReasonOutcomeUnknown: "On the last attempt, the job was replaced or lost before its end was seen. " +
		"Find out who else starts backfills on this table, then retry the request.",
	events.ReasonStartRefused: "Datastream refused to start the job. " +
		"Check the filter's columns, and that the stream has partial backfill, then retry the request, " +
		"or correct it and send it with a new ID.",
	events.ReasonPermissionDenied: "Datastream denied access. Grant the function's account its Datastream role in the " +
		"stream's project, then retry the request.",
	events.ReasonStreamFailed: "The stream has failed permanently. Recover it, then retry the request.",
	events.ReasonTableGone: "The table or its stream no longer exists in Datastream. " +
		"If it is added again, retry the request.",
}

var stateMessages = map[events.State]string{
	events.StateStopped: "Someone else stopped the job, so it is not restarted. " +
		"To run what is left, retry the request.",
	events.StateUnsupported: "Datastream cannot backfill a table of this structure.",
	events.StateCancelled:   "A cancel ended the request. Rows that were already read stay repaired.",
	events.StateExpired:     "The request was still waiting when it expired. To run what is left, retry it.",
}
