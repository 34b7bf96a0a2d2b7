package dialect

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
)

// Pool runs statements through database/sql, each as a transaction of its own.
type Pool struct{ DB *sql.DB }

// Close closes the connection.
func (p Pool) Close() error { return p.DB.Close() }

// Query is [Conn.Query] without a timeout.
func (p Pool) Query(ctx context.Context, statement string, each func([][]byte) error) error {
	rows, err := p.DB.QueryContext(ctx, statement)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, targets := make([][]byte, len(columns)), make([]any, len(columns))
	for i := range targets {
		targets[i] = &cell{value: &row[i], buffer: []byte{}}
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// cell scans a value as text. Unlike sql.RawBytes, it never turns an empty string into nil.
type cell struct {
	value  *[]byte
	buffer []byte
}

func (c *cell) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*c.value = nil
		return nil
	case []byte:
		c.buffer = append(c.buffer[:0], value...)
	case string:
		c.buffer = append(c.buffer[:0], value...)
	case int64:
		c.buffer = strconv.AppendInt(c.buffer[:0], value, 10)
	case float64:
		c.buffer = strconv.AppendFloat(c.buffer[:0], value, 'g', -1, 64)
	default:
		c.buffer = fmt.Append(c.buffer[:0], value)
	}
	*c.value = c.buffer
	return nil
}
