package main

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/test/schematest"
)

// shown returns the one match of a pattern's group in docs/integrations.md.
func shown(t *testing.T, pattern string) []byte {
	t.Helper()
	page, err := os.ReadFile("../../docs/integrations.md")
	if err != nil {
		t.Fatal(err)
	}
	matches := regexp.MustCompile("(?ms)"+pattern).FindAllSubmatch(page, -1)
	if len(matches) != 1 {
		t.Fatalf("%s matches %d times", pattern, len(matches))
	}
	return matches[0][1]
}

// example FILE writes the Python of docs/integrations.md to a file.
func writeExample(ts *testscript.TestScript, _ bool, args []string) {
	page, err := os.ReadFile("../../docs/integrations.md")
	ts.Check(err)
	_, rest, _ := strings.Cut(string(page), "```python\n")
	code, _, _ := strings.Cut(rest, "```")
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(code), 0o600))
}

func accepted(t *testing.T, data []byte) backfill.Command {
	t.Helper()
	schematest.Message(t, data)
	published := time.Date(2026, time.December, 25, 1, 0, 0, 0, time.UTC)
	c := message.Read(message.Delivery{ID: "1", PublishedAt: published, Data: data},
		message.Options{MaxFilterBytes: config.Defaults().MaxFilterBytes})
	if c.Refusal != nil {
		t.Fatalf("%s: %v", data, c.Refusal)
	}
	return c
}

func TestTheWorkflowsMessageIsAccepted(t *testing.T) {
	var workflow struct {
		Main struct {
			Steps []map[string]struct{ Assign []map[string]json.RawMessage }
		}
	}
	if err := yaml.Unmarshal(shown(t, "^```yaml\n(.*?)^```"), &workflow); err != nil {
		t.Fatal(err)
	}
	accepted(t, workflow.Main.Steps[0]["describe"].Assign[0]["request"])
}

func TestTheAirflowMessageIsAccepted(t *testing.T) {
	accepted(t, shown(t, `^REQUEST = (\{.*?^\})`))
}

func TestTheSchedulerMessageSelectsYesterday(t *testing.T) {
	plan := accepted(t, shown(t, `--message-body='(.*?)'`)).Plan
	first, last := plan.Part(0), plan.Part(plan.Shape.Parts()-1)
	if first != "updated_at >= '2026-12-24T00:00:00' AND updated_at < '2026-12-24T06:00:00'" ||
		last != "updated_at >= '2026-12-24T18:00:00' AND updated_at < '2026-12-25T00:00:00'" {
		t.Errorf("it runs from %s to %s", first, last)
	}
}
