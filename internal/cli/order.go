package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/message"
)

const (
	// maxListed bounds the lines of any list meant for a person.
	maxListed = 20
	// roomForNames is kept free in a message, for the ID and the batch that it gets once it is cut.
	roomForNames = 6*(events.MaxIDBytes+events.MaxBatchBytes) + 100
)

// order is all that one command line asks for, as requests that the worker's own reader accepts.
type order struct {
	requests   []request
	targetOnly []targetOnly
	warnings   []string
	// unusedFlags are warnings about the command line, which stay out of the result.
	unusedFlags []string
	// id is --id, or one made up. batch is set if the command line made or named one.
	id, batch string
	// sharedBatch is true if --batch named it, so that other runs may add to it.
	sharedBatch bool
	// selection is what the flags said. It is empty for retries.
	selection selection

	options message.Options
	now     time.Time
}

type request struct {
	message events.Message
	digest  string
	ref     datastream.Ref
	rows    filter.Spec
	// sliding is the range as it was given, if its bounds depend on the very moment.
	sliding *events.Range
	// matched is true for a table that plan --check has found for a message with tables.
	matched bool
	// plan is rows compiled without the table's columns, until plan --check has compiled them again.
	// Only that sets warnings and refusal.
	plan     filter.Plan
	warnings []events.Warning
	refusal  *backfill.Refusal
}

func newRequest(m events.Message, c backfill.Command) request {
	return request{message: m, digest: c.Digest(), ref: c.Ref, rows: c.Rows, plan: c.Plan}
}

func (r request) keys() int {
	if r.message.Keys == nil {
		return 0
	}
	return len(r.message.Keys.Values)
}

func (r request) refused() bool { return r.refusal != nil }

// uncut reports whether only the worker can tell the request's parts.
func (r request) uncut() bool {
	return r.plan.NeedsColumns || r.message.RetryOf != "" || len(r.message.Tables) > 0
}

// parts is 0 for a request that is refused, a retry, or one that cannot be cut until its columns are
// known. For a message with tables, it counts those of each table.
func (r request) parts() int {
	switch {
	case r.refusal != nil || r.plan.NeedsColumns || r.message.RetryOf != "":
		return 0
	case r.message.Full:
		return 1
	default:
		return r.plan.Shape.Parts()
	}
}

// order reads and checks the input, and writes any script of deletes. adjust sees each message before it is checked.
func (p *program) order(ctx context.Context, s *selection, args []string, adjust func(*events.Message)) (*order, error) {
	o := &order{id: cmp.Or(s.id, newID(p.now())), batch: s.batch, sharedBatch: s.batch != "", now: p.now()}
	done := make(chan error, 1)
	go func() { done <- o.prepare(p, s, args, adjust) }() // Nothing can interrupt a read of standard input.
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, misuse("%w", err)
		}
	}
	for _, warning := range slices.Concat(o.warnings, o.unusedFlags) {
		p.note("Warning: %s", safe(warning))
	}
	return o, nil
}

func newID(now time.Time) string {
	return now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}

func (o *order) prepare(p *program, s *selection, args []string, adjust func(*events.Message)) (err error) {
	o.options.MaxFilterBytes, err = s.filterLimit()
	if err := errors.Join(err, s.takeObject(args), s.sortNames(), s.checkDeletes()); err != nil {
		return err
	}
	in, err := s.read(p.in)
	if err != nil {
		return err
	}
	o.selection, o.targetOnly, o.warnings = *s, in.targetOnly, in.warnings
	unused := overruled{}
	for i, m := range in.messages {
		err := s.fill(&m, cmp.Or(p.project, p.deploymentProject), o.now, unused)
		if err == nil {
			fillVerify(&m, p.verify.value, unused)
			adjust(&m)
			err = o.addPinned(m)
		}
		switch {
		case err != nil && s.file != "":
			return fmt.Errorf("message %d: %w", i+1, err)
		case err != nil && len(in.messages) > 1:
			return fmt.Errorf("%s: %w", m.Table, err)
		case err != nil:
			return err
		}
	}
	if err := o.name(); err != nil {
		return err
	}
	o.unusedFlags = unused.warnings()
	if s.id != "" && s.file != "" && !slices.ContainsFunc(o.requests, o.namedAfter) {
		o.unusedFlags = append(o.unusedFlags, "--id has no effect: every message of the file has its own.")
	}
	return o.writeDeletes()
}

