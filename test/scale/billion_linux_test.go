package scale

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	api "google.golang.org/api/bigquery/v2"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/compare/bqreader"
	"github.com/backfiller/backfiller/internal/compare/sketch"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
)

// generated is a table of an id and a version, of which some rows are in flight and ten are wrong. The copy has
// none of the changes in flight when it is summed, which is the worst case, and all of them afterwards.
type generated struct{ rows, inFlight int64 }

func (g generated) isWrong(id int64) bool { return id%(g.rows/10) == 7 }

func (g generated) isInFlight(id int64) bool { return g.inFlight > 0 && id%(g.rows/g.inFlight) == 1 }

const seed = 7

// BenchmarkGenerated runs the real comparison and the real client of BigQuery. BigQuery is another process, which
// answers as the real one should. So the memory is the comparison's own.
func BenchmarkGenerated(b *testing.B) {
	for name, g := range map[string]generated{"ten-million": {1e7, 0}, "billion": {1e9, 500_000}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				g.compare(b)
			}
		})
	}
}

func (g generated) compare(b *testing.B) {
	address := g.startBigQuery(b)
	copied, err := bqreader.Open(b.Context(), gcp.NewBigQuery(b.Context(), address),
		[]destination.TableID{{Project: "p", Dataset: "d", Table: "t"}}, bqreader.Options{MaxBytes: 1 << 40})
	must(b, err)
	c, err := compare.New(compare.Ports{Source: generatedSource{generated: g}, Copy: copied, Now: time.Now},
		compare.Options{Seed: seed, Rules: compare.Rules{Settle: new(time.Duration)}})
	must(b, err)
	defer c.Close()
	debug.FreeOSMemory()
	peak := watchFootprint(b)
	wrong := finish(b, c)
	b.ReportMetric(float64(peak.Load())/(1<<20), "peak-MiB")
	for row := range c.Wrong() {
		if id, _ := strconv.ParseInt(row.Key[0].String(), 10, 64); !g.isWrong(id) {
			b.Errorf("row %d is not wrong", id)
		}
	}
	if len(wrong) != 10 {
		b.Errorf("found %d wrong rows", len(wrong))
	}
	answer, err := http.Get("http://" + address + "/sent")
	must(b, err)
	defer answer.Body.Close()
	var sent float64
	must(b, json.NewDecoder(answer.Body).Decode(&sent))
	b.ReportMetric(sent/1e6, "MB-from-BigQuery")
	b.ReportMetric(float64(copied.Queries()), "queries")
}

// watchFootprint follows the resident memory and the temporary files together.
func watchFootprint(b *testing.B) *atomic.Int64 {
	var peak atomic.Int64
	go func() {
		for ticks := time.Tick(20 * time.Millisecond); b.Context().Err() == nil; <-ticks {
			var size, pages int64
			statm, _ := os.ReadFile("/proc/self/statm")
			_, _ = fmt.Sscan(string(statm), &size, &pages)
			total := pages * int64(os.Getpagesize())
			files, _ := filepath.Glob("/proc/self/fd/*")
			for _, file := range files {
				target, _ := os.Readlink(file)
				if info, err := os.Stat(file); err == nil && strings.HasSuffix(target, "(deleted)") {
					total += info.Size()
				}
			}
			peak.Store(max(peak.Load(), total))
		}
	}()
	return &peak
}

type generatedSource struct {
	compare.Source
	generated
}

func (s generatedSource) Table() compare.Table {
	integer := schema.PostgreSQL.TypeOf("bigint")
	return compare.Table{
		Dialect: schema.PostgreSQL, Name: "t", Key: []string{"id"}, Rows: s.rows,
		Columns: []compare.Column{{Name: "id", Type: integer}, {Name: "version", Type: integer}},
	}
}

func (s generatedSource) Read(_ context.Context, q compare.Query, emit func(compare.Row) error) (err error) {
	row := compare.Row{Values: [][]byte{nil, []byte("2")}}
	if q.Keys != nil {
		for key, badKey := range q.Keys.All {
			row.Values[0] = []byte(key[0].String())
			err = cmp.Or(err, badKey, emit(row))
		}
		return err
	}
	for id := int64(0); id < s.rows && err == nil; id++ {
		row.Values[0] = strconv.AppendInt(row.Values[0][:0], id, 10)
		err = emit(row)
		if id%50_000 == 0 && err == nil {
			err = q.Reached(compare.Cursor{Values: row.Values[:1]})
		}
	}
	return err
}

const asBigQuery = "RUN_AS_BIGQUERY"

