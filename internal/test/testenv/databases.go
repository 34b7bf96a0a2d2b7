package testenv

import (
	"cmp"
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

const postgresFolder = "/usr/lib/postgresql/*/bin"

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
// replication slots, and of a hot standby that follows it.
func PostgresWithStandby(t testing.TB) (primary, standby string) {
	t.Helper()
	addresses, err := replicatedPostgres()
	require(t, err)
	return postgresURL(addresses[0]), postgresURL(addresses[1])
}

// Psql returns a psql command that is connected to [Postgres], and ignores the user's settings.
func Psql(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := find("psql", "postgresql", postgresFolder)
	require(t, err)
	args = append([]string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname=" + Postgres(t)}, args...)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(environWithout("PG"), "PGCLIENTENCODING=UTF8")
	return cmd
}

// MySQL returns a go-sql-driver DSN, without parameters, for the root user of a throwaway MySQL,
// with its default sql_mode, character set and collation, and [Zone]. Tests share its database
// "test", and keep apart by table name or make a database of their own.
func MySQL(t testing.TB) string {
	t.Helper()
	return "root@tcp(" + mysqlAddress(t) + ")/test"
}

// MySQLURL returns [MySQL] as a URL.
func MySQLURL(t testing.TB) string {
	t.Helper()
	return "mysql://root@" + mysqlAddress(t) + "/test"
}

// MySQLClient returns a mysql command that is connected to [MySQL], and ignores the user's settings.
func MySQLClient(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := findMySQL("mysql")
	require(t, err)
	host, port, err := net.SplitHostPort(mysqlAddress(t))
	require(t, err)
	args = append([]string{
		"--no-defaults", "--no-login-paths", "--host=" + host, "--port=" + port, "--user=root", "--database=test",
		"--default-character-set=utf8mb4",
	}, args...)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = environWithout("MYSQL_")
	return cmd
}

func mysqlAddress(t testing.TB) string {
	t.Helper()
	address, err := mysql()
	require(t, err)
	return address
}

func environWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, prefix) })
}

var initdb = []string{"initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"}

var postgres = sync.OnceValues(func() (string, error) { return startPostgres(initdb) })

var replicatedPostgres = sync.OnceValues(func() (addresses [2]string, err error) {
	addresses[0], err = startPostgres(initdb, "--wal_level=logical")
	if err == nil {
		backup := []string{"pg_basebackup", "--dbname=" + postgresURL(addresses[0]), "--write-recovery-conf", "--checkpoint=fast"}
		addresses[1], err = startPostgres(backup)
	}
	return addresses, err
})

// startPostgres takes the command that fills the server's folder.
func startPostgres(prepare []string, settings ...string) (string, error) {
	program, err1 := find(prepare[0], "postgresql", postgresFolder)
	daemon, err2 := find("postgres", "postgresql", postgresFolder)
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

var mysql = sync.OnceValues(func() (string, error) {
	daemon, err := findMySQL("mysqld")
	if err != nil {
		return "", err
	}
	return server{
		ready: "ready for connections", signal: "KILL",
		// A new MySQL knows no zone by name, but it follows the system's.
		env:   []string{"TZ=" + Zone},
		files: map[string]string{"init.sql": "CREATE DATABASE test;\n"},
		prepare: func(dir string) []string {
			return append(mysqlCommand(daemon, dir), "--initialize-insecure", "--init-file="+filepath.Join(dir, "init.sql"))
		},
		command: func(dir, port string) []string {
			return append(mysqlCommand(daemon, dir), "--bind-address="+loopback, "--port="+port, "--socket=socket", "--mysqlx=OFF")
		},
	}.start()
})

// findMySQL does not look on PATH, where Debian gives MariaDB's programs the same names.
func findMySQL(name string) (string, error) {
	if folder := os.Getenv("BACKFILLER_TEST_MYSQL"); folder != "" {
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", missingError{"MySQL's " + name, "MySQL, and set BACKFILLER_TEST_MYSQL to the folder of its programs"}
}

// mysqlCommand gives up durability, TLS and monitoring for a quick start. It leaves alone
// everything that changes the meaning of a query.
func mysqlCommand(daemon, dir string) []string {
	command := []string{
		daemon, "--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir,
		"--skip-log-bin", "--performance-schema=OFF", "--auto-generate-certs=OFF", "--tls-version=", "--sha256-password-auto-generate-rsa-keys=OFF",
		"--innodb-redo-log-capacity=32M", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--innodb-flush-log-at-trx-commit=0",
	}
	if os.Geteuid() == 0 {
		command = append(command, "--user=root")
	}
	return command
}
