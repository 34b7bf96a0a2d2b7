package events

import "encoding/json"

// VerificationResult says what the destination held under a request's filter.
type VerificationResult string

const (
	// VerificationConfirmed means that there are rows, that each was written since its job began,
	// and that every key that was named is there.
	VerificationConfirmed VerificationResult = "confirmed"
	// VerificationPartial means that there are older rows, or that named keys are missing.
	VerificationPartial VerificationResult = "partial"
	// VerificationEmpty means that there is no row, and that no key was named.
	VerificationEmpty VerificationResult = "empty"
	// VerificationUnchecked means that the destination could not be asked.
	VerificationUnchecked VerificationResult = "unchecked"
)

// Why a verification is unchecked. It may also be for [ReasonPermissionDenied],
// [ReasonColumnNotFound] or [ReasonLimitExceeded].
const (
	ReasonNotBigQuery            Reason = "NOT_BIGQUERY"
	ReasonDestinationNotFound    Reason = "DESTINATION_NOT_FOUND"
	ReasonDestinationAmbiguous   Reason = "DESTINATION_AMBIGUOUS"
	ReasonDestinationUnavailable Reason = "DESTINATION_UNAVAILABLE"
	ReasonNoKey                  Reason = "NO_KEY"
	ReasonNotComparable          Reason = "NOT_COMPARABLE"
	ReasonFilterNotKept          Reason = "FILTER_NOT_KEPT"
	ReasonOverMaxBytes           Reason = "OVER_MAX_BYTES"
	ReasonQueryRefused           Reason = "QUERY_REFUSED"
	ReasonCopyBehind             Reason = "COPY_BEHIND"
	ReasonRowsHidden             Reason = "ROWS_HIDDEN"
	ReasonCancelled              Reason = "CANCELLED"
)

// Verification is what a look at the destination showed, after a request's last job.
type Verification struct {
	Result VerificationResult `json:"result"`
	// Reason says why the result is unchecked.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Rows counts the rows under the request's filter, and Refreshed those among them that were
	// written since the job began.
	Rows      int64 `json:"rows"`
	Refreshed int64 `json:"refreshed"`
	// MissingKeys counts the named keys that no such row has.
	MissingKeys int64 `json:"missingKeys"`
	// BytesBilled is the cost of the queries, which other requests may have shared.
	BytesBilled int64 `json:"bytesBilled"`
}

// MarshalJSON implements [json.Marshaler]. It leaves the counts out of an unchecked result if
// nothing was counted, so that nobody takes them for an empty table.
func (v Verification) MarshalJSON() ([]byte, error) {
	type withCounts Verification
	if v.Result != VerificationUnchecked || v.Rows != 0 || v.Refreshed != 0 || v.MissingKeys != 0 {
		return json.Marshal(withCounts(v))
	}
	return json.Marshal(struct {
		Result      VerificationResult `json:"result"`
		Reason      Reason             `json:"reason,omitempty"`
		Message     string             `json:"message,omitempty"`
		BytesBilled int64              `json:"bytesBilled,omitempty"`
	}{v.Result, v.Reason, v.Message, v.BytesBilled})
}
