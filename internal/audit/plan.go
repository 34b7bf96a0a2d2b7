package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

const (
	day = 24 * time.Hour
	// scansPerComparison allows for one recheck, which a table that is being written nearly always needs.
	scansPerComparison = 2
	// tableTime allows for the calls and queries of a comparison, however small its table.
	tableTime = 5 * time.Second
)

// Plan is what a policy would do and cost. It is what audit plan --json prints.
type Plan struct {
	Streams []StreamPlan `json:"streams"`
	Cost
	MaxBytesPerDay int64 `json:"maxBytesPerDay"`
	// Misfits say why the tables cannot all be compared as often as their rules demand. Warnings are other mistakes.
	Misfits  []string `json:"misfits"`
	Warnings []string `json:"warnings"`
}

// Cost is that of a cycle, which compares all rows of each table once, and of an average day.
type Cost struct {
	CycleBytes    int64   `json:"cycleBytes"`
	CycleDollars  float64 `json:"cycleDollars"`
	CycleHours    float64 `json:"cycleHours"`
	BytesPerDay   int64   `json:"bytesPerDay"`
	DollarsPerDay float64 `json:"dollarsPerDay"`
	HoursPerDay   float64 `json:"hoursPerDay"`
}

// StreamPlan is one stream's share.
type StreamPlan struct {
	Stream string      `json:"stream"`
	Tables []TablePlan `json:"tables"`
	Cost
	// OpenHours are those in which its source may be read each day.
	OpenHours float64 `json:"openHours"`
}

// TablePlan has no line or match for a table that no rule covers.
type TablePlan struct {
	Table    string              `json:"table"`
	Line     int                 `json:"line,omitzero"`
	Match    string              `json:"match,omitzero"`
	Coverage ledger.CoverageKind `json:"coverage"`
	Every    string              `json:"every,omitzero"`
	DueAt    time.Time           `json:"dueAt,omitzero"`
	Rows     int64               `json:"estimatedRows,omitzero"`
	// Bytes is what one scan bills.
	Bytes int64 `json:"bytes,omitzero"`
	// Message says why it is not compared, or would get no verdict.
	Message string `json:"message,omitzero"`
}

func (c *Cost) add(bytes int64, took time.Duration, every time.Duration, inCycle bool) {
	perDay := float64(day) / float64(every)
	c.BytesPerDay += int64(float64(bytes) * perDay)
	c.HoursPerDay += took.Hours() * perDay
	if inCycle {
		c.CycleBytes += bytes
		c.CycleHours += took.Hours()
	}
	c.CycleDollars, c.DollarsPerDay = bqreader.Dollars(c.CycleBytes), bqreader.Dollars(c.BytesPerDay)
}

// planner reads no row, and stores nothing.
type planner struct {
	Plan
	outside Outside
	known   *ledger.Ledger
	now     time.Time
}

