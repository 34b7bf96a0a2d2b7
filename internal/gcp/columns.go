package gcp

import (
	"context"
	"strings"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/schema"
)

// discoverTimeout is longer than that of other reads, because Datastream has to ask the source.
const discoverTimeout = 20 * time.Second

// Columns asks the source behind a connection profile for a table's columns, with at most one call.
// It returns none, and no error, if the answer does not hold the table. A caller that cannot wait
// for discoverTimeout gives its context a deadline.
func (d *Datastream) Columns(ctx context.Context, profile string, table schema.Table) ([]schema.Column, error) {
	req := discoverRequest(profile, table)
	// Without a table, Datastream would list the whole database.
	if req.GetDataObject() == nil || table.Name == "" {
		return nil, newCallError(datastream.Invalid, code.Code_INVALID_ARGUMENT,
			"not asked: only a named table of a SQL source has columns to discover")
	}
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	answer, err := d.client.DiscoverConnectionProfile(ctx, req)
	if err != nil {
		return nil, classify(err)
	}
	return discoveredTables(answer)[tableName{table.Schema, table.Name}], nil
}

// discoverRequest has no data object if the dialect is unknown.
func discoverRequest(profile string, t schema.Table) *pb.DiscoverConnectionProfileRequest {
	location, _, _ := strings.Cut(profile, "/connectionProfiles/")
	req := &pb.DiscoverConnectionProfileRequest{
		Parent:    location,
		Target:    &pb.DiscoverConnectionProfileRequest_ConnectionProfileName{ConnectionProfileName: profile},
		Hierarchy: &pb.DiscoverConnectionProfileRequest_FullHierarchy{FullHierarchy: true},
	}
	switch t.Dialect {
	case schema.PostgreSQL:
		req.DataObject = &pb.DiscoverConnectionProfileRequest_PostgresqlRdbms{PostgresqlRdbms: &pb.PostgresqlRdbms{
			PostgresqlSchemas: []*pb.PostgresqlSchema{{
				Schema: t.Schema, PostgresqlTables: []*pb.PostgresqlTable{{Table: t.Name}},
			}},
		}}
	case schema.MySQL:
		req.DataObject = &pb.DiscoverConnectionProfileRequest_MysqlRdbms{MysqlRdbms: &pb.MysqlRdbms{
			MysqlDatabases: []*pb.MysqlDatabase{{Database: t.Schema, MysqlTables: []*pb.MysqlTable{{Table: t.Name}}}},
		}}
	case schema.Oracle:
		req.DataObject = &pb.DiscoverConnectionProfileRequest_OracleRdbms{OracleRdbms: &pb.OracleRdbms{
			OracleSchemas: []*pb.OracleSchema{{Schema: t.Schema, OracleTables: []*pb.OracleTable{{Table: t.Name}}}},
		}}
	case schema.SQLServer:
		req.DataObject = &pb.DiscoverConnectionProfileRequest_SqlServerRdbms{SqlServerRdbms: &pb.SqlServerRdbms{
			Schemas: []*pb.SqlServerSchema{{Schema: t.Schema, Tables: []*pb.SqlServerTable{{Table: t.Name}}}},
		}}
	case schema.Spanner:
		req.DataObject = &pb.DiscoverConnectionProfileRequest_SpannerDatabase{SpannerDatabase: &pb.SpannerDatabase{
			Schemas: []*pb.SpannerSchema{{Schema: t.Schema, Tables: []*pb.SpannerTable{{Table: t.Name}}}},
		}}
	}
	return req
}

type tableName struct{ schema, name string }

// discoveredTables returns the columns of every table in an answer. At most one kind of source is
// set, and the others read as empty.
func discoveredTables(answer *pb.DiscoverConnectionProfileResponse) map[tableName][]schema.Column {
	tables := map[tableName][]schema.Column{}
	for _, s := range answer.GetPostgresqlRdbms().GetPostgresqlSchemas() {
		for _, t := range s.GetPostgresqlTables() {
			tables[tableName{s.GetSchema(), t.GetTable()}] = sizedColumns(t.GetPostgresqlColumns())
		}
	}
	for _, s := range answer.GetMysqlRdbms().GetMysqlDatabases() {
		for _, t := range s.GetMysqlTables() {
			tables[tableName{s.GetDatabase(), t.GetTable()}] = sizedColumns(t.GetMysqlColumns())
		}
	}
	for _, s := range answer.GetOracleRdbms().GetOracleSchemas() {
		for _, t := range s.GetOracleTables() {
			tables[tableName{s.GetSchema(), t.GetTable()}] = sizedColumns(t.GetOracleColumns())
		}
	}
	for _, s := range answer.GetSqlServerRdbms().GetSchemas() {
		for _, t := range s.GetTables() {
			tables[tableName{s.GetSchema(), t.GetTable()}] = sizedColumns(t.GetColumns())
		}
	}
	for _, s := range answer.GetSpannerDatabase().GetSchemas() {
		for _, t := range s.GetTables() {
			tables[tableName{s.GetSchema(), t.GetTable()}] = spannerColumns(t.GetColumns())
		}
	}
	return tables
}

// sizedColumn is a column of any source but Spanner.
type sizedColumn interface {
	GetColumn() string
	GetDataType() string
	GetLength() int32
	GetPrecision() int32
	GetScale() int32
	GetPrimaryKey() bool
}

func sizedColumns[Column sizedColumn](discovered []Column) (columns []schema.Column) {
	for _, c := range discovered {
		columns = append(columns, schema.Column{
			Name: c.GetColumn(), Type: c.GetDataType(), Key: c.GetPrimaryKey(),
			Length: int(c.GetLength()), Precision: int(c.GetPrecision()), Scale: int(c.GetScale()),
		})
	}
	return columns
}

func spannerColumns(discovered []*pb.SpannerColumn) (columns []schema.Column) {
	for _, c := range discovered {
		columns = append(columns, schema.Column{Name: c.GetColumn(), Type: c.GetDataType(), Key: c.GetIsPrimaryKey()})
	}
	return columns
}
