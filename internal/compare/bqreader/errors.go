package bqreader

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
)

// ErrOverMaxBytes is wrapped by the error of a query that would bill more than [Options.MaxBytes].
// Such a query is not run, and costs nothing.
var ErrOverMaxBytes = errors.New("the query would bill too much")

func (r *Reader) overMaxBytes(needed int64) error {
	would, may := size(needed), size(r.options.MaxBytes)
	if would == may {
		would, may = humanize.Comma(needed)+" bytes", humanize.Comma(r.options.MaxBytes)
	}
	return fmt.Errorf("%w: %s, and --max-bytes allows %s. To pay for it, raise that flag", ErrOverMaxBytes, would, may)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(0, bytes))) }

func notFound(blocked *destination.Obstacle, candidates []destination.TableID) error {
	switch {
	case blocked.Reason == events.ReasonDestinationAmbiguous:
		return fmt.Errorf("BigQuery has more than one of %s. Name the one that this stream writes with --destination-table", listOf(candidates, " and "))
	case len(candidates) == 0:
		return fmt.Errorf("%w: its name in BigQuery cannot be derived from the stream. Give it with --destination-table", compare.ErrNoTable)
	}
	return fmt.Errorf("%w: BigQuery has no table %s that Datastream writes. A table that was always empty has none. "+
		"If it has a name of its own, give that with --destination-table", compare.ErrNoTable, listOf(candidates, " or "))
}

func listOf(ids []destination.TableID, separator string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = strconv.Quote(id.String())
	}
	return strings.Join(names, separator)
}

// explain adds advice to the error of a call.
func (r *Reader) explain(err error) error {
	fault, ok := errors.AsType[*datastream.CallError](err)
	switch {
	case !ok:
		return err
	case fault.Kind == datastream.Denied:
		return fmt.Errorf("%s. BigQuery said: %w", r.accessAdvice(), err)
	case fault.Passing():
		return fmt.Errorf("BigQuery could not be asked. Check the network, the quotas, and your credentials (gcloud auth application-default login). The last try ended with %w", err)
	}
	return fmt.Errorf("BigQuery refused the call: %w", err)
}

func (r *Reader) accessAdvice() string {
	return fmt.Sprintf("access was denied. Your account needs roles/bigquery.dataViewer on the dataset, and roles/bigquery.jobUser on %s, "+
		"which runs the queries unless --billing-project names another", cmp.Or(r.options.BillingProject, "the table's project"))
}

// bytesRequired finds a query's size in BigQuery's refusal, which is the only place that has it.
var bytesRequired = regexp.MustCompile(`(\d{1,18}) or higher required`)

func (r *Reader) explainJob(job destination.Job, f *gcp.JobFailure) error {
	var advice string
	switch {
	case f.Reason == gcp.ReasonOverMaxBytes:
		if match := bytesRequired.FindStringSubmatch(f.Message); match != nil {
			needed, _ := strconv.ParseInt(match[1], 10, 64) // It has too few digits to overflow.
			return r.overMaxBytes(needed)
		}
		return fmt.Errorf("%w: --max-bytes allows %s. BigQuery said: %s", ErrOverMaxBytes, size(r.options.MaxBytes), f.Message)
	case f.Reason == gcp.ReasonAccessDenied:
		advice = r.accessAdvice()
	case f.Reason == gcp.ReasonResponseTooLarge:
		advice = "the rows are too many for the result of one query. Compare the table in parts, by a condition or a range"
	case f.Passing():
		advice = "the query failed for a cause that may pass. Run the command again"
	default:
		advice = "the query failed"
	}
	return fmt.Errorf("%s. BigQuery said of job %s:%s.%s: %s", advice, job.Project, job.Location, job.ID, f.Message)
}
