package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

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
		"--no-defaults", "--host=" + host, "--port=" + port, "--user=root", "--database=test",
		"--default-character-set=utf8mb4",
	}, args...)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(environWithout("MYSQL_"), "MYSQL_TEST_LOGIN_FILE="+os.DevNull)
	return cmd
}

func mysqlAddress(t testing.TB) string {
	t.Helper()
	address, err := mysql()
	require(t, err)
	return address
}

var mysql = sync.OnceValues(func() (string, error) { return startMySQL() })

// OwnMySQL starts another server like [MySQL], with some more options.
func OwnMySQL(t testing.TB, options ...string) (address string) {
	t.Helper()
	address, err := startMySQL(options...)
	require(t, err)
	return address
}

// MySQLKind tells apart the servers that BACKFILLER_TEST_MYSQL can name, where they take other SQL.
type MySQLKind int

// The kinds. MySQL8 is also any later one.
const (
	MySQL8 MySQLKind = iota
	MySQL57
	MariaDB
)

// KindOfMySQL returns that of [MySQL].
var KindOfMySQL = sync.OnceValue(func() MySQLKind {
	daemon, _ := findMySQL("mysqld") // A test that needs it says so.
	version, _ := exec.Command(daemon, "--no-defaults", "--version").Output()
	switch {
	case strings.Contains(string(version), "MariaDB"):
		return MariaDB
	case strings.Contains(string(version), "Ver 5.7"):
		return MySQL57
	}
	return MySQL8
})

func startMySQL(options ...string) (string, error) {
	daemon, err := findMySQL("mysqld")
	if err != nil {
		return "", err
	}
	return server{
		ready: "ready for connections", signal: "KILL",
		// A new MySQL knows no zone by name, but it follows the system's.
		env: []string{"TZ=" + Zone},
		prepare: func(dir string) []string {
			_ = os.WriteFile(filepath.Join(dir, "init.sql"), []byte("CREATE DATABASE test;\n"), 0o600) // Or the start fails.
			if KindOfMySQL() == MariaDB {
				return append([]string{filepath.Join(filepath.Dir(daemon), "../bin/mariadb-install-db"), "--no-defaults",
					"--auth-root-authentication-method=normal", "--skip-test-db"}, mysqlOptions(dir)...)
			}
			return append([]string{daemon, "--no-defaults", "--initialize-insecure"}, mysqlOptions(dir)...)
		},
		command: func(dir, port string) []string {
			return slices.Concat([]string{daemon, "--no-defaults"}, mysqlOptions(dir), []string{
				"--bind-address=" + loopback, "--port=" + port, "--socket=" + filepath.Join(dir, "socket"), "--loose-mysqlx=OFF",
				"--init-file=" + filepath.Join(dir, "init.sql"), "--character-set-server=utf8mb4",
			}, options)
		},
	}.start()
}

// findMySQL does not look on PATH, where Debian gives MariaDB's programs the same names.
func findMySQL(name string) (string, error) {
	if folder := os.Getenv("BACKFILLER_TEST_MYSQL"); folder != "" {
		for _, folder := range []string{folder, filepath.Join(folder, "../bin")} {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", missingError{"MySQL's " + name, "MySQL, and set BACKFILLER_TEST_MYSQL to the folder of its programs"}
}

// mysqlOptions give up durability and monitoring for a quick start. They leave alone everything that changes the
// meaning of a query. One that begins with loose is passed over by a server that does not know it.
func mysqlOptions(dir string) []string {
	options := []string{
		"--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--performance-schema=OFF",
		"--loose-auto-generate-certs=OFF", "--loose-sha256-password-auto-generate-rsa-keys=OFF",
		"--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--innodb-flush-log-at-trx-commit=0",
	}
	switch daemon, _ := findMySQL("mysqld"); KindOfMySQL() {
	case MySQL8:
		options = append(options, "--skip-log-bin", "--innodb-redo-log-capacity=32M")
	case MySQL57: // conda-forge's build looks elsewhere, and then prints no message.
		options = append(options, "--lc-messages-dir="+filepath.Join(daemon, "../../share/mysql"))
	}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	return options
}

// Collations replaces those of MySQL 8 in a statement by the nearest that [MySQL] has.
func Collations(statement string) string {
	replacements := map[MySQLKind][]string{
		MySQL57: {"0900_bin", "bin", "0900_as_cs", "bin", "0900_ai_ci", "unicode_520_ci"},
		MariaDB: {"0900_bin", "nopad_bin", "0900_as_cs", "uca1400_nopad_as_cs", "0900_ai_ci", "uca1400_nopad_ai_ci"},
	}
	return strings.NewReplacer(replacements[KindOfMySQL()]...).Replace(statement)
}
