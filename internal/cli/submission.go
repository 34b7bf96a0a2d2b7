package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

// readSubmission takes a stream object from the arguments, as gcloud does.
func (p *program) readSubmission(
	ctx context.Context, f submitFlags, args []string, offline bool,
) (*selection.Submission, error) {
	if len(args) > 0 && (f.Object != "" || len(f.Tables) > 0) {
		return nil, misuse("the argument %q would be a stream object, but a flag names the table. "+
			"A file goes after --keys, --diff, --dvt, --reladiff or --messages", args[0])
	} else if len(args) > 0 {
		f.Object = args[0]
	}
	settings, err := workerSettings(maxFilterBytesVariable + "=" + f.maxFilterBytes)
	if err != nil {
		return nil, err
	}
	f.Verify = p.verify.value
	s, err := interruptible(ctx, func() (*selection.Submission, error) {
		return selection.Read(selection.Input{
			Flags: f.Flags, Defaults: p.defaults(), Stdin: p.In, Now: p.Now(), MaxFilterBytes: settings.MaxFilterBytes,
			Offline: offline,
		})
	})
	if err != nil {
		return nil, asMisuse(err)
	}
	for _, warning := range slices.Concat(s.Warnings, s.UnusedFlags) {
		p.Warn("%s", warning)
	}
	return s, nil
}

// sizeOf is such as "2 requests, 150,000 keys, 40 parts". It leaves out the parts unless all are known.
func sizeOf(requests []client.Request) string {
	var keys, parts int
	for _, r := range requests {
		keys += r.Keys()
		parts += r.Parts()
	}
	size := prose.Count(len(requests), "request")
	if keys > 0 {
		size += ", " + prose.Count(keys, "key")
	}
	if !slices.ContainsFunc(requests, client.Request.Uncut) {
		size += ", " + prose.Count(parts, "part")
	}
	return size
}

// noteSent says what was sent, and what of it an earlier run had stored. It does not warn of the
// flags in except.
func (p *program) noteSent(s *client.Submission, except ...string) {
	p.Note("Sent %s.", sizeOf(s.Requests))
	attached := 0
	unused := inVain{}
	for _, r := range s.Requests {
		if d, held := s.Stored(r.Message.ID); held {
			attached++
			unused.count(r.Message, d)
		}
	}
	if attached > 0 {
		p.Note("Attached to %s stored by an earlier run. To read the rows again, use a new ID.",
			prose.Count(attached, "request"))
	}
	for _, flag := range except {
		delete(unused, flag)
	}
	p.warnOf(unused)
}

// inVain counts, for each flag, the requests that did not take it because they were stored already.
type inVain map[string]int

// count goes by a request's status. That shows its batch, labels, priority, note and verify, so those count only if
// they are new.
func (unused inVain) count(m events.Message, stored status.Detail) {
	for flag, isNew := range map[string]bool{
		"force":       m.Force,
		"observed-at": !m.ObservedAt.IsZero(),
		"expires-at":  !m.ExpiresAt.IsZero(),
		"batch":       m.Batch != "" && m.Batch != stored.Batch,
		"priority":    m.Priority != "" && m.Priority != cmp.Or(stored.Priority, events.PriorityNormal),
		"note":        m.Note != "" && m.Note != stored.Note,
		"verify":      m.Verify != nil && *m.Verify != stored.Verify,
		"label":       len(m.Labels) > 0 && !maps.Equal(m.Labels, stored.Labels),
	} {
		if isNew {
			unused[flag]++
		}
	}
}

func (p *program) warnOf(unused inVain) {
	for _, flag := range slices.Sorted(maps.Keys(unused)) {
		p.Warn("--%s has no effect on %s stored by an earlier run: a rerun changes nothing of a request.",
			flag, prose.Count(unused[flag], "request"))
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

// listTargetOnly names the rows that no backfill can repair, and returns the error that says so.
func (p *program) listTargetOnly(s *selection.Submission) error {
	total, scripted := 0, 0
	for _, t := range s.TargetOnly {
		p.Note("Only in the target: %s", prose.Join(" ", t.Table, "("+strings.Join(t.Keys.Columns, ", ")+")"))
		for _, key := range t.Keys.Values[:min(len(t.Keys.Values), describe.MaxListed)] {
			text, _ := json.Marshal(key) // The importer made these values.
			p.Note("  %s", text)
		}
		if more := len(t.Keys.Values) - describe.MaxListed; more > 0 {
			p.Note("  and %d more: --json lists them all", more)
		}
		total += len(t.Keys.Values)
		if t.Withheld == "" {
			scripted++
		} else if s.Flags.Deletes != "" {
			p.Note("  %s", t.Withheld)
		}
	}
	switch script := s.Flags.Deletes; {
	case total == 0 && script != "":
		p.Note("No row is only in the target, so %s deletes nothing.", script)
		return nil
	case total == 0:
		return nil
	case script != "" && scripted == 0:
		p.Note("So %s deletes nothing.", script)
	case script != "":
		p.Note("Wrote a script that deletes them to %s. Review it and follow its steps: Backfiller never runs it.",
			script)
	default:
		p.Note("--deletes FILE writes a BigQuery script that deletes them, for you to review and run.")
	}
	return exit(exitTargetOnly, "found %s only in the target, which a backfill cannot remove: delete such rows there",
		prose.Count(total, "row"))
}
