package testenv

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Zone is the time zone of the PostgreSQL and MySQL servers. It is not UTC and it has daylight
// saving, so that a timestamp which depends on the session's zone selects the wrong rows.
const Zone = "America/Los_Angeles"

// findPostgres takes the version that BACKFILLER_TEST_POSTGRES names, or else any.
func findPostgres(name string) (string, error) {
	if folder := os.Getenv("BACKFILLER_TEST_POSTGRES"); folder != "" {
		return exec.LookPath(filepath.Join(folder, name))
	}
	return find(name, "postgresql", "/usr/lib/postgresql/*/bin")
}

// Postgres returns the URL, which is also a pgx DSN, of a superuser of a throwaway PostgreSQL,
// with UTF-8 text, the C collation and [Zone]. Tests share its database "postgres", and keep
// apart by table name or make a database of their own.
func Postgres(t testing.TB) string {
	t.Helper()
	address, err := postgres()
	require(t, err)
	return postgresURL(address)
}

func postgresURL(address string) string {
	return "postgres://postgres@" + address + "/postgres?sslmode=disable"
}

// PostgresWithStandby returns the URLs of another server like [Postgres], which can have logical
// replication slots, and of a hot standby that follows it, and soon cancels a query that is in its way.
func PostgresWithStandby(t testing.TB) (primary, standby string) {
	t.Helper()
	addresses, err := replicatedPostgres()
	require(t, err)
	return postgresURL(addresses[0]), postgresURL(addresses[1])
}

// Psql returns a psql command that is connected to [Postgres], and ignores the user's settings.
func Psql(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := findPostgres("psql")
	require(t, err)
	args = append([]string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname=" + Postgres(t)}, args...)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(environWithout("PG"), "PGCLIENTENCODING=UTF8")
	return cmd
}

func environWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, prefix) })
}

var initdb = []string{"initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"}

var postgres = sync.OnceValues(func() (string, error) { return startPostgres(initdb) })

var replicatedPostgres = sync.OnceValues(func() (addresses [2]string, err error) {
	addresses[0], err = startPostgres(initdb, "--wal_level=logical")
	if err == nil {
		backup := []string{
			"pg_basebackup", "--dbname=" + postgresURL(addresses[0]), "--write-recovery-conf", "--checkpoint=fast",
		}
		addresses[1], err = startPostgres(backup, "--max_standby_streaming_delay=100ms")
	}
	return addresses, err
})

// startPostgres takes the command that fills the server's folder.
func startPostgres(prepare []string, settings ...string) (string, error) {
	program, err1 := findPostgres(prepare[0])
	daemon, err2 := findPostgres("postgres")
	if err := cmp.Or(err1, err2); err != nil {
		return "", err
	}
	return server{
		ready: "is ready to accept", signal: "QUIT", refusesRoot: true,
		prepare: func(string) []string { return append([]string{program, "--pgdata=data", "--no-sync"}, prepare[1:]...) },
		command: func(_, port string) []string {
			command := []string{daemon, "-D", "data", "-h", loopback, "-p", port, "--unix_socket_directories="}
			return slices.Concat(command, []string{"--fsync=off", "--timezone=" + Zone}, settings)
		},
	}.start()
}

// PgBouncer returns the URL of [Postgres] behind a pooler in transaction mode, which has two connections to it.
func PgBouncer(t testing.TB) string {
	t.Helper()
	address, err := pgBouncer()
	require(t, err)
	return postgresURL(address)
}

var pgBouncer = sync.OnceValues(func() (string, error) {
	program, notFound := find("pgbouncer", "pgbouncer", "/usr/sbin")
	address, err := postgres()
	if err := cmp.Or(notFound, err); err != nil {
		return "", err
	}
	_, behind, _ := net.SplitHostPort(address) // It is our own.
	return server{
		ready: "process up", signal: "KILL", refusesRoot: true, files: map[string]string{"users": `"postgres" ""`},
		command: func(dir, port string) []string {
			settings := fmt.Sprintf(
				"[databases]\n* = host=%[1]s port=%[2]s\n[pgbouncer]\nlisten_addr = %[1]s\nlisten_port = %[3]s\n"+
					"unix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 2\n",
				loopback, behind, port)
			_ = os.WriteFile(filepath.Join(dir, "settings"), []byte(settings), 0o644) // Without it, the start fails.
			return []string{program, "settings"}
		},
	}.start()
})

// PostgresVersion returns the major version of [Postgres], or 0 if there is none.
var PostgresVersion = sync.OnceValue(func() (major int) {
	daemon, _ := findPostgres("postgres") // A test that needs it says so.
	version, _ := exec.Command(daemon, "--version").Output()
	_, _ = fmt.Sscanf(string(version), "postgres (PostgreSQL) %d", &major)
	return major
})
