package backfill

import (
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/times"
)

const (
	// A request that is waiting for a later check joins a query if that check is within this share of
	// the whole wait. So requests whose jobs ended at about the same time go on sharing their queries.
	earlyShareOfWait = 16
	// maxAhead is how far a source's clock is believed to run ahead of ours.
	maxAhead = 5 * time.Minute
)

// Verifier is the record of the queries on one table's destination. It runs one at a time, for all
// the requests whose checks are due. As with a table, its queue is the requests that are indexed under its key.
type Verifier struct {
	// Due is when a tick must reconcile it, and is zero while no request waits.
	Due time.Time `json:"due,omitzero"`
	// NotBefore keeps others away during a call, a back-off, and the rest between two queries.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Failures  int       `json:"failures,omitzero"`
	// Table is what BigQuery told of the destination at FoundAt.
	Table   *destination.Table `json:"table,omitzero"`
	FoundAt time.Time          `json:"foundAt,omitzero"`
	Lag     *StreamLag         `json:"lag,omitzero"`
	Query   *Query             `json:"query,omitzero"`
	// Width bounds a query's members after a shared one was refused, until the member that caused it is alone.
	Width     int       `json:"width,omitzero"`
	KeepUntil time.Time `json:"keepUntil,omitzero"`
	Extra     Extra     `json:",embed"`
}

// Query is stored before it is started, under a job ID of our own. So whoever finds it asks for that
// job's result, and it is paid for once.
type Query struct {
	Job     destination.Job `json:"job"`
	AskedAt time.Time       `json:"askedAt"`
	Members []QueryMember   `json:"members"`
	// More is true if other requests were due, and did not fit.
	More  bool  `json:"more,omitzero"`
	Extra Extra `json:",embed"`
}

// QueryMember is a request that a query answers.
type QueryMember struct {
	Key       string `json:"key"`
	Token     string `json:"token"`
	NamesKeys bool   `json:"namesKeys,omitzero"`
	Extra     Extra  `json:",embed"`
}

func (r *Request) verifierKey() string { return Hash("verify", r.Target.Object) }

// ReconcileVerifier does what is due for a table's verifications.
type ReconcileVerifier struct {
	Key string
	// Memory is how many bytes are set aside for the task.
	Memory int64
}

// Subject implements Task.
func (t ReconcileVerifier) Subject() string { return t.Key }

func (t ReconcileVerifier) decide(d *decision) {
	v := d.Verifier(t.Key)
	switch {
	case v == nil || !d.reached(v.NotBefore):
	case v.Query != nil:
		d.result.Call = AwaitQuery{v.Query.Job, d.claim(t.Key, v)}
	default:
		d.planQuery(t, v)
	}
}

// wakeVerifier makes a verifier due for the first check in its queue. It makes no call, so that a delivery
// never waits for BigQuery.
type wakeVerifier struct{ key string }

func (t wakeVerifier) Subject() string { return t.key }

func (t wakeVerifier) decide(d *decision) {
	if v := d.Verifier(t.key); v != nil && v.Query == nil {
		for _, first := range d.Queue(t.key, 1) {
			v.Due = times.Later(first.Checks.Next, v.NotBefore)
			v.KeepUntil = v.Due.Add(d.Retention)
		}
	}
}

// verifierRef names a verifier as it was when a call was decided for it.
type verifierRef struct {
	key   string
	claim time.Time
}

func (ref verifierRef) Subject() string { return ref.key }

func (d *decision) claim(key string, v *Verifier) verifierRef {
	d.rest(v, d.Now.Add(destination.QueryTimeout+d.Poll))
	return verifierRef{key, v.NotBefore}
}

// rest makes a verifier due at a time, and keeps it from acting before then.
func (d *decision) rest(v *Verifier, until time.Time) {
	v.Due, v.NotBefore, v.KeepUntil = until, until, d.Now.Add(d.VerifyWait+d.Retention)
}

// answered returns the verifier that a call was made for, or nil if another has taken it over since.
func (d *decision) answered(ref verifierRef) *Verifier {
	v := d.Verifier(ref.key)
	if v == nil || !v.NotBefore.Equal(ref.claim) {
		return nil
	}
	d.rest(v, d.Now)
	// Going on in a new task frees the memory that this one set aside.
	d.follow(LaneVerify, ReconcileVerifier{Key: ref.key})
	return v
}

func (d *decision) backOffQueries(v *Verifier) {
	v.Failures++
	d.rest(v, times.Earlier(d.backoff(d.Poll, v.Failures), d.Now.Add(max(d.Poll, d.lag()))))
}

