package importer

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

const benchRows = 1_000_000

// The rows are as wide as DVT's own, with SHA-256 hashes.
const (
	benchCSVHeader = "validation_name,validation_type,aggregation_type,source_table_name,source_column_name," +
		"source_agg_value," +
		"target_table_name,target_column_name,target_agg_value,group_by_columns,primary_keys,num_random_rows,difference," +
		"pct_difference,pct_threshold,validation_status,run_id,labels,start_time,end_time\n"
	benchCSVRow = `hash__all,Row,,shop.items,hash__all,%064[1]x,acme.lake.shop_items,hash__all,%064[1]d,` +
		`"{""shop"": ""s%[2]d"", ""id"": ""%[1]d""}","{shop, id}",,,,0.0,fail,00000000-0000-4000-8000-000000000000,[],` +
		"2026-01-02 03:04:05.000006+00:00,2026-01-02 03:04:05.000007+00:00\n"
	benchJSONRow = `"%[1]d":{"validation_name":"hash__all","validation_type":"Row","aggregation_type":null,` +
		`"source_table_name":"shop.items","source_column_name":"hash__all","source_agg_value":"%064[1]x",` +
		`"target_table_name":"acme.lake.shop_items","target_column_name":"hash__all","target_agg_value":"%064[1]d",` +
		`"group_by_columns":"{\"shop\": \"s%[2]d\", \"id\": \"%[1]d\"}","primary_keys":"{shop, id}","num_random_rows":null,` +
		`"difference":null,"pct_difference":null,"pct_threshold":0.0,"validation_status":"fail",` +
		`"run_id":"00000000-0000-4000-8000-000000000000","labels":[],"start_time":1767323045000,"end_time":1767323045001}`
)

// BenchmarkMillionRows reads a million failed rows from a file. Its peak-MB is all the memory
// that the process has ever had from the system, so run one case at a time.
func BenchmarkMillionRows(b *testing.B) {
	for _, bench := range []struct {
		name                      string
		read                      func(io.Reader, Options) (Report, error)
		start, row, between, stop string
		columns                   []string
	}{
		{name: "dvt-csv", read: DVT, start: benchCSVHeader, row: benchCSVRow},
		{name: "dvt-json", read: DVT, start: "{", row: benchJSONRow, between: ",", stop: "}"},
		{name: "keys-csv", read: Keys, start: "shop,id\n", row: "s%[2]d,%[1]d\n"},
		{name: "reladiff", read: Reladiff, row: `["-", ["s%[2]d", "%[1]d"]]` + "\n", columns: []string{"shop", "id"}},
	} {
		b.Run(bench.name, func(b *testing.B) {
			file := writeRows(b, bench.start, bench.row, bench.between, bench.stop)
			for b.Loop() {
				report, err := bench.read(io.NewSectionReader(file, 0, 1<<40), Options{KeyColumns: bench.columns})
				if err != nil {
					b.Fatal(err)
				}
				if got := len(report.Tables[0].Keys.Values); got != benchRows {
					b.Fatalf("read %d keys, want %d", got, benchRows)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
		})
	}
}

func writeRows(b *testing.B, start, row, between, stop string) *os.File {
	b.Helper()
	file, err := os.Create(filepath.Join(b.TempDir(), "rows"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = file.Close() })
	w := bufio.NewWriter(file)
	for i := range benchRows {
		_, _ = fmt.Fprintf(w, start+row, i, i%100) // Flush reports any failure
		start = between
	}
	_, _ = w.WriteString(stop)
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return file
}
