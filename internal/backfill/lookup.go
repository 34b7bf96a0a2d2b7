package backfill

import (
	"slices"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/times"
)

// LookUpTimeout bounds the calls that answer one question.
const LookUpTimeout = 20 * time.Second

// Topic is what a question is about.
type Topic string

// The topics, in the order in which a request needs them.
const (
	AboutStream  Topic = "stream"
	AboutTable   Topic = "table"
	AboutColumns Topic = "columns"
)

// answerLife says for how long an answer about a topic is used. A table that has been replaced in
// that time is noticed when it is read, and a column that is missing is asked about again at once.
var answerLife = map[Topic]time.Duration{AboutStream: 5 * time.Minute, AboutTable: time.Hour, AboutColumns: time.Hour}

// Question is something that only Datastream knows, and that seldom changes.
type Question struct {
	Topic Topic
	// Ref names the stream or the table as a message wrote it.
	Ref datastream.Ref
	// Target holds the answers to the earlier topics: the stream to find a table in, or the table
	// whose columns are wanted.
	Target datastream.Target
}

// Key returns the key of the record that holds the answer.
func (q Question) Key() string {
	if q.Topic == AboutColumns {
		return Hash(string(q.Topic), q.Target.Object)
	}
	return Hash(string(q.Topic), q.Ref.Stream, q.Ref.Table, q.Ref.Object)
}

// Answer holds what was learnt: Target.Stream, all of Target, or Columns.
type Answer struct {
	Target  datastream.Target `json:"target,omitzero"`
	Columns []schema.Column   `json:"columns,omitempty"`
}

// Lookup is the record of one question. All instances share it, so a burst of requests asks once.
// It only ever holds what can be asked again.
type Lookup struct {
	// Answer is the latest that came, and AskedAt is when it was asked for.
	Answer  Answer    `json:"answer,omitzero"`
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Err is why the latest call, which was made at FailedAt, brought no answer.
	Err      *datastream.CallError `json:"fault,omitzero"`
	FailedAt time.Time             `json:"failedAt,omitzero"`
	// ClaimedUntil is set while some instance is asking.
	ClaimedUntil time.Time `json:"claimedUntil,omitzero"`
	KeepUntil    time.Time `json:"keepUntil,omitzero"`
	Extra        Extra     `json:",embed"`
}

// LookingUp is what a Resolving request remembers of its look-ups.
type LookingUp struct {
	// Key names the look-up that the request waits for, if another is making the call.
	Key string `json:"key,omitzero"`
	// AnswersAfter rules out older answers, once they have proved wrong.
	AnswersAfter time.Time `json:"answersAfter,omitzero"`
	// FailuresAfter rules out older failures, so that a table is never remembered as missing, and
	// each retry is a new call.
	FailuresAfter time.Time `json:"failuresAfter,omitzero"`
	// Failures counts the tries that brought no answer. Discovery first failed at ColumnsFailedAt.
	Failures        int       `json:"failures,omitzero"`
	ColumnsFailedAt time.Time `json:"columnsFailedAt,omitzero"`
	Denial          Denial    `json:"denial,omitzero"`
	Extra           Extra     `json:",embed"`
}

// refusalLife is for how long a refusal to tell a table's columns is believed by every request.
const refusalLife = 5 * time.Minute

// lookUp returns the record of a question, and its fault if it has no answer from after a time.
// It returns nil if the request has to wait: for this decision's call, another's, or the quota.
func (d *decision) lookUp(
	r *Request, task ReconcileRequests, q Question, after time.Time,
) (*Lookup, *datastream.CallError) {
	l := d.Lookup(q.Key())
	if l == nil {
		return nil, nil
	}
	refused := q.Topic == AboutColumns && l.Err != nil && !l.Err.Passing() && !d.reached(l.FailedAt.Add(refusalLife))
	switch {
	case d.answers(l, q, after):
		return l, nil
	case refused || l.Err != nil && !l.FailedAt.Before(r.LookingUp.FailuresAfter):
		return l, l.Err
	case r.Why != "" && !d.reached(r.WakeAt): // It is backing off.
	case !d.reached(l.ClaimedUntil) || d.result.Call != nil:
		d.await(r, q)
	case d.OverQuota:
		d.retryLookUp(r, nil)
	default:
		l.ClaimedUntil, l.KeepUntil = d.Now.Add(LookUpTimeout+d.Poll), d.Now.Add(d.MaxWait+d.Retention)
		// This instance's clock may be behind the one that set the request's times.
		askedAt := times.Later(d.Now, times.Later(after, r.LookingUp.FailuresAfter))
		d.result.Call = LookUp{q, lookUpWasAnswered{key: q.Key(), topic: q.Topic, askedAt: askedAt, requests: task}}
		d.await(r, q)
	}
	return nil, nil
}

