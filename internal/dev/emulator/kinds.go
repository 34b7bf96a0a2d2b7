package emulator

import (
	"cmp"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/protobuf/proto"
)

func sourceConfig(s Stream) *pb.SourceConfig {
	var c pb.SourceConfig
	switch s.Database {
	case PostgreSQL:
		c.SourceStreamConfig = &pb.SourceConfig_PostgresqlSourceConfig{
			PostgresqlSourceConfig: &pb.PostgresqlSourceConfig{
				ReplicationSlot: s.Slot, ExcludeObjects: postgresqlList(s.Excluded),
			},
		}
	case MySQL:
		c.SourceStreamConfig = &pb.SourceConfig_MysqlSourceConfig{
			MysqlSourceConfig: &pb.MysqlSourceConfig{ExcludeObjects: mysqlList(s.Excluded)},
		}
	case Oracle:
		c.SourceStreamConfig = &pb.SourceConfig_OracleSourceConfig{OracleSourceConfig: &pb.OracleSourceConfig{}}
	case SQLServer:
		c.SourceStreamConfig = &pb.SourceConfig_SqlServerSourceConfig{SqlServerSourceConfig: &pb.SqlServerSourceConfig{}}
	case Spanner:
		c.SourceStreamConfig = &pb.SourceConfig_SpannerSourceConfig{SpannerSourceConfig: &pb.SpannerSourceConfig{}}
	case Salesforce:
		c.SourceStreamConfig = &pb.SourceConfig_SalesforceSourceConfig{SalesforceSourceConfig: &pb.SalesforceSourceConfig{}}
	case MongoDB:
		c.SourceStreamConfig = &pb.SourceConfig_MongodbSourceConfig{MongodbSourceConfig: &pb.MongodbSourceConfig{}}
	}
	return &c
}

func postgresqlList(tables []Table) *pb.PostgresqlRdbms {
	list := &pb.PostgresqlRdbms{}
	for _, t := range tables {
		proto.Merge(list, discovered(PostgreSQL, t, t.declaredColumns()).GetPostgresqlRdbms())
	}
	return list
}

func mysqlList(tables []Table) *pb.MysqlRdbms {
	list := &pb.MysqlRdbms{}
	for _, t := range tables {
		proto.Merge(list, discovered(MySQL, t, t.declaredColumns()).GetMysqlRdbms())
	}
	return list
}

// sourceProfile returns a connection profile without its name.
func sourceProfile(d Database, database string) *pb.ConnectionProfile {
	var p pb.ConnectionProfile
	switch d {
	case PostgreSQL:
		p.Profile = &pb.ConnectionProfile_PostgresqlProfile{
			PostgresqlProfile: &pb.PostgresqlProfile{Database: database},
		}
	case MySQL:
		p.Profile = &pb.ConnectionProfile_MysqlProfile{MysqlProfile: &pb.MysqlProfile{}}
	case Oracle:
		p.Profile = &pb.ConnectionProfile_OracleProfile{OracleProfile: &pb.OracleProfile{DatabaseService: database}}
	case SQLServer:
		p.Profile = &pb.ConnectionProfile_SqlServerProfile{SqlServerProfile: &pb.SqlServerProfile{Database: database}}
	case Spanner:
		p.Profile = &pb.ConnectionProfile_SpannerProfile{SpannerProfile: &pb.SpannerProfile{Database: database}}
	case Salesforce:
		p.Profile = &pb.ConnectionProfile_SalesforceProfile{SalesforceProfile: &pb.SalesforceProfile{}}
	case MongoDB:
		p.Profile = &pb.ConnectionProfile_MongodbProfile{MongodbProfile: &pb.MongodbProfile{}}
	}
	return &p
}

