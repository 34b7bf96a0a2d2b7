package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/app/logging"
	"github.com/backfiller/backfiller/internal/audit"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/prose"
)

func (p *program) auditCommand() *cobra.Command {
	c := &cobra.Command{
		Use: "audit", GroupID: groupRepair, Args: cobra.NoArgs,
		Short: "Compare on a schedule and after a loss, repair within bounds, and keep the proof",
		RunE: func(*cobra.Command, []string) error {
			return misuse("say which: audit plan, audit run or audit report")
		},
	}
	c.AddCommand(p.auditPlanCommand(), p.auditRunCommand(), p.auditReportCommand())
	return c
}

// auditFlags are those that plan and run share.
type auditFlags struct{ policyFile, eventsTopic string }

func (p *program) addAuditFlags(c *cobra.Command, f *auditFlags) {
	envFlag(c, &f.policyFile, "policy", "BACKFILLER_POLICY", "", "the policy's YAML `file`")
	envFlag(c, &f.eventsTopic, "events-topic", "BACKFILLER_EVENTS_TOPIC", "backfiller-events", "topic ID or full name")
	p.connectionFlags(c)
}

func readPolicy(path string) (*policy.Policy, error) {
	if path == "" {
		return nil, misuse("which policy? Give --policy")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, misuse("--policy: %w", err)
	}
	defer file.Close()
	read, err := policy.Read(file)
	if err != nil {
		return nil, misuse("%s: %s", path, strings.ReplaceAll(err.Error(), "\n", "\n"+path+": "))
	}
	return read, nil
}

// connectedAudit is what plan and run both begin with.
type connectedAudit struct {
	audit.Deployment
	policy *policy.Policy
	cloud  *audit.Cloud
}

func (p *program) connectAudit(ctx context.Context, f auditFlags, readOnly bool) (a connectedAudit, err error) {
	a.policy, err = readPolicy(f.policyFile)
	if err != nil {
		return a, err
	}
	a.Deployment, err = p.auditDeployment(ctx, f, a.policy)
	if err != nil {
		return a, err
	}
	a.ReadOnly = readOnly
	a.cloud, err = audit.Connect(ctx, a.Deployment)
	if err != nil {
		return a, withLoginHint(err)
	}
	p.clients = append(p.clients, a.cloud)
	return a, nil
}

// auditDeployment finds the services and the sources' URLs. It reads the worker's settings too, where they are set.
func (p *program) auditDeployment(
	ctx context.Context, f auditFlags, rules *policy.Policy,
) (d audit.Deployment, err error) {
	d.URLs = map[string]string{}
	for _, s := range rules.Streams {
		d.URLs[s.Name] = os.Getenv(s.SourceURLEnv)
		p.secrets = append(p.secrets, d.URLs[s.Name])
		if s.SourceURLEnv != "" && d.URLs[s.Name] == "" {
			return d, misuse("the policy names the variable %s, which is not set. Give it the URL of the source of %s",
				s.SourceURLEnv, s.Name)
		}
	}
	project, noProject := p.home()
	eventsTopic, _ := p.topic(f.eventsTopic) // It fails only without a project, which is checked below.
	d.RequestsTopic, _ = p.topic(p.requestsTopic)
	_, halfLocal := pubSubHost()
	_, realDatastream := emulatorHost(datastreamEmulatorVariable, "Datastream")
	_, realBigQuery := emulatorHost(bigQueryEmulatorVariable, "BigQuery")
	_, realMonitoring := emulatorHost(monitoringEmulatorVariable, "Cloud Monitoring")
	if err := cmp.Or(noProject, halfLocal, realDatastream, realBigQuery, realMonitoring); err != nil {
		return d, err
	}
	shared := environ(retentionVariable, apiQuotaVariable, apiBudgetVariable, maxFilterBytesVariable, verifyTablesVariable,
		pubSubEmulatorVariable, datastreamEmulatorVariable, bigQueryEmulatorVariable, monitoringEmulatorVariable)
	d.Settings, err = config.Load(append(shared, "GOOGLE_CLOUD_PROJECT="+project, "BACKFILLER_EVENTS_TOPIC="+eventsTopic))
	if err != nil {
		return d, asMisuse(err)
	}
	d.Log = p.auditLog(project)
	d.Store, err = p.reader(ctx)
	return d, err
}