func (g generated) startBigQuery(b *testing.B) (address string) {
	cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkGenerated$")
	cmd.Env = []string{fmt.Sprint(asBigQuery, "=", g.rows, " ", g.inFlight)}
	output, err := cmd.StdoutPipe()
	must(b, err)
	_, err = cmd.StdinPipe() // It ends when this closes.
	must(b, err)
	must(b, cmd.Start())
	b.Cleanup(func() { _ = cmd.Wait() })
	address, err = bufio.NewReader(output).ReadString('\n')
	must(b, err)
	return strings.TrimSpace(address)
}

func init() {
	var g generated
	if _, err := fmt.Sscan(os.Getenv(asBigQuery), &g.rows, &g.inFlight); err == nil {
		fmt.Println(httptest.NewServer(g.bigQuery()).Listener.Addr())
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
}

// bigQuery sums the copy while the source is being read, since it knows the shape that will be asked for.
func (g generated) bigQuery() http.Handler {
	var sums, result []string
	var sent atomic.Int64
	summed := make(chan struct{})
	go func() {
		sums = g.sums()
		close(summed)
	}()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /sent", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, sent.Load()) })
	routes.HandleFunc("GET /bigquery/v2/projects/p/datasets/d/tables/t", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"schema": {"fields": [{"name": "id", "type": "INTEGER"}, {"name": "version", "type": "INTEGER"},
			{"name": "datastream_metadata", "type": "RECORD", "fields": [{"name": "source_timestamp"}]}]}}`)
	})
	routes.HandleFunc("POST /bigquery/v2/projects/p/jobs", func(w http.ResponseWriter, r *http.Request) {
		var job api.Job
		_ = json.NewDecoder(r.Body).Decode(&job)
		<-summed
		result = sums
		if q := job.Configuration.Query; !regexp.MustCompile("^SELECT STRING_AGG").MatchString(q.Query) {
			result = g.suspects(len(q.QueryParameters) > 0)
		}
		fmt.Fprint(w, "{}")
	})
	routes.HandleFunc("GET /bigquery/v2/projects/p/jobs/{job}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": {"state": "DONE"}}`)
	})
	routes.HandleFunc("GET /bigquery/v2/projects/p/queries/{job}", func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.Atoi(r.FormValue("startIndex"))
		most, _ := strconv.Atoi(r.FormValue("maxResults"))
		rows := strings.Join(result[start:min(start+most, len(result))], ",")
		n, _ := fmt.Fprintf(w, `{"jobComplete":true,"totalRows":"%d","rows":[%s]}`, len(result), rows)
		sent.Add(int64(n))
	})
	return routes
}

// suspects gives no row to a query that names no keys, which would be one for the whole table.
func (g generated) suspects(namesKeys bool) (rows []string) {
	for id := int64(0); id < g.rows && namesKeys; id++ {
		if g.isWrong(id) {
			rows = append(rows, fmt.Sprintf(`{"f":[{"v":"%d"},{"v":"1"},{"v":"1798000000000"}]}`, id))
		} else if g.isInFlight(id) {
			rows = append(rows, fmt.Sprintf(`{"f":[{"v":"%d"},{"v":"2"},{"v":"1798000000000"}]}`, id))
		}
	}
	return rows
}

func (g generated) sums() (rows []string) {
	all := sketch.New(sketch.Shape{Bits: sketch.BitsFor(min(g.rows/32, 1e6)), SampleBits: sketch.SampleBitsFor(g.rows)})
	var batch sketch.Batch
	prefix := strconv.Itoa(seed) + ";"
	text := []byte(prefix)
	for id := range g.rows {
		text = strconv.AppendInt(text[:len(prefix)], id, 10)
		text = append(strconv.AppendInt(append(text, ':'), int64(len(text)-len(prefix)), 10), ';')
		keyEnd, version := len(text), "2:1;"
		if g.isWrong(id) || g.isInFlight(id) {
			version = "1:1;"
		}
		text = append(text, version...)
		batch.Add(text[len(prefix):keyEnd], sketch.Hash(text))
		if id%50_000 == 0 || id == g.rows-1 {
			all.Add(&batch, 1)
		}
	}
	blocks := make([][]string, 1<<(sketch.MaxBits-8))
	for c := range all.Cells() {
		words := slices.Concat(c.Words, make([]uint64, 7-len(c.Words)))
		blocks[c.Position>>8] = append(blocks[c.Position>>8],
			fmt.Sprintf("%x %x %s", c.Part, c.Position, strings.Trim(fmt.Sprintf("%x", words), "[]")))
	}
	for _, block := range blocks {
		if block != nil {
			rows = append(rows, `{"f":[{"v":"`+strings.Join(block, ",")+`"}]}`)
		}
	}
	return rows
}
