package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/doctor"
	"github.com/backfiller/backfiller/internal/prose"
)

func (p *program) doctorCommand() *cobra.Command {
	d := doctor.Deployment{Now: p.Now}
	c := &cobra.Command{
		Use: "doctor", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Check a deployment, and say how to fix it",
		Long: `Checks the topics, the store, the ticks, the pauses, the permissions and the streams, and changes
nothing. It runs as you: give --as to test the worker's permissions. It exits with 1 on a problem.
With --verify-stream, it also checks what is needed to confirm repairs in BigQuery, and runs no query.`,
		Example: "  backfiller doctor --project acme --as backfiller-worker@acme.iam.gserviceaccount.com",
		RunE:    func(c *cobra.Command, _ []string) error { return p.doctor(c.Context(), d) },
	}
	p.connectionFlags(c)
	envFlag(c, &d.EventsTopic, "events-topic", "BACKFILLER_EVENTS_TOPIC", "backfiller-events", "topic ID or full name")
	c.Flags().StringVar(&d.Account, "as", "", "service `account` whose permissions to test, instead of yours")
	c.Flags().StringSliceVar(&d.StreamProjects, "stream-project", nil,
		"`project` that holds streams; may be repeated (default --project)")
	c.Flags().StringSliceVar(&d.VerifyStreams, "verify-stream", nil,
		"ID or full name of a `stream` whose BigQuery tables to check; may be repeated")
	c.Flags().BoolVar(&d.HasAudit, "audit", false, "take it for a problem if no audit has run")
	c.Flags().DurationVar(&d.FunctionTimeout, "function-timeout", 2*time.Minute,
		"the worker's timeout, which ack deadlines must exceed")
	c.Flags().DurationVar(&d.Timeout, "timeout", 30*time.Second, "how long the checks may take")
	return c
}

func (p *program) doctor(ctx context.Context, d doctor.Deployment) error {
	if d.Timeout <= 0 {
		return misuse("--timeout must be positive")
	}
	if err := p.nameDeployment(&d); err != nil {
		return err
	}
	if err := p.reachDeployment(ctx, &d); err != nil {
		return err
	}
	report := doctor.Examine(ctx, d)
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := p.Result(report, func() { p.sayDiagnosis(report) }); err != nil || report.Passed() {
		return err
	}
	if n := report.Count(doctor.Problem); n > 0 {
		return exit(exitNotDone, "found %s", prose.Count(n, "problem"))
	}
	return exit(exitNotDone, "nothing could be checked")
}

func (p *program) nameDeployment(d *doctor.Deployment) (err error) {
	d.Project, err = p.home()
	if err != nil {
		return err
	}
	d.Database, d.RequestTopic, d.ControlTopic = p.database, p.requestsTopic, p.controlTopic
	for _, topic := range []*string{&d.RequestTopic, &d.ControlTopic, &d.EventsTopic} {
		*topic, err = p.topic(*topic)
		if err != nil {
			return err
		}
	}
	if len(d.StreamProjects) == 0 {
		d.StreamProjects = []string{cmp.Or(p.project, d.Project)}
	}
	if len(d.VerifyStreams) == 0 {
		return nil
	}
	settings, err := workerSettings(environ(verifyTablesVariable)...)
	d.VerifyTables = settings.VerifyTables
	return err
}

func (p *program) reachDeployment(ctx context.Context, d *doctor.Deployment) (err error) {
	if anyEmulator() {
		d.Services, err = doctor.Emulators(ctx, os.Getenv(pubSubEmulatorVariable), os.Getenv(datastreamEmulatorVariable),
			os.Getenv(bigQueryEmulatorVariable))
	} else {
		d.Services, err = doctor.Google(ctx)
		if err != nil {
			err = withLoginHint(err)
		}
	}
	if err != nil {
		return err
	}
	p.clients = append(p.clients, d.Services)
	if emulatedStore() || !anyEmulator() {
		d.Store, err = p.openStore(ctx)
	}
	return err
}

func (p *program) sayDiagnosis(report doctor.Report) {
	styles := map[doctor.Level]console.Style{
		doctor.OK: console.Green, doctor.Warning: console.Yellow, doctor.Problem: console.Red, doctor.Unchecked: console.Dim,
	}
	var heading doctor.Check
	for _, f := range report.Findings {
		if f.Check != heading {
			heading = f.Check
			p.Say("%s", p.Paint(console.Bold, string(heading)))
		}
		p.Say("  %s  %s", p.Paint(styles[f.Level], fmt.Sprintf("%-15s", f.Level)), f.Summary)
		if f.Fix != "" {
			p.Say("  %15s  %s", "", f.Fix)
		}
	}
	p.Say("\n%d ok, %s, %s, %d not checked", report.Count(doctor.OK),
		prose.Count(report.Count(doctor.Warning), "warning"), prose.Count(report.Count(doctor.Problem), "problem"),
		report.Count(doctor.Unchecked))
}
