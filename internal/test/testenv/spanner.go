package testenv

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/api/option"
	spanner "google.golang.org/api/spanner/v1"
)

const spannerProject = "projects/test"

// SpannerDatabase is a GoogleSQL database in Google's Spanner emulator.
type SpannerDatabase struct {
	t         testing.TB
	sessions  *spanner.ProjectsInstancesDatabasesSessionsService
	session   string
	databases *spanner.ProjectsInstancesDatabasesService
	// URL names it for Backfiller, which also needs the variable Env.
	URL, Env string
}

var spannerInstances atomic.Int64

// Spanner returns a new database, made by the DDL statements, that is the test's alone.
func Spanner(t testing.TB, ddl ...string) *SpannerDatabase {
	t.Helper()
	emulator, err := spannerGateway()
	require(t, err)
	api, err := spanner.NewService(t.Context(), option.WithEndpoint("http://"+emulator.rest),
		option.WithHTTPClient(new(http.Client)))
	require(t, err)
	instances := api.Projects.Instances

	// The emulator ends each long-running operation before it answers.
	id := fmt.Sprint("test-", spannerInstances.Add(1))
	instance := spannerProject + "/instances/" + id
	_, err = instances.Create(spannerProject, &spanner.CreateInstanceRequest{
		InstanceId: id, Instance: &spanner.Instance{NodeCount: 1},
	}).
		Context(t.Context()).Do()
	require(t, err)
	_, err = instances.Databases.Create(instance, &spanner.CreateDatabaseRequest{
		CreateStatement: "CREATE DATABASE test", ExtraStatements: ddl,
	}).
		Context(t.Context()).Do()
	require(t, err)
	session, err := instances.Databases.Sessions.Create(instance+"/databases/test",
		&spanner.CreateSessionRequest{}).Context(t.Context()).Do()
	require(t, err)
	return &SpannerDatabase{
		t: t, sessions: instances.Databases.Sessions, session: session.Name, databases: instances.Databases,
		URL: "spanner://" + instance + "/databases/test", Env: "SPANNER_EMULATOR_HOST=" + emulator.grpc,
	}
}

// Define runs a DDL statement. An error ends the test.
func (d *SpannerDatabase) Define(ddl string) {
	d.t.Helper()
	request := &spanner.UpdateDatabaseDdlRequest{Statements: []string{ddl}}
	_, err := d.databases.UpdateDdl(strings.TrimPrefix(d.URL, "spanner://"), request).Context(d.t.Context()).Do()
	require(d.t, err)
}

// Exec runs and commits a DML statement. An error ends the test.
func (d *SpannerDatabase) Exec(dml string) {
	d.t.Helper()
	begin := &spanner.TransactionSelector{Begin: &spanner.TransactionOptions{ReadWrite: &spanner.ReadWrite{}}}
	result, err := d.sessions.ExecuteSql(d.session,
		&spanner.ExecuteSqlRequest{Sql: dml, Transaction: begin, Seqno: 1}).Context(d.t.Context()).Do()
	require(d.t, err)
	_, err = d.sessions.Commit(d.session,
		&spanner.CommitRequest{TransactionId: result.Metadata.Transaction.Id}).Context(d.t.Context()).Do()
	require(d.t, err)
}

// Query returns a query's rows, or Spanner's refusal. Each value is the text of its JSON form:
// a timestamp is RFC 3339 in UTC, bytes are base64, and NULL is "NULL".
func (d *SpannerDatabase) Query(query string) ([][]string, error) {
	return d.Run(&spanner.ExecuteSqlRequest{Sql: query})
}

// Run is Query for a whole request, which may have parameters.
func (d *SpannerDatabase) Run(request *spanner.ExecuteSqlRequest) ([][]string, error) {
	result, err := d.sessions.ExecuteSql(d.session, request).Context(d.t.Context()).Do()
	if err != nil {
		return nil, err
	}
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			if value == nil {
				value = "NULL"
			}
			rows[i] = append(rows[i], fmt.Sprint(value))
		}
	}
	return rows, nil
}

type spannerAddresses struct{ rest, grpc string }

// spannerGateway starts the emulator's REST gateway, which starts the emulator.
var spannerGateway = sync.OnceValues(func() (a spannerAddresses, _ error) {
	folder := filepath.Join(cloudSDK(), "bin", "cloud_spanner_emulator")
	gateway, err := exec.LookPath(filepath.Join(folder, "gateway_main"))
	if err != nil {
		return a, missingComponent("cloud-spanner-emulator")
	}
	grpcPort, err := freePort()
	if err != nil {
		return a, err
	}
	a.grpc = loopback + ":" + grpcPort
	a.rest, err = server{ready: "gRPC server listening", signal: "KILL", command: func(_, port string) []string {
		return []string{
			gateway, "--hostname", loopback, "--http_port", port, "--grpc_port", grpcPort, "--grpc_binary",
			filepath.Join(folder, "emulator_main"),
		}
	}}.start()
	return a, err
})
