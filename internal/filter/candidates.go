package filter

import (
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/schema"
)

// withRangeColumn gives the range the first of RangeColumns that the table has. If the table's columns
// are unknown, that is the first of all, which is right or else makes the job fail.
func (spec Spec) withRangeColumn() (Spec, *Error) {
	if len(spec.RangeColumns) == 0 || spec.Range == nil {
		return spec, nil
	}
	chosen := ""
	for _, candidate := range spec.RangeColumns {
		printed, err := columnName(candidate)
		if err != nil {
			return spec, err.in("rangeColumns")
		}
		if chosen == "" && mayHave(spec.Table, printed) {
			chosen = candidate
		}
	}
	if chosen == "" {
		return spec, columnNotFound("the table has none of the columns %q; repair it by another column",
			spec.RangeColumns).in("rangeColumns")
	}
	r := *spec.Range
	r.Column, spec.Range, spec.RangeColumns = chosen, &r, nil
	return spec, nil
}

// mayHave reports false only if the table is known to have no column of a name, in any letter case.
func mayHave(t *schema.Table, printed string) bool {
	parts := nameParts(printed)
	return t == nil || len(t.Columns) == 0 ||
		slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, parts[len(parts)-1]) })
}
