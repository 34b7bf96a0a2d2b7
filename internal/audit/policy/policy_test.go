package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/backfiller/backfiller/internal/audit/policy"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/test/schematest"
)

const full = `maxBytesPerDay: 2TiB
keepResults: 30d
streams:
  - stream: projects/acme/locations/us-central1/streams/shop
    sourceUrlEnv: SHOP_URL
    readers: 2
    maxRowsPerSecond: 50000
    hours: "22:00-06:00"
    timeZone: Europe/Berlin
    settle: 1h
    tables:
      - match: public.tmp_*
        skip: Scratch tables
      - match: public.order*
        every: 7d
        recent: {columns: [updated_at, modified_at], last: 2d, every: 1d}
        repair: true
        maxRepairPercent: 0.5
      - {match: public.log, every: 1d, keyColumns: [at, seq], destinationTable: acme.shop.log}
      - match: "*"
        every: 12h
        skipColumns: [search_vector]
`

func read(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Read(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func describe(p *policy.Policy) string {
	s := p.Streams[0]
	var text strings.Builder
	fmt.Fprintln(&text, p.MaxBytesPerDay>>30, p.KeepResults, s.SourceURLEnv, s.Readers, s.MaxRowsPerSecond, s.Hours)
	for _, r := range s.Rules {
		fmt.Fprintln(&text, r.Match, r.Skip, r.Every, r.Recent, r.Repair, r.MaxRepairPercent, r.SkipColumns, r.KeyColumns)
	}
	return text.String()
}

func fitsSchema(t *testing.T, text string) bool {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	return err == nil && schematest.Policy(data) == nil
}

func TestAPolicyAsPeopleSaveAndTypeItReadsTheSame(t *testing.T) {
	const want = `2048 720h0m0s SHOP_URL 2 50000 22:00-06:00 Europe/Berlin
public.tmp_* Scratch tables 0s <nil> false 1 [] []
public.order*  168h0m0s &{[updated_at modified_at] 48h0m0s 24h0m0s} true 0.5 [] []
public.log  24h0m0s <nil> false 1 [] [at seq]
*  12h0m0s <nil> false 1 [search_vector] []
`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(full)
	if err != nil || !fitsSchema(t, full) {
		t.Fatalf("the schema refuses it, or %v", err)
	}
	typed := strings.NewReplacer("2TiB", "2 tib", "50000", "50,000", `"22:00-06:00"`, "22 – 6", "7d", "7D", "true", "yes",
		"0.5", "0.5%", "[updated_at, modified_at]", `"updated_at, modified_at"`)
	for name, text := range map[string]string{
		"clean": full, "Windows": "\uFEFF" + strings.ReplaceAll(full, "\n", "\r\n"), "UTF-16": utf16,
		"marked": "# Nightly\n---\n\n" + full + "---\n", "typed": typed.Replace(full),
	} {
		if got := describe(read(t, text)); got != want {
			t.Errorf("%s gives\n%s", name, got)
		}
	}
}

func TestTheDefaultsAreSafe(t *testing.T) {
	const least = "streams: [{stream: projects/p/locations/l/streams/s, tables: [{match: a, every: 1d}]}]"
	if got := describe(read(t, least)); got != "256 9600h0m0s  1 50000 \na  24h0m0s <nil> false 1 [] []\n" ||
		!fitsSchema(t, least) {
		t.Errorf("got %s", got)
	}
}

func TestAMistakeGetsItsLineAndItsCause(t *testing.T) {
	for _, c := range []struct {
		old, written, want string
		// beyondSchema is true for what a JSON Schema cannot say.
		beyondSchema bool
	}{
		{"readers", "reader", `line 6: a stream has no field "reader". Did you mean readers?`, false},
		{"skipColumns", "skip_columns", "line 22: a rule has no field \"skip_columns\". Did you mean skipColumns?", false},
		{"every: 12h", "every: 12", "line 21: every: write a number and its unit", false},
		{"        every: 12h\n", "", "line 20: a rule needs every", false},
		{`"*"`, "*", "line 20: a pattern that begins with * needs quotes", false},
		{"SHOP_URL", "postgres://u:hunter2@db/shop", "line 5: sourceUrlEnv", false},
		{"projects/acme/locations/us-central1/streams/", "", "line 4: stream: write its full name", false},
		{"readers: 2", "readers: 0", "line 6: readers: write a whole number from 1 to 64", false},
		{"last: 2d, ", "", "line 16: recent takes last and every together", false},
		{"repair: true", "repair: maybe", "line 17: repair must be true or false", false},
		{"Scratch tables", "Scratch tables\n        every: 1d", "line 12: a rule with skip takes only match", false},
		{"    readers", "\treaders", "indented with spaces", false},
		{"2TiB", "1,5TiB", "line 1: maxBytesPerDay: write a size", true},
		{"22:00-06:00", "10pm-6am", "line 8: hours: write two times of a 24-hour clock", true},
		{"Europe/Berlin", "CEST", "line 9: timeZone", true},
		{"readers: 2", "readers: 2\n    readers: 3", "line 7: readers is given twice", true},
		{"public.log,", "public.log*,", "line 19: destinationTable names the copy of one table", true},
	} {
		text := strings.Replace(full, c.old, c.written, 1)
		_, err := policy.Read(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want only %q", c.written, err, c.want)
		}
		if !c.beyondSchema && fitsSchema(t, text) {
			t.Errorf("the schema allows %q", c.written)
		}
	}
}

func TestARuleThatAnEarlierOneShadowsIsUnused(t *testing.T) {
	s := read(t, full).Streams[0]
	unused := s.Unused([]datastream.Target{{Table: "public.tmp_orders"}, {Table: "public.log"}, {Table: "other.x"}})
	if len(unused) != 1 || unused[0].Line != 14 {
		t.Errorf("got %+v", unused)
	}
}

func TestHoursFollowTheClockOnTheWall(t *testing.T) {
	hours := read(t, full).Streams[0].Hours
	for at, want := range map[string]bool{
		"2026-03-28T20:59:59Z": false, "2026-03-28T21:00:00Z": true, "2026-03-29T03:59:59Z": true,
		"2026-03-29T04:00:00Z": false,
		"2026-10-24T20:00:00Z": true, "2026-10-25T04:59:59Z": true, "2026-10-25T05:00:00Z": false,
	} {
		moment, err := time.Parse(time.RFC3339, at)
		if err != nil || hours.Contain(moment) != want {
			t.Errorf("%s: want %t (%v)", at, want, err)
		}
	}
}
