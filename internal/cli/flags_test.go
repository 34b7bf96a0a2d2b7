package cli

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/backfiller/backfiller/internal/cli/console"
)

// runOffline runs a command line whose store is a file that does not exist, so that it stops before
// it reaches any service.
func runOffline(t *testing.T, args ...string) (code exitCode, stdout, stderr string) {
	t.Helper()
	t.Setenv(localStoreVariable, filepath.Join(t.TempDir(), "absent.db"))
	var out, errs strings.Builder
	p := &program{Console: &console.Console{In: strings.NewReader(""), Out: &out, Err: &errs, Now: time.Now}}
	code = p.run(t.Context(), args)
	return code, out.String(), errs.String()
}

func TestNoRepeatedFlagLosesAValue(t *testing.T) {
	values := map[string][2]string{
		"string": {"a", "b"}, "bool": {"true", "false"}, "int": {"1", "2"}, "uint": {"1", "2"}, "duration": {"1s", "2s"},
		"float64": {"1", "2"}, "size": {"1GB", "2GB"},
		"time": {"2026-01-01T00:00:00Z", "2027-01-01T00:00:00Z"},
	}
	for _, command := range quietProgram(io.Discard).root().Commands() {
		command.Flags().VisitAll(func(f *pflag.Flag) {
			if gathers(f) {
				return
			}
			pair, known := values[f.Value.Type()]
			if !known {
				t.Fatalf("--%s has the type %s: add two values of it to this test", f.Name, f.Value.Type())
			}
			first, second := "--"+f.Name+"="+pair[0], "--"+f.Name+"="+pair[1]
			if err := checkLine(command, []string{first, second}); err == nil ||
				!strings.Contains(err.Error(), "--"+f.Name+" is given twice") {
				t.Errorf("%s %s %s: got %v", command.Name(), first, second, err)
			}
		})
	}
}

func TestBadValuesAreRefusedInPlainWords(t *testing.T) {
	for line, want := range map[string]string{
		"plan --where a=1 --sql-where-clause b=2": `--where is given twice, as "a=1" and "b=2"`,
		"pause --table a --table b":               "--table is given twice",
		"plan --dvt - --table a --table b":        "--table picks one table of the report",
		"plan --where a=1 --table a.* --batch b":  "batch does not go with tables",
		"plan --full --table a.*":                 "full does not go with a pattern",
		"plan --column a,,b --last 1h":            "rangeColumns is empty",
		"plan --where a=1 --priority urgent":      "priority must be",
		"retry a --priority urgent":               "priority must be",
		"retry a --id unnamed":                    "names no store",
		"retry":                                   "say what to retry",
		"retry --table a":                         "say what to retry",
		"retry a --since 1h":                      "but not both",
		"list --state broken":                     `--state is "broken": give any of failures, unfinished, queued`,
		"list --since yesterday":                  `--since: "yesterday" is neither a time`,
		"list --table a.*":                        "no pattern",
		"list --limit 0":                          "--limit must be",
		"pause --source a --source b":             "--source is given twice",
		"plan --label k=a --label k=b":            `"k" is given twice`,
		"plan --label k=a,k=b":                    `"k" is given twice`,
		"plan --label team":                       `--label is "team": write KEY=VALUE`,
		"plan --keys - --key-columns=":            "--key-columns is empty",
		"plan --expires-at tomorrow": `--expires-at is "tomorrow": ` +
			`give a duration such as 2h or 1d, or a time with its offset, such as`,
		"plan --expires-at -2h":         `--expires-at is "-2h": give a duration`,
		"plan --observed-at 2026-12-24": `--observed-at is "2026-12-24": give a time with its offset, such as`,
		"wait a --timeout 30":           `--timeout is "30": give a duration such as`,
		"cancel a --timeout -1s":        `--timeout is "-1s": give a duration such as`,
		"probe --job-timeout soon":      `--job-timeout is "soon": give a duration such as`,
		"wait --batch b --expect many":  `--expect is "many": give a whole number`,
		"plan --force=yes":              `--force is "yes": give true or false`,
	} {
		if code, _, said := runOffline(t, strings.Fields(line)...); code != exitMisuse || !strings.Contains(said, want) {
			t.Errorf("%s: exit %d, %s", line, code, said)
		}
	}
}

