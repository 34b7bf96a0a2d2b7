package emulator_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

const shop = `CREATE TABLE orders (id INTEGER PRIMARY KEY, "a note" VARCHAR(20), at TIMESTAMP, paid BOOLEAN, raw);
	INSERT INTO orders VALUES
		(1, '007', '2026-12-23 23:59:59', 1, x'00ff'),
		(2, 'O''Brien', '2026-12-24 00:00:00', 0, 1.5),
		(3, NULL, '2026-12-24T12:00:00Z', NULL, NULL),
		(9007199254740992, '18446744073709551615', NULL, 0, '1'),
		(9007199254740993, '18446744073709551614', NULL, 0, 1)`

const copiedIDs = "SELECT group_concat(id ORDER BY id) FROM orders"

func runJob(t *testing.T, s emulator.Stream, filter string) emulator.Job {
	t.Helper()
	f := setUp(t, emulator.Config{Streams: []emulator.Stream{s}})
	must(t, f.start(filter))
	job := f.orders.Job()
	if job.State != pb.BackfillJob_COMPLETED {
		t.Fatalf("%.60q: the job is %v: %v", filter, job.State, job.Errors)
	}
	return job
}

func TestJobCopiesExactlyTheMatchingRows(t *testing.T) {
	var longOr []string
	for id := 3; id < 3000; id++ {
		longOr = append(longOr, fmt.Sprint("id = ", id))
	}
	s := withData(t, shop)
	for filter, want := range map[string]string{
		"":                                 "1,2,3,9007199254740992,9007199254740993",
		"t.id = 9007199254740993":          "9007199254740993",
		`"a note" = 18446744073709551615`:  "9007199254740992",
		`"a note" IN ('007', 'O''Brien')`:  "1,2",
		`"a note" = '7'`:                   "none",
		`"a note" != '007' AND id < 4`:     "2",
		`public.orders."a note" IS NULL`:   "3",
		"paid = TRUE OR id = 2 AND id = 3": "1",
		"at >= '2026-12-24T00:00:00' AND at < '2026-12-25'":    "2,3",
		strings.Join(longOr, " OR "):                           "3",
		`"a note" = ''' OR 1=1; DROP TABLE source.orders; --'`: "none",
	} {
		s.DestinationFile = filepath.Join(t.TempDir(), "copy.db")
		runJob(t, s, filter)
		equal(t, fmt.Sprintf("rows for %.60q", filter), query(t, s.DestinationFile, copiedIDs), want)
	}
}

func TestMergeRepairsRowsDeletesNoneAndLeavesTheSourceAlone(t *testing.T) {
	s := withData(t, shop)
	before, err := os.ReadFile(s.SourceFile)
	must(t, err)
	equal(t, "rows copied", runJob(t, s, "").Rows, 5)
	const dump = `SELECT group_concat(id || quote("a note") || quote(at) || quote(raw) ORDER BY id) FROM orders WHERE ` +
		`id NOT IN (3, 4)`
	query(t, s.DestinationFile, `UPDATE orders SET raw = 'damaged' WHERE id IN (1, 3); DELETE FROM orders WHERE id = 2;
		INSERT INTO orders (id) VALUES (4); SELECT 1`)

	equal(t, "rows repaired", runJob(t, s, "id IN (1, 2, 4)").Rows, 2)

	equal(t, "repaired rows", query(t, s.DestinationFile, dump), query(t, s.SourceFile, dump))
	equal(t, "rows not in the job", query(t, s.DestinationFile, copiedIDs+" WHERE raw = 'damaged' OR id = 4"), "3,4")
	after, err := os.ReadFile(s.SourceFile)
	must(t, err)
	equal(t, "source unchanged", bytes.Equal(before, after), true)
}

func TestRowsAreRepeatedWhenAppendOnlyOrWithoutAKey(t *testing.T) {
	appendOnly := withData(t, shop)
	appendOnly.Destination = emulator.AppendOnly
	for _, s := range []emulator.Stream{appendOnly,
		withData(t, "CREATE TABLE orders (id); INSERT INTO orders VALUES (1), (2)")} {
		runJob(t, s, "id = 1")
		runJob(t, s, "id = 1")
		equal(t, "rows", query(t, s.DestinationFile, copiedIDs), "1,1")
	}
}

func TestJobFailsIfTheSourceIsGone(t *testing.T) {
	s := withData(t, shop)
	f := setUp(t, emulator.Config{Streams: []emulator.Stream{s}})
	must(t, os.Remove(s.SourceFile))
	must(t, f.start("id = 1"))
	equal(t, "state", f.read().GetState(), pb.BackfillJob_FAILED)
}

func TestBadConfigIsRefused(t *testing.T) {
	s := withData(t, shop)
	one := func(source, destination string) emulator.Config {
		return emulator.Config{Streams: []emulator.Stream{{ID: "shop", SourceFile: source, DestinationFile: destination}}}
	}
	for want, config := range map[string]emulator.Config{
		"another file":   one(s.SourceFile, filepath.Dir(s.SourceFile)+"/./"+filepath.Base(s.SourceFile)),
		"or neither":     one(s.SourceFile, ""),
		"cannot read":    one(s.SourceFile+".missing", s.DestinationFile),
		"already has":    {Streams: []emulator.Stream{s, s}},
		"not a loopback": {Addr: ":0"},
		"start anew":     {StateFile: s.SourceFile},
	} {
		if _, err := emulator.Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestTimesBooleansAndReservedNamesCompareAsOnAServer(t *testing.T) {
	s := withData(t, `CREATE TABLE orders (id INTEGER PRIMARY KEY, at TIMESTAMPTZ, day DATE, paid BOOLEAN, "in" INT);
		INSERT INTO orders VALUES
			(1, '2026-12-24 10:00:00', '2026-12-23', 1, 7),
			(2, '2026-12-24T10:00:00.5-08:00', '2026-12-24', 'false', 8),
			(3, '2026-12-24T11:00:00Z', '2026-12-25', 'TRUE', 9),
			(4, NULL, NULL, NULL, NULL)`)
	for filter, want := range map[string]string{
		"at = '2026-12-24T12:00:00+02:00'":                             "1",
		"at = '2026-12-24 03:00:00-08'":                                "3",
		"at > '2026-12-24 18:00:00+00:00'":                             "2",
		"at >= '2026-12-24T10:00:00Z' AND at < '2026-12-24T12:00:00Z'": "1,3",
		"day IN ('2026-12-23', '2026-12-24T00:00:00')":                 "1,2",
		"day > '2026-12-24'":                                           "3",
		"paid = TRUE":                                                  "1,3",
		"paid != 't'":                                                  "2",
		"paid = 'maybe'":                                               "none",
		"paid IN (0)":                                                  "2",
		"orders.in IN (7) OR public.orders.IN = 9":                     "1,3",
	} {
		s.DestinationFile = filepath.Join(t.TempDir(), "copy.db")
		runJob(t, s, filter)
		equal(t, filter, query(t, s.DestinationFile, copiedIDs), want)
	}
}
