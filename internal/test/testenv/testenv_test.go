package testenv_test

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDatabasesHaveUnicodeAndAZoneWithDaylightSaving(t *testing.T) {
	for driver, c := range map[string]struct {
		dsn   func(testing.TB) string
		epoch string
	}{
		"pgx":   {testenv.Postgres, "extract(epoch FROM timestamptz '%s')::bigint"},
		"mysql": {testenv.MySQL, "unix_timestamp('%s')"},
	} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			db, err := sql.Open(driver, c.dsn(t))
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			for expression, want := range map[string]int64{
				"char_length('né😀')":                        3,
				fmt.Sprintf(c.epoch, "2026-01-01 00:00:00"): time.Date(2026, 1, 1, 8, 0, 0, 0, time.UTC).Unix(),
				fmt.Sprintf(c.epoch, "2026-07-01 00:00:00"): time.Date(2026, 7, 1, 7, 0, 0, 0, time.UTC).Unix(),
			} {
				var got int64
				if err := db.QueryRow("SELECT " + expression).Scan(&got); err != nil || got != want {
					t.Errorf("%s = %d, %v; want %d", expression, got, err, want)
				}
			}
		})
	}
}

func TestClientsReachTheirServers(t *testing.T) {
	t.Setenv("PGTZ", "UTC")
	for want, cmd := range map[string]*exec.Cmd{
		testenv.Zone + "|né": testenv.Psql(t, "-Atc", "SELECT current_setting('TimeZone'), 'né'"),
		// This is MySQL and not MariaDB, in its default modes, where double quotes make a string.
		"0\t1\tné": testenv.MySQLClient(t, "-Ne",
			`SELECT version() LIKE '%Maria%', @@sql_mode LIKE 'ONLY_FULL_GROUP_BY,%', "né"`),
	} {
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want+"\n" {
			t.Errorf("%s printed %q, %v; want %q", cmd.Path, out, err, want)
		}
	}
}

func TestSpannerRunsGoogleSQL(t *testing.T) {
	db := testenv.Spanner(t, "CREATE TABLE orders (id INT64, paid BOOL, placed TIMESTAMP) PRIMARY KEY (id)")
	db.Exec("INSERT INTO orders (id, paid, placed) VALUES (1, TRUE, '2026-01-01 00:00:00')")
	db.Exec("INSERT INTO orders (id) VALUES (9007199254740993)")
	rows, err := db.Query("SELECT * FROM orders ORDER BY id")
	if want := "[[1 true 2026-01-01T08:00:00Z] [9007199254740993 NULL NULL]]"; err != nil || fmt.Sprint(rows) != want {
		t.Errorf("got %v, %v; want %s", rows, err, want)
	}
	if _, err := db.Query("SELECT id FROM orders WHERE id = '1'"); err == nil ||
		!strings.Contains(err.Error(), "No matching signature") {
		t.Errorf("comparing an integer with a string gave %v", err)
	}
}

func TestEmulatorsStartOnceAndListen(t *testing.T) {
	for name, address := range map[string]func(testing.TB) string{"Firestore": testenv.Firestore,
		"PubSub": testenv.PubSub} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if first, second := address(t), address(t); first != second {
				t.Errorf("started on %s and again on %s", first, second)
			}
			conn, err := net.Dial("tcp", address(t))
			if err != nil {
				t.Fatal(err)
			}
			conn.Close()
		})
	}
}

func TestGcloudIgnoresTheUsersSettings(t *testing.T) {
	t.Setenv("CLOUDSDK_CORE_PROJECT", "the-users-own")
	out, err := testenv.Gcloud(t, "config", "list").CombinedOutput()
	if err != nil || strings.Contains(string(out), "the-users-own") ||
		!strings.Contains(string(out), "disable_credentials = true") {
		t.Errorf("got %v:\n%s", err, out)
	}
}

// child runs one test again in a process of its own, where inChild is true.
func child(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "TESTENV_CHILD=1"), env...)
	return cmd
}

var inChild = os.Getenv("TESTENV_CHILD") != ""

func TestMissingProgramSkipsUnlessStrict(t *testing.T) {
	if inChild {
		testenv.Program(t, "no-such-program")
		return
	}
	for strict, want := range map[string]string{"": "--- SKIP", "1": "--- FAIL"} {
		out, _ := child(t, "BACKFILLER_TEST_STRICT="+strict).Output()
		if !strings.Contains(string(out), want) || !strings.Contains(string(out), "install no-such-program") {
			t.Errorf("with strict=%q, want %q and advice, got:\n%s", strict, want, out)
		}
	}
}

func TestServerEndsWhenTheTestBinaryIsKilled(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("servers have no supervisor on Windows")
	}
	dsn := testenv.Postgres(t)
	if inChild {
		fmt.Println(dsn)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	cmd := child(t)
	_, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	conn := connectToPrinted(t, out)
	defer conn.Close()
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
		t.Error("the server still holds its connection")
	}
}

func connectToPrinted(t *testing.T, out io.Reader) net.Conn {
	t.Helper()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "postgres://") {
			conn, err := pgx.Connect(t.Context(), lines.Text())
			if err != nil {
				t.Fatal(err)
			}
			return conn.PgConn().Conn()
		}
	}
	t.Fatal("the child printed no DSN")
	return nil
}
