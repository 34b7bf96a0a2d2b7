package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

// maxListed bounds the lines of any list meant for a person.
const maxListed = 20

// submission is all that one command line asks for.
type submission struct {
	client.Submission
	selection  selection
	targetOnly []targetOnly
	warnings   []string
	// unusedFlags are warnings about the command line, which stay out of the result.
	unusedFlags []string
}

// submission reads and checks the input, and writes any script of deletes. adjust sees each message
// before it is checked.
func (p *program) submission(
	ctx context.Context, s *selection, args []string, adjust func(*events.Message),
) (*submission, error) {
	sub := new(submission)
	sub.Submission = client.Submission{ID: cmp.Or(s.id, client.NewID(p.now())), Batch: s.batch, Now: p.now()}
	done := make(chan error, 1)
	go func() { done <- sub.prepare(p, s, args, adjust) }() // Nothing can interrupt a read of standard input.
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case err := <-done:
		if err != nil {
			return nil, misuse("%w", err)
		}
	}
	for _, warning := range slices.Concat(sub.warnings, sub.unusedFlags) {
		p.note("Warning: %s", safe(warning))
	}
	return sub, nil
}

func (sub *submission) prepare(p *program, s *selection, args []string, adjust func(*events.Message)) (err error) {
	sub.MaxFilterBytes, err = s.filterLimit()
	if err := errors.Join(err, s.takeObject(args), s.sortNames(), s.checkDeletes(), s.checkLimit()); err != nil {
		return err
	}
	in, err := s.read(p.in)
	if err != nil {
		return err
	}
	sub.selection = *s
	sub.targetOnly, sub.warnings = in.targetOnly, in.warnings
	unused := overruled{}
	for i, m := range in.messages {
		err := s.fill(&m, cmp.Or(p.project, p.deploymentProject), sub.Now, unused)
		if err == nil {
			fillVerify(&m, p.verify.value, unused)
			adjust(&m)
			err = sub.add(m)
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
	if err := sub.Name(); err != nil {
		return err
	}
	sub.unusedFlags = unused.warnings()
	if s.id != "" && s.file != "" && !slices.ContainsFunc(sub.Requests, sub.namedAfter) {
		sub.unusedFlags = append(sub.unusedFlags, "--id has no effect: every message of the file has its own.")
	}
	return sub.writeDeletes()
}

func (sub *submission) add(m events.Message) error {
	if !namesTable(m) {
		return errors.New("table is missing: give --table, or an object")
	}
	return sub.Add(m)
}

// namedAfter reports whether the submission's ID shows in a request's ID or batch.
func (sub *submission) namedAfter(r client.Request) bool {
	return r.Message.ID == sub.ID || r.Message.Batch == sub.ID || strings.HasPrefix(r.Message.ID, sub.ID+"/")
}

// sizeOf is such as "2 requests, 150,000 keys, 40 parts". It leaves out the parts unless all are known.
func sizeOf(requests []client.Request) string {
	var keys, parts int
	for _, r := range requests {
		keys += r.Keys()
		parts += r.Parts()
	}
	size := count(len(requests), "request")
	if keys > 0 {
		size += ", " + count(keys, "key")
	}
	if !slices.ContainsFunc(requests, client.Request.Uncut) {
		size += ", " + count(parts, "part")
	}
	return size
}

// noteSent says what was sent, and what of it an earlier run had stored. It does not warn of the
// flags in except.
func (p *program) noteSent(s *client.Submission, except ...string) {
	p.note("Sent %s.", sizeOf(s.Requests))
	attached := 0
	unused := overruled{}
	for _, r := range s.Requests {
		if d, held := s.Stored(r.Message.ID); held {
			attached++
			unused.countAttached(r.Message, d)
		}
	}
	if attached > 0 {
		p.note("Attached to %s stored by an earlier run. To read the rows again, use a new ID.",
			count(attached, "request"))
	}
	for _, flag := range except {
		delete(unused, flag)
	}
	p.warnOfAttached(unused)
}

func (p *program) warnOfAttached(unused overruled) {
	for _, flag := range slices.Sorted(maps.Keys(unused)) {
		p.note("Warning: --%s has no effect on %s stored by an earlier run: a rerun changes nothing of a request.",
			flag, count(unused[flag], "request"))
	}
}

// countAttached counts what a message asks for in vain, because its request is stored already.
// A request's status shows its batch, labels, priority, note and verify, so those count only if they are new.
func (o overruled) countAttached(m events.Message, stored status.Detail) {
	for flag, inVain := range map[string]bool{
		"force":       m.Force,
		"observed-at": !m.ObservedAt.IsZero(),
		"expires-at":  !m.ExpiresAt.IsZero(),
		"batch":       m.Batch != "" && m.Batch != stored.Batch,
		"priority":    m.Priority != "" && m.Priority != cmp.Or(stored.Priority, events.PriorityNormal),
		"note":        m.Note != "" && m.Note != stored.Note,
		"verify":      m.Verify != nil && *m.Verify != stored.Verify,
		"label":       len(m.Labels) > 0 && !maps.Equal(m.Labels, stored.Labels),
	} {
		if inVain {
			o[flag]++
		}
	}
}

// waitArguments returns those of the wait that follows a submission.
func waitArguments(s *client.Submission) []string {
	outside := func(r client.Request) bool { return r.Message.Batch != s.Batch }
	if len(s.Requests) > 1 && s.Batch != "" && !slices.ContainsFunc(s.Requests, outside) {
		return []string{"--batch", s.Batch, "--expect", strconv.Itoa(len(s.Requests))}
	}
	return status.IDArguments(s.IDs()...)
}
