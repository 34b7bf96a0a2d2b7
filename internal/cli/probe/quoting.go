package probe

import (
	"context"
	"fmt"

	"github.com/backfiller/backfiller/internal/schema"
)

// workerQuotes reports whether the worker puts awkward names in double quotes. Where it does not,
// it puts the table's name before a reserved word.
func (p *Probe) workerQuotes() bool {
	return p.table.Dialect != schema.MySQL && p.table.Dialect != schema.Spanner
}

// tableColumn tries table.column. It prefers a column for which the worker needs that form.
func (p *Probe) tableColumn(ctx context.Context) error {
	table, column := p.table.Name, p.exactColumn()
	// MySQL alone takes a reserved word before the dot.
	bareTable := p.workerName(table) == table || p.table.Dialect == schema.MySQL && p.workerName(table) != ""
	if !bareTable {
		p.add(Finding{Question: TableColumn, Answer: NotSeen, Detail: "This table's name cannot be written without quotes."})
		return nil
	}
	name, what := table+"."+p.config.Column, ""
	if !p.workerQuotes() {
		name, what = table+"."+column, " (no column with a reserved name was found)"
		for _, c := range p.table.Columns {
			if sent := p.workerName(c.Name); sent == table+"."+c.Name {
				name, what = sent, " (a reserved name)"
			}
		}
	}
	t, err := p.tryIfRoom(ctx, isNull(name, !p.workerQuotes()))
	if err != nil {
		return err
	}
	f := tried(TableColumn, name+what, t)
	if !t.completed() && !p.workerQuotes() {
		f.Advice = "The worker writes a reserved name this way, so a request that names such a column will fail. " +
			"Select those rows by another column."
	}
	p.add(f)
	return nil
}

func (p *Probe) doubleQuotes(ctx context.Context) error {
	f, err := p.readDoubleQuotes(ctx)
	if err != nil {
		return err
	}
	switch {
	case !p.workerQuotes(), f.Answer == NamesColumn, f.Answer == NotSeen:
	case f.Answer == NamesNoColumn:
		f.Advice = "The worker puts reserved, mixed-case and other awkward names in double quotes. " +
			"Send no request that names such a column: it could select every row, or none."
	default:
		f.Advice = "The worker puts reserved, mixed-case and other awkward names in double quotes, " +
			"so a request that names such a column will fail. Select those rows by another column."
	}
	p.add(f)
	return nil
}

// readDoubleQuotes needs three filters to show that quotes name a column. "c" IS NULL is valid
// even if "c" is a string, and Datastream may turn down an unknown name itself and still hand a
// known one to a source that reads it as a string. But no source takes a string after a dot.
func (p *Probe) readDoubleQuotes(ctx context.Context) (Finding, error) {
	finding := func(a Answer, format string, args ...any) (Finding, error) {
		return Finding{Question: DoubleQuotes, Answer: a, Detail: fmt.Sprintf(format, args...)}, nil
	}
	column := quoted(p.exactColumn())
	known, err := p.tryIfRoom(ctx, isNull(column, p.workerQuotes()))
	if err != nil {
		return Finding{}, err
	}
	if !known.completed() {
		return tried(DoubleQuotes, column, known), nil
	}

	unknown, err := p.tryIfRoom(ctx, isNull(quoted(noSuchColumn), false))
	switch {
	case err != nil:
		return Finding{}, err
	case unknown.completed() && p.answer(UnknownColumn) == Accepted:
		return finding(NotSeen, "An unknown column was accepted with and without quotes, so that shows nothing.")
	case unknown.completed():
		return finding(NamesNoColumn, "An unknown column was accepted in double quotes, and not without them.")
	}

	qualified := p.qualifier() + "." + column
	afterDot, err := p.tryIfRoom(ctx, isNull(qualified, false))
	switch {
	case err != nil:
		return Finding{}, err
	case !afterDot.completed():
		return finding(NotSeen,
			"An unknown name in quotes is caught, but the source may still read a known one as a string: with %s, %s.",
			qualified, afterDot.outcome())
	}
	return finding(NamesColumn, "%s worked, and so did %s, where no string can stand. An unknown name in quotes did not.",
		column, qualified)
}

// qualifier returns the likeliest thing to work before a dot: the table's name, or else its alias.
func (p *Probe) qualifier() string {
	if a := p.answer(TableColumn); a == Refused || a == FailsJob || !wordPattern.MatchString(p.table.Name) {
		return "t"
	}
	return quoted(p.table.Name)
}
