package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/schema"
)

// types asks for the table's columns as the worker does. The probe goes on if that fails, as the
// worker would.
func (p *Probe) types(ctx context.Context) error {
	const withoutColumns = "The worker then sends names and values as they were written, and warns COLUMNS_UNKNOWN."
	columns, err := p.datastream.Columns(ctx, p.target.Stream.Source, p.table)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		p.add(Finding{Question: Types, Answer: NotSeen, Detail: fmt.Sprintf("Discovery failed: %q.", err),
			Advice: "Check that you and the worker have datastream.connectionProfiles.discover. " +
				"Discovery may fail for the worker too. " + withoutColumns})
	case len(columns) == 0:
		p.add(Finding{Question: Types, Answer: NotSeen, Detail: "Discovery answered, but without this table's columns.",
			Advice: "Check that the stream's database user may read the table's definition. " + withoutColumns})
	default:
		p.table.Columns = columns
		p.add(typesFinding(p.table))
	}
	return nil
}

func typesFinding(table schema.Table) Finding {
	f := Finding{Question: Types, Answer: AllRecognised, Detail: "Discovery names the types as follows."}
	for _, c := range table.Columns {
		// One name can be of two kinds: Oracle's NUMBER depends on its precision and scale.
		typ := TypeName{Type: c.Type, RecognisedAs: filter.KindOf(table.Dialect, c).FilterName()}
		if !slices.Contains(f.Types, typ) {
			f.Types = append(f.Types, typ)
		}
		if typ.RecognisedAs == "" {
			f.Answer = SomeUnrecognised
			f.Advice = "The worker does not check or convert values for a type that it does not recognise. " +
				"To select rows by such a column, write each value exactly as the source takes it."
		}
	}
	return f
}

// workerName returns a name as the worker would send it for this table. It returns "" if the
// worker has no form for it, or if the name holds more than the probe allows into a filter.
func (p *Probe) workerName(name string) string {
	const test = " IS NULL"
	if !wordPattern.MatchString(name) {
		return ""
	}
	table := p.table
	table.Columns = []schema.Column{{Name: name}}
	plan, err := filter.Compile(filter.Spec{Where: quoted(name) + test, Table: &table, MaxBytes: 1 << 10})
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(plan.Part(0), test)
}

// exactColumn returns the chosen column's name in the table's letter case, which double quotes need.
func (p *Probe) exactColumn() string {
	name := strings.Trim(p.config.Column, `"`)
	switch {
	case name != p.config.Column:
	case p.table.Dialect == schema.PostgreSQL:
		name = strings.ToLower(name)
	case p.table.Dialect == schema.Oracle:
		name = strings.ToUpper(name)
	}
	exact := name
	for _, c := range p.table.Columns {
		if c.Name == name {
			return name
		}
		if strings.EqualFold(c.Name, name) && wordPattern.MatchString(c.Name) {
			exact = c.Name
		}
	}
	return exact
}
