package backfill

import (
	"errors"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// columnsPatience is for how many first back-offs discovery may fail before a request runs as written.
const columnsPatience = 6

// resolve finds a request's table, and compiles its filter for that table's columns. It reports
// whether both are done. If not, the request has ended, or waits for a look-up.
func (d *decision) resolve(r *Request, task ReconcileRequests) bool {
	if !d.inherit(r, task) || !d.allowStream(r, task) || !d.findTable(r, task) ||
		r.Selection != nil && !d.compile(r, task) {
		return false
	}
	if r.Work.Full && r.Verify { // In an append-only destination, the key tells a row's versions apart.
		if _, _, ok := d.findColumns(r, task, r.LookingUp.AnswersAfter); !ok {
			return false
		}
	}
	if refusal := backslashRefusal(r.Target.Stream.Database); refusal != nil && r.Work.Backslash {
		d.reject(r, refusal)
		return false
	}
	r.LookingUp, r.Errors = LookingUp{}, nil
	return true
}

// allowStream reports whether BACKFILLER_STREAMS lets a new request name its stream. A pattern may
// encode the project in another way, and only Datastream can tell that the two are the same.
func (d *decision) allowStream(r *Request, task ReconcileRequests) bool {
	if r.Resolved() {
		return true
	}
	for _, name := range d.AllowedNames(r.Ref.Stream) {
		if name == r.Ref.Stream {
			return true
		}
		asked, ok := d.findStream(r, task)
		if !ok {
			return false
		}
		switch allowed, callErr := d.lookUp(r, task, Question{Topic: AboutStream, Ref: datastream.Ref{Stream: name}},
			time.Time{}); {
		case allowed == nil:
			return false
		case callErr == nil && allowed.Answer.Target.Stream.Name == asked.Name:
			return true
		case callErr != nil && callErr.Passing():
			d.retryLookUp(r, callErr)
			return false
		}
	}
	d.reject(r, NotAllowed(r.Ref))
	return false
}

func (d *decision) findStream(r *Request, task ReconcileRequests) (datastream.Stream, bool) {
	l, callErr := d.lookUp(r, task, Question{Topic: AboutStream, Ref: datastream.Ref{Stream: r.Ref.Stream}},
		r.LookingUp.AnswersAfter)
	if callErr != nil {
		d.lookUpFailed(r, callErr, StreamRefusal(r.Ref, callErr))
	}
	if l == nil || callErr != nil {
		return datastream.Stream{}, false
	}
	return l.Answer.Target.Stream, true
}

// findTable sets the request's Target. It needs the stream only if the table has to be asked for.
func (d *decision) findTable(r *Request, task ReconcileRequests) bool {
	q := Question{Topic: AboutTable, Ref: r.Ref}
	if l := d.Lookup(q.Key()); l == nil || !d.answers(l, q, r.LookingUp.AnswersAfter) {
		var ok bool
		q.Target.Stream, ok = d.findStream(r, task)
		if !ok {
			return false
		}
	}
	l, callErr := d.lookUp(r, task, q, r.LookingUp.AnswersAfter)
	if callErr != nil {
		d.lookUpFailed(r, callErr, TableRefusal(r.Ref, callErr))
	}
	if l == nil || callErr != nil {
		return false
	}
	found := l.Answer.Target
	if r.Selection == nil && r.Target.Stream.Name != "" && found.Stream.Database != r.Target.Stream.Database {
		d.fail(r, events.ReasonTableGone, nil) // The filter was compiled for another kind of source.
		return false
	}
	r.Target = found
	if refusal := filterRefusal(found.Stream.Database); refusal != nil && !r.Work.Full {
		d.reject(r, refusal)
		return false
	}
	return true
}

// lookUpFailed acts on a stream or a table that was not found. The refusal is nil unless the name
// is to blame.
func (d *decision) lookUpFailed(r *Request, callErr *datastream.CallError, refusal *Refusal) {
	switch {
	case refusal != nil && r.Resolved() && r.Announced(): // Consumers have been told that the table exists.
		d.fail(r, events.ReasonTableGone, detailsOf(callErr))
	case refusal != nil:
		r.Target = datastream.Target{}
		d.reject(r, refusal)
	case d.denialLasts(&r.LookingUp.Denial, callErr):
		d.fail(r, events.ReasonPermissionDenied, detailsOf(callErr))
	default:
		d.retryLookUp(r, callErr)
	}
}

// resolveAgain sends a request back to look up its table's name, since the table that it had has gone.
// A stream that is made again has the same names, but other objects.
func (d *decision) resolveAgain(r *Request) {
	d.enter(r, Resolving)
	r.LookingUp, r.WakeAt = LookingUp{AnswersAfter: d.Now, FailuresAfter: d.Now}, d.Now
	r.Setbacks++
	if r.Setbacks > 1 { // The name may keep leading to the object that is not there.
		r.WakeAt, r.Why = d.backoff(d.RetryDelay, r.Setbacks-1), events.ReasonRetrying
	}
}

// compile turns the request's Selection into Work, written for the table's columns if they can be learnt.
func (d *decision) compile(r *Request, task ReconcileRequests) bool {
	l, callErr, ok := d.findColumns(r, task, r.LookingUp.AnswersAfter)
	if !ok || !d.hasMemory(r, task, r.Selection.Memory) {
		return false
	}
	spec, ok := d.loadSelection(r.Selection)
	if !ok {
		d.retryLookUp(r, nil)
		return false
	}
	// Columns that are too old are still better than none, unless they would reject the request.
	plan, refusal := d.plan(spec, r.Target, l.Answer.Columns)
	if refusal != nil && len(l.Answer.Columns) > 0 && l.AskedAt.Before(r.AcceptedAt) {
		_, callErr, ok = d.findColumns(r, task, r.AcceptedAt)
		if !ok {
			return false
		}
		l = &Lookup{}
	}
	if len(l.Answer.Columns) == 0 {
		// A choice among columns cannot run as written, so it waits for as long as the fault may pass.
		if callErr != nil && callErr.Passing() && (len(spec.RangeColumns) > 1 || !d.columnsKeepFailing(r)) {
			d.retryLookUp(r, callErr)
			return false
		}
		if refusal != nil {
			plan, refusal = d.plan(spec, r.Target, nil)
		}
		plan.Warnings = append(plan.Warnings, events.WarningColumnsUnknown)
	}
	if refusal == nil {
		refusal = d.storePlan(r, plan)
	}
	if refusal != nil {
		d.reject(r, refusal)
	}
	return refusal == nil
}

// findColumns is lookUp for the columns of the request's table. It reports false if the request must wait.
func (d *decision) findColumns(
	r *Request, task ReconcileRequests, after time.Time,
) (*Lookup, *datastream.CallError, bool) {
	if !d.Discover || !r.Target.Stream.Database.TakesFilters() {
		return &Lookup{}, nil, true
	}
	l, callErr := d.lookUp(r, task, Question{AboutColumns, r.Ref, r.Target}, after)
	return l, callErr, l != nil
}

func (d *decision) columnsKeepFailing(r *Request) bool {
	if r.LookingUp.ColumnsFailedAt.IsZero() {
		r.LookingUp.ColumnsFailedAt = d.Now
	}
	return d.reached(r.LookingUp.ColumnsFailedAt.Add(columnsPatience * d.RetryDelay))
}

// plan compiles a filter for a table.
func (s Settings) plan(spec filter.Spec, target datastream.Target, columns []schema.Column) (filter.Plan, *Refusal) {
	spec.MaxBytes, spec.Table = s.MaxFilterBytes, target.FilterTable(columns)
	plan, err := filter.Compile(spec)
	if refused, ok := errors.AsType[*filter.Error](err); ok {
		return plan, &Refusal{refused.Reason, refused.Error()}
	} else if plan.NeedsColumns {
		return plan, refusef(events.ReasonInvalidFilter, "The filter can be sent only if its columns' types are known, "+
			"and they cannot be learnt for this kind of source. Write it with plain comparisons.")
	}
	return plan, nil
}

// PlanFor returns the plan or the refusal that the worker arrives at for a filter, given its table
// and the columns, of which there are none if they cannot be learnt.
func (s Settings) PlanFor(spec filter.Spec, target datastream.Target, columns []schema.Column) (filter.Plan, *Refusal) {
	if refusal := filterRefusal(target.Stream.Database); refusal != nil {
		return filter.Plan{}, refusal
	}
	plan, refusal := s.plan(spec, target, columns)
	if refusal == nil && plan.Backslash {
		refusal = backslashRefusal(target.Stream.Database)
	}
	if len(columns) == 0 {
		plan.Warnings = append(plan.Warnings, events.WarningColumnsUnknown)
	}
	return plan, refusal
}

// filterRefusal is nil unless the source is known to take no filter.
func filterRefusal(db schema.Dialect) *Refusal {
	if db != schema.Salesforce && db != schema.MongoDB {
		return nil
	}
	return refusef(events.ReasonSourceNotSQL,
		"stream: its source is %s, which takes no filter. Only full can reload its tables.", db)
}

// backslashRefusal is nil if the source is known to read a backslash as an ordinary character.
func backslashRefusal(db schema.Dialect) *Refusal {
	if db.TakesFilters() && !db.EscapesByBackslash() {
		return nil
	}
	return refusef(events.ReasonInvalidFilter, "A value or a column name holds a backslash, "+
		"which this source may read as an escape that changes the filter. Select these rows by another column.")
}

var errTypesUnknown = errors.New(
	"a request with this ID spells its filter differently, and its columns' types are not known yet")

// sameRows reports whether a message asks for the rows of the request that has its ID. The digest
// alone does not tell: on a text column, 007 and 7 are different rows.
func (d *decision) sameRows(r *Request, c Command) bool {
	switch {
	case r.Digest != c.Digest():
		return false
	case r.Literals == "" || r.Literals == c.Plan.Literals: // Format 1 has no hash of them.
		return true
	case r.Fanout != nil: // Each of its tables has types of its own.
		return false
	case (r.Selection != nil || r.Inherits != nil) && r.Phase == Resolving:
		d.abort(errTypesUnknown)
		return false
	case !r.Work.Typed:
		return true
	}
	l := d.Lookup(Question{Topic: AboutColumns, Target: r.Target}.Key())
	if l == nil || len(l.Answer.Columns) == 0 {
		return false
	}
	plan, refusal := d.plan(c.Rows, r.Target, l.Answer.Columns)
	return refusal == nil && plan.Rows == r.Work.Rows
}
