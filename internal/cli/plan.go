package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/prose"
)

func (p *program) planCommand() *cobra.Command {
	var f submitFlags
	var check bool
	c := &cobra.Command{
		Use: "plan [OBJECT]", GroupID: groupRepair, Args: cobra.MaximumNArgs(1),
		Short: "Print the filters that submit would have Datastream run",
		Long: `Takes submit's flags, and prints each part's filter on a line of standard output. Counts and
warnings go to standard error. It needs no network, credentials, stream or table.
With --check it asks Datastream for each table's columns, and prints the filters as the worker would send them.`,
		Example: `  backfiller plan --where "id NOT BETWEEN 10 AND 20 AND status <> 'paid'"
  backfiller plan --column updated_at --last 1d --align day --step 6h
  backfiller plan --diff drift.jsonl
  backfiller plan --dvt report.csv
  backfiller plan --check --stream shop --location us-central1 --table public.orders --keys keys.csv`,
		RunE: func(c *cobra.Command, args []string) error {
			s, err := p.readSubmission(c.Context(), f, args, !check)
			if err != nil {
				return err
			}
			return p.plan(c.Context(), s, check)
		},
	}
	c.Flags().BoolVar(&check, "check", false,
		"ask Datastream for the tables and their columns, and write the filters for them")
	p.addSubmitFlags(c, &f) // So that a submit line runs as it is.
	for _, unused := range []string{"wait", "retry", "verify", "timeout", "requests-topic", "control-topic", "database",
		"deployment-project"} {
		c.Flags().Lookup(unused).Hidden = true
	}
	return c
}

// planned is one request in the output of plan --json.
type planned struct {
	Table   string   `json:"table,omitempty"`
	Object  string   `json:"object,omitempty"`
	Tables  []string `json:"tables,omitempty"`
	RetryOf string   `json:"retryOf,omitempty"`
	Keys    int      `json:"keys,omitempty"`
	Full    bool     `json:"full,omitempty"`
	Filters []string `json:"filters"`
	// NeedsColumns says why there are no filters, in a plan without --check.
	NeedsColumns bool `json:"needsColumns,omitempty"`
	// Reason, Message and Warnings are as in the request's events, and come only with --check.
	Reason   events.Reason    `json:"reason,omitempty"`
	Message  string           `json:"message,omitempty"`
	Warnings []events.Warning `json:"warnings,omitempty"`
}

func (p *program) plan(ctx context.Context, s *selection.Submission, check bool) error {
	var outcome error
	if check {
		checker, err := p.check(ctx, s)
		if err != nil {
			return err
		}
		outcome = cmp.Or(checker.Undiscovered, rejections(s.Requests))
	}
	all := []planned{}
	for _, r := range s.Requests {
		all = append(all, p.planRequest(r, len(s.Requests) > 1))
	}
	p.Note("%s", sizeOf(s.Requests))
	if !check && slices.ContainsFunc(s.Requests, func(r client.Request) bool { return !r.Message.Full }) {
		p.Note("Names and types were not checked, and the worker may write them differently. " +
			"--check asks Datastream for the columns.")
	}
	return cmp.Or(p.Result(struct {
		Requests   []planned              `json:"requests"`
		TargetOnly []selection.TargetOnly `json:"targetOnly,omitempty"`
		Warnings   []string               `json:"warnings,omitempty"`
	}{all, s.TargetOnly, s.Warnings}, nil), outcome, p.listTargetOnly(s))
}

func (p *program) check(ctx context.Context, s *selection.Submission) (c *client.Checker, err error) {
	c = new(client.Checker)
	used := environ(discoverVariable)
	if s.Flags.Deletes != "" {
		used = append(used, environ(verifyTablesVariable)...)
	}
	c.Settings, err = workerSettings(used...)
	if err != nil {
		return nil, err
	}
	c.Settings.MaxFilterBytes = s.MaxFilterBytes
	c.Catalog, err = p.openCatalog(ctx)
	if err != nil {
		return nil, err
	}
	m := p.Meter()
	err = c.Check(ctx, &s.Submission, func(done, total int, table string) {
		if p.ErrIsScreen {
			m.Show(done, total, "Checking "+table)
		}
	})
	m.Clear()
	if err != nil {
		return nil, err
	}
	unnamed, err := s.NameCopies(ctx, c)
	for _, why := range unnamed {
		p.Warn("the script has a name for you to complete: %s", why)
	}
	return c, err
}

// rejections returns an error if the worker would reject any request.
func rejections(requests []client.Request) error {
	rejected := 0
	for _, r := range requests {
		if r.Refusal != nil {
			rejected++
		}
	}
	if rejected == 0 {
		return nil
	}
	return misuse("the worker would reject %d of %s", rejected, prose.Count(len(requests), "request"))
}

// planRequest prints a request's notes, and its filters unless they go into JSON.
func (p *program) planRequest(r client.Request, oneOfSeveral bool) planned {
	one := planned{
		Object: r.Message.Object, Tables: r.Message.Tables, RetryOf: r.Message.RetryOf, Keys: r.Keys(), Full: r.Message.Full,
		Filters: []string{}, Warnings: r.Warnings,
	}
	if r.Message.Table != selection.Unnamed {
		one.Table = r.Message.Table
	}
	name := cmp.Or(one.Table, one.Object, one.RetryOf, describe.Table(events.Request{Tables: one.Tables}))
	note := func(text string) { p.Note("%s", prose.Join(": ", name, text)) }
	switch {
	case r.Refusal != nil:
		one.Reason, one.Message = r.Refusal.Reason, r.Refusal.Message
		note(describe.Why(events.Request{Reason: one.Reason, Message: one.Message}))
	case r.Plan.NeedsColumns:
		one.NeedsColumns = true
		note("the filter is well formed, but can be written only for its columns' types. --check prints it.")
	case one.RetryOf != "":
		note("a retry runs what that request left undone, which only the worker knows.")
	case one.Full:
		note("the whole table, with no filter")
	case len(one.Tables) > 0:
		note(prose.Count(r.Parts(), "part") +
			" for each table. --check lists the tables, and the column that each would use.")
	case oneOfSeveral && !r.Matched:
		note(prose.Count(r.Parts(), "part"))
	}
	if len(r.Warnings) > 0 {
		note(describe.Why(events.Request{Warnings: r.Warnings}))
	}
	for i := 0; i < r.Parts() && !one.Full; i++ {
		switch {
		case p.JSON:
			one.Filters = append(one.Filters, r.Plan.Part(i))
		case r.Matched:
			p.sayFilter(one.Table + ": " + r.Plan.Part(i))
		default:
			p.sayFilter(r.Plan.Part(i))
		}
	}
	return one
}

// sayFilter prints a filter exactly, unless it would break its line or act on a terminal.
func (p *program) sayFilter(filter string) {
	if console.Safe(filter) != filter {
		p.Warn("the next filter holds control characters, shown as escapes. --json gives it exactly.")
	}
	p.Say("%s", filter)
}
