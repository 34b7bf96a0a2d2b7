package mysql

import (
	"context"
	"errors"
	"strconv"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
)

const (
	syntaxError     = 1064
	privilegeNeeded = 1227
	// secondsBehind is the place of Seconds_Behind_Source in a replica's status.
	secondsBehind = 32
)

func isRefusal(err error, number uint16) bool {
	refusal, ok := errors.AsType[*driver.MySQLError](err)
	return ok && refusal.Number == number
}

// Position says only whether the server is a replica, since nothing on it shows how far Datastream has read.
func (Conn) Position(ctx context.Context, ask dialect.Catalogue, _ string) (p compare.Position, err error) {
	channels, err := ask(ctx, "SHOW REPLICA STATUS")
	if isRefusal(err, syntaxError) { // Before 8.0.22
		channels, err = ask(ctx, "SHOW SLAVE STATUS")
	}
	if isRefusal(err, privilegeNeeded) {
		return byReadOnly(ctx, ask)
	}
	if err != nil || len(channels) == 0 {
		return p, err
	}
	p.Replica = &compare.Replica{}
	for _, status := range channels {
		seconds, err := strconv.ParseUint(status[min(secondsBehind, len(status)-1)], 10, 31)
		p.Replica.Stopped = p.Replica.Stopped || err != nil
		p.Replica.Behind = max(p.Replica.Behind, time.Duration(seconds+1)*time.Second) // It is rounded down.
	}
	return p, nil
}

// byReadOnly takes a server that can be written for a primary.
func byReadOnly(ctx context.Context, ask dialect.Catalogue) (p compare.Position, err error) {
	rows, err := ask(ctx, "SELECT 1 FROM DUAL WHERE @@read_only")
	if len(rows) > 0 {
		p.Replica = &compare.Replica{Needs: "the privilege REPLICATION CLIENT"}
	}
	return p, err
}