// auditLog writes for Cloud Logging in a Cloud Run job, and otherwise only what a person should read.
func (p *program) auditLog(project string) *slog.Logger {
	if os.Getenv("CLOUD_RUN_JOB") != "" {
		return logging.New(p.Err, project)
	}
	return slog.New(slog.NewTextHandler(p.Err, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

type auditRunFlags struct {
	auditFlags
	now    bool
	tables []string
	lease  time.Duration
	waiting
}

func (p *program) auditRunCommand() *cobra.Command {
	var f auditRunFlags
	c := &cobra.Command{
		Use: "run", Args: cobra.NoArgs, Short: "Do what the policy makes due, and exit",
		Long: `Run it every few minutes, from Cloud Scheduler or any cron. Any number may run at once. A comparison that
has to wait is stored, and a later run goes on with it. It exits 0 unless it could not do its own work.`,
		Example: `  backfiller audit run --policy audit.yaml
  backfiller audit run --policy audit.yaml --now --table public.orders`,
		RunE: func(c *cobra.Command, _ []string) error { return p.auditRun(c.Context(), f) },
	}
	p.addAuditFlags(c, &f.auditFlags)
	c.Flags().BoolVar(&f.now, "now", false, "make every table due; the policy's hours and budget still hold")
	c.Flags().StringArrayVar(&f.tables, "table", nil, "with --now, only this `name` or pattern; may be repeated")
	c.Flags().DurationVar(&f.lease, "lease", audit.DefaultLease,
		"how long a task that has died keeps its work from the others")
	c.Flags().DurationVar(&f.timeout, "timeout", 0,
		"save the work and exit after this long (default: when nothing is due)")
	return c
}

func (p *program) auditRun(ctx context.Context, f auditRunFlags) error {
	if len(f.tables) > 0 && !f.now {
		return misuse("--table says which tables --now makes due, so give both")
	} else if f.lease < time.Second {
		return misuse("--lease must be 1s or more")
	}
	a, err := p.connectAudit(ctx, f.auditFlags, false)
	if err != nil {
		return err
	}
	run := auditSummary{Comparisons: []events.Comparison{}, Standings: map[events.Standing]int{}}
	limited, cancel := f.limit(ctx)
	defer cancel()
	standings, err := audit.Run(limited, audit.Config{
		Policy: a.policy, Store: a.Store, Outside: a.cloud, Demand: f.demand(), Retention: a.Settings.Retention,
		Lease: f.lease, Version: version(), Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), Log: a.Log,
		Finished: func(c events.Comparison) {
			run.Comparisons = append(run.Comparisons, c)
			if !p.JSON {
				p.Say("%s", describe.Comparison(p.Console, c))
			}
		},
	})
	switch {
	case err != nil && !errors.Is(err, context.Cause(limited)):
		err = exitError{exitServiceError, err} // Even if a stream is misnamed, the others' repairs may have been sent.
	case err == nil && ctx.Err() == nil && limited.Err() != nil:
		p.Note("The time is up. The next run goes on from here.")
	}
	return cmp.Or(err, ctx.Err(), f.checkTables(standings), p.reportRun(run, standings))
}

func (f auditRunFlags) demand() func(string) bool {
	if !f.now {
		return nil
	}
	var matchers []func(string) bool
	for _, entry := range f.tables {
		matchers = append(matchers, datastream.Matcher(entry))
	}
	return func(table string) bool {
		return len(matchers) == 0 || slices.ContainsFunc(matchers, func(matches func(string) bool) bool {
			return matches(table)
		})
	}
}

// checkTables refuses a --table that has made nothing due.
func (f auditRunFlags) checkTables(standings []events.TableStanding) error {
	for _, entry := range f.tables {
		matches := datastream.Matcher(entry)
		if !slices.ContainsFunc(standings, func(s events.TableStanding) bool { return s.Every != "" && matches(s.Table) }) {
			return misuse("the policy compares no table that matches %q. A table is usually written as schema.table", entry)
		}
	}
	return nil
}

// auditSummary is what audit run --json prints.
type auditSummary struct {
	Comparisons []events.Comparison     `json:"comparisons"`
	Standings   map[events.Standing]int `json:"standings"`
	// Waiting counts the tables that are due, or whose comparison has begun.
	Waiting int `json:"waiting"`
}

func (p *program) reportRun(run auditSummary, standings []events.TableStanding) error {
	for _, s := range standings {
		run.Standings[s.Standing]++
		if !s.DueAt.IsZero() && !s.DueAt.After(p.Now()) {
			run.Waiting++
		}
	}
	return p.Result(run, func() {
		var waiting string
		if run.Waiting > 0 {
			waiting = fmt.Sprintf("A later run goes on with %s: audit report says why.", prose.Count(run.Waiting, "table"))
		}
		p.Say("%s",
			prose.Join(" ", prose.Count(len(run.Comparisons), "comparison")+" ended.", standingsText(run.Standings), waiting))
	})
}