// namedAfter reports whether the order's ID shows in a request's ID or batch.
func (o *order) namedAfter(r request) bool {
	return r.message.ID == o.id || r.message.Batch == o.id || strings.HasPrefix(r.message.ID, o.id+"/")
}

// addPinned adds a message with the bounds that its range has now.
func (o *order) addPinned(m events.Message) error {
	added := len(o.requests)
	err := o.add(pin(m, o.now))
	for ; added < len(o.requests) && slides(m.Range); added++ {
		o.requests[added].sliding = m.Range
	}
	return err
}

// add checks a message. If it is over a limit and has no ID of its own, its keys are cut into several.
func (o *order) add(m events.Message) error {
	if !namesTable(m) {
		return errors.New("table is missing: give --table, or an object")
	}
	cuttable := m.ID == "" && m.Keys != nil && len(m.Keys.Values) > 1
	if cuttable && len(m.Keys.Values) > events.MaxKeys {
		return o.addCut(m, events.MaxKeys)
	}
	c, size, err := o.check(m)
	refusal, _ := errors.AsType[*backfill.Refusal](err)
	if cuttable && (size > events.MaxDataBytes-roomForNames || refusal != nil && refusal.Reason == events.ReasonLimitExceeded) {
		return o.addCut(m, (len(m.Keys.Values)+1)/2)
	}
	if err != nil {
		return err
	}
	m.Stream, m.Object, m.Location, m.Project = c.Ref.Stream, c.Ref.Object, "", ""
	o.requests = append(o.requests, newRequest(m, c))
	return nil
}

func (o *order) addCut(m events.Message, size int) error {
	columns := m.Keys.Columns
	for values := range slices.Chunk(m.Keys.Values, size) {
		m.Keys = &events.Keys{Columns: columns, Values: values}
		if err := o.add(m); err != nil {
			return err
		}
	}
	return nil
}

// check reads a message as the worker will.
func (o *order) check(m events.Message) (c backfill.Command, size int, err error) {
	data, err := encode(m)
	if err != nil {
		return c, 0, err
	}
	c = message.Read(message.Delivery{ID: "unsent", PublishedAt: o.now, Data: data, TooLarge: len(data) > events.MaxDataBytes}, o.options)
	if c.Refusal != nil {
		return c, len(data), c.Refusal
	}
	return c, len(data), nil
}

func encode(m events.Message) ([]byte, error) { return json.Marshal(m) }

// name gives IDs that depend only on --id and the input, so that a rerun attaches.
func (o *order) name() error {
	if len(o.requests) > 1 && slices.ContainsFunc(o.requests, func(r request) bool { return len(r.message.Tables) == 0 }) {
		o.batch = cmp.Or(o.batch, o.id)
	}
	digests := map[string]string{}
	for i := range o.requests {
		m := &o.requests[i].message
		if len(o.requests) == 1 {
			m.ID = cmp.Or(m.ID, o.id)
		}
		if m.ID = cmp.Or(m.ID, memberID(o.id, i+1)); len(m.Tables) == 0 { // A message with tables is a batch itself.
			m.Batch = cmp.Or(m.Batch, o.batch)
		}
		names, _ := encode(events.Message{ID: m.ID, Batch: m.Batch}) // It holds only strings.
		if _, err := message.Decode(names); err != nil {
			return err
		}
		if digest, seen := digests[m.ID]; seen && digest != o.requests[i].digest {
			return fmt.Errorf("two messages have the ID %q, but other tables or rows", m.ID)
		}
		digests[m.ID] = o.requests[i].digest
	}
	o.requests = slices.DeleteFunc(o.requests, func(r request) bool {
		_, first := digests[r.message.ID]
		delete(digests, r.message.ID)
		return !first
	})
	return nil
}

func (o *order) ids() (ids []string) {
	for _, r := range o.requests {
		ids = append(ids, r.message.ID)
	}
	return ids
}

func memberID(id string, n int) string { return id + "/" + strconv.Itoa(n) }

// size is such as "2 requests, 150,000 keys, 40 parts". It leaves out the parts unless all are known.
func (o *order) size() string {
	keys, parts, keyCount := 0, 0, ""
	for _, r := range o.requests {
		keys, parts = keys+r.keys(), parts+r.parts()
	}
	if keys > 0 {
		keyCount = count(keys, "key")
	}
	if slices.ContainsFunc(o.requests, request.uncut) {
		return words(", ", count(len(o.requests), "request"), keyCount)
	}
	return words(", ", count(len(o.requests), "request"), keyCount, count(parts, "part"))
}
