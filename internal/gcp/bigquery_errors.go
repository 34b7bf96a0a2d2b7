package gcp

import (
	"cmp"
	"errors"
	"net/http"

	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

// An error's reason comes before its HTTP status, since BigQuery also answers 403 to a spent quota.
var (
	reasonCodes = map[string]codes.Code{
		"rateLimitExceeded": codes.ResourceExhausted, "jobRateLimitExceeded": codes.ResourceExhausted,
		"quotaExceeded": codes.ResourceExhausted,
		"backendError":  codes.Unavailable, "jobBackendError": codes.Unavailable, "tableUnavailable": codes.Unavailable,
		"internalError": codes.Internal, "jobInternalError": codes.Internal,
		"timeout": codes.DeadlineExceeded, "stopped": codes.Canceled,
	}
	httpCodes = map[int]codes.Code{
		http.StatusBadRequest:            codes.InvalidArgument,
		http.StatusRequestEntityTooLarge: codes.InvalidArgument,
		http.StatusUnauthorized:          codes.Unauthenticated,
		http.StatusForbidden:             codes.PermissionDenied,
		http.StatusNotFound:              codes.NotFound,
		http.StatusConflict:              codes.AlreadyExists,
		http.StatusTooManyRequests:       codes.ResourceExhausted,
	}
)

// classifyHTTP is classify for the error of a REST call.
func classifyHTTP(err error) *datastream.CallError {
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return classify(err)
	}
	var reason string
	if len(answer.Errors) > 0 {
		reason = answer.Errors[0].Reason
	}
	c := cmp.Or(reasonCodes[reason], httpCodes[answer.Code], codes.Unavailable)
	return classify(status.Error(c, cmp.Or(answer.Message, http.StatusText(answer.Code))))
}

// JobFailure is why a job failed, in BigQuery's words.
type JobFailure struct{ Reason, Message string }

// The reasons that a person can do something about.
const (
	ReasonOverMaxBytes     = "bytesBilledLimitExceeded"
	ReasonAccessDenied     = "accessDenied"
	ReasonResponseTooLarge = "responseTooLarge"
)

// Passing reports whether a new job for the same query may succeed.
func (f *JobFailure) Passing() bool {
	_, passing := reasonCodes[f.Reason]
	return passing
}

// unverifiable returns nil for a job that failed for a passing cause.
func (f *JobFailure) unverifiable(job destination.Job) *destination.Unverifiable {
	switch {
	case f.Passing():
		return nil
	case f.Reason == ReasonOverMaxBytes:
		return destination.OverMaxBytes()
	case f.Reason == ReasonAccessDenied:
		return destination.Denied(f.Message)
	default:
		return destination.QueryRefused(job)
	}
}
