package bigquery

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	api "google.golang.org/api/bigquery/v2"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

const (
	maxRequestBytes = 10_000_000
	minBytesBilled  = 10 << 20
	// maxJobs bounds the jobs that are remembered.
	maxJobs = 10_000
	// maxResults bounds the results of several rows that are kept.
	maxResults = 64
)

type job struct {
	project, location, id string
	doneAt                time.Time
	failed                *failure
	// result is nil once it has expired.
	result      *result
	bytesBilled int64
}

var jobID = regexp.MustCompile(`^[\w-]{1,1000}$`)

func (s *Server) insertJob(r *http.Request) (*api.Job, *failure) {
	var asked api.Job
	if err := json.NewDecoder(io.LimitReader(r.Body, maxRequestBytes)).Decode(&asked); err != nil {
		return nil, fail("invalid", "The request is malformed, or over 10 MB: %v", err)
	}
	// A job goes on when its caller has gone.
	ctx := context.WithoutCancel(r.Context())
	if c := asked.Configuration; c != nil && c.DryRun && c.Query != nil {
		return s.dryRun(ctx, c.Query)
	}
	if asked.JobReference == nil || !jobID.MatchString(asked.JobReference.JobId) || asked.Configuration == nil ||
		asked.Configuration.Query == nil {
		return nil, fail("invalid", "The stand-in takes only a query, with a job ID of letters, digits, _ and -")
	}
	j := &job{
		project: r.PathValue("project"), location: asked.JobReference.Location, id: asked.JobReference.JobId,
		doneAt: s.config.Now().Add(s.behaviour.QueryTime),
	}
	if _, missing := s.job(j.project, j.location, j.id); missing == nil {
		return nil, fail("duplicate", "Already Exists: Job %s", j.id)
	}
	j.result, j.failed = s.run(ctx, asked.Configuration.Query)
	if j.failed == nil {
		j.bytesBilled = s.cost()
	}
	s.jobs = append(s.jobs[max(0, len(s.jobs)+1-maxJobs):], j)
	s.queries++
	s.expireResults()
	return s.describe(j), nil
}

func (s *Server) expireResults() {
	var kept int
	for _, j := range slices.Backward(s.jobs) {
		if j.result != nil && len(j.result.rows) > 1 {
			kept++
			if kept > maxResults {
				j.result = nil
			}
		}
	}
}

// dryRun checks a query by running it on none of the table's rows.
func (s *Server) dryRun(ctx context.Context, q *api.JobConfigurationQuery) (*api.Job, *failure) {
	translated, table, failed := s.prepare(q)
	if failed != nil {
		return nil, failed
	}
	table.Rows = nil
	if _, err := evaluate(ctx, table, translated); err != nil {
		return nil, fail("invalidQuery", "%v", err)
	}
	return &api.Job{Status: &api.JobStatus{State: "DONE"},
		Statistics: &api.JobStatistics{TotalBytesProcessed: s.behaviour.TableBytes}}, nil
}

func (s *Server) cost() int64 { return max(minBytesBilled, s.behaviour.TableBytes) }

func (s *Server) prepare(q *api.JobConfigurationQuery) (*translation, emulator.Copy, *failure) {
	if q.UseLegacySql == nil || *q.UseLegacySql {
		return nil, emulator.Copy{}, fail("invalidQuery", "The stand-in has no legacy SQL")
	}
	translated, err := translate(q)
	if err != nil {
		return nil, emulator.Copy{}, fail("invalidQuery", "%v", err)
	}
	table, failed := s.find(translated.project, translated.dataset, translated.table)
	return translated, table, failed
}

func (s *Server) run(ctx context.Context, q *api.JobConfigurationQuery) (*result, *failure) {
	translated, table, failed := s.prepare(q)
	switch {
	case failed != nil:
		return nil, failed
	case s.behaviour.FailJobs != "":
		failed = fail(s.behaviour.FailJobs, "The stand-in was told to fail its jobs")
		if s.behaviour.FailOnce {
			s.behaviour.FailJobs = ""
		}
		return nil, failed
	case q.MaximumBytesBilled > 0 && s.cost() > q.MaximumBytesBilled:
		return nil, fail("bytesBilledLimitExceeded", "Query exceeded limit for bytes billed: %d. %d or higher required.",
			q.MaximumBytesBilled, s.cost())
	}
	answer, err := evaluate(ctx, table, translated)
	if err != nil {
		return nil, fail("invalidQuery", "%v", err)
	}
	return answer, nil
}

func (s *Server) job(project, location, id string) (*job, *failure) {
	for _, j := range s.jobs {
		if j.id == id && j.project == project && j.location == location {
			return j, nil
		}
	}
	return nil, fail("notFound", "Not found: Job %s:%s.%s", project, location, id)
}

func (s *Server) askedJob(r *http.Request) (*job, *failure) {
	return s.job(r.PathValue("project"), r.FormValue("location"), r.PathValue("job"))
}

func (s *Server) isRunning(j *job) bool { return s.config.Now().Before(j.doneAt) }

func (s *Server) describe(j *job) *api.Job {
	shown := &api.Job{
		JobReference: &api.JobReference{ProjectId: j.project, Location: j.location, JobId: j.id},
		Status:       &api.JobStatus{State: "RUNNING"},
	}
	if s.isRunning(j) {
		return shown
	}
	shown.Status.State, shown.Statistics = "DONE",
		&api.JobStatistics{Query: &api.JobStatistics2{TotalBytesBilled: j.bytesBilled}}
	if s.behaviour.RowPolicy {
		shown.Statistics.RowLevelSecurityStatistics = &api.RowLevelSecurityStatistics{RowLevelSecurityApplied: true}
	}
	if s.behaviour.Masking {
		shown.Statistics.DataMaskingStatistics = &api.DataMaskingStatistics{DataMaskingApplied: true}
	}
	if j.failed != nil {
		shown.Status.ErrorResult = &api.ErrorProto{Reason: j.failed.Reason, Message: j.failed.Message}
	}
	return shown
}

func (s *Server) getJob(r *http.Request) (*api.Job, *failure) {
	j, missing := s.askedJob(r)
	if missing != nil {
		return nil, missing
	}
	return s.describe(j), nil
}

func (s *Server) cancelJob(r *http.Request) (*api.JobCancelResponse, *failure) {
	j, missing := s.askedJob(r)
	if missing != nil {
		return nil, missing
	}
	if s.isRunning(j) {
		j.doneAt, j.result, j.failed = s.config.Now(), nil, fail("stopped", "The job was cancelled")
	}
	return &api.JobCancelResponse{Job: s.describe(j)}, nil
}