// answers reports whether a record holds an answer that is recent, and from after a time.
func (x Rules) answers(l *Lookup, q Question, after time.Time) bool {
	return !l.AskedAt.Before(after) && !x.reached(l.AskedAt.Add(answerLife[q.Topic]))
}

// await puts a request into a look-up's queue. The answer may be stored just before this is, so the
// request is reconciled once more afterwards.
func (d *decision) await(r *Request, q Question) {
	if key := q.Key(); r.LookingUp.Key != key || d.reached(r.WakeAt) {
		r.LookingUp.Key, r.WakeAt, r.Why = key, d.soon(), ""
		if d.result.Call == nil {
			d.postpone(LaneLookUp, ReconcileRequests{Keys: []string{r.Key()}})
		}
	}
}

// retryLookUp backs a request off. Each waits a little longer than the back-off, by a share that
// depends on its key, so that a burst does not come back all at once.
func (d *decision) retryLookUp(r *Request, callErr *datastream.CallError) {
	u := &r.LookingUp
	u.Key, u.Failures = "", u.Failures+1
	delay := d.backoff(d.RetryDelay, u.Failures).Sub(d.Now)
	if callErr == nil {
		delay = min(delay, time.Minute)
		delay += delay / 16 * time.Duration(r.Key()[0]%16)
	} else {
		r.Errors = detailsOf(callErr)
	}
	r.WakeAt, r.Why = d.Now.Add(delay), events.ReasonRetrying
	u.FailuresAfter = times.Later(u.FailuresAfter, d.Now).Add(delay / 2)
	d.announce(r, r.Why)
}

// lookUpWasAnswered stores an answer, and goes on with the requests that asked for it.
type lookUpWasAnswered struct {
	key      string
	topic    Topic
	askedAt  time.Time
	answer   Answer
	callErr  *datastream.CallError
	requests ReconcileRequests
}

func (t lookUpWasAnswered) Subject() string { return t.requests.Subject() }

func (t lookUpWasAnswered) decide(d *decision) {
	l := d.Lookup(t.key)
	if l == nil {
		return
	}
	l.ClaimedUntil, l.KeepUntil = time.Time{}, d.Now.Add(d.MaxWait+d.Retention)
	if t.callErr == nil && t.topic == AboutColumns && len(t.answer.Columns) == 0 {
		t.callErr = &datastream.CallError{
			Kind: datastream.NotFound, Code: "NOT_FOUND", Message: "discovery found no such table",
		}
	}
	if t.callErr == nil {
		l.Answer, l.AskedAt, l.Err, l.FailedAt = t.answer, t.askedAt, nil, time.Time{}
	} else {
		l.Err, l.FailedAt = t.callErr, t.askedAt
		if t.callErr.BlamesName() {
			l.Answer, l.AskedAt = Answer{}, time.Time{}
		}
	}
	// The answer gets a commit of its own, so that no conflict over a request can lose it.
	d.result.Again = t.requests
	d.follow(LaneLookUp, wakeAwaiting{t.key, t.requests})
}

// wakeAwaiting reconciles the other requests in the queue of a look-up that has been answered.
type wakeAwaiting struct {
	key    string
	askers ReconcileRequests
}

func (t wakeAwaiting) Subject() string { return t.key }

func (t wakeAwaiting) decide(d *decision) {
	others := slices.DeleteFunc(d.Queue(t.key, MaxMembers), func(r *Request) bool {
		return slices.Contains(t.askers.Keys, r.Key())
	})
	for _, task := range GroupRequests(others) {
		d.follow(LaneLookUp, task)
	}
}
