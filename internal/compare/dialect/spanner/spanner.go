// Package spanner is the dialect of Spanner's GoogleSQL databases.
package spanner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	client "cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/schema"
)

type conn struct {
	dialect.LimitClause
	database string
	client   *client.Client
}

// New takes a database's full name, and connects at its first statement. It uses the default credentials, or else
// the emulator that SPANNER_EMULATOR_HOST names.
func New(database string) dialect.Conn { return &conn{database: database} }

func (*conn) Dialect() schema.Dialect { return schema.Spanner }

var errNoClient = errors.New("there is no way to Spanner")

// Query reads at low priority, so that Spanner serves the application first.
func (c *conn) Query(
	ctx context.Context, statement string, timeout time.Duration, each func([][]byte) error,
) (err error) {
	if c.client == nil {
		config := client.ClientConfig{DisableNativeMetrics: true, Logger: log.New(io.Discard, "", 0)}
		c.client, err = client.NewClientWithConfig(context.WithoutCancel(ctx), c.database, config)
		if err != nil {
			return fmt.Errorf("%w: %w", errNoClient, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	options := client.QueryOptions{Priority: spannerpb.RequestOptions_PRIORITY_LOW, RequestTag: "backfiller"}
	return c.client.Single().QueryWithOptions(ctx, client.NewStatement(statement),
		options).Do(func(row *client.Row) error {
		texts := make([][]byte, row.Size())
		for i := range texts {
			texts[i] = textOf(row.ColumnType(i), row.ColumnValue(i))
		}
		return each(texts)
	})
}

func (*conn) Classify(err error) dialect.Failure {
	switch code := client.ErrCode(err); {
	case errors.Is(err, errNoClient):
	case code == codes.DeadlineExceeded:
		return dialect.TimedOut
	case code == codes.Unavailable, code == codes.Aborted, code == codes.ResourceExhausted, code == codes.Internal:
		return dialect.Transient
	case code == codes.InvalidArgument, code == codes.OutOfRange:
		return dialect.BadLiteral
	}
	return dialect.Permanent
}

func (c *conn) Close() error {
	if c.client != nil {
		c.client.Close()
	}
	return nil
}

// Position has nothing to say: every read is strong, and nothing shows how far Datastream has read.
func (*conn) Position(context.Context, dialect.Catalogue, string) (compare.Position, error) {
	return compare.Position{}, nil
}

func (*conn) Beyond(order []dialect.Column, literals []string, operator, final string) string {
	return dialect.ColumnByColumn(order, literals, operator, final)
}
