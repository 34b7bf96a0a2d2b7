package gcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	bigquery "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

const (
	// resultWait is how long BigQuery may hold a call while its job runs.
	resultWait     = 3 * time.Second
	maxResultPages = 100
)

// BigQuery is the engine's view of BigQuery. It repeats no call, and every error is a *datastream.CallError.
type BigQuery struct {
	connect func() (*bigquery.Service, error)

	mu      sync.Mutex
	service *bigquery.Service
}

// NewBigQuery makes a client, which does nothing until it is used. The context must outlive it.
// Given an emulator's host and port, it speaks plain HTTP to that, and looks for no credentials.
func NewBigQuery(ctx context.Context, emulatorHost string) *BigQuery {
	return &BigQuery{connect: func() (*bigquery.Service, error) {
		if emulatorHost == "" {
			return bigquery.NewService(ctx, option.WithScopes(bigquery.BigqueryScope))
		}
		direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		return bigquery.NewService(ctx, option.WithEndpoint("http://"+emulatorHost+"/bigquery/v2/"),
			option.WithHTTPClient(direct))
	}}
}

// api keeps no failure, since credentials that cannot be found now may be found later.
func (b *BigQuery) api() (*bigquery.Service, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.service == nil {
		service, err := b.connect()
		if err != nil {
			return nil, newCallError(datastream.Unavailable, code.Code_UNAVAILABLE, "making the BigQuery client: %v", err)
		}
		service.UserAgent = "backfiller (gzip)" // Google's APIs compress their answers for an agent that names gzip.
		b.service = service
	}
	return b.service, nil
}

