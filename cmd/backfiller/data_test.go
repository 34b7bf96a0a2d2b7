package main

import (
	"context"
	"database/sql"
	"encoding/csv"
	"fmt"
	"os"
	"strconv"
	"strings"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/backfiller/backfiller/internal/gcp"
)

func selectRows(ts *testscript.TestScript, file, query string) (all [][]string) {
	db, err := sql.Open("sqlite", ts.MkAbs(file)+"?_pragma=busy_timeout(5000)")
	ts.Check(err)
	defer db.Close()
	rows, err := db.QueryContext(context.Background(), query)
	ts.Check(err)
	defer rows.Close()
	columns, err := rows.Columns()
	ts.Check(err)
	for rows.Next() {
		row, cells := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			cells[i] = &row[i]
		}
		ts.Check(rows.Scan(cells...))
		all = append(all, row)
	}
	ts.Check(rows.Err())
	return all
}

// sql FILE QUERY prints the rows of a query.
func query(ts *testscript.TestScript, _ bool, args []string) {
	out := ts.Stdout()
	for _, row := range selectRows(ts, args[0], args[1]) {
		_, _ = fmt.Fprintln(out, strings.Join(row, "|"))
	}
}

// tables FILE N makes the tables t01 to tN, each with a row for the hours 1, 2 and 3 of a day. The odd
// ones call that column updated_at, and the even ones modified_at.
func createTables(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	var script strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&script, `CREATE TABLE t%02d (id INTEGER PRIMARY KEY, %s TIMESTAMP);
			INSERT INTO t%02[1]d VALUES (1, '2026-12-24 01:30:00'), (2, '2026-12-24 02:30:00'), (3, '2026-12-24 03:30:00');`,
			i, [2]string{"modified_at", "updated_at"}[i%2])
	}
	selectRows(ts, args[0], "BEGIN;"+script.String()+"COMMIT")
}

// validate FILE compares the sample's databases, and writes the rows that differ as DVT would.
func validate(ts *testscript.TestScript, _ bool, args []string) {
	report := [][]string{{
		"validation_name", "validation_type", "source_table_name", "source_column_name", "source_agg_value",
		"target_agg_value", "group_by_columns", "primary_keys", "validation_status", "start_time",
	}}
	for _, table := range [][2]string{{"orders", "X.status || X.cents || X.updated_at"}, {"customers", "X.country"}} {
		source, target := strings.ReplaceAll(table[1], "X", "s"), strings.ReplaceAll(table[1], "X", "d")
		report = append(report, selectRows(ts, devOf(ts).Source, fmt.Sprintf(`ATTACH '%[1]s' AS copy;
			SELECT 'hash__all', 'Row', 'public.%[2]s', iif(s.id IS NULL, '', 'hash__all'), hex(%[3]s), hex(%[4]s),
				json_object('id', '' || coalesce(s.id, d.id)), '{id}', iif(%[3]s IS %[4]s, 'success', 'fail'),
				'2026-01-02 03:04:05.000000+00:00'
			FROM main.%[2]s s FULL JOIN copy.%[2]s d ON s.id = d.id WHERE s.id = 1 OR %[3]s IS NOT %[4]s`,
			devOf(ts).Destination, table[0], source, target))...)
	}
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	defer file.Close()
	ts.Check(csv.NewWriter(file).WriteAll(report))
}

// sequence FILE N [PADDING] writes a key file of the IDs 1 to N, each followed by as many x's.
func sequence(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	padding, err := strconv.Atoi(append(args, "0")[2])
	ts.Check(err)
	text := []byte("id\n")
	for id := range n {
		text = fmt.Appendln(text, strconv.Itoa(id+1)+strings.Repeat("x", padding))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o600))
}

// topic ID makes a topic that nothing reads, to stand for a delivery that is slow to come.
func createTopic(ts *testscript.TestScript, _ bool, args []string) {
	client, err := pubsub.NewClient(context.Background(), "acme", gcp.ClientOptions(ts.Getenv("PUBSUB_EMULATOR_HOST"))...)
	ts.Check(err)
	defer client.Close()
	_, err = client.TopicAdminClient.CreateTopic(context.Background(),
		&pubsubpb.Topic{Name: "projects/acme/topics/" + args[0]})
	ts.Check(err)
}
