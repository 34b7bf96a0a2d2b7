package scale

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/sqlreader"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

const ordersSQL = `
CREATE TABLE orders (id bigint PRIMARY KEY, customer integer NOT NULL, status text NOT NULL, total numeric(12,
	2) NOT NULL,
	note text, updated_at timestamptz NOT NULL) WITH (autovacuum_enabled = off);
INSERT INTO orders SELECT i, i * 7919 %% 100000, (ARRAY['open', 'paid', 'shipped'])[1 + i %% 3],
	i * 31 %% 1000000 / 100.0,
	CASE WHEN i %% 4 > 0 THEN md5(i::text) END, timestamptz '2026-01-01 00:00Z' + i * interval '1.000123 seconds'
FROM generate_series(1::bigint, %d) i`

// BenchmarkDiff compares two databases of one PostgreSQL server. The limit is COPY of both tables at
// once, to nowhere. server-cpu-s is that of both databases, whose work is the same.
func BenchmarkDiff(b *testing.B) {
	program := filepath.Join(b.TempDir(), "backfiller")
	must(b, exec.CommandContext(b.Context(), "go", "build", "-o", program, "../../cmd/backfiller").Run())
	for _, c := range []struct {
		name        string
		rows, wrong int
	}{{"million", 1e6, 10}, {"ten-million", 1e7, 10}, {"all-wrong", 1e6, 1e6}} {
		b.Run(c.name, func(b *testing.B) {
			source, copied := plant(b, c.rows, c.wrong)
			b.Run("limit", func(b *testing.B) {
				measure(b, func() (*os.ProcessState, error) {
					var both errgroup.Group
					for _, db := range []string{source, copied} {
						both.Go(testenv.Psql(b, "--dbname="+db, "--command=COPY orders TO STDOUT").Run)
					}
					return nil, both.Wait()
				})
			})
			b.Run("diff", func(b *testing.B) {
				measure(b, func() (*os.ProcessState, error) {
					return findWrong(b, c.wrong+1, program, "diff", "--max-repair-percent=100", "--source", source, "--destination",
						copied, "--table", "public.orders", "--settle", "0s", "--json")
				})
			})
			b.Run("source-limit", func(b *testing.B) {
				measure(b, func() (*os.ProcessState, error) {
					return nil, testenv.Psql(b, "--dbname="+source, "--command=COPY orders TO STDOUT").Run()
				})
			})
			b.Run("source", func(b *testing.B) { measure(b, sumSource(b, source, sqlreader.Options{})) })
			if c.wrong == c.rows { // It gives up beyond a tenth.
				return
			}
			b.Run("pg_comparator", func(b *testing.B) {
				program := testenv.Program(b, "pg_comparator")
				b.Setenv("PGPASSWORD", "unused") // It insists on one.
				args := []string{"--no-ask-pass", "--env-pass=PGPASSWORD"}
				for _, db := range []string{source, copied} {
					psql(b, db, "CREATE EXTENSION IF NOT EXISTS pgcmp")
					u, _ := url.Parse(db) // It is our own.
					args = append(args, "pgsql://"+u.User.Username()+"@"+u.Host+u.Path+"/orders")
				}
				measure(b, func() (*os.ProcessState, error) { return findWrong(b, c.wrong, program, args...) })
			})
		})
	}
}

// BenchmarkReaders scans a source that is 20 ms away. Chunks of 5,000 rows keep the server waiting for the network,
// as the usual 50,000 do on one with cores to spare.
func BenchmarkReaders(b *testing.B) {
	source, _ := plant(b, 2e6, 1)
	distant := delayed(b, source, 20*time.Millisecond)
	for _, chunk := range []int{5000, 50_000} {
		for _, readers := range []int{1, 4} {
			b.Run(fmt.Sprintf("chunk=%d/readers=%d", chunk, readers), func(b *testing.B) {
				measure(b, sumSource(b, distant, sqlreader.Options{Connections: readers, MaxChunkRows: chunk}))
			})
		}
	}
}

// delayed returns a URL that holds back whatever is sent to the server.
func delayed(b *testing.B, source string, delay time.Duration) string {
	u, err := url.Parse(source)
	must(b, err)
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	forward := func(client net.Conn, address string) {
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		buffer := make([]byte, 1<<16)
		for n, err := client.Read(buffer); err == nil; n, err = client.Read(buffer) {
			time.Sleep(delay)
			_, _ = server.Write(buffer[:n])
		}
	}
	go func(address string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forward(client, address)
		}
	}(u.Host)
	u.Host = listener.Addr().String()
	return u.String()
}