// dueForCheck returns the requests that a query made now would answer. If there are none, it also
// says when there will be.
func (d *decision) dueForCheck(key string) (due []*Request, next time.Time) {
	queue := d.Queue(key, destination.MaxChecks)
	if len(queue) == 0 {
		return nil, time.Time{}
	}
	next = queue[0].Checks.Next
	if !d.reached(next) {
		return nil, next
	}
	return slices.DeleteFunc(queue, func(r *Request) bool {
		l := r.Checks
		early := l.Made > 0 && d.reached(l.SeenAt.Add(d.lag())) && d.reached(l.Next.Add(-d.VerifyWait/earlyShareOfWait))
		return !early && !d.reached(l.Next)
	}), d.Now
}

// planQuery stores a query for the requests that are due, once their table has been found.
func (d *decision) planQuery(task ReconcileVerifier, v *Verifier) {
	due, next := d.dueForCheck(task.Key)
	if len(due) == 0 {
		if !next.IsZero() {
			v.KeepUntil = next.Add(d.Retention)
		}
		v.Due = next
		return
	}
	if v.Table == nil || d.reached(v.FoundAt.Add(max(d.Lease, d.lag()))) {
		d.result.Call = FindDestination{due[0].Target.Candidates(d.VerifyTables), d.claim(task.Key, v)}
		return
	}
	if slices.ContainsFunc(due, d.mayEndShort) && (v.Lag == nil || d.reached(v.Lag.ReadAt.Add(max(d.Poll, d.lag())))) {
		d.result.Call = ReadMetrics{due[0].Target.Stream.Name, d.claim(task.Key, v)}
		return
	}
	d.rest(v, d.Now) // It stays due, in case this decision makes no call.
	due = slices.DeleteFunc(due, func(r *Request) bool { return d.awaitStaleness(r, v.Table) || d.awaitStream(r, v) })
	if bytes := queryMemory(due); bytes > max(smallMemory, task.Memory) {
		d.result.Next = append(d.result.Next, Next{LaneVerify, ReconcileVerifier{task.Key, bytes}, bytes})
		return
	}
	members, checks := d.checks(v, due)
	if len(members) == 0 {
		d.result.Again = ReconcileVerifier{Key: task.Key}
		return
	}
	query, taken := destination.NewQuery(*v.Table, checks)
	id := Hash(task.Key, d.Now.Format(time.RFC3339Nano), members[0].Token, strconv.Itoa(taken))
	v.Query = &Query{
		Job:     destination.Job{Project: d.QueryProject, Location: v.Table.Location, ID: "backfiller-" + id},
		AskedAt: d.Now, Members: members[:taken], More: taken < len(due) || taken == destination.MaxChecks,
	}
	d.result.Call = StartQuery{v.Query.Job, query, d.VerifyMaxBytes, d.claim(task.Key, v)}
}

// queryMemory is about what it takes to compile the largest of some filters, and to send them all.
func queryMemory(requests []*Request) int64 {
	// A query can be twice as long as its filters, and sending it was measured at twelve times its size.
	const growth, copies = 2, 12
	var largest, all int64
	for _, r := range requests {
		if s := r.VerifyRows; s != nil {
			largest, all = max(largest, s.Memory), all+int64(s.Bytes)
		}
	}
	return largest + copies*min(growth*all, destination.MaxQueryBytes)
}

// checks returns the questions of as many requests as one query may take. It ends those whose
// question cannot be asked.
func (d *decision) checks(v *Verifier, due []*Request) (members []QueryMember, checks []destination.Check) {
	size := 0
	for _, r := range due {
		if size >= destination.MaxQueryBytes || len(members) == tighter(destination.MaxChecks, v.Width) {
			break
		}
		check, unverifiable := d.check(r, v.Table)
		if unverifiable != nil {
			d.obstructed(r, unverifiable)
			continue
		}
		members = append(members, QueryMember{Key: r.Key(), Token: r.Token, NamesKeys: check.NamesKeys()})
		checks, size = append(checks, check), size+check.Size()
	}
	return members, checks
}

