package gcp

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// A job's errors are copied into each of its requests and their events, so they are kept small.
const (
	maxJobErrors  = 3
	maxLabelBytes = 100
)

// streamStates leaves out the states that are StreamNotRunning, the zero value.
var streamStates = map[pb.Stream_State]datastream.StreamState{
	pb.Stream_RUNNING:            datastream.StreamRunning,
	pb.Stream_FAILED_PERMANENTLY: datastream.StreamFailedPermanently,
}

var jobStates = map[pb.BackfillJob_State]datastream.JobState{
	pb.BackfillJob_STATE_UNSPECIFIED: datastream.JobNone,
	pb.BackfillJob_NOT_STARTED:       datastream.JobNone,
	pb.BackfillJob_PENDING:           datastream.JobPending,
	pb.BackfillJob_ACTIVE:            datastream.JobActive,
	pb.BackfillJob_STOPPED:           datastream.JobStopped,
	pb.BackfillJob_FAILED:            datastream.JobFailed,
	pb.BackfillJob_COMPLETED:         datastream.JobCompleted,
	pb.BackfillJob_UNSUPPORTED:       datastream.JobUnsupported,
}

func describeStream(asked string, s *pb.Stream) datastream.Stream {
	source, target := s.GetSourceConfig(), s.GetDestinationConfig()
	name := withProjectOf(source.GetSourceConnectionProfile(), asked)
	return datastream.Stream{
		Name:        name,
		Source:      source.GetSourceConnectionProfile(),
		Database:    database(source),
		AppendOnly:  target.GetBigqueryDestinationConfig().GetAppendOnly() != nil || target.GetGcsDestinationConfig() != nil,
		Destination: describeDestination(name, target.GetBigqueryDestinationConfig()),
	}
}

// datasetForm matches project:dataset and projects/project/datasets/dataset, and a dataset alone.
var datasetForm = regexp.MustCompile(`^(?:projects/)?(?:(.+)(?::|/datasets/))?(.*)$`)

func describeDestination(stream string, c *pb.BigQueryDestinationConfig) destination.Config {
	if c == nil {
		return destination.Config{Kind: destination.KindOther}
	}
	project, _, _ := strings.Cut(strings.TrimPrefix(stream, "projects/"), "/")
	if single := datasetForm.FindStringSubmatch(c.GetSingleTargetDataset().GetDatasetId()); single != nil &&
		single[2] != "" {
		return destination.Config{Kind: destination.KindBigQuery, Project: cmp.Or(single[1], project), Dataset: single[2]}
	}
	hierarchy := c.GetSourceHierarchyDatasets()
	return destination.Config{
		Kind:    destination.KindBigQuery,
		Project: cmp.Or(hierarchy.GetProjectId(), project),
		Prefix:  hierarchy.GetDatasetTemplate().GetDatasetIdPrefix(),
	}
}

// withProjectOf returns name with its project written as in model, if both are full names.
func withProjectOf(model, name string) string {
	project, _, modelOK := strings.Cut(model, "/locations/")
	_, rest, nameOK := strings.Cut(name, "/locations/")
	if !modelOK || !nameOK {
		return name
	}
	return project + "/locations/" + rest
}

func database(c *pb.SourceConfig) schema.Dialect {
	switch c.GetSourceStreamConfig().(type) {
	case *pb.SourceConfig_OracleSourceConfig:
		return schema.Oracle
	case *pb.SourceConfig_MysqlSourceConfig:
		return schema.MySQL
	case *pb.SourceConfig_PostgresqlSourceConfig:
		return schema.PostgreSQL
	case *pb.SourceConfig_SqlServerSourceConfig:
		return schema.SQLServer
	case *pb.SourceConfig_SpannerSourceConfig:
		return schema.Spanner
	case *pb.SourceConfig_SalesforceSourceConfig:
		return schema.Salesforce
	case *pb.SourceConfig_MongodbSourceConfig:
		return schema.MongoDB
	}
	return ""
}

func describeProfile(profile *pb.ConnectionProfile) datastream.Profile {
	switch p := profile.GetProfile().(type) {
	case *pb.ConnectionProfile_OracleProfile:
		return datastream.Profile{Engine: schema.Oracle, DatabaseName: p.OracleProfile.GetDatabaseService()}
	case *pb.ConnectionProfile_MysqlProfile:
		return datastream.Profile{Engine: schema.MySQL}
	case *pb.ConnectionProfile_PostgresqlProfile:
		return datastream.Profile{Engine: schema.PostgreSQL, DatabaseName: p.PostgresqlProfile.GetDatabase()}
	case *pb.ConnectionProfile_SqlServerProfile:
		return datastream.Profile{Engine: schema.SQLServer, DatabaseName: p.SqlServerProfile.GetDatabase()}
	case *pb.ConnectionProfile_SpannerProfile:
		return datastream.Profile{Engine: schema.Spanner, DatabaseName: p.SpannerProfile.GetDatabase()}
	case *pb.ConnectionProfile_SalesforceProfile:
		return datastream.Profile{Engine: schema.Salesforce}
	case *pb.ConnectionProfile_MongodbProfile:
		return datastream.Profile{Engine: schema.MongoDB}
	}
	return datastream.Profile{}
}

// jobSnapshot returns the zero value for a nil object, or one without a job.
func jobSnapshot(o *pb.StreamObject) datastream.JobSnapshot {
	job := o.GetBackfillJob()
	state, known := jobStates[job.GetState()]
	if !known {
		state = datastream.JobUnknown
	}
	return datastream.JobSnapshot{
		State:     state,
		Manual:    job != nil && job.GetTrigger() != pb.BackfillJob_AUTOMATIC,
		StartedAt: instant(job.GetLastStartTime()),
		EndedAt:   instant(job.GetLastEndTime()),
		Filter:    job.GetEventFilter().GetSqlWhereClause(),
		Errors:    jobErrors(job.GetErrors()),
	}
}

func jobErrors(all []*pb.Error) []datastream.ErrorDetail {
	var kept []datastream.ErrorDetail
	for _, e := range all[:min(len(all), maxJobErrors)] {
		reason, uuid := clip(e.GetReason(), maxLabelBytes), clip(e.GetErrorUuid(), maxLabelBytes)
		message := clip(e.GetMessage(), maxMessageBytes-len(reason)-len(uuid))
		kept = append(kept, datastream.ErrorDetail{
			Reason: reason, Message: message, UUID: uuid, Time: instant(e.GetErrorTime()),
		})
	}
	return kept
}

// instant returns the zero time for a timestamp that is absent, empty or out of range.
func instant(t *timestamppb.Timestamp) time.Time {
	if !t.IsValid() || t.GetSeconds() == 0 && t.GetNanos() == 0 {
		return time.Time{}
	}
	return t.AsTime()
}
