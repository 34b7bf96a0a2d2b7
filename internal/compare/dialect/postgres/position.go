package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/dialect"
)

// positionSQL takes the slot's name. A commit can be seen before it is written, so a primary's place is
// that of its inserts. A standby has all that its primary had at the last commit that it replayed. If
// it has replayed all that it was sent, it is as new as the primary's last message, which only a user
// with pg_read_all_stats is shown.
const positionSQL = `
	SELECT standby,
		CASE WHEN standby THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0',
		confirmed_flush_lsn - '0/0', active,
		CASE WHEN standby THEN extract(epoch FROM clock_timestamp() - greatest(pg_last_xact_replay_timestamp(),
			(SELECT last_msg_send_time FROM pg_stat_wal_receiver WHERE latest_end_lsn <= pg_last_wal_replay_lsn()))) END
	FROM pg_is_in_recovery() standby
		LEFT JOIN pg_replication_slots ON slot_name = %s AND database = current_database()`

func (*conn) Position(ctx context.Context, ask dialect.Catalogue, slot string) (p compare.Position, err error) {
	rows, err := ask(ctx, fmt.Sprintf(positionSQL, quoteText(slot)))
	if err != nil {
		return p, err
	}
	if len(rows) != 1 {
		return p, errors.New("the server gave no position")
	}
	standby, log, confirmed, active, behind := rows[0][0] == "t", rows[0][1], rows[0][2], rows[0][3] == "t", rows[0][4]
	p.Log, err = strconv.ParseUint(log, 10, 64)
	if place, err := strconv.ParseUint(confirmed, 10, 64); err == nil {
		p.Slot = &compare.Slot{Confirmed: place, Active: active}
	}
	if standby {
		lag, err := time.ParseDuration(behind + "s")
		p.Replica = &compare.Replica{Behind: max(lag, 0), Stopped: err != nil}
	}
	return p, err
}
