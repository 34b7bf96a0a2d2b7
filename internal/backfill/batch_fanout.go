package backfill

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
)

// A message with tables is a request that runs no job. It lists its stream, makes a request for each
// table, and ends when its batch has counted them all.

const (
	// maxListPages is enough for the largest stream, in the smallest pages.
	maxListPages = 1000
	// The requests are made in steps, which leave a third of the stream's look-ups to other requests.
	expandEvery    = 30 * time.Second
	maxStepTables  = 100
	maxNamedTables = 10
	// maxFilterCopies bounds the chunks of all the requests together, since each stores the filter.
	maxFilterCopies = events.MaxTables
)

// Fanout is what the request of a message with tables remembers.
type Fanout struct {
	// Tables holds the message's names and patterns, and RowsDigest what each table's digest is made from.
	Tables     []string `json:"tables"`
	RowsDigest []string `json:"rowsDigest"`

	// Pages counts the pages of the stream's tables that have been listed, and PageToken asks for the next.
	Pages        int       `json:"pages,omitzero"`
	PageToken    string    `json:"pageToken,omitzero"`
	ClaimedUntil time.Time `json:"claimedUntil,omitzero"`
	// Names holds the tables that may match. Once the listing has ended, it holds those that do,
	// Progress counts them, and the first Made of them have their requests.
	Names    []ChunkRef `json:"names,omitempty"`
	Progress Progress   `json:"progress,omitzero"`
	Made     int        `json:"made,omitzero"`
	// Conflicts names the first tables whose IDs belong to other requests.
	Conflicts []string `json:"conflicts,omitempty"`
	Extra     Extra    `json:",embed"`
}

// listTables asks for the next page of the stream's tables, unless another instance is doing so.
func (d *decision) listTables(r *Request, task ReconcileRequests) {
	if !d.allowStream(r, task) {
		return
	}
	stream, ok := d.findStream(r, task)
	switch f := r.Fanout; {
	case !ok:
	case filterRefusal(stream.Database) != nil && !r.Work.Full:
		d.reject(r, filterRefusal(stream.Database))
	case r.Why != "" && !d.reached(r.WakeAt), !d.reached(f.ClaimedUntil), d.result.Call != nil:
	case d.OverQuota:
		d.retryLookUp(r, nil)
	default:
		f.ClaimedUntil = d.Now.Add(LookUpTimeout + d.Poll)
		r.WakeAt, r.Why, r.LookingUp.Key = f.ClaimedUntil, "", ""
		d.result.Call = ListTables{
			stream, f.PageToken, Share{ForLookingUp, r.Ref.Stream}, tablesWereListed{key: r.Key(), claim: f.ClaimedUntil},
		}
	}
}

// tablesWereListed stores one page of a stream's tables, so that a crash costs only that page.
type tablesWereListed struct {
	key     string
	claim   time.Time
	page    datastream.TablePage
	callErr *datastream.CallError
}

func (t tablesWereListed) Subject() string { return t.key }

func (t tablesWereListed) decide(d *decision) {
	r := d.Request(t.key)
	if r == nil || r.Phase != Resolving || r.Fanout == nil || !r.Fanout.ClaimedUntil.Equal(t.claim) {
		return
	}
	f := r.Fanout
	f.ClaimedUntil = time.Time{}
	switch {
	case t.callErr == nil:
		d.addPage(r, t.page)
		d.result.Again = ReconcileRequests{Keys: []string{t.key}}
	case f.PageToken != "" && t.callErr.Kind == datastream.Invalid: // The token has lapsed. The names so far stay.
		f.PageToken = ""
		d.retryLookUp(r, t.callErr)
	default:
		d.lookUpFailed(r, t.callErr, StreamRefusal(r.Ref, t.callErr))
	}
}

func (d *decision) addPage(r *Request, page datastream.TablePage) {
	f := r.Fanout
	names, ok := d.loadTexts(f.Names)
	if !ok {
		d.retryLookUp(r, nil)
		return
	}
	names = append(names, datastream.MayMatch(f.Tables, page.Names)...)
	slices.Sort(names)
	names = slices.Compact(names)
	f.Pages, f.PageToken, r.WakeAt = f.Pages+1, page.NextToken, d.Now
	r.LookingUp.Failures, r.LookingUp.Denial, r.Errors = 0, Denial{}, nil

	var refusal *Refusal
	if page.NextToken == "" {
		names, refusal = MatchTables(f.Tables, names)
	} else if len(names) > events.MaxTables || f.Pages >= maxListPages {
		refusal = tooManyTables()
	}
	if refusal != nil {
		d.reject(r, refusal)
		return
	}
	d.DropChunks(keysOf(f.Names))
	f.Names, ok = d.storeTexts(Hash(r.Token, r.Message, "tables", strconv.Itoa(f.Pages)), names)
	if !ok {
		d.reject(r, tooManyTables())
	} else if page.NextToken == "" {
		d.beginRound(r, len(names))
	}
}

// beginRound makes the message's batch, now that its tables are fixed.
func (d *decision) beginRound(r *Request, tables int) {
	switch b := d.batchOf(r); {
	case b == nil:
		d.abort(ErrUnreadable)
	case d.goesOn(b, r):
		d.reject(r, sizesDisagree("id", b))
	case tables*len(r.filterChunkKeys()) > maxFilterCopies:
		d.reject(r, refusef(events.ReasonLimitExceeded,
			"tables: the filter is too large to send to so many tables. Send several messages, with fewer tables each."))
	default:
		b.Round = Round{Number: b.Round.Number + 1, Size: tables, SizedAt: r.PublishedAt, Parent: r.Token}
		d.keep(b, r)
		d.enter(r, Expanding)
		r.Fanout.Progress.Total, r.LookingUp, r.WakeAt = tables, LookingUp{}, d.Now
		d.emit(r, events.StateActive, "", "")
	}
}

