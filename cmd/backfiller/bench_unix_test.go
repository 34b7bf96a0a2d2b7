//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// The rows are as wide as DVT's own, and no two keys are neighbours, so none fold into a range.
const (
	reportHeader = "validation_name,validation_type,aggregation_type,source_table_name,source_column_name," +
		"source_agg_value," +
		"target_table_name,target_column_name,target_agg_value,group_by_columns,primary_keys,num_random_rows,difference," +
		"pct_difference,pct_threshold,validation_status,run_id,labels,start_time,end_time\n"
	reportRow = `hash__all,Row,,public.orders,hash__all,%064[1]x,acme.lake.orders,hash__all,%064[1]d,KEY,,,,0.0,fail,` +
		"00000000-0000-4000-8000-000000000000,[],2026-03-04 05:06:07.000008+00:00,2026-03-04 05:06:07.000009+00:00\n"
)

// BenchmarkPlanMillionRows runs backfiller plan in a process of its own, on a DVT report in which a
// million rows failed. peak-MB is that process's largest resident size.
func BenchmarkPlanMillionRows(b *testing.B) {
	for _, key := range [][2]string{
		{"one-column", `"{""id"": ""%[1]d""}",{id}`},
		{"two-columns", `"{""tenant"": ""t%[2]d"", ""id"": ""%[1]d""}","{tenant, id}"`},
	} {
		b.Run(key[0], func(b *testing.B) {
			report := writeReport(b, strings.Replace(reportRow, "KEY", key[1], 1))
			var peak, cpu float64
			for b.Loop() {
				var notes strings.Builder
				plan := exec.CommandContext(b.Context(), "backfiller", "plan", "--dvt", report)
				plan.Stderr = &notes
				if err := plan.Run(); err != nil || !strings.Contains(notes.String(), "1,000,000 keys") {
					b.Fatalf("%v\n%s", err, &notes)
				}
				peak = max(peak, residentMB(plan.ProcessState))
				cpu += (plan.ProcessState.UserTime() + plan.ProcessState.SystemTime()).Seconds()
			}
			b.ReportMetric(peak, "peak-MB")
			b.ReportMetric(cpu/float64(b.N), "cpu-s/op")
		})
	}
}

func residentMB(process *os.ProcessState) float64 {
	size := float64(process.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" { // The others count in KiB.
		size *= 1024
	}
	return size / 1e6
}

func writeReport(b *testing.B, row string) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "report.csv"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	w := bufio.NewWriter(file)
	_, _ = w.WriteString(reportHeader) // Flush reports any failure.
	for i := range 1_000_000 {
		_, _ = fmt.Fprintf(w, row, 7*i, i%100)
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}
