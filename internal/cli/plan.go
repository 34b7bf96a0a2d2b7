package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
)

func (p *program) planCommand() *cobra.Command {
	var s selection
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
			adjust := standIn
			if check {
				adjust = func(*events.Message) {}
			}
			sub, err := p.submission(c.Context(), &s, args, adjust)
			if err != nil {
				return err
			}
			return p.plan(c.Context(), sub, check)
		},
	}
	c.Flags().BoolVar(&check, "check", false,
		"ask Datastream for the tables and their columns, and write the filters for them")
	s.addFlags(c)
	new(waiting).addFlags(c, true) // So that a submit line runs as it is.
	addRetryFlag(c, new(bool))
	p.addVerifyFlag(c, "")
	p.connectionFlags(c)
	for _, unused := range []string{"wait", "retry", "verify", "timeout", "requests-topic", "control-topic", "database",
		"deployment-project"} {
		c.Flags().Lookup(unused).Hidden = true
	}
	return c
}

// unnamed stands for any name that a plan was not given.
const unnamed = "unnamed"

func standIn(m *events.Message) {
	if !namesTable(*m) {
		m.Table = unnamed
	}
	if m.RetryOf == "" && !strings.Contains(m.Stream+m.Object, "/") {
		m.Stream, m.Location, m.Project = cmp.Or(m.Stream, unnamed), cmp.Or(m.Location, unnamed), cmp.Or(m.Project, unnamed)
	}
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

func (p *program) plan(ctx context.Context, sub *submission, check bool) error {
	var outcome error
	if check {
		unlearnt, err := p.checkSubmission(ctx, sub)
		if err != nil {
			return err
		}
		outcome = cmp.Or(unlearnt, sub.rejections())
	}
	all := []planned{}
	for _, r := range sub.Requests {
		all = append(all, p.planRequest(r, len(sub.Requests) > 1))
	}
	p.note("%s", sizeOf(sub.Requests))
	if !check && slices.ContainsFunc(sub.Requests, func(r client.Request) bool { return !r.Message.Full }) {
		p.note("Names and types were not checked, and the worker may write them differently. " +
			"--check asks Datastream for the columns.")
	}
	return cmp.Or(p.result(struct {
		Requests   []planned    `json:"requests"`
		TargetOnly []targetOnly `json:"targetOnly,omitempty"`
		Warnings   []string     `json:"warnings,omitempty"`
	}{all, sub.targetOnly, sub.warnings}, func() {}), outcome, p.listTargetOnly(sub))
}

// planRequest prints a request's notes, and its filters unless they go into JSON.
func (p *program) planRequest(r client.Request, oneOfSeveral bool) planned {
	one := planned{
		Object: r.Message.Object, Tables: r.Message.Tables, RetryOf: r.Message.RetryOf, Keys: r.Keys(), Full: r.Message.Full,
		Filters: []string{}, Warnings: r.Warnings,
	}
	if r.Message.Table != unnamed {
		one.Table = r.Message.Table
	}
	note := func(text string) {
		p.note("%s",
			safe(words(": ", cmp.Or(one.Table, one.Object, one.RetryOf, tableOf(events.Request{Tables: one.Tables})), text)))
	}
	switch {
	case r.Refusal != nil:
		one.Reason, one.Message = r.Refusal.Reason, r.Refusal.Message
		note(explain(events.Request{Reason: one.Reason, Message: one.Message}))
	case r.Plan.NeedsColumns:
		one.NeedsColumns = true
		note("the filter is well formed, but can be written only for its columns' types. --check prints it.")
	case one.RetryOf != "":
		note("a retry runs what that request left undone, which only the worker knows.")
	case one.Full:
		note("the whole table, with no filter")
	case len(one.Tables) > 0:
		note(count(r.Parts(), "part") + " for each table. --check lists the tables, and the column that each would use.")
	case oneOfSeveral && !r.Matched:
		note(count(r.Parts(), "part"))
	}
	if len(r.Warnings) > 0 {
		note(explain(events.Request{Warnings: r.Warnings}))
	}
	for i := 0; i < r.Parts() && !one.Full; i++ {
		switch {
		case p.json:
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
	shown := safe(filter)
	if shown != filter {
		p.note("Warning: the next filter holds control characters, shown as escapes. --json gives it exactly.")
	}
	p.say("%s", shown)
}
