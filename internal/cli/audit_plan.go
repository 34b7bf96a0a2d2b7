package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/internal/audit"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

func (p *program) auditPlanCommand() *cobra.Command {
	var f auditFlags
	c := &cobra.Command{
		Use: "plan", Args: cobra.NoArgs, Short: "Check a policy, and say what it would do and cost",
		Long: `Prints each table's rule, when it is due, and the bytes, dollars and hours of a cycle. It reads no row and
stores nothing. It exits 1 if the cycle does not fit the policy's hours or budget, and 2 for a mistake in the file.`,
		Example: "  backfiller audit plan --policy audit.yaml",
		RunE:    func(c *cobra.Command, _ []string) error { return p.auditPlan(c.Context(), f) },
	}
	p.addAuditFlags(c, &f)
	return c
}

func (p *program) auditPlan(ctx context.Context, f auditFlags) error {
	a, err := p.connectAudit(ctx, f, true)
	if err != nil {
		return err
	}
	known, err := ledger.Read(ctx, a.Store.Store)
	if err != nil {
		p.Warn("every table is taken for new, since the store cannot be read: %s", console.Lines(err.Error()))
	}
	plan, err := audit.NewPlan(ctx, a.policy, a.cloud, known, p.Now())
	if err != nil {
		return err
	}
	var outcome error
	if len(plan.Misfits) > 0 {
		outcome = exit(exitNotDone, "the policy does not fit its own bounds")
	}
	return cmp.Or(p.Result(plan, func() { p.sayAuditPlan(plan) }), outcome)
}

func (p *program) sayAuditPlan(plan audit.Plan) {
	for _, s := range plan.Streams {
		p.Say("%s", p.Paint(console.Bold, s.Stream))
		rows := [][]string{{"TABLE", "RULE", "EVERY", "DUE", "ROWS", "A SCAN BILLS", "NOTE"}}
		for _, t := range s.Tables {
			rows = append(rows, p.tablePlanRow(t))
		}
		p.List("  ", rows)
		p.Say("  The source is read for %.1f hours in a cycle: %.1f a day, of the %.1f that it may be.\n",
			s.CycleHours, s.HoursPerDay, s.OpenHours)
	}
	p.Say("A cycle bills %s, with one recheck of each table. A day bills %s, of the %s that it may.",
		describe.Cost(plan.CycleBytes), describe.Cost(plan.BytesPerDay), prose.Size(plan.MaxBytesPerDay))
	for _, warning := range plan.Warnings {
		p.Say("%s", p.Paint(console.Yellow, "Warning: "+warning))
	}
	for _, misfit := range plan.Misfits {
		p.Say("%s", p.Paint(console.Red, "It does not fit: "+misfit))
	}
	if len(plan.Misfits) == 0 {
		p.Say("%s", p.Paint(console.Green, "It fits its hours and its budget."))
	}
}

func (p *program) tablePlanRow(t audit.TablePlan) []string {
	rule := "not covered"
	if t.Line > 0 {
		rule = fmt.Sprintf("%s (line %d)", t.Match, t.Line)
	}
	if t.Coverage != ledger.Compared {
		note := t.Message
		if t.Coverage == ledger.Skipped {
			note = "Skipped: " + note
		}
		return []string{t.Table, rule, "", "", "", "", note}
	}
	due := "now"
	if t.DueAt.After(p.Now()) {
		due = prose.Time(t.DueAt)
	}
	return []string{t.Table, rule, t.Every, due, "~" + prose.Number(t.Rows), prose.Size(t.Bytes), t.Message}
}
