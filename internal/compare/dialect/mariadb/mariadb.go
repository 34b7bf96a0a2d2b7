// Package mariadb is the dialect of MariaDB, which Datastream reads as MySQL. It has only what differs from that.
package mariadb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/compare/dialect/mysql"
	"github.com/backfiller/backfiller/internal/schema"
)

type conn struct{ mysql.Conn }

// Is reports whether a server's version is one of MariaDB's.
func Is(version string) bool { return strings.Contains(version, "MariaDB") }

// New connects at its first statement.
func New(config *driver.Config, timeout time.Duration) (dialect.Conn, error) {
	c, err := mysql.NewWith(config, timeout, map[string]string{
		"tx_read_only":       "ON",
		"tx_isolation":       "'READ-COMMITTED'",
		"max_statement_time": seconds(timeout),
	})
	return conn{c}, err
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3f", d.Seconds()) }

func (c conn) Query(ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error) error {
	return c.Pool.Query(ctx, "SET STATEMENT max_statement_time = "+seconds(timeout)+" FOR "+statement, each)
}

func (c conn) Classify(err error) dialect.Failure {
	const statementTimeout, connectionKilled = 1969, 1927
	refusal, ok := errors.AsType[*driver.MySQLError](err)
	switch {
	case ok && refusal.Number == statementTimeout:
		return dialect.TimedOut
	case ok && refusal.Number == connectionKilled:
		return dialect.Transient
	}
	return c.Conn.Classify(err)
}

// IdentitySQL goes by where the server runs, since it has no UUID.
func (conn) IdentitySQL() string {
	return "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id, DATABASE()), '', DATABASE()"
}

func (conn) Describe(ctx context.Context, ask dialect.Catalogue, found compare.Table) (dialect.Table, error) {
	return mysql.Describe(ctx, ask, found, typeOf)
}

// typeOf never meets JSON, which the catalogue shows as the LONGTEXT that it is here.
func typeOf(declared string) schema.Type {
	t := schema.MySQL.TypeOf(declared)
	if t.Kind == schema.UUID { // Datastream documents it as unsupported.
		t.Kind = schema.NotCopied
	}
	return t
}
