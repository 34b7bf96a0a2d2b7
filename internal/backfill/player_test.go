package backfill_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/schema"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
)

const place = "projects/acme/locations/us-central1"

var orders = datastream.Target{
	Stream: datastream.Stream{
		Name: place + "/streams/shop", Source: place + "/connectionProfiles/prod", Database: schema.PostgreSQL,
	},
	Object: place + "/streams/shop/objects/1", Table: "public.orders", Schema: "public", Name: "orders",
}

// player carries out a scenario's steps with [backfill.Decide] alone, one task at a time.
type player struct {
	ctx   context.Context
	rules backfill.Rules
	store *memstore.Store
	out   strings.Builder

	tasks, later, frozen []backfill.Task
	freezeAt             backfill.TablePhase
	// calls are those that await an answer, oldest first.
	calls []backfill.Call
	// ours is the job that the latest start call would make, and shown the job in the latest answer.
	ours, shown datastream.JobSnapshot
	// checks counts those of the latest query.
	checks int

	messages int
	// ids are those of the requests so far. The phases are the ones last printed.
	ids           []string
	requestPhases map[string]backfill.RequestPhase
	tablePhase    backfill.TablePhase
}

// play returns a scenario with what follows each step written anew.
func play(ctx context.Context, scenario string) (string, error) {
	cfg, err := config.Load([]string{"GOOGLE_CLOUD_PROJECT=acme", "BACKFILLER_EVENTS_TOPIC=events"})
	if err != nil {
		return "", err
	}
	p := &player{
		ctx: ctx, rules: backfill.Rules{Settings: cfg.Settings, Now: time.Date(2100, time.March, 1, 0, 0, 0, 0, time.UTC)},
		store: memstore.New(), requestPhases: map[string]backfill.RequestPhase{},
	}
	for line := range strings.Lines(scenario) {
		if !strings.HasPrefix(line, " ") {
			p.out.WriteString(line)
		}
		if step, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
			if err := p.step(step); err != nil {
				return p.out.String(), err
			}
		}
	}
	if len(p.calls) > 0 {
		err = fmt.Errorf("the call to %s has no answer", describeCall(p.calls[0]))
	}
	return p.out.String(), err
}

func (p *player) step(step string) (err error) {
	p.rules.Now = p.rules.Now.Add(time.Millisecond)
	switch verb, rest, _ := strings.Cut(step, " "); verb {
	case "request":
		for id := range strings.FieldsSeq(rest) {
			p.deliver(fmt.Sprintf(`{"id": %q, "stream": %q, "table": %q, "where": "ref = '%s'"}`, id,
				orders.Stream.Name, orders.Table, id))
		}
	case "deliver":
		p.deliver(strings.ReplaceAll(rest, `"shop"`, `"`+orders.Stream.Name+`"`))
	case "follow":
		p.ids = append(p.ids, rest)
	case "wait":
		err = p.wait(rest)
	case "answer":
		err = p.answer(rest)
	case "freeze":
		p.freezeAt = backfill.TablePhase(rest)
	case "thaw":
		p.tasks, p.frozen = p.frozen, nil
	default:
		err = fmt.Errorf("there is no step %q", verb)
	}
	for n := 0; err == nil && len(p.tasks)+len(p.later) > 0; n++ {
		if n == 1000 {
			return errors.New("the tasks never end")
		}
		if len(p.tasks) == 0 {
			p.tasks, p.later = p.later, nil
		}
		task := p.tasks[0]
		p.tasks = p.tasks[1:]
		err = p.decide(task)
	}
	return err
}

func (p *player) deliver(data string) {
	p.messages++
	c := message.Read(
		message.Delivery{ID: fmt.Sprint(p.messages), PublishedAt: p.rules.Now, Control: true, Data: []byte(data)},
		message.Options{Project: "acme", MaxFilterBytes: p.rules.MaxFilterBytes},
	)
	if c.IsRequest() && !slices.Contains(p.ids, c.ID) {
		p.ids = append(p.ids, c.ID)
	}
	p.tasks = append(p.tasks, backfill.Deliver{Command: c})
}

