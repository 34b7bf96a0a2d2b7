package local_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestARequestCopiesRowsFromAServer(t *testing.T) {
	const items = "DROP TABLE IF EXISTS items; CREATE TABLE items (sku varchar(9) PRIMARY KEY); " +
		"INSERT INTO items VALUES ('7'), ('007');"
	for table, source := range map[string]func(*testing.T) string{
		"public.items": func(t *testing.T) string {
			must(t, testenv.Psql(t, "-c", items).Run())
			return strings.Replace(testenv.Postgres(t), "@", ":secret@", 1) + "&password=secret"
		},
		"test.items": func(t *testing.T) string {
			must(t, testenv.MySQLClient(t, "-e",
				items+"CREATE USER IF NOT EXISTS reader IDENTIFIED BY 'secret'; GRANT SELECT ON test.* TO reader").Run())
			return strings.Replace(testenv.MySQLURL(t), "root@", "reader:secret@", 1)
		},
	} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			ended := make(chan events.State, 10)
			options := local.Options{Dir: t.TempDir(), Source: source(t), Log: slog.New(slog.DiscardHandler),
				OnEvent: func(e events.Event) {
					if e.Request.Final {
						ended <- e.Request.State
					}
				}}
			options.Destination = filepath.Join(options.Dir, "empty.db") // A file that exists is not filled.
			must(t, os.WriteFile(options.Destination, nil, 0o600))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			stack, err := local.Start(ctx, options)
			must(t, err)
			defer func() { must(t, stack.Close()) }()
			if strings.Contains(stack.Source, "secret") || !strings.Contains(stack.Source, "@127.0.0.1:") {
				t.Errorf("the source is shown as %s", stack.Source)
			}

			_, err = stack.Publish(ctx, local.RequestsTopic,
				fmt.Appendf(nil, `{"stream": %q, "table": %q, "where": "sku = '007'"}`, local.Stream, table))
			must(t, err)
			select {
			case state := <-ended:
				if copied := copiedItems(t, stack); state != events.StateCompleted || copied != "007" {
					t.Errorf("the request is %s, and copied %s", state, copied)
				}
			case <-ctx.Done():
				t.Fatal("the request did not end")
			}

			options.Dir, options.Source = t.TempDir(),
				strings.NewReplacer("/test", "/absent", "/postgres?", "/absent?").Replace(options.Source)
			if _, err := local.Start(ctx, options); err == nil || strings.Contains(err.Error(), "secret") ||
				!strings.Contains(err.Error(), "/absent") {
				t.Errorf("a missing database gave %v", err)
			}
		})
	}
}

func copiedItems(t *testing.T, stack *local.Stack) (skus string) {
	t.Helper()
	db, err := sql.Open("sqlite", stack.Destination)
	must(t, err)
	defer db.Close()
	must(t, db.QueryRowContext(t.Context(), "SELECT group_concat(sku) FROM items").Scan(&skus))
	return skus
}

func TestABadSourceIsRefusedWithoutShowingItsPassword(t *testing.T) {
	for source, want := range map[string]string{
		"postgres://me:secret%@localhost/shop":                  "percent-encode",
		"postgres://me:1/secret@localhost/shop":                 "percent-encode",
		"postgres://me:1?secret@localhost/shop":                 "percent-encode",
		"mysql://me:1#secret@localhost/shop":                    "percent-encode",
		"jdbc:postgresql://localhost/shop?password=secret":      "not of the form",
		"mysql://me:secret@tcp(localhost:3306)/shop":            "not of the form",
		"oracle://me:secret@localhost/shop":                     "must begin with",
		"postgres://localhost/shop?password=secret&sslmode=yes": "sslmode",
		"mysql://me:secret@localhost":                           "name a host and a database",
		"mysql://me@localhost/shop?password=secret":             "the parameters of a MySQL URL are",
		"mysql://me:secret@localhost/shop?tls=yes":              "tls is true",
		"me:secret@tcp(localhost)/shop":                         "must be a SQLite file",
		"host=localhost password=secret":                        "must be a SQLite file",
	} {
		if err := (local.Options{Source: source}).Check(); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want an error with %q", source, err, want)
		}
	}
}