func TestEverydaySpellingsOfFlagsAreAccepted(t *testing.T) {
	for _, flags := range [][]string{
		{"--where", "a = 1"}, {"--json", "--json"}, {"--timeout", "1d"}, {"--timeout", "0"}, {"--expires-at", "1d12h"},
		{"--observed-at", "2026-01-02 03:04:05+01:00"}, {"--label", "a=1,b=2", "--label", "c=x,y", "--label", "a=1"},
	} {
		if code, _, said := runOffline(t, append([]string{"plan", "--where", "a = 1"}, flags...)...); code != exitDone {
			t.Errorf("%q: exit %d, %s", flags, code, said)
		}
	}
}

func TestAFlagWithoutEffectIsPointedOut(t *testing.T) {
	for line, want := range map[string]string{
		"plan --where a=1 --wait":                        "--wait",
		"plan --where a=1 --force":                       "--force",
		"plan --where a=1 --table t":                     "",
		"plan --dvt - --keep-spaces":                     "--keep-spaces",
		"plan --where a=1 --priority high":               "--priority",
		"plan --where a=1 --note n":                      "--note",
		"diff --priority high":                           "--priority",
		"diff --priority high --repair":                  "",
		"diff --destination d --max-bytes 1GB":           "--max-bytes",
		"submit --retry":                                 "--retry",
		"retry a --timeout 1m":                           "--timeout",
		"list --requests-topic r":                        "--requests-topic",
		"submit --timeout 1m":                            "--timeout",
		"submit --timeout 1m --wait":                     "",
		"submit --control-topic c":                       "--control-topic",
		"submit --observed-at 2999-01-01T00:00:00Z":      "--observed-at",
		"submit --observed-at 2001-01-01T00:00:00Z":      "",
		"pause --requests-topic r":                       "--requests-topic",
		"pause --control-topic c --id a --source s":      "",
		"resume --id a --source s":                       "--source",
		"status a --limit 5":                             "--limit",
		"status --limit 5":                               "",
		"status --database other":                        "--database",
		"wait a --project p --deployment-project d":      "--project",
		"probe --stream projects/p/x/s --location there": "--location",
		"completion bash --json":                         "--json",
	} {
		_, _, said := runOffline(t, strings.Fields(line)...)
		if strings.Contains(said, "Warning: "+want) != (want != "") {
			t.Errorf("%s: want a warning about %q, got %s", line, want, said)
		}
	}
}

func TestWithJSONAnErrorIsAJSONLine(t *testing.T) {
	for line, want := range map[string]string{
		"plan --json":             "say which rows",
		"plan --nonsense --json":  "unknown flag",
		"plna --json=true":        "unknown command",
		"wait --timeout x --json": "give a duration",
		"--json status":           "names no store",
	} {
		code, printed, said := runOffline(t, strings.Fields(line)...)
		var got struct {
			Error struct {
				ExitCode exitCode
				Message  string
			}
		}
		if err := json.Unmarshal([]byte(printed), &got); err != nil || got.Error.ExitCode != code ||
			!strings.Contains(got.Error.Message, want) || !strings.Contains(said, want) {
			t.Errorf("%s: exit %d, printed %q, said %q", line, code, printed, said)
		}
	}
}

func hasHidden(output string) bool {
	return strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
}

func TestNoOutputHoldsControlOrDirectionCharacters(t *testing.T) {
	const filter = "a = '\x1b[31m\u009b\u202e\x7f\U000e0041é'"
	for _, args := range [][]string{{"--where", filter}, {"--where", filter, "--json"}, {"--keys", filter, "--json"},
		{"--" + filter, "--json"}} {
		if _, printed, said := runOffline(t, append([]string{"plan"}, args...)...); printed == "" || hasHidden(printed+said) {
			t.Errorf("%q: printed %q, said %q", args, printed, said)
		}
	}
	_, printed, _ := runOffline(t, "plan", "--json", "--where", filter)
	var plan struct{ Requests []planned }
	if err := json.Unmarshal([]byte(printed), &plan); err != nil || plan.Requests[0].Filters[0] != filter {
		t.Errorf("the escapes changed the filter: %s, %v", printed, err)
	}
}
