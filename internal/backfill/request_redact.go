package backfill

import (
	"slices"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// A source's error can quote the filter. Errors go into events and onto the page, where its values must not.

// redacted returns errors without the values of some filters.
func redacted(errors []datastream.ErrorDetail, filters ...string) []datastream.ErrorDetail {
	errors = slices.Clone(errors)
	for i := range errors {
		errors[i].Message = filter.Redact(errors[i].Message, filters...)
		errors[i].Redacted = true
	}
	return errors
}

// detailsOf returns the error of a call that was given these filters.
func detailsOf(e *datastream.CallError, filters ...string) []datastream.ErrorDetail {
	return redacted([]datastream.ErrorDetail{{Reason: e.Code, Message: e.Message}}, filters...)
}

// filtersOf returns what a table's job was started with. Datastream does not always show it.
func (d *decision) filtersOf(t *Table) (filters []string) {
	for _, r := range d.members(t) {
		if len(r.Work.Todo) > 0 {
			filters = append(filters, r.Work.Todo[0])
		}
	}
	return filters
}

// jobErrors returns the errors that a snapshot of a table's job shows.
func (d *decision) jobErrors(t *Table, s datastream.JobSnapshot) []datastream.ErrorDetail {
	if len(s.Errors) == 0 {
		return nil
	}
	return redacted(s.Errors, append(d.filtersOf(t), s.Filter)...)
}