// expand makes the requests for the next few tables. It goes on after a cancel or the expiry, and
// those requests then end at once, so that each table has an outcome and can be retried.
func (d *decision) expand(r *Request) {
	f, over := r.Fanout, r.cancelled() || d.reached(r.ExpiresAt)
	if !d.reached(r.WakeAt) && !over {
		return
	}
	r.WakeAt = d.Now.Add(expandEvery)
	names, ok := d.loadTexts(f.Names)
	b := d.batchOf(r)
	if b != nil && !d.awaits(b, r) || !ok && over { // A record is lost, which collect will report.
		d.enter(r, Collecting)
	}
	if !ok || b == nil || r.Phase != Expanding {
		return
	}
	step := max(1, min(maxStepTables, maxTaskBytes/r.Size()))
	if !over {
		step = d.pace(r, names[:f.Made], step)
	}
	names = names[f.Made:min(len(names), f.Made+step)]
	f.Made += len(names)
	if f.Made == f.Progress.Total {
		d.enter(r, Collecting)
	} else if over {
		d.result.Again = ReconcileRequests{Keys: []string{r.Key()}}
	}
	d.tableRequests(r, names) // It reads them all in one call.
	for _, name := range names {
		d.admitTable(r, b, name)
	}
}

// pace returns how many requests the next step may make. Each table takes two look-ups, and jobs draw on
// the same quota. So the step makes one request fewer for each recent one that is still waiting for its
// look-ups. Otherwise the backlog would only grow.
func (d *decision) pace(r *Request, made []string, most int) int {
	step := max(1, min(most, int(time.Duration(d.lookUpsPerStream())*expandEvery/time.Minute/3)))
	room := step
	for _, earlier := range d.tableRequests(r, lastOf(made, 2*step)) {
		if earlier.Phase == Resolving && len(earlier.Errors) == 0 {
			room--
		}
	}
	return max(room, 0)
}

func (d *decision) tableRequests(parent *Request, tables []string) []*Request {
	keys := make([]string, len(tables))
	for i, table := range tables {
		keys[i] = RequestKey(TableRequestID(parent.ID, table))
	}
	return d.Requests(keys)
}

// admitTable makes the request for one table, or reports that its ID is taken.
func (d *decision) admitTable(parent *Request, b *Batch, table string) {
	id, ref, f := TableRequestID(parent.ID, table), datastream.Ref{Stream: parent.Ref.Stream, Table: table}, parent.Fanout
	made := Request{
		ID: id, Message: parent.Message, Token: Hash(id, parent.Token), Digest: digest(ref, f.RowsDigest),
		Literals: parent.Literals,
		Batch:    parent.ID, InBatch: Membership{Round: b.Round.Number, Parent: parent.Token, Count: ToCount},
		Labels: parent.Labels, Force: parent.Force, Verify: parent.Verify, Ref: ref,
		Priority: parent.Priority, Asker: parent.Asker,
		PublishedAt: parent.PublishedAt, AcceptedAt: d.Now, ObservedAt: parent.ObservedAt, ExpiresAt: parent.ExpiresAt,
		LookingUp: LookingUp{FailuresAfter: d.Now},
		Inherits:  &Inheritance{parent.Key(), parent.Token}, Work: Work{
			Full: parent.Work.Full, Progress: parent.Work.Progress,
		},
	}
	r := d.Request(RequestKey(id))
	if r == nil || r.RememberedAt(d.Now) && (r.State() != events.StateRejected || r.Outbox.full()) {
		b.Round.Conflicts++
		if len(f.Conflicts) < maxNamedTables {
			f.Conflicts = append(f.Conflicts, table)
		}
		d.keepEvents(made.Token, "", made.conflict(made.Token, ""))
		d.addToRound(b, events.StateRejected)
		return
	}
	d.replace(r, made)
	d.enter(r, Resolving)
	r.WakeAt = d.soon()
	d.endIfOver(r)
	if r.Phase != Ended {
		d.follow(LaneLookUp, ReconcileRequests{Keys: []string{r.Key()}})
	}
}

// awaits reports whether a batch is still counting a message's requests. That is false if the batch's
// record was deleted, or expired while it waited for a request whose own record was deleted.
func (x Rules) awaits(b *Batch, r *Request) bool { return b.Round.Parent == r.Token && x.counting(b) }

// collect checks now and then that the message's batch will end it.
func (d *decision) collect(r *Request) {
	if !d.reached(r.WakeAt) {
		return
	}
	r.WakeAt = d.nextCheck(r)
	if b := d.batchOf(r); b != nil && !d.awaits(b, r) {
		d.end(r, events.StateFailed, events.ReasonTablesIncomplete,
			"A record of this message's batch was lost. List the batch's requests to see which tables were covered.")
	}
}

// endFanout gives a message with tables its final state, once each of its requests has one.
func (d *decision) endFanout(r *Request, completed int) {
	f := r.Fanout
	f.Progress.Done = completed
	d.applyCancels(r)
	switch {
	case completed == f.Progress.Total:
		d.finish(r, events.StateCompleted)
	case r.cancelled():
		d.finish(r, events.StateCancelled)
	default:
		message := fmt.Sprintf("%d of the %d tables did not complete. List this batch's requests to see why. "+
			"Those that were not rejected can be retried.", f.Progress.Total-completed, f.Progress.Total)
		if len(f.Conflicts) > 0 {
			message += " Some have no request, because another had its ID: " + strings.Join(f.Conflicts, ", ") + "."
		}
		d.end(r, events.StateFailed, events.ReasonTablesIncomplete, message)
	}
}