// Find describes the one candidate that exists and that Datastream writes. A candidate that may
// not be read is a fault only if no other is found, since access is given dataset by dataset.
func (b *BigQuery) Find(
	ctx context.Context, candidates []destination.TableID,
) (destination.Table, *destination.Unverifiable, error) {
	api, err := b.api()
	if err != nil {
		return destination.Table{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, destination.QueryTimeout)
	defer cancel()
	var table destination.Table
	var found []destination.TableID
	var denial error
	for _, id := range candidates {
		answer, err := api.Tables.Get(id.Project, id.Dataset, id.Table).Context(ctx).Do()
		if err == nil {
			if described, ok := describeTable(id, answer); ok {
				table, found = described, append(found, id)
			}
			continue
		}
		switch callErr := classifyHTTP(err); callErr.Kind {
		case datastream.NotFound, datastream.Invalid: // No table can have an invalid name.
		case datastream.Denied:
			denial = callErr
		default:
			return destination.Table{}, nil, callErr
		}
	}
	switch {
	case len(found) == 1:
		return table, nil, nil
	case len(found) > 1:
		return destination.Table{}, destination.Ambiguous(found), nil
	case denial != nil:
		return destination.Table{}, nil, denial
	}
	return destination.Table{}, destination.NoSuchTable(candidates), nil
}

// Start starts a query as the given job, unless that job exists. So it is safe to repeat.
func (b *BigQuery) Start(ctx context.Context, job destination.Job, q destination.Query, maxBytes int64) error {
	// BigQuery would make up an ID, or take the project's own cap, which is none by default.
	if job.ID == "" || maxBytes <= 0 {
		return newCallError(datastream.Invalid, code.Code_INVALID_ARGUMENT,
			"not started: a query needs a job ID and a cap on its bytes")
	}
	ctx, cancel := context.WithTimeout(ctx, destination.QueryTimeout)
	defer cancel()
	err := b.start(ctx, job, q, maxBytes, "verify")
	if refusal, ok := errors.AsType[*datastream.CallError](err); ok && refusal.Kind == datastream.Invalid {
		refusal.Message = "BigQuery refused the query" // Its own message may quote a value.
	}
	return err
}

// start labels the job with its purpose, by which its cost can be found.
func (b *BigQuery) start(
	ctx context.Context, job destination.Job, q destination.Query, maxBytes int64, purpose string,
) error {
	api, err := b.api()
	if err != nil {
		return err
	}
	_, err = api.Jobs.Insert(job.Project, queryJob(job, q, maxBytes, purpose)).
		Fields("jobReference").Context(ctx).Do() // The whole answer would repeat every parameter.
	if err == nil {
		return nil
	}
	if callErr := classifyHTTP(err); callErr.Code != code.Code_ALREADY_EXISTS.String() {
		return callErr
	}
	return nil
}

func queryJob(job destination.Job, q destination.Query, maxBytes int64, purpose string) *bigquery.Job {
	return &bigquery.Job{
		JobReference: &bigquery.JobReference{ProjectId: job.Project, Location: job.Location, JobId: job.ID},
		Configuration: &bigquery.JobConfiguration{
			Labels: map[string]string{"backfiller": purpose},
			Query: &bigquery.JobConfigurationQuery{
				Query: q.SQL, ParameterMode: "NAMED", QueryParameters: queryParameters(q.Parameters),
				UseLegacySql: new(false), UseQueryCache: new(false), MaximumBytesBilled: maxBytes,
			},
		},
	}
}

func queryParameters(parameters []destination.Parameter) []*bigquery.QueryParameter {
	all := make([]*bigquery.QueryParameter, len(parameters))
	for i, p := range parameters {
		values := make([]*bigquery.QueryParameterValue, len(p.Values))
		for j, v := range p.Values {
			values[j] = &bigquery.QueryParameterValue{Value: v}
			if v == "" { // Left out, it would be NULL.
				values[j].ForceSendFields = []string{"Value"}
			}
		}
		typ := &bigquery.QueryParameterType{Type: string(p.Type)}
		if p.Array {
			typ, values = &bigquery.QueryParameterType{Type: "ARRAY", ArrayType: typ},
				[]*bigquery.QueryParameterValue{{ArrayValues: values}}
		}
		all[i] = &bigquery.QueryParameter{Name: p.Name, ParameterType: typ, ParameterValue: values[0]}
	}
	return all
}

// Result waits a few seconds for a job to end, and says where it stands.
func (b *BigQuery) Result(ctx context.Context, job destination.Job) (destination.Result, error) {
	api, err := b.api()
	if err != nil {
		return destination.Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, destination.QueryTimeout)
	defer cancel()
	counts, complete, readErr := readCounts(ctx, api, job)
	if readErr == nil && !complete {
		return destination.Result{}, nil
	}
	// Only the job itself tells its cost, and whether it was the job that failed or the call.
	status, err := b.Status(ctx, job)
	if err != nil || !status.Done {
		return destination.Result{}, err
	}
	result := destination.Result{Done: true, BytesBilled: status.BytesBilled}
	switch {
	case status.Failure != nil:
		result.Unverifiable = status.Failure.unverifiable(job)
	case status.Filtered:
		result.Unverifiable = destination.RowsHidden()
	case readErr == nil:
		result.Counts = counts
	case readErr.Kind != datastream.NotFound: // A result is kept for a day. Then only a new job helps.
		return destination.Result{}, readErr
	}
	return result, nil
}

// JobStatus is where a job stands. Only one that is done has a cost or a failure.
type JobStatus struct {
	Done        bool
	BytesBilled int64
	Failure     *JobFailure
	// Filtered is true if a row access policy or a masking rule applied to the query.
	Filtered bool
}

// Status says at once where a job stands.
func (b *BigQuery) Status(ctx context.Context, job destination.Job) (JobStatus, error) {
	api, err := b.api()
	if err != nil {
		return JobStatus{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, destination.QueryTimeout)
	defer cancel()
	answer, err := api.Jobs.Get(job.Project, job.ID).Location(job.Location).
		Fields("status", "statistics(query/totalBytesBilled,rowLevelSecurityStatistics,dataMaskingStatistics)").
		Context(ctx).Do()
	if err != nil {
		return JobStatus{}, classifyHTTP(err)
	}
	if answer.Status == nil || answer.Status.State != "DONE" {
		return JobStatus{}, nil
	}
	status := JobStatus{Done: true}
	statistics := cmp.Or(answer.Statistics, &bigquery.JobStatistics{})
	if statistics.Query != nil {
		status.BytesBilled = statistics.Query.TotalBytesBilled
	}
	policy, masking := statistics.RowLevelSecurityStatistics, statistics.DataMaskingStatistics
	status.Filtered = policy != nil && policy.RowLevelSecurityApplied || masking != nil && masking.DataMaskingApplied
	if failure := answer.Status.ErrorResult; failure != nil {
		status.Failure = &JobFailure{failure.Reason, clip(failure.Message, maxMessageBytes/2)}
	}
	return status, nil
}

func readCounts(
	ctx context.Context, api *bigquery.Service, job destination.Job,
) (_ []destination.Count, complete bool, _ *datastream.CallError) {
	call := api.Jobs.GetQueryResults(job.Project,
		job.ID).Location(job.Location).TimeoutMs(resultWait.Milliseconds()).Context(ctx)
	var rows []*bigquery.TableRow
	for range maxResultPages {
		page, err := call.Do()
		if err != nil {
			return nil, false, classifyHTTP(err)
		}
		if !page.JobComplete {
			return nil, false, nil
		}
		rows = append(rows, page.Rows...)
		if page.PageToken == "" {
			counts, callErr := countsOf(rows)
			return counts, true, callErr
		}
		call.PageToken(page.PageToken)
	}
	return nil, false,
		newCallError(datastream.Unavailable, code.Code_UNKNOWN, "the query's result has over %d pages", maxResultPages)
}

func countsOf(rows []*bigquery.TableRow) ([]destination.Count, *datastream.CallError) {
	malformed := newCallError(datastream.Invalid, code.Code_INTERNAL, "the job's result is not a row of counts")
	if len(rows) != 1 || rows[0] == nil || len(rows[0].F)%destination.CountsPerCheck != 0 {
		return nil, malformed
	}
	var numbers []int64
	var counts []destination.Count
	for _, cell := range rows[0].F {
		if cell == nil {
			return nil, malformed
		}
		n, err := strconv.ParseInt(fmt.Sprint(cell.V), 10, 64)
		if err != nil {
			return nil, malformed
		}
		numbers = append(numbers, n)
		if len(numbers) == destination.CountsPerCheck {
			counts, numbers = append(counts,
				destination.Count{Rows: numbers[0], Refreshed: numbers[1], MissingKeys: numbers[2]}), nil
		}
	}
	return counts, nil
}
