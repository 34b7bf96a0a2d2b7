package bqreader

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/prose"
)

// ErrOverMaxBytes is wrapped by the error of a query that would bill more than [Options.MaxBytes].
// Such a query is not run, and costs nothing.
var ErrOverMaxBytes = compare.Errorf(events.ComparisonOverBudget, "the query would bill too much")

var errRowsHidden = compare.Errorf(events.ComparisonRowsHidden,
	"a row access policy or a masking rule applied to the query, so hidden rows would seem missing, and masked ones "+
		"changed. Compare as an account that sees the whole table, or skip the masked columns")

func (r *Reader) overMaxBytes(needed int64) error {
	would, may := prose.Size(needed), prose.Size(r.maxBytes())
	if would == may {
		would, may = prose.Number(needed)+" bytes", prose.Number(r.maxBytes())
	}
	return fmt.Errorf("%w: %s, and the cap is %s", ErrOverMaxBytes, would, may)
}

func notFound(blocked *destination.Unverifiable, candidates []destination.TableID) error {
	switch {
	case blocked.Reason == events.ReasonDestinationAmbiguous:
		return compare.Errorf(events.ComparisonNoCopy, "BigQuery has more than one of %s",
			destination.Join(candidates, " and "))
	case len(candidates) == 0:
		return compare.Errorf(events.ComparisonNoCopy,
			"%w: its name in BigQuery cannot be derived from the stream", compare.ErrNoTable)
	}
	return compare.Errorf(events.ComparisonNoCopy,
		"%w: BigQuery has no table %s that Datastream writes. A table that was always empty has none",
		compare.ErrNoTable, destination.Join(candidates, " or "))
}

// explain adds advice to the error of a call.
func (r *Reader) explain(err error) error {
	callErr, ok := errors.AsType[*datastream.CallError](err)
	switch {
	case !ok:
		return err
	case callErr.Kind == datastream.Denied:
		return fmt.Errorf("%s. BigQuery said: %w", r.accessAdvice(), err)
	case callErr.Passing():
		return fmt.Errorf("BigQuery could not be asked. Check the network, the quotas, "+
			"and your credentials (gcloud auth application-default login). The last try ended with %w", err)
	}
	return fmt.Errorf("BigQuery refused the call: %w", err)
}

func (r *Reader) accessAdvice() string {
	return fmt.Sprintf(
		"access was denied. Your account needs roles/bigquery.dataViewer on the dataset, and roles/bigquery.jobUser on %s, "+
			"which runs the queries", cmp.Or(r.options.BillingProject, "the table's project"))
}

// errQueryFailed is for a fault of the query itself.
var errQueryFailed = errors.New("the query failed")

// bytesRequired finds a query's size in BigQuery's refusal, which is the only place that has it.
var bytesRequired = regexp.MustCompile(`(\d{1,18}) or higher required`)

func (r *Reader) explainJob(job destination.Job, f *gcp.JobFailure) error {
	var advice string
	reason := events.ComparisonReadFailed
	switch {
	case f.Reason == gcp.ReasonOverMaxBytes:
		if match := bytesRequired.FindStringSubmatch(f.Message); match != nil {
			needed, _ := strconv.ParseInt(match[1], 10, 64) // It has too few digits to overflow.
			return r.overMaxBytes(needed)
		}
		return fmt.Errorf("%w: the cap is %s. BigQuery said: %s", ErrOverMaxBytes, prose.Size(r.maxBytes()), f.Message)
	case f.Reason == gcp.ReasonAccessDenied:
		advice = r.accessAdvice()
		reason = events.ComparisonPermissionDenied
	case f.Reason == gcp.ReasonResponseTooLarge:
		advice = "the rows are too many for the result of one query. Compare the table in parts, by a condition or a range"
	case f.Passing():
		advice = "the query failed for a cause that may pass. Compare again"
	default:
		return fmt.Errorf("%w. BigQuery said of job %s:%s.%s: %s", errQueryFailed, job.Project,
			job.Location, job.ID, f.Message)
	}
	return compare.Errorf(reason, "%s. BigQuery said of job %s:%s.%s: %s",
		advice, job.Project, job.Location, job.ID, f.Message)
}
