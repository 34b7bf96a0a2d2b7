package backfill

import (
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// maxRetries bounds the retries that a request remembers.
const maxRetries = 8

// Inheritance names the request that has this one's filter: the one that it retries, or the message
// with tables that made it.
type Inheritance struct {
	Key   string `json:"key"`
	Token string `json:"token"`
}

// WhyNoRetry returns why a stored request cannot be retried, or "" if it can.
func (r *Request) WhyNoRetry() string {
	switch state := r.State(); {
	case r.Phase != Ended:
		return "it has not ended. Wait for it, or cancel it first"
	case state == events.StateCompleted:
		return "it completed, so nothing is left undone. To read its rows again, send it with a new ID"
	case state == events.StateRejected:
		return "it was rejected, and never ran. Correct its message, and send that again"
	case r.Fanout != nil && r.Fanout.Progress.Total == 0:
		return "it ended before its tables were listed. Send its message again with a new ID"
	case r.Fanout != nil:
		return "it named several tables. Retry the requests of its batch that did not complete"
	case !r.KeepsFilter:
		return "its filter was not kept, as it never is for a request that ended under release 1. " +
			"Send its message again with a new ID"
	default:
		return ""
	}
}

// admitRetry gives a new request what it takes over from the one that it retries.
func (d *decision) admitRetry(r *Request, c Command) *Refusal {
	refuse := func(why string) *Refusal {
		return refusef(events.ReasonCannotRetry, "retryOf: %q cannot be retried: %s.", c.RetryOf, why)
	}
	from := d.Request(RequestKey(c.RetryOf))
	switch {
	case from == nil:
		return refuse("its record cannot be read. Send its message again with a new ID")
	case from == r || !from.RememberedAt(d.Now):
		return refuse("no other request has that ID. It may be past its retention")
	case from.WhyNoRetry() != "":
		return refuse(from.WhyNoRetry())
	case from.Work.Full && !d.AllowFull:
		return fullNotAllowed()
	}
	// The table is looked up again, as for any new request. The stream says what the filter was written for.
	r.Ref, r.Target = from.Ref, datastream.Target{Stream: from.Target.Stream}
	r.Force, r.Priority = true, priorityOf(c.Priority, from.Priority)
	if c.Verify == nil {
		r.Verify = from.Verify
	}
	if len(r.Labels) == 0 {
		r.Labels = from.Labels
	}
	r.Inherits = from.Inherits
	if r.Inherits == nil {
		r.Inherits = &Inheritance{from.Key(), from.Token}
	}
	r.Work = Work{Full: from.Work.Full, Progress: from.Work.Progress.left()}
	from.Retries = lastOf(append(from.Retries, r.ID), maxRetries)
	return nil
}

// inherit gives a request its own copy of the filter that it inherits, unless it has one. If it
// reports false, the request has ended or must wait.
func (d *decision) inherit(r *Request, task ReconcileRequests) bool {
	if r.Inherits == nil {
		return true
	}
	from := d.Request(r.Inherits.Key)
	if from == nil || from.Token != r.Inherits.Token || from.Phase == Ended && !from.KeepsFilter {
		d.reject(r, refusef(events.ReasonCannotRetry, "The request that held this one's filter is no longer stored, "+
			"or cannot be read. Send its message again with a new ID."))
		return false
	}
	if chunks := len(from.filterChunkKeys()); chunks > 0 && !d.hasMemory(r, task, chunksMemory(chunks)) {
		return false
	}
	if _, readable := d.loadChunks(from.filterChunkKeys()); !readable {
		d.retryLookUp(r, nil)
		return false
	}
	r.Inherits, r.Work, r.FirstJobAt = nil, from.Work.undone(from.Token), from.FirstJobAt
	keys, stored := d.copyChunks(r, keysOf(r.Work.Chunks))
	for i, key := range keys {
		r.Work.Chunks[i].Key = key
	}
	r.Selection = d.copySelection(r, from.Selection)
	if !stored || r.Selection == nil && from.Selection != nil {
		d.reject(r, tooLargeToStore())
		return false
	}
	if r.Verify { // If this does not fit as well, the repair goes ahead unchecked.
		r.VerifyRows = d.copySelection(r, from.VerifyRows)
	}
	return true
}

// copyChunks returns the keys of a request's own copies of some chunks. It reports false, and stores
// none, if they do not fit in the commit.
func (d *decision) copyChunks(r *Request, originals []string) (keys []string, stored bool) {
	for _, key := range originals {
		keys = append(keys, Hash(r.Token, r.Message, key))
	}
	chunks, _ := d.loadChunks(originals)
	return keys, d.PutChunks(keys, chunks)
}

// copySelection returns nil if there is no selection, or it does not fit in the commit.
func (d *decision) copySelection(r *Request, s *Selection) *Selection {
	if s == nil {
		return nil
	}
	keys, stored := d.copyChunks(r, s.Chunks)
	if !stored {
		return nil
	}
	return &Selection{Text: s.Text, Chunks: keys, Bytes: s.Bytes, Memory: s.Memory, Extra: s.Extra}
}

// undone returns the work that is left. Its rows are shared only with other retries of the same request.
func (w Work) undone(token string) Work {
	w.Todo, w.Chunks = slices.Clone(w.Todo), slices.Clone(w.Chunks)
	w.Skipped, w.Progress = w.Skipped+w.Progress.Done, w.Progress.left()
	w.Attempts, w.Refused = 0, false
	if w.Rows != "" {
		w.Rows = Hash("undone", token)
	}
	if w.Skipped > 0 {
		w.Preview = w.PartPreview()
	}
	return w
}

func (p Progress) left() Progress { return Progress{Total: p.Total - p.Done} }
