package emulator_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func (f *fixture) discoverRequest(d emulator.Database, schema, table string) *pb.DiscoverConnectionProfileRequest {
	req := &pb.DiscoverConnectionProfileRequest{
		Parent: "projects/acme/locations/us-central1",
		Target: &pb.DiscoverConnectionProfileRequest_ConnectionProfileName{
			ConnectionProfileName: f.ProfileName("shop-source"),
		},
		Hierarchy: &pb.DiscoverConnectionProfileRequest_FullHierarchy{FullHierarchy: true},
		DataObject: &pb.DiscoverConnectionProfileRequest_PostgresqlRdbms{PostgresqlRdbms: &pb.PostgresqlRdbms{
			PostgresqlSchemas: []*pb.PostgresqlSchema{{Schema: schema, PostgresqlTables: []*pb.PostgresqlTable{{Table: table}}}},
		}},
	}
	if d == emulator.MySQL {
		req.DataObject = &pb.DiscoverConnectionProfileRequest_MysqlRdbms{MysqlRdbms: &pb.MysqlRdbms{
			MysqlDatabases: []*pb.MysqlDatabase{{Database: schema, MysqlTables: []*pb.MysqlTable{{Table: table}}}},
		}}
	}
	return req
}

type discoveredColumn interface {
	GetColumn() string
	GetDataType() string
	GetLength() int32
	GetPrecision() int32
	GetScale() int32
	GetPrimaryKey() bool
	GetNullable() bool
}

func showColumns[Column discoveredColumn](columns []Column) string {
	var lines []string
	for _, c := range columns {
		line := fmt.Sprintf("%s %s(%d,%d,%d)", c.GetColumn(), c.GetDataType(), c.GetLength(), c.GetPrecision(), c.GetScale())
		if c.GetPrimaryKey() {
			line += " key"
		}
		if c.GetNullable() {
			line += " null"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

// discover shows a PostgreSQL or MySQL table's columns, "no table", or the code of the error.
func (f *fixture) discover(d emulator.Database, schema, table string) string {
	answer, err := f.client.DiscoverConnectionProfile(f.t.Context(), f.discoverRequest(d, schema, table))
	switch {
	case err != nil:
		return code(err).String()
	case answer.GetPostgresqlRdbms() != nil:
		tables := answer.GetPostgresqlRdbms().GetPostgresqlSchemas()[0].GetPostgresqlTables()
		return showColumns(tables[0].GetPostgresqlColumns())
	case answer.GetMysqlRdbms() != nil:
		return showColumns(answer.GetMysqlRdbms().GetMysqlDatabases()[0].GetMysqlTables()[0].GetMysqlColumns())
	}
	return "no table"
}

func TestDiscoveryAndFiltersFollowTheDeclaredCatalog(t *testing.T) {
	f := setUp(t, emulator.Config{})
	equal(t, "without a catalogue", f.discover(emulator.PostgreSQL, "public", "orders"), "Unimplemented")
	equal(t, "a filter on a missing column", code(f.start("total = 1")), codes.InvalidArgument)

	f.orders.SetCatalog(emulator.Column{Name: "id", Type: "UUID", Key: true}, emulator.Column{
		Name: "total", Type: "NUMERIC", Precision: 6, Scale: 2, Nullable: true,
	})

	equal(t, "columns", f.discover(emulator.PostgreSQL, "public", "orders"),
		"id UUID(0,0,0) key; total NUMERIC(0,6,2) null")
	must(t, f.start("total = 1"))
	equal(t, "in another case", f.discover(emulator.PostgreSQL, "public", "Orders"), "no table")
	equal(t, "as another source", f.discover(emulator.MySQL, "public", "orders"), "InvalidArgument")
	f.Inject(emulator.Fault{
		Method: emulator.DiscoverConnectionProfile, Resource: f.ProfileName("shop-source"), Code: codes.PermissionDenied,
	})
	equal(t, "with a fault", f.discover(emulator.PostgreSQL, "public", "orders"), "PermissionDenied")
	equal(t, "calls", f.Count(emulator.DiscoverConnectionProfile), 5)
}

func TestDiscoveryReadsSQLiteAsItIsNow(t *testing.T) {
	s := withData(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, note varchar(20) NOT NULL, total DECIMAL(6, 2))")
	f := setUp(t, emulator.Config{Streams: []emulator.Stream{s}})
	query(t, s.SourceFile, "ALTER TABLE orders ADD raw; SELECT 1")
	equal(t, "columns", f.discover(emulator.PostgreSQL, "public", "orders"),
		"id BIGINT(0,0,0) key; note VARCHAR(20,0,0); total DECIMAL(0,6,2) null; raw (0,0,0) null")

	must(t, os.Remove(s.SourceFile))
	f.client.CallOptions.DiscoverConnectionProfile = nil // It would retry.
	equal(t, "without the file", f.discover(emulator.PostgreSQL, "public", "orders"), "Unavailable")
}

func TestDiscoveryRefusesOtherRequests(t *testing.T) {
	f := setUp(t, emulator.Config{})
	f.orders.SetCatalog(emulator.Column{Name: "id", Type: "UUID"})
	type request = pb.DiscoverConnectionProfileRequest
	for name, c := range map[string]struct {
		change func(*request)
		want   codes.Code
	}{
		"no table":         {func(r *request) { r.DataObject = nil }, codes.Unimplemented},
		"no hierarchy":     {func(r *request) { r.Hierarchy = nil }, codes.Unimplemented},
		"no parent":        {func(r *request) { r.Parent = "" }, codes.InvalidArgument},
		"another location": {func(r *request) { r.Parent += "0" }, codes.InvalidArgument},
		"another profile": {func(r *request) {
			r.Target = &pb.DiscoverConnectionProfileRequest_ConnectionProfileName{ConnectionProfileName: f.ProfileName("other")}
		}, codes.NotFound},
	} {
		req := f.discoverRequest(emulator.PostgreSQL, "public", "orders")
		c.change(req)
		_, err := f.client.DiscoverConnectionProfile(t.Context(), req)
		equal(t, name, code(err), c.want)
	}
}

func TestGcloudDiscoversATable(t *testing.T) {
	f := setUp(t, emulator.Config{Streams: []emulator.Stream{withData(t, shop)}})
	file := t.TempDir() + "/table.json"
	must(t, os.WriteFile(file,
		[]byte(`{"postgresqlSchemas": [{"schema": "public", "postgresqlTables": [{"table": "orders"}]}]}`), 0o600))
	gcloud := testenv.Gcloud(t, "datastream", "connection-profiles", "discover", "--project=acme",
		"--location=us-central1",
		"--connection-profile-name=shop-source", "--full-hierarchy", "--postgresql-rdbms-file="+file)
	gcloud.Env = append(gcloud.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_DATASTREAM="+f.RESTURL())
	if out, err := gcloud.CombinedOutput(); err != nil || !strings.Contains(string(out), "dataType: BOOLEAN") {
		t.Fatalf("gcloud: %v\n%s", err, out)
	}
}
