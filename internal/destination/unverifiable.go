package destination

import (
	"fmt"
	"strings"

	"github.com/backfiller/backfiller/events"
)

// Unverifiable is why the destination cannot be asked. Its message never holds a filter's value.
type Unverifiable struct {
	Reason  events.Reason `json:"reason"`
	Message string        `json:"message"`
}

func unverifiable(reason events.Reason, format string, args ...any) *Unverifiable {
	return &Unverifiable{reason, fmt.Sprintf(format, args...)}
}

// NotBigQuery is for a stream that writes elsewhere.
func NotBigQuery() *Unverifiable {
	return unverifiable(events.ReasonNotBigQuery, "The stream does not write to BigQuery, "+
		"which is the only destination that can be checked. Leave out verify for this stream.")
}

// Cancelled is for a request that was cancelled, or expired, after its last job.
func Cancelled() *Unverifiable {
	return unverifiable(events.ReasonCancelled, "The request was cancelled or expired before its rows were confirmed. "+
		"Its jobs had completed; to check the rows, send it again.")
}

// Denied is for a refusal for lack of access. The cause is BigQuery's own message.
func Denied(cause string) *Unverifiable {
	return unverifiable(events.ReasonPermissionDenied,
		"BigQuery denied access. Give the worker roles/bigquery.dataViewer on the dataset, "+
			"and roles/bigquery.jobUser on the project that runs its queries. BigQuery said: %s", cause)
}

// Unavailable is for a wait that ended without an answer.
func Unavailable() *Unverifiable {
	return unverifiable(events.ReasonDestinationUnavailable,
		"BigQuery gave no answer in time. Look for an outage or a spent quota, or raise BACKFILLER_VERIFY_WAIT.")
}

// OverMaxBytes is for a query that BigQuery would not run within its cap.
func OverMaxBytes() *Unverifiable {
	return unverifiable(events.ReasonOverMaxBytes,
		"The query would bill more than BACKFILLER_VERIFY_MAX_BYTES, so BigQuery did not run it. "+
			"Raise that setting, or leave out verify for this table.")
}

// RowsHidden is for a query that may not have seen the table as it is.
func RowsHidden() *Unverifiable {
	return unverifiable(events.ReasonRowsHidden,
		"A row access policy or a masking rule applied to the query, so its counts prove nothing. "+
			"Let the worker see every row and value of the table, or leave out verify for it.")
}

// QueryRefused is for a query that BigQuery found invalid. BigQuery's own message is
// left out, since it may quote a value.
func QueryRefused(job Job) *Unverifiable {
	return unverifiable(events.ReasonQueryRefused,
		"BigQuery refused the query; the table may have changed. For the cause, run: bq show -j %s:%s.%s",
		job.Project, job.Location, job.ID)
}

// NoSuchTable is for finding none of the candidates.
func NoSuchTable(candidates []TableID) *Unverifiable {
	const advice = "If it has a name of its own, give that in BACKFILLER_VERIFY_TABLES."
	if len(candidates) == 0 {
		return unverifiable(events.ReasonDestinationNotFound,
			"The table's name in BigQuery cannot be derived. Give it in BACKFILLER_VERIFY_TABLES.")
	}
	return unverifiable(events.ReasonDestinationNotFound,
		"BigQuery has no table %s that Datastream writes. A table that was always empty has none. %s",
		Join(candidates, " or "), advice)
}

// Ambiguous is for finding several of the candidates.
func Ambiguous(found []TableID) *Unverifiable {
	return unverifiable(events.ReasonDestinationAmbiguous,
		"BigQuery has both %s. Name the one that this stream writes in BACKFILLER_VERIFY_TABLES.", Join(found, " and "))
}

// Join names some tables in a message.
func Join(ids []TableID, separator string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = fmt.Sprintf("%q", id)
	}
	return strings.Join(names, separator)
}

const notComparableAdvice = " To have the repair checked, select its rows in another way, such as by their keys."

func notComparable(column, cause string) *Unverifiable {
	return unverifiable(events.ReasonNotComparable,
		"BigQuery may read the comparison on %q differently from the source: %s."+notComparableAdvice, column, cause)
}
