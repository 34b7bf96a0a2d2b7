package gcp

import (
	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/internal/datastream"
)

// columnLists returns what a stream's include and exclude lists say of columns, for the sources that can be compared.
func columnLists(c *pb.SourceConfig) (included, excluded []datastream.ColumnList) {
	if postgres := c.GetPostgresqlSourceConfig(); postgres != nil {
		return postgresLists(postgres.GetIncludeObjects()), postgresLists(postgres.GetExcludeObjects())
	}
	mysql := c.GetMysqlSourceConfig()
	return mysqlLists(mysql.GetIncludeObjects()), mysqlLists(mysql.GetExcludeObjects())
}

func postgresLists(objects *pb.PostgresqlRdbms) (lists []datastream.ColumnList) {
	for _, s := range objects.GetPostgresqlSchemas() {
		for _, t := range s.GetPostgresqlTables() {
			lists = appendList(lists, s.GetSchema(), t.GetTable(), t.GetPostgresqlColumns())
		}
	}
	return lists
}

func mysqlLists(objects *pb.MysqlRdbms) (lists []datastream.ColumnList) {
	for _, d := range objects.GetMysqlDatabases() {
		for _, t := range d.GetMysqlTables() {
			lists = appendList(lists, d.GetDatabase(), t.GetTable(), t.GetMysqlColumns())
		}
	}
	return lists
}

type listedColumn interface{ GetColumn() string }

func appendList[C listedColumn](
	lists []datastream.ColumnList, schema, table string, columns []C,
) []datastream.ColumnList {
	if len(columns) == 0 {
		return lists
	}
	list := datastream.ColumnList{Schema: schema, Table: table}
	for _, c := range columns {
		list.Columns = append(list.Columns, c.GetColumn())
	}
	return append(lists, list)
}