func (p *player) wait(duration string) error {
	d, err := time.ParseDuration(duration)
	p.rules.Now = p.rules.Now.Add(d)
	tx := p.begin()
	p.tasks = append(p.tasks, backfill.Drain{})
	for _, lane := range backfill.Lanes() {
		for _, due := range tx.Due(lane, p.rules.Now, p.rules.Now).Tasks {
			p.tasks = append(p.tasks, due.Task)
		}
	}
	return cmp.Or(err, tx.Err())
}

// answer answers the oldest call with one of these:
//
//	found           what a look-up asked for
//	unchanged       the job that the last answer showed
//	STATE           the job of our latest start call, in that state
//	failed if ID    the same, failed if it has that request's row, and otherwise completed
//	stranger STATE  someone else's job
//	old, new        a query's result: each request has one such row
//	stream paused   a stream that is not running
//	fault KIND      no answer, but a fault
func (p *player) answer(answer string) error {
	if len(p.calls) == 0 {
		return errors.New("no call awaits an answer")
	}
	call, now := p.calls[0], p.rules.Now
	p.calls = p.calls[1:]
	o := backfill.Observation{At: now, Stream: datastream.StreamRunning}
	count := destination.Count{Rows: 1}
	if id, ok := strings.CutPrefix(answer, "failed if "); ok && !strings.Contains(p.ours.Filter, "'"+id+"'") {
		answer = "completed"
	}
	switch word, rest, _ := strings.Cut(answer, " "); word {
	case "found", "old":
	case "new":
		count.Refreshed = 1
	case "unchanged":
		o.Job = p.shown
	case "stranger":
		p.shown = datastream.JobSnapshot{State: datastream.JobState(rest), Manual: true, StartedAt: now, Filter: "id = 1"}
		o.Job = p.shown
	case "stream":
		o.Stream = datastream.StreamNotRunning
	case "fault":
		o.Err = &datastream.CallError{Kind: datastream.ErrorKind(rest), Code: rest}
	case "completed", "failed", "stopped":
		p.ours.EndedAt = now
		fallthrough
	case "pending", "active":
		p.ours.State = datastream.JobState(word)
		p.shown, o.Job = p.ours, p.ours
	default:
		return fmt.Errorf("there is no answer %q", answer)
	}
	switch c := call.(type) {
	case backfill.LookUp:
		p.tasks = append(p.tasks,
			c.Then(backfill.Answer{Target: orders, Columns: []schema.Column{{Name: "ref", Type: "TEXT"}}}, o.Err))
	case backfill.ListTables:
		p.tasks = append(p.tasks, c.Then(datastream.TablePage{Names: []string{orders.Table}}, o.Err))
	case backfill.FindDestination:
		p.tasks = append(p.tasks,
			c.Then(destination.Table{Columns: []destination.Column{{Name: "ref", Type: destination.String}}}, nil, o.Err))
	case backfill.StartQuery:
		p.checks = strings.Count(c.Query.SQL, " AS rows")
		p.tasks = append(p.tasks, c.Then(o.Err))
	case backfill.AwaitQuery:
		p.tasks = append(p.tasks,
			c.Then(destination.Result{Done: true, Counts: slices.Repeat([]destination.Count{count}, p.checks)}, o.Err))
	case interface {
		Then(backfill.Observation) backfill.Task
	}:
		p.tasks = append(p.tasks, c.Then(o))
	default:
		return fmt.Errorf("a scenario cannot answer %T", call)
	}
	return nil
}

func (p *player) begin() *records.Tx {
	return records.Begin(p.ctx, p.store, new(records.Cache), slog.New(slog.DiscardHandler))
}

