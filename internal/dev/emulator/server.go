package emulator

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/backfiller/backfiller/internal/dburl"
)

// queryTimeout bounds a query together with the copying of its rows, since other calls wait for that.
const queryTimeout = time.Minute

// serverSource is a database on a PostgreSQL or MySQL server.
type serverSource struct {
	serverCopy
	dialect dialect
	db      *sql.DB
	// name is the URL without its secrets. The whole URL must never be in an error.
	name string
}

// RedactURL checks a value for [Stream.SourceURL] without connecting, and returns it without its
// password and parameters. Its errors never quote the URL.
func RedactURL(sourceURL string) (string, error) {
	server, err := dburl.Parse(sourceURL)
	if err != nil {
		return "", fmt.Errorf("the source: %w", err)
	}
	return server.Name, nil
}

// openServer sets the stream's source and its kind of database.
func (s *stream) openServer() error {
	server, err := dburl.Parse(s.SourceURL)
	switch {
	case err != nil:
		return fmt.Errorf("the source: %w", err)
	case server.Spanner != "":
		s.Database, s.databaseName = Spanner, server.Spanner
		s.source, err = openSpanner(server.Spanner)
		return err
	case server.MySQL != nil: // Its connection profile names no database.
		connector, err := mysql.NewConnector(server.MySQL)
		s.Database, s.source = MySQL, newServerSource(mysqlDialect, connector, server.Name)
		return err
	}
	delete(server.PostgreSQL.RuntimeParams, "timezone") // From PGTZ. Filters are read in the server's own zone.
	s.Database, s.source = PostgreSQL,
		newServerSource(postgresDialect, stdlib.GetConnector(*server.PostgreSQL), server.Name)
	s.databaseName = cmp.Or(server.PostgreSQL.Database, server.PostgreSQL.User) // As the server defaults it
	return nil
}

func newServerSource(d dialect, connector driver.Connector, name string) serverSource {
	db := sql.OpenDB(connector)
	db.SetConnMaxIdleTime(time.Second)
	return serverSource{dialect: d, db: db, name: name}
}

func unreadable(server string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w %s: %w", errSourceUnreadable, server, err)
}

// query is the only way to the server. It makes its connection read-only first.
func (s serverSource) query(each func(*sql.Rows) error, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, s.dialect.readOnly); err != nil {
		return err
	}
	return eachRow(ctx, conn, each, query, args...)
}

func (s serverSource) tables() ([]Table, error) {
	var tables []Table
	err := s.query(func(rows *sql.Rows) error {
		var t Table
		err := rows.Scan(&t.Schema, &t.Name)
		tables = append(tables, t)
		return err
	}, s.dialect.tables)
	return tables, unreadable(s.name, err)
}

func (s serverSource) columns(t Table) ([]Column, error) {
	var columns []Column
	err := s.query(func(rows *sql.Rows) error {
		var c Column
		var length int64 // MySQL's longest types do not fit the API's field.
		err := rows.Scan(&c.Name, &c.Type, &length, &c.Precision, &c.Scale, &c.Nullable, &c.Key, &c.Element)
		c.Length = int32(min(length, math.MaxInt32))
		columns = append(columns, c)
		return err
	}, s.dialect.columns, t.Schema, t.Name)
	return columns, unreadable(s.name, err)
}

func (s serverSource) copyName(t Table) string {
	if s.dialect.database == PostgreSQL && t.Schema != "public" {
		return t.displayName()
	}
	return t.Name
}

func (s serverSource) close() error { return s.db.Close() }

// serverCopy makes every column of the copy text.
type serverCopy struct{}

func (serverCopy) copyColumns(columns []Column) (asText []Column) {
	for _, c := range columns {
		asText = append(asText, Column{Name: c.Name, Type: "TEXT", Key: c.Key})
	}
	return asText
}

func (s serverSource) copyRows(p copyPlan, to destination) (int64, error) {
	return copyFromServer(s, s.name, p, to)
}

func copyFromServer(s source, server string, p copyPlan, to destination) (copied int64, err error) {
	if len(p.columns) == 0 {
		return 0, fmt.Errorf("%s has no table %s that its user may read", server, p.table.displayName())
	}
	err = to.write(s.copyName(p.table), s.copyColumns(p.columns), func(w *rowWriter) error {
		err := s.readRows(p, w.backfill)
		copied = w.written
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("copying rows of %s to %s: %w", p.table.displayName(), to.path, err)
	}
	return copied, nil
}

func (s serverSource) readRows(p copyPlan, each func(sourceRow) error) error {
	from, err := s.ownRows(p.table)
	if err != nil {
		return err
	}
	return s.query(func(rows *sql.Rows) error {
		row, err := scanRow[sql.NullString](rows, len(p.columns))
		if err != nil {
			return err
		}
		return each(row)
	}, s.selection(p, from))
}

// ownRows names a table in a query, without the rows of any tables that inherit from it.
func (s serverSource) ownRows(t Table) (string, error) {
	from := s.dialect.quote(t.Schema) + "." + s.dialect.quote(t.Name)
	if s.dialect.parent == "" {
		return from, nil
	}
	err := s.query(func(*sql.Rows) error {
		from = "ONLY " + from
		return nil
	}, s.dialect.parent, t.Schema, t.Name)
	return from, unreadable(s.name, err)
}

// selection is the query for a job's rows. The filter is in it exactly as it was sent.
func (s serverSource) selection(p copyPlan, from string) string {
	quote := s.dialect.quote
	values := make([]string, len(p.columns))
	for i, c := range p.columns {
		values[i] = s.dialect.asText(quote(c.Name), c.Type)
	}
	return "SELECT " + strings.Join(values, ", ") + " FROM " + from + p.where.clauses()
}

// clauses returns what follows the table's name in a query.
func (c condition) clauses() (sql string) {
	// An alias hides the table's own name, so only a filter that uses it gets one.
	if c.usesAlias {
		sql = " AS " + alias
	}
	if c.text != "" {
		sql += " WHERE " + c.text
	}
	return sql
}
