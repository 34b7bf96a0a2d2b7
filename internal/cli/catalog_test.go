package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// startCatalog starts an emulator whose default stream is a MySQL one with these tables.
func startCatalog(t *testing.T, tables ...emulator.Table) *emulator.Emulator {
	t.Helper()
	e, err := emulator.Start(emulator.Config{Streams: []emulator.Stream{
		{ID: "shop", Database: emulator.MySQL, Tables: tables},
		{ID: "log", Database: emulator.MySQL, Tables: tables, Destination: emulator.AppendOnly},
		{ID: "crm", Database: emulator.Salesforce, Tables: []emulator.Table{{Name: "Account"}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	t.Setenv(datastreamEmulatorVariable, e.Addr())
	t.Setenv(defaultStreamVariable, e.StreamName("shop"))
	t.Setenv(discoverVariable, "")
	return e
}

func describedTable(name string) emulator.Table {
	return emulator.Table{Schema: "db", Name: name, Catalog: []emulator.Column{
		{Name: "code", Type: "VARCHAR", Key: true}, {Name: "sha", Type: "VARBINARY"}, {Name: "seen", Type: "DATETIME"},
	}}
}

func describedTables(n int) (tables []emulator.Table) {
	for i := range n {
		tables = append(tables, describedTable(fmt.Sprintf("t%02d", i)))
	}
	return tables
}

func wantDiscoveries(t *testing.T, e *emulator.Emulator, want int) {
	t.Helper()
	if got := e.Count(emulator.DiscoverConnectionProfile); got != want {
		t.Errorf("%d discoveries, want %d", got, want)
	}
}

func TestPlanCheckJudgesEachRequestAndAsksAboutATableOnce(t *testing.T) {
	e := startCatalog(t, describedTable("items"))
	const messages = `{"table": "db.items", "where": "CODE = 007"} {"table": "DB.Items", "where": "sha = 'x'"}
		{"table": "db.items", "where": "cod = 1"} {"table": "db.items", "where": "code = 'a\\b'"}
			{"table": "db.absent", "where": "a = 1"}
		{"stream": "crm", "table": "Account", "where": "a = 1"} {"stream": "absent", "table": "db.items", "full": true}
		{"stream": "log", "table": "db.items", "full": true}`
	t.Setenv(defaultLocationVariable, emulator.DefaultLocation)
	out, errs := runCheck(t, exitMisuse, messages, "plan", "--check", "--messages=-", "--json", "--project",
		emulator.DefaultProject)
	var result struct{ Requests []planned }
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range result.Requests {
		got = append(got, fmt.Sprintf("%v%s%v", r.Filters, r.Reason, r.Warnings))
	}
	const want = "[code = '007'][] [sha = 'x'][BINARY_COLUMN] []COLUMN_NOT_FOUND[] []INVALID_FILTER[] " +
		"[]TABLE_NOT_FOUND[] " +
		"[]SOURCE_NOT_SQL[] []STREAM_NOT_FOUND[] [][APPEND_ONLY]"
	if got := strings.Join(got, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	wantPrinted(t, errs, "would reject 5 of 8 requests", "select them by another column")
	wantDiscoveries(t, e, 1)
}

func TestPlanCheckWithoutColumnsPassesOnlyIfDiscoveryIsOff(t *testing.T) {
	e := startCatalog(t, describedTable("items"))
	e.Inject(emulator.Fault{Method: emulator.DiscoverConnectionProfile, Code: codes.PermissionDenied})
	args := []string{"plan", "--check", "--table", "db.items", "--where", "code = 7"}
	out, errs := runCheck(t, exitServiceError, "", args...)
	wantPrinted(t, out+errs, "code = 7\n", "COLUMNS_UNKNOWN", "needs datastream.connectionProfiles.discover")
	t.Setenv(discoverVariable, "false")
	out, errs = runCheck(t, exitDone, "", args...)
	wantPrinted(t, out+errs, "code = 7\n", "COLUMNS_UNKNOWN")
	wantDiscoveries(t, e, 1)
}

func TestTablesBoundsDiscovery(t *testing.T) {
	e := startCatalog(t, describedTables(1005)...) // More than a page.
	out, errs := runCheck(t, exitDone, "", "tables", "--discover=2")
	wantPrinted(t, strings.Join(strings.Fields(out), " "), "db.t01 code seen - db.t02 ? ? -")
	wantPrinted(t, errs, "columns of 1,003 tables were left out", "raise --discover", "\n1,005 tables\n")
	wantDiscoveries(t, e, 2)
}

func TestTablesGoesOnPastATableWithoutColumnsButNotPastAnOutage(t *testing.T) {
	e := startCatalog(t, describedTables(6)...)
	e.Inject(emulator.Fault{Method: emulator.DiscoverConnectionProfile, Code: codes.Unavailable, Times: 1})
	out, errs := runCheck(t, exitDone, "", "tables", "t00", "t01")
	wantPrinted(t, strings.Join(strings.Fields(out), " "), "db.t00 ? ? - db.t01 code seen -")
	wantPrinted(t, errs, "columns of db.t00: UNAVAILABLE")

	e.Inject(emulator.Fault{Method: emulator.DiscoverConnectionProfile, Code: codes.Unavailable})
	_, errs = runCheck(t, exitDone, "", "tables")
	wantPrinted(t, errs, "3 more tables were left out", "\n6 tables\n")
	wantDiscoveries(t, e, 2+maxFailuresInARow)
}

func TestTablesKeepsNamesAsText(t *testing.T) {
	startCatalog(t, describedTable("a(\x1b[31m\n"), describedTable("ab"))
	out, _ := runCheck(t, exitDone, "", "tables", "A(*")
	wantPrinted(t, out, `db.a(\x1b[31m\n `)
	if strings.Count(out, "\n") != 2 {
		t.Errorf("got %q", out)
	}
	runCheck(t, exitNotDone, "", "tables", "a.")
}

func TestTheCatalogRefusesAHalfLocalEnvironment(t *testing.T) {
	t.Setenv(localStoreVariable, "store.db")
	t.Setenv(datastreamEmulatorVariable, "")
	// If the guard failed, the client would stop at this missing file, and look for no other credentials.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", t.TempDir()+"/absent.json")
	_, err := quietProgram(io.Discard).openCatalog(t.Context())
	wantPrinted(t, fmt.Sprint(err), "would ask the real Datastream")
}

func TestAWarningSaysWhatToDo(t *testing.T) {
	for warning, advice := range map[events.Warning]string{events.WarningColumnsUnknown: "backfiller doctor",
		events.WarningBinaryColumn: "another column"} {
		wantPrinted(t, describe.Why(events.Request{Warnings: []events.Warning{warning}}), string(warning), advice)
	}
}