// decide commits one decision, prints it, and queues what follows from it. Events are always published.
func (p *player) decide(task backfill.Task) error {
	tx := p.begin()
	result, err := backfill.Decide(p.rules, tx, task)
	if err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	lines := p.phaseChanges()
	for _, e := range result.Events {
		lines = append(lines, "event "+describeEvent(e))
	}
	if send, ok := result.Call.(backfill.SendEvents); ok {
		result.Again = send.Then(make([]error, len(send.Events)))
	} else if result.Call != nil {
		result.Again, p.calls, lines = nil, append(p.calls, result.Call), append(lines, "call "+describeCall(result.Call))
	}
	if start, ok := result.Call.(backfill.StartJob); ok {
		p.ours = datastream.JobSnapshot{Manual: true, StartedAt: p.rules.Now, Filter: start.Filter}
	}
	name := strings.TrimPrefix(fmt.Sprintf("%T", task), "backfill.")
	for _, line := range lines {
		fmt.Fprintf(&p.out, "  %-18s %s\n", name, line)
		name = ""
	}

	if result.Again != nil {
		p.tasks = slices.Insert(p.tasks, 0, result.Again)
	}
	for _, next := range result.Next {
		p.tasks = append(p.tasks, next.Task)
	}
	if len(result.Unsent) > 0 {
		p.tasks = append(p.tasks, backfill.Publish{Senders: result.Unsent})
	}
	for _, next := range result.Later {
		p.later = append(p.later, next.Task)
	}
	if p.freezeAt != backfill.Idle && p.freezeAt == p.tablePhase {
		p.frozen, p.tasks, p.later, p.freezeAt = slices.Concat(p.tasks, p.later), nil, nil, backfill.Idle
	}
	return nil
}

// phaseChanges describes those since its last call. Requests with the same change share a line.
func (p *player) phaseChanges() (lines []string) {
	tx := p.begin()
	var changes []string
	ids := map[string][]string{}
	for _, id := range p.ids {
		if from, to := p.requestPhases[id], tx.Request(backfill.RequestKey(id)).Phase; from != to {
			change := fmt.Sprintf("%s -> %s", cmp.Or(from, "absent"), to)
			ids[change] = append(ids[change], id)
			if len(ids[change]) == 1 {
				changes = append(changes, change)
			}
			p.requestPhases[id] = to
		}
	}
	for _, change := range changes {
		lines = append(lines, fmt.Sprintf("request %s: %s", strings.Join(ids[change], " "), change))
	}
	if to := tx.Table(backfill.KeyOf(orders)).Phase; to != p.tablePhase {
		lines = append(lines, fmt.Sprintf("table: %s -> %s", cmp.Or(p.tablePhase, "idle"), cmp.Or(to, "idle")))
		p.tablePhase = to
	}
	return lines
}

func describeEvent(e events.Event) string {
	if r := e.Request; r != nil && r.Verification != nil {
		return fmt.Sprintf("%s: %s, %s", r.ID, r.State, r.Verification.Result)
	} else if r != nil {
		return strings.TrimSpace(fmt.Sprintf("%s: %s %s", r.ID, r.State, r.Reason))
	}
	if b := e.Batch; b != nil {
		return fmt.Sprintf("batch %s: finished %v", b.ID, b.States)
	}
	return e.Control.ID + ": " + strings.TrimPrefix(string(e.Type), "backfiller.control.v1.")
}

func describeCall(call backfill.Call) string {
	switch c := call.(type) {
	case backfill.LookUp:
		return "look up the " + string(c.Topic)
	case backfill.ListTables:
		return "list the tables"
	case backfill.ReadTable:
		if c.Stream {
			return "read the stream and the table"
		}
		return "read the table"
	case backfill.StartJob:
		return "start " + c.Filter
	case backfill.FindDestination:
		return "find the destination"
	case backfill.StartQuery:
		return "start a query"
	case backfill.AwaitQuery:
		return "read the query's result"
	case backfill.StopJob:
		return "stop"
	default:
		return fmt.Sprintf("%T", call)
	}
}
