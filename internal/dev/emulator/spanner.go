package emulator

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/structpb"
)

// spannerSource is a GoogleSQL database.
type spannerSource struct {
	serverCopy
	name   string
	client *spanner.Client
}

func openSpanner(name string) (spannerSource, error) {
	config := spanner.ClientConfig{DisableNativeMetrics: true}
	client, err := spanner.NewClientWithConfig(context.Background(), name, config)
	return spannerSource{name: name, client: client}, err
}

func (s spannerSource) close() error {
	s.client.Close()
	return nil
}

func (s spannerSource) query(statement spanner.Statement, each func(*spanner.Row) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	return s.client.Single().Query(ctx, statement).Do(each)
}

func (s spannerSource) tables() (tables []Table, _ error) {
	const query = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' ORDER " +
		"BY 1, 2"
	err := s.query(spanner.NewStatement(query), func(row *spanner.Row) error {
		var t Table
		err := row.Columns(&t.Schema, &t.Name)
		tables = append(tables, t)
		return err
	})
	return tables, unreadable(s.name, err)
}

// columns leaves out the protos and enums, as Datastream does.
func (s spannerSource) columns(t Table) (columns []Column, _ error) {
	const query = `
		SELECT c.column_name, REGEXP_EXTRACT(c.spanner_type, r'^\w+'), c.is_nullable = 'YES', k.column_name IS NOT NULL
		FROM information_schema.columns AS c LEFT JOIN information_schema.index_columns AS k
			ON k.table_schema = c.table_schema AND k.table_name = c.table_name AND k.column_name = c.column_name
				AND k.index_type = 'PRIMARY_KEY'
		WHERE c.table_schema = @schema AND c.table_name = @name
			AND NOT REGEXP_CONTAINS(c.spanner_type, 'PROTO<|ENUM<|TOKENLIST')
		ORDER BY c.ordinal_position`
	statement := spanner.Statement{SQL: query, Params: map[string]any{"schema": t.Schema, "name": t.Name}}
	err := s.query(statement, func(row *spanner.Row) error {
		var c Column
		err := row.Columns(&c.Name, &c.Type, &c.Nullable, &c.Key)
		columns = append(columns, c)
		return err
	})
	return columns, unreadable(s.name, err)
}

func (spannerSource) copyName(t Table) string { return t.displayName() }

func (s spannerSource) copyRows(p copyPlan, to destination) (int64, error) {
	return copyFromServer(s, s.name, p, to)
}

// readRows sends the filter exactly as it was given.
func (s spannerSource) readRows(p copyPlan, each func(sourceRow) error) error {
	var names []string
	for _, c := range p.columns {
		names = append(names, "`"+c.Name+"`")
	}
	query := "SELECT " + strings.Join(names, ", ") + " FROM `" +
		strings.ReplaceAll(p.table.displayName(), ".", "`.`") + "`"
	return s.query(spanner.NewStatement(query+p.where.clauses()), func(row *spanner.Row) error {
		values := make(sourceRow, row.Size())
		for i := range values {
			values[i] = spannerText(row.ColumnType(i), row.ColumnValue(i))
		}
		return each(values)
	})
}

func spannerText(typ *spannerpb.Type, value *structpb.Value) sql.NullString {
	text := fmt.Sprint(value.AsInterface())
	switch typ.GetCode() {
	case spannerpb.TypeCode_BYTES:
		raw, _ := base64.StdEncoding.DecodeString(text) // Only NULL is not in base64.
		text = fmt.Sprintf(`\x%x`, raw)
	case spannerpb.TypeCode_TIMESTAMP:
		t, _ := time.Parse(time.RFC3339, text) // Only NULL is no time.
		text = t.Format("2006-01-02 15:04:05.999999-07:00")
	case spannerpb.TypeCode_ARRAY:
		text = spannerJSON(typ.GetArrayElementType(), value.GetListValue())
	default:
	}
	return sql.NullString{String: text, Valid: value.AsInterface() != nil}
}

func spannerJSON(element *spannerpb.Type, list *structpb.ListValue) string {
	code, values := element.GetCode(), list.AsSlice()
	for i, value := range values {
		if text, isText := value.(string); isText && (code == spannerpb.TypeCode_INT64 || code == spannerpb.TypeCode_JSON) {
			values[i] = json.RawMessage(text)
		}
	}
	text, _ := json.Marshal(values) // Spanner has checked its documents.
	return string(text)
}
