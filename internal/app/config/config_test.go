package config

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
)

func load(environ ...string) (Config, error) {
	return Load(append([]string{"BACKFILLER_EVENTS_TOPIC=events"}, environ...))
}

func allVariables() []variable {
	var c Config
	return slices.Concat(c.readerVariables(), c.workerVariables())
}

func TestOnlyTheTopicIsRequired(t *testing.T) {
	t.Setenv("BACKFILLER_LEASE", "1s") // The process's own environment must not leak in.
	want := Config{EventsTopic: "events", Database: "(default)", Settings: backfill.Settings{
		MaxRunning: backfill.Caps{Default: 4}, MaxFilterBytes: 32768, MaxAttempts: 3, RetryDelay: 30 * time.Second,
		DedupeWindow: 5 * time.Minute, Cooldown: 15 * time.Minute, MaxWait: 7 * day, Retention: 30 * day,
		Lease: time.Minute, Watch: 50 * time.Second, Poll: 2 * time.Second, APIBudget: 600, APIQuota: 1200, Discover: true,
		VerifyWait: time.Hour, VerifyMaxBytes: 100 << 30,
	}}
	if got, err := load("BACKFILLER_POLL="); err != nil || !reflect.DeepEqual(got, want) ||
		!reflect.DeepEqual(Defaults(), want.Settings) {
		t.Errorf("got %+v, %v; defaults %+v", got, err, Defaults())
	}
}

