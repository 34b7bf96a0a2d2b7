package gcp

import (
	"strings"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/internal/schema"
)

// identifier turns a display name into what look-up takes. It returns nil for an unknown kind of
// source, and for a name that does not split in exactly one way.
func identifier(d schema.Dialect, table string) *pb.SourceObjectIdentifier {
	schemaName, name, qualified := strings.Cut(table, ".")
	switch {
	case d == schema.Salesforce, d == schema.Spanner && !qualified:
		schemaName, name = "", table
	case schemaName == "" || name == "" || strings.Contains(name, "."):
		return nil
	}
	var id pb.SourceObjectIdentifier
	switch d {
	case schema.Oracle:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_OracleIdentifier{
			OracleIdentifier: &pb.SourceObjectIdentifier_OracleObjectIdentifier{Schema: schemaName, Table: name},
		}
	case schema.MySQL:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_MysqlIdentifier{
			MysqlIdentifier: &pb.SourceObjectIdentifier_MysqlObjectIdentifier{Database: schemaName, Table: name},
		}
	case schema.PostgreSQL:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_PostgresqlIdentifier{
			PostgresqlIdentifier: &pb.SourceObjectIdentifier_PostgresqlObjectIdentifier{Schema: schemaName, Table: name},
		}
	case schema.SQLServer:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_SqlServerIdentifier{
			SqlServerIdentifier: &pb.SourceObjectIdentifier_SqlServerObjectIdentifier{Schema: schemaName, Table: name},
		}
	case schema.Spanner:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_SpannerIdentifier{
			SpannerIdentifier: &pb.SourceObjectIdentifier_SpannerObjectIdentifier{Schema: schemaName, Table: name},
		}
	case schema.Salesforce:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_SalesforceIdentifier{
			SalesforceIdentifier: &pb.SourceObjectIdentifier_SalesforceObjectIdentifier{ObjectName: name},
		}
	case schema.MongoDB:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_MongodbIdentifier{
			MongodbIdentifier: &pb.SourceObjectIdentifier_MongodbObjectIdentifier{Database: schemaName, Collection: name},
		}
	default:
		return nil
	}
	return &id
}

// sourceName returns the schema and the name that a table of a SQL source has there.
func sourceName(id *pb.SourceObjectIdentifier) (schema, name string) {
	if mysql := id.GetMysqlIdentifier(); mysql != nil {
		return mysql.GetDatabase(), mysql.GetTable()
	}
	for _, table := range []interface {
		GetSchema() string
		GetTable() string
	}{id.GetOracleIdentifier(), id.GetPostgresqlIdentifier(), id.GetSqlServerIdentifier(), id.GetSpannerIdentifier()} {
		if table.GetTable() != "" {
			return table.GetSchema(), table.GetTable()
		}
	}
	return "", ""
}