// NewPlan opens every table that the policy compares, for its size and for BigQuery's estimate.
func NewPlan(
	ctx context.Context, p *policy.Policy, outside Outside, known *ledger.Ledger, now time.Time,
) (Plan, error) {
	all := &planner{outside: outside, known: known, now: now}
	all.Plan = Plan{MaxBytesPerDay: p.MaxBytesPerDay, Misfits: []string{}, Warnings: []string{}}
	for _, s := range p.Streams {
		if err := all.addStream(ctx, s); err != nil {
			return Plan{}, fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	if all.BytesPerDay > p.MaxBytesPerDay {
		all.Misfits = append(all.Misfits,
			"A day's queries would bill more than maxBytesPerDay. Raise that, or compare less often.")
	}
	return all.Plan, nil
}

func (p *planner) addStream(ctx context.Context, s *policy.Stream) error {
	survey, err := p.outside.Survey(ctx, s, time.Time{})
	if err != nil {
		return err
	}
	var source Source
	if survey.WhyNotCompared == "" {
		source, err = p.outside.Connect(ctx, s, 1)
		if err != nil {
			return err
		}
		defer source.Close()
	}
	plan := StreamPlan{Stream: s.Name, Tables: []TablePlan{}, OpenHours: s.Hours.PerDay().Hours()}
	for _, target := range survey.Tables {
		table := p.cover(s, target, survey.WhyNotCompared)
		if table.Coverage == ledger.Compared {
			err = p.estimate(ctx, source, s, target, &plan, &table)
		}
		if err != nil {
			return err
		}
		plan.Tables = append(plan.Tables, table)
	}
	p.Streams = append(p.Streams, plan)
	p.checkStream(s, plan, survey.Tables)
	return nil
}

func (p *planner) cover(s *policy.Stream, target datastream.Target, whyNotCompared string) TablePlan {
	rule := s.RuleFor(target.Table)
	coverage := coverageOf(rule, whyNotCompared, p.now)
	plan := TablePlan{Table: target.Table, Coverage: coverage.Kind, Message: coverage.Why}
	if rule != nil {
		plan.Line, plan.Match = rule.Line, rule.Match
	}
	if coverage.Kind == ledger.Compared {
		table := p.known.Table(ledger.Name{Stream: s.Name, Table: target.Table})
		if table == nil {
			table = &ledger.Table{}
		}
		table.Cover(coverage)
		plan.Every = config.FormatDuration(rule.Every)
		plan.DueAt, _ = Next(table, rule, s.Hours)
	}
	return plan
}

// estimate takes recent rows to cost the source nothing, and BigQuery as much as all rows, as they do unless the
// table is partitioned by their column.
func (p *planner) estimate(
	ctx context.Context, source Source, s *policy.Stream, target datastream.Target, stream *StreamPlan, plan *TablePlan,
) error {
	rule := s.RuleFor(target.Table)
	a := Assignment{Target: target, Options: OptionsFor(s, rule), CopyName: rule.DestinationTable}
	table, err := source.Open(ctx, a)
	if err != nil {
		return err
	}
	defer table.close()
	if !table.isOpen() {
		plan.Message = "It would get no verdict: " + table.Result().Message
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s would get no verdict: %s.", target.Table, table.Result().Reason))
		return nil
	}
	plan.Rows, plan.Bytes = table.Rows(), table.ScanBytes
	if table.QueryBytes > p.MaxBytesPerDay {
		p.Misfits = append(p.Misfits, fmt.Sprintf("One query of %s may bill more than maxBytesPerDay.", target.Table))
	}
	took := tableTime + time.Duration(plan.Rows/int64(s.MaxRowsPerSecond))*time.Second
	for _, cost := range []*Cost{&p.Cost, &stream.Cost} {
		cost.add(scansPerComparison*plan.Bytes, took, rule.Every, true)
		if r := rule.Recent; r != nil && r.Every > 0 && r.Every < rule.Every {
			// Each comparison of all rows takes the place of one of the recent rows.
			recentEvery := time.Duration(1 / (1/float64(r.Every) - 1/float64(rule.Every)))
			cost.add(scansPerComparison*plan.Bytes, tableTime, recentEvery, false)
		}
	}
	if r := rule.Recent; r != nil && !hasAny(table.Source(), r.Columns) {
		p.Warnings = append(p.Warnings,
			fmt.Sprintf("%s has none of the columns of recent, so only all its rows are compared.", target.Table))
	}
	return nil
}

func hasAny(t compare.Table, columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool {
		_, found := t.Column(filter.ReadName(name))
		return found
	})
}

func (p *planner) checkStream(s *policy.Stream, plan StreamPlan, tables []datastream.Target) {
	for _, rule := range s.Unused(tables) {
		p.Warnings = append(p.Warnings, fmt.Sprintf("The rule at line %d, for %q, is no table's: it matches none, or only "+
			"those of earlier rules. A table is usually written as schema.table.", rule.Line, rule.Match))
	}
	if plan.HoursPerDay > plan.OpenHours {
		p.Misfits = append(p.Misfits, fmt.Sprintf("%s needs %.1f hours a day, and has %.1f. Raise maxRowsPerSecond, "+
			"lengthen its hours, or compare less often.", s.Name, plan.HoursPerDay, plan.OpenHours))
	}
	for _, rule := range s.Rules {
		if rule.Skip == "" && rule.Every < day && s.Hours.String() != "" {
			p.Misfits = append(p.Misfits, fmt.Sprintf("The rule at line %d is due more than once a day, but its source "+
				"may be read only in the hours %s.", rule.Line, s.Hours))
		}
	}
}