func TestValuesAreRead(t *testing.T) {
	got, err := load("GOOGLE_CLOUD_PROJECT=example.com:acme", "BACKFILLER_STREAMS=shop-*, projects/acme/*",
		"BACKFILLER_ALLOW_FULL=true",
		"BACKFILLER_MAX_RUNNING=8, oracle-prod=1", "BACKFILLER_MAX_WAIT=1d12h", "BACKFILLER_RETENTION=0.5d",
		"BACKFILLER_COOLDOWN=0",
		"BACKFILLER_DISCOVER=false",
		"PUBSUB_EMULATOR_HOST=localhost:1", "FIRESTORE_EMULATOR_HOST=[::1]:2", "DATASTREAM_EMULATOR_HOST=127.0.0.1:3")
	want := Config{
		Project: "example.com:acme", EventsTopic: "events", Database: "(default)", Settings: Defaults(),
		PubSubEmulator: "localhost:1", FirestoreEmulator: "[::1]:2", DatastreamEmulator: "127.0.0.1:3",
	}
	want.Streams, want.AllowFull, want.Discover = []string{"shop-*", "projects/acme/*"}, true, false
	want.MaxRunning = backfill.Caps{Default: 8, Sources: map[string]int{"oracle-prod": 1}}
	want.MaxWait, want.Retention, want.Cooldown = 36*time.Hour, 12*time.Hour, 0
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTopicIsAFullName(t *testing.T) {
	for written, want := range map[string]string{"out": "projects/acme/topics/out",
		"projects/b/topics/out": "projects/b/topics/out"} {
		if c, err := load("GOOGLE_CLOUD_PROJECT=acme", "BACKFILLER_EVENTS_TOPIC="+written); err != nil || c.Topic() != want {
			t.Errorf("%s: got %q, %v", written, c.Topic(), err)
		}
	}
}

func TestTheControlTopicIsOptional(t *testing.T) {
	for written, want := range map[string]string{"": "", "ticks": "projects/acme/topics/ticks",
		"projects/b/topics/ticks": "projects/b/topics/ticks"} {
		if c, err := load("GOOGLE_CLOUD_PROJECT=acme", "BACKFILLER_CONTROL_TOPIC="+written); err != nil ||
			c.TickTopic() != want {
			t.Errorf("%q: got %q, %v", written, c.TickTopic(), err)
		}
	}
}

func TestTheQuotaStaysAboveTheBudget(t *testing.T) {
	const refused = 0
	for _, c := range []struct {
		budget, quota string
		want          int
	}{
		{"100", "", 1200}, {"601", "", 1202}, {"1000000", "", 2000000},
		{"", "601", 601}, {"", "600", refused}, {"5000", "1200", refused},
	} {
		got, err := load("BACKFILLER_API_BUDGET="+c.budget, "BACKFILLER_API_QUOTA="+c.quota)
		if got.APIQuota != c.want ||
			(c.want == refused) != strings.Contains(fmt.Sprint(err), "set it above BACKFILLER_API_BUDGET") {
			t.Errorf("%+v: got %d, %v", c, got.APIQuota, err)
		}
	}
}

func TestAllProblemsAreReportedAtOnce(t *testing.T) {
	_, err := Load([]string{
		"BACKFILLER_DATABASE=a/b", "BACKFILLER_LEASE=60", "BACKFILLER_MAX_ATTEMPTS=0", "BACKFILLER_COOL_DOWN=1s",
	})
	want := `checking the settings:
BACKFILLER_DATABASE is "a/b": set it to a Firestore database's ID, or (default)
BACKFILLER_EVENTS_TOPIC is "": set it to a topic's ID, or projects/PROJECT/topics/ID
BACKFILLER_MAX_ATTEMPTS is "0": set it to a whole number from 1 to 100
BACKFILLER_LEASE is "60": set it to a duration from 1ms to 10m
BACKFILLER_COOL_DOWN is not a setting: did you mean BACKFILLER_COOLDOWN?`
	if fmt.Sprint(err) != want {
		t.Errorf("got %v", err)
	}
}

func TestBadValuesAndNearMissesAreRefusedByName(t *testing.T) {
	for _, pair := range []string{
		"STREAMS=,", "STREAMS= ", "STREAMS=a b", "STREAMS=us/shop", "ALLOW_FULL=yes", "EVENTS_TOPIC=topics/x",
		"CONTROL_TOPIC=topics/x", "MAX_ATTEMPTS=1.5",
		"MAX_RUNNING=0", "MAX_RUNNING=501", "MAX_RUNNING=a=1", "MAX_RUNNING=4,a", "MAX_RUNNING=4,=1", "MAX_RUNNING=4,a=1,a=2",
		"MAX_WAIT=999999999d", "WATCH=-1s", "WATCH=soon", "STREAM=a", "ALLOWFULL=true", "lease=1s",
		"EVENTS_TOPIC=" + strings.Repeat("t", 256), "DATABASE=" + strings.Repeat("d", 64),
	} {
		name, _, _ := strings.Cut(prefix+pair, "=")
		if _, err := load(prefix + pair); err == nil || !strings.Contains(err.Error(), name+" is ") {
			t.Errorf("%s: got %v", pair, err)
		}
	}
}

func TestOtherProgramsVariablesAreIgnored(t *testing.T) {
	for _, name := range []string{"TEST_STRICT", "TOPIC", "REQUEST_TOPIC", "PROJECT", "LOCATION", "TABLE", "URL",
		"WAIT", "BATCH", "PORT"} {
		if _, err := load(prefix + name + "=1"); err != nil {
			t.Error(err)
		}
	}
}

func TestTheDescribedBoundsAreInclusive(t *testing.T) {
	bounds := regexp.MustCompile(`^a (?:duration|whole number) from (\S+) to (\S+)$`)
	beyond := func(bound string, step int) string {
		if n, err := strconv.Atoi(bound); err == nil {
			return strconv.Itoa(n + step)
		}
		d, _ := ParseDuration(bound)
		return (d + time.Duration(step)).String()
	}
	tried := 0
	for _, v := range allVariables() {
		match := bounds.FindStringSubmatch(v.allowed)
		if match == nil {
			continue
		}
		tried++
		if least, most := match[1], match[2]; !v.set(least) || !v.set(most) || v.set(beyond(least, -1)) ||
			v.set(beyond(most, 1)) {
			t.Errorf("%s does not take exactly %s", v.name, v.allowed)
		}
	}
	if tried == 0 {
		t.Error("no description names its bounds")
	}
}

func TestTheReaderIgnoresTheWorkersSettings(t *testing.T) {
	if c, err := LoadReader([]string{"BACKFILLER_LEASE=junk", "BACKFILLER_DATABASE=repairs"}); err != nil ||
		c.Database != "repairs" {
		t.Errorf("got %+v, %v", c, err)
	}
	if _, err := LoadReader([]string{"BACKFILLER_DATABSE=repairs"}); err == nil {
		t.Error("a misspelt database passed")
	}
}

func TestTheDocsListEverySetting(t *testing.T) {
	page, err := os.ReadFile("../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	unset := map[string]string{
		"GOOGLE_CLOUD_PROJECT": "detected", "BACKFILLER_EVENTS_TOPIC": "required", "BACKFILLER_STREAMS": "any",
		"BACKFILLER_API_QUOTA": "`1200`, or twice the budget if that is more",
	}
	for _, v := range allVariables() {
		byDefault := cmp.Or(unset[v.name], "none")
		if v.byDefault != "" {
			byDefault = "`" + v.byDefault + "`"
		}
		if row := fmt.Sprintf("| `%s` | %s | %s |", v.name, byDefault, v.allowed); !strings.Contains(string(page), row) {
			t.Errorf("no row starts with %s", row)
		}
	}
	if rows := regexp.MustCompile("(?m)^\\| `[A-Z_]+`").FindAll(page, -1); len(rows) != len(allVariables()) {
		t.Errorf("the page has %d variables, and the code %d", len(rows), len(allVariables()))
	}
}