// check compiles a request's filter once more, for the same columns as its jobs had.
func (d *decision) check(r *Request, table *destination.Table) (destination.Check, *destination.Unverifiable) {
	if r.lacksVerifyRows() {
		return destination.Check{}, filterNotKept()
	}
	spec, loaded := filter.Spec{}, true
	if !r.Work.Full {
		spec, loaded = d.loadSelection(r.VerifyRows)
	}
	var columns []schema.Column
	if l := d.Lookup(Question{Topic: AboutColumns, Target: r.Target}.Key()); l != nil && (r.Work.Typed || r.Work.Full) {
		columns = l.Answer.Columns
	}
	if !loaded || r.Work.Typed && len(columns) == 0 {
		return destination.Check{}, &destination.Unverifiable{
			Reason: events.ReasonNotComparable, Message: "The filter, or the columns that it was written for, " +
				"can no longer be read from the store. To check the rows, send them again.",
		}
	}
	spec.MaxBytes, spec.Table = d.MaxFilterBytes, r.Target.FilterTable(columns)
	check, unverifiable := destination.NewCheck(spec, *table, r.FirstJobAt)
	return check.Until(d.Now.Add(maxAhead)), unverifiable
}

// destinationWasSought stores the table that was found, or acts on why none was.
type destinationWasSought struct {
	verifierRef
	table        destination.Table
	unverifiable *destination.Unverifiable
	callErr      *datastream.CallError
}

func (t destinationWasSought) decide(d *decision) {
	v := d.answered(t.verifierRef)
	if t.callErr.HasKind(datastream.Denied) {
		t.unverifiable = destination.Denied(t.callErr.Message)
	}
	switch {
	case v == nil:
	case t.unverifiable != nil:
		due, _ := d.dueForCheck(t.key)
		for _, r := range due {
			d.obstructed(r, t.unverifiable)
		}
	case t.callErr != nil:
		d.backOffQueries(v)
	default:
		v.Table, v.FoundAt, v.Failures = &t.table, d.Now, 0
	}
}

// queryWasAnswered acts on the answer to the start of a query, or on a read of its result.
type queryWasAnswered struct {
	verifierRef
	// starting is true for the answer to the start, which has no result.
	starting bool
	result   destination.Result
	callErr  *datastream.CallError
}

func (t queryWasAnswered) decide(d *decision) {
	v := d.answered(t.verifierRef)
	if v == nil || v.Query == nil {
		return
	}
	q, result := v.Query, t.result
	switch {
	case t.starting && t.callErr.HasKind(datastream.Denied):
		result.Unverifiable = destination.Denied(t.callErr.Message)
	case t.starting && t.callErr.HasKind(datastream.Invalid):
		result.Unverifiable = destination.QueryRefused(q.Job)
		// A failed query may be billed, so it counts as a check.
	case result.Done && result.Unverifiable == nil && len(result.Counts) != len(q.Members):
		result.Unverifiable = destination.Unavailable()
	}
	switch neverStarted := t.callErr.HasKind(datastream.NotFound) &&
		d.reached(q.AskedAt.Add(d.Lease+destination.QueryTimeout)); {
	case result.Unverifiable != nil || result.Done:
		d.queryEnded(v, result)
	case neverStarted || d.reached(d.giveUpAt(q.AskedAt.Add(d.VerifyWait))):
		v.Query = nil
		d.backOffQueries(v)
	case t.callErr != nil: // Only asking for the job's result can tell whether a start has landed.
		d.backOffQueries(v)
	case !t.starting:
		d.rest(v, d.Now.Add(max(d.Poll, min(d.Now.Sub(q.AskedAt)/pollShareOfAge, d.lag()))))
	}
}

// queryEnded gives each member its own counts, or the reason that they all met.
func (d *decision) queryEnded(v *Verifier, result destination.Result) {
	q := v.Query
	v.Query, v.Failures = nil, 0
	// A refused query is halved until the member that caused it is alone.
	if result.Unverifiable != nil && result.Unverifiable.Reason == events.ReasonQueryRefused && len(q.Members) > 1 {
		v.Table, v.Width = nil, len(q.Members)/2
		return
	}
	v.Width *= 2
	if v.Width >= destination.MaxChecks || !q.More {
		v.Width = 0
	}
	if !q.More { // The checks that fall due meanwhile can then share the next query.
		d.rest(v, times.Later(d.Now, q.AskedAt.Add(d.lag())))
	}
	keys := make([]string, len(q.Members))
	for i, member := range q.Members {
		keys[i] = member.Key
	}
	for _, r := range d.Requests(keys) {
		i := slices.Index(keys, r.Key())
		if r.Phase != Verifying || r.Token != q.Members[i].Token {
			continue
		}
		r.Checks.BytesBilled += result.BytesBilled
		if result.Unverifiable != nil {
			d.obstructed(r, result.Unverifiable)
		} else {
			d.counted(r, result.Counts[i], q.Members[i].NamesKeys, q.AskedAt, v.Table.MaxStaleness)
		}
	}
}