// unread is a copy in BigQuery that is never asked for its sums.
type unread struct {
	compare.Reader
	compare.Summer
}

// sumSource does all of a comparison's work on the source, in this process.
func sumSource(b *testing.B, source string, o sqlreader.Options) func() (*os.ProcessState, error) {
	return func() (*os.ProcessState, error) {
		db, err := sqlreader.Open(b.Context(), source, o)
		must(b, err)
		table, err := db.Reader(b.Context(), "", "orders")
		must(b, err)
		c, err := compare.New(compare.Ports{Source: table, Copy: unread{Reader: table}, Now: time.Now}, compare.Options{})
		must(b, err)
		c.Readers = max(1, o.Connections)
		err = errors.Join(c.Advance(b.Context()), c.Advance(b.Context()), db.Close())
		if s := c.State(); s.Phase != compare.Summing || s.Scan.Rows < 1e6 {
			b.Fatalf("%+v", s)
		}
		return nil, err
	}
}

func psql(b *testing.B, db string, statements ...string) string {
	args := []string{"--dbname=" + db, "--tuples-only", "--no-align"}
	for _, statement := range statements {
		args = append(args, "--command="+statement)
	}
	out, err := testenv.Psql(b, args...).CombinedOutput()
	if err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// plant returns the URLs of two databases, whose tables differ in one column of evenly spread rows.
func plant(b *testing.B, rows, wrong int) (source, copied string) {
	server := testenv.Postgres(b)
	source, copied = strings.Replace(server, "/postgres?", "/bench_source?", 1),
		strings.Replace(server, "/postgres?", "/bench_copy?", 1)
	psql(b, server, "DROP DATABASE IF EXISTS bench_source", "DROP DATABASE IF EXISTS bench_copy",
		"CREATE DATABASE bench_source")
	psql(b, source, fmt.Sprintf(ordersSQL, rows), "VACUUM FREEZE ANALYZE")
	psql(b, server, "CREATE DATABASE bench_copy TEMPLATE bench_source STRATEGY file_copy")
	psql(b, copied, fmt.Sprintf("UPDATE orders SET total = total + 0.01 WHERE id %% %d = 0", rows/wrong),
		"VACUUM FREEZE ANALYZE", "CHECKPOINT")
	return source, copied
}

// findWrong runs a program that should print so many lines, and may exit 1 for that.
func findWrong(b *testing.B, lines int, program string, args ...string) (*os.ProcessState, error) {
	var printed lineCounter
	var notes strings.Builder
	command := exec.CommandContext(b.Context(), program, args...)
	command.Stdout, command.Stderr = &printed, &notes
	if err := command.Run(); command.ProcessState.ExitCode()&^1 != 0 || int(printed) != lines {
		return nil, errors.Join(err, fmt.Errorf("%d lines, want %d\n%s", printed, lines, &notes))
	}
	return command.ProcessState, nil
}

type lineCounter int

func (n *lineCounter) Write(data []byte) (int, error) {
	*n += lineCounter(strings.Count(string(data), "\n"))
	return len(data), nil
}

func measure(b *testing.B, run func() (*os.ProcessState, error)) {
	pid, _, _ := strings.Cut(psql(b, testenv.Postgres(b), "SELECT pg_read_file('postmaster.pid')"), "\n")
	before := serverCPU(b, pid)
	var peak, cpu float64
	for b.Loop() {
		process, err := run()
		if err != nil {
			b.Fatal(err)
		} else if process != nil {
			peak, cpu = max(peak, float64(process.SysUsage().(*syscall.Rusage).Maxrss)/1e3),
				cpu+(process.UserTime()+process.SystemTime()).Seconds()
		}
	}
	b.ReportMetric((serverCPU(b, pid)-before)/float64(b.N), "server-cpu-s/op")
	if peak > 0 {
		b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
		b.ReportMetric(peak, "peak-MB")
	}
}

// serverCPU returns the seconds that the server's sessions have used. Linux adds a session's to the
// server's count once it has ended.
func serverCPU(b *testing.B, pid string) float64 {
	const othersSQL = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> " +
		"pg_backend_pid()"
	for end := time.Now().Add(time.Minute); psql(b, testenv.Postgres(b), othersSQL) != "0"; {
		if time.Now().After(end) {
			b.Fatal("a session does not end")
		}
	}
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		b.Fatal(err)
	}
	const childrenUser, childrenSystem, ticksPerSecond = 15, 16, 100
	fields := strings.Fields(string(stat))
	user, _ := strconv.ParseFloat(fields[childrenUser], 64)
	system, _ := strconv.ParseFloat(fields[childrenSystem], 64)
	return (user + system) / ticksPerSecond
}
