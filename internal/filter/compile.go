// Package filter turns a request's where, keys and range into filters in the narrow grammar
// that Datastream documents, and splits and merges them without changing which rows they select.
//
// Every filter is printed from a tree. None passes through as text.
package filter

import (
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/schema"
)

// Spec says which rows a request asks for. Where, Keys and Range combine with AND.
type Spec struct {
	// Where is absent if it is empty.
	Where string
	Keys  *events.Keys
	Range *events.Range
	// RangeColumns, if there are any, are the candidates for the range's column.
	RangeColumns []string
	// Now is the publish time, at which a range's last ends.
	Now time.Time
	// MaxBytes bounds the length of each part.
	MaxBytes int
	// Table is the table that the filter is written for. It is nil if nothing is known of it.
	Table *schema.Table
}

// Compile returns the parts that together select exactly spec's rows, or a few more in an hour that
// MySQL's clock may repeat. Its error is an [*Error].
func Compile(spec Spec) (Plan, error) {
	var plan Plan
	spec, err := spec.withRangeColumn()
	if err == nil {
		err = plan.compile(spec)
	}
	if err != nil {
		return Plan{}, err
	}
	return plan, nil
}

// compile reads the spec a second time if digests and text columns need its numbers in different
// forms. That costs time in a rare case, and saves every other from holding both forms.
func (p *Plan) compile(spec Spec) *Error {
	var numbers numberReader
	rows, err := read(spec, &numbers)
	if err == nil {
		err = rows.check()
	}
	if err != nil {
		return err
	}
	p.Digest = rows.whole().digest()
	if spec.Table == nil {
		if err := p.cutUntyped(rows, spec.MaxBytes); err != nil {
			return err
		}
	}
	if numbers.nonStandard {
		rows, err = read(spec, &numberReader{asWritten: true})
		if err != nil {
			return err
		}
	}
	p.Literals = p.Digest
	if numbers.nonStandard || rows.span != nil {
		p.Literals = combine(and, rows.where, rows.keys, rows.span.asWritten()).digest()
	}
	if spec.Table == nil {
		return nil
	}
	return p.cutTyped(rows, spec)
}

// cutUntyped sends the rows as they were written, unless that has to wait for the columns.
func (p *Plan) cutUntyped(rows selection, maxBytes int) *Error {
	p.NeedsColumns = rows.where.hasValue(literal.awaitsType)
	if p.NeedsColumns {
		return nil
	}
	err := p.cut(rows, maxBytes)
	if err == nil {
		p.Rows = p.Digest
		return nil
	}
	// Keys that are too many as lists may fit as ranges, if their columns turn out to be integers.
	rows.keys = withRuns(rows.keys, func(string) bool { return true })
	p.NeedsColumns = new(Plan).cut(rows, maxBytes) == nil
	if p.NeedsColumns {
		return nil
	}
	return err
}

func (p *Plan) cutTyped(rows selection, spec Spec) *Error {
	typer := newTyper(spec.Table)
	typer.widens = true
	rows, err := typer.selection(rows, spec.Keys)
	if err == nil {
		err = rows.check() // Typing can show that two names, or two values, are one.
	}
	if err != nil {
		return err
	}
	p.Rows, p.Warnings = rows.whole().digest(), typer.warnings
	rows.keys = withRuns(rows.keys, func(column string) bool { return typer.integers[column] })
	return p.cut(rows, spec.MaxBytes)
}

// selection is a parsed Spec. An absent where or keys is the constant true.
type selection struct {
	where, keys *node
	span        *span
}

func read(spec Spec, numbers *numberReader) (s selection, err *Error) {
	if spec.Where == "" && spec.Keys == nil && spec.Range == nil {
		return s, noRows("no rows are named; give where, keys or range, or send full to reload the whole table").in("where")
	}
	s = selection{where: constant(true), keys: constant(true)}
	if spec.Where != "" {
		s.where, err = parseWhere(spec.Where, numbers)
		if err == nil && s.where.isConstant() {
			err = checkSelective(s.where)
		}
		if err != nil {
			return s, err.in("where")
		}
	}
	if spec.Keys != nil {
		s.keys, err = parseKeys(spec.Keys, numbers)
		if err != nil {
			return s, err
		}
	}
	if spec.Range != nil {
		s.span, err = parseRange(spec.Range, spec.Now)
	}
	return s, err
}

func (s selection) whole() *node { return combine(and, s.where, s.keys, s.span.whole()) }

// check refuses a selection of every row or of none, and one that is too long to print.
func (s selection) check() *Error {
	if !s.where.isConstant() {
		if err := checkSelective(s.where); err != nil {
			return err.in("where")
		}
	}
	// Only booleans have so few values that a list can hold them all.
	if s.keys.hasValue(func(v literal) bool { return v.kind == kindBool }) && !possible(s.keys, true) {
		return invalid(
			"the keys hold every possible value, so they would reload the whole table; narrow them, or send full").in("keys")
	}
	if s.whole().size() > maxPlanBytes {
		return planTooLarge().in(s.largestField())
	}
	return nil
}

func (s selection) largestField() string {
	switch max(s.where.size(), s.keys.size(), s.span.whole().size()) {
	case s.where.size():
		return "where"
	case s.keys.size():
		return "keys"
	default:
		return "range"
	}
}
