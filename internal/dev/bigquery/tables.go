package bigquery

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	api "google.golang.org/api/bigquery/v2"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

func (s *Server) getTable(r *http.Request) (*api.Table, *failure) {
	dataset, name := r.PathValue("dataset"), r.PathValue("table")
	c, failed := s.find(r.PathValue("project"), dataset, name)
	if failed != nil {
		return nil, failed
	}
	table := &api.Table{
		TableReference: &api.TableReference{ProjectId: s.config.Project, DatasetId: dataset, TableId: name},
		Location:       s.config.Location, Type: "TABLE", Schema: &api.TableSchema{}, NumRows: uint64(len(c.Rows)),
	}
	var key []string
	for _, column := range c.Columns {
		table.Schema.Fields = append(table.Schema.Fields, &api.TableFieldSchema{
			Name: columnName(column), Type: columnType(c.Database, column),
		})
		if column.Key {
			key = append(key, columnName(column))
		}
	}
	table.Schema.Fields = append(table.Schema.Fields, &api.TableFieldSchema{
		Name: emulator.MetadataColumn, Type: "RECORD", Fields: metadataFields(c),
	})
	if key != nil {
		table.TableConstraints = &api.TableConstraints{PrimaryKey: &api.TableConstraintsPrimaryKey{Columns: key}}
	}
	if seconds := int(c.MaxStaleness.Seconds()); seconds > 0 {
		table.MaxStaleness = fmt.Sprintf("0-0 0 %d:%d:%d", seconds/3600, seconds/60%60, seconds%60)
	}
	return table, nil
}

func (s *Server) find(project, dataset, table string) (emulator.Copy, *failure) {
	name := project + ":" + dataset + "." + table
	if s.behaviour.Denied {
		return emulator.Copy{}, fail("accessDenied", "Access Denied: Table %s", name)
	}
	c, err := s.datastream.Copy(dataset, table)
	switch {
	case err != nil:
		return c, fail("backendError", "%v", err)
	case len(c.Columns) == 0 || project != s.config.Project && project != s.config.ProjectNumber:
		return c, fail("notFound", "Not found: Table %s", name)
	}
	return c, nil
}

func metadataFields(c emulator.Copy) []*api.TableFieldSchema {
	fields := []*api.TableFieldSchema{{Name: "source_timestamp", Type: "INTEGER"}}
	switch {
	case c.AppendOnly:
		return append(fields, &api.TableFieldSchema{Name: "change_type", Type: "STRING"}, &api.TableFieldSchema{
			Name: "change_sequence_number", Type: "STRING",
		})
	case !slices.ContainsFunc(c.Columns, func(column emulator.Column) bool { return column.Key }):
		return append(fields, &api.TableFieldSchema{Name: "is_deleted", Type: "BOOLEAN"})
	}
	return fields
}

var notInNames = regexp.MustCompile(`\W`)

func columnName(c emulator.Column) string {
	name := notInNames.ReplaceAllString(c.Name, "_")
	if strings.IndexAny(name, "0123456789") == 0 {
		return "_" + name
	}
	return name
}

// typeRules map a source's types. The first that matches applies, and the rest are STRING.
var typeRules = []struct {
	source *regexp.Regexp
	copy   string
}{
	{regexp.MustCompile(`^(BIGINT UNSIGNED|DECIMAL|NUMERIC|NUMBER)`), "NUMERIC"},
	{regexp.MustCompile(`^((TINY|SMALL|MEDIUM|BIG)?(INT|INTEGER|SERIAL)\d*|YEAR|OID)\b`), "INTEGER"},
	{regexp.MustCompile(`^BOOL`), "BOOLEAN"},
	{regexp.MustCompile(`^(REAL|FLOAT|DOUBLE|MONEY)`), "FLOAT"},
	{regexp.MustCompile(`^(TIMESTAMP|DATETIMEOFFSET)`), "TIMESTAMP"},
	{regexp.MustCompile(`DATETIME`), "DATETIME"},
	{regexp.MustCompile(`^DATE$`), "DATE"},
	{regexp.MustCompile(`^TIME( WITH(OUT)? TIME ZONE)?$`), "TIME"},
	{regexp.MustCompile(`^(BYTEA|BYTES|BLOB|BIT\b)`), "BYTES"},
	{regexp.MustCompile(`^(JSON|ARRAY)`), "JSON"},
}

func columnType(d emulator.Database, c emulator.Column) string {
	switch name := strings.ToUpper(c.Type); {
	case c.Precision == 0 &&
		(name == "NUMBER" || name == "NUMERIC" && (d == emulator.PostgreSQL || d == emulator.Spanner)):
		return "STRING"
	case name == "NUMBER" && c.Scale == 0 && c.Precision <= 18, d == emulator.MySQL &&
		(strings.HasPrefix(name, "BOOL") || name == "BIT"):
		return "INTEGER"
	case d == emulator.MySQL && name == "TIME", d == emulator.PostgreSQL && name == "INTERVAL":
		return "INTERVAL"
	case isMySQLBinary(d, c):
		return "STRING"
	case name == "BIT" && d == emulator.SQLServer:
		return "BOOLEAN"
	case name == "DATE" && d == emulator.Oracle:
		return "DATETIME"
	}
	for _, rule := range typeRules {
		switch matches := rule.source.MatchString(strings.ToUpper(c.Type)); {
		case matches && rule.copy == "NUMERIC":
			return decimalType(c.Precision-c.Scale, c.Scale)
		case matches:
			return rule.copy
		}
	}
	return "STRING"
}

// decimalType returns the narrowest type that has the digits, before and after the point.
func decimalType(whole, fraction int32) string {
	switch {
	case whole <= 29 && fraction <= 9:
		return "NUMERIC"
	case whole <= 38 && fraction <= 38:
		return "BIGNUMERIC"
	}
	return "STRING"
}

func isMySQLBinary(d emulator.Database, c emulator.Column) bool {
	name := strings.ToUpper(c.Type)
	return d == emulator.MySQL && (strings.HasSuffix(name, "BLOB") || strings.HasSuffix(name, "BINARY"))
}