func destinationConfig(project string, s Stream) *pb.DestinationConfig {
	var bigQuery pb.BigQueryDestinationConfig
	bigQuery.DatasetConfig = &pb.BigQueryDestinationConfig_SingleTargetDataset_{
		SingleTargetDataset: &pb.BigQueryDestinationConfig_SingleTargetDataset{DatasetId: project + ":" + datasetName(s.ID)},
	}
	if s.DatasetPrefix != "" {
		bigQuery.DatasetConfig = &pb.BigQueryDestinationConfig_SourceHierarchyDatasets_{
			SourceHierarchyDatasets: &pb.BigQueryDestinationConfig_SourceHierarchyDatasets{
				DatasetTemplate: &pb.BigQueryDestinationConfig_SourceHierarchyDatasets_DatasetTemplate{
					DatasetIdPrefix: s.DatasetPrefix,
				},
			},
		}
	}
	switch s.Destination {
	case Merge:
		bigQuery.WriteMode = &pb.BigQueryDestinationConfig_Merge_{Merge: &pb.BigQueryDestinationConfig_Merge{}}
	case AppendOnly:
		bigQuery.WriteMode = &pb.BigQueryDestinationConfig_AppendOnly_{AppendOnly: &pb.BigQueryDestinationConfig_AppendOnly{}}
	case CloudStorage:
		return &pb.DestinationConfig{
			DestinationStreamConfig: &pb.DestinationConfig_GcsDestinationConfig{
				GcsDestinationConfig: &pb.GcsDestinationConfig{},
			},
		}
	}
	return &pb.DestinationConfig{
		DestinationStreamConfig: &pb.DestinationConfig_BigqueryDestinationConfig{BigqueryDestinationConfig: &bigQuery},
	}
}

func identifier(d Database, t Table) *pb.SourceObjectIdentifier {
	var id pb.SourceObjectIdentifier
	switch d {
	case PostgreSQL:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_PostgresqlIdentifier{
			PostgresqlIdentifier: &pb.SourceObjectIdentifier_PostgresqlObjectIdentifier{Schema: t.Schema, Table: t.Name},
		}
	case MySQL:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_MysqlIdentifier{
			MysqlIdentifier: &pb.SourceObjectIdentifier_MysqlObjectIdentifier{Database: t.Schema, Table: t.Name},
		}
	case Oracle:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_OracleIdentifier{
			OracleIdentifier: &pb.SourceObjectIdentifier_OracleObjectIdentifier{Schema: t.Schema, Table: t.Name},
		}
	case SQLServer:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_SqlServerIdentifier{
			SqlServerIdentifier: &pb.SourceObjectIdentifier_SqlServerObjectIdentifier{Schema: t.Schema, Table: t.Name},
		}
	case Spanner:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_SpannerIdentifier{
			SpannerIdentifier: &pb.SourceObjectIdentifier_SpannerObjectIdentifier{Schema: t.Schema, Table: t.Name},
		}
	case Salesforce:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_SalesforceIdentifier{
			SalesforceIdentifier: &pb.SourceObjectIdentifier_SalesforceObjectIdentifier{ObjectName: t.Name},
		}
	case MongoDB:
		id.SourceIdentifier = &pb.SourceObjectIdentifier_MongodbIdentifier{
			MongodbIdentifier: &pb.SourceObjectIdentifier_MongodbObjectIdentifier{Database: t.Schema, Collection: t.Name},
		}
	}
	return &id
}

// tableOf is the inverse of identifier. At most one kind is set, and the others read as empty.
func tableOf(id *pb.SourceObjectIdentifier) Table {
	return Table{
		Schema: cmp.Or(
			id.GetPostgresqlIdentifier().GetSchema(),
			id.GetMysqlIdentifier().GetDatabase(),
			id.GetOracleIdentifier().GetSchema(),
			id.GetSqlServerIdentifier().GetSchema(),
			id.GetSpannerIdentifier().GetSchema(),
			id.GetMongodbIdentifier().GetDatabase(),
		),
		Name: cmp.Or(
			id.GetPostgresqlIdentifier().GetTable(),
			id.GetMysqlIdentifier().GetTable(),
			id.GetOracleIdentifier().GetTable(),
			id.GetSqlServerIdentifier().GetTable(),
			id.GetSpannerIdentifier().GetTable(),
			id.GetSalesforceIdentifier().GetObjectName(),
			id.GetMongodbIdentifier().GetCollection(),
		),
	}
}
