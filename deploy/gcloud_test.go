package deploy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

var (
	codeBlock = regexp.MustCompile("(?s)```.*?```")
	// A command starts a line or a $(…), and ends at a pipe, a redirection or a bracket outside quotes.
	gcloudCommand = regexp.MustCompile(`(?m)(?:^[ \t]*(?:\$ )?|\$\()(gcloud (?:'[^']*'|"(?:\\.|[^"\\])*"|[^\n|;&<>)'"])+)`)
	variable      = regexp.MustCompile(`\$\{[^}]*\}|\$[A-Z_]+`)
)

func commandsIn(script string) []string {
	script = variable.ReplaceAllString(strings.ReplaceAll(script, "\\\n", " "), "some-value")
	var commands []string
	for _, match := range gcloudCommand.FindAllStringSubmatch(script, -1) {
		commands = append(commands, strings.Join(strings.Fields(match[1]), " "))
	}
	return commands
}

func documentedCommands(t *testing.T) []string {
	t.Helper()
	var commands []string
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		pages, err := filepath.Glob(filepath.Join(root, pattern))
		check(t, err)
		for _, page := range pages {
			for _, block := range codeBlock.FindAllString(read(t, page), -1) {
				commands = append(commands, commandsIn(block)...)
			}
		}
	}
	return commands
}

type verdict struct {
	Command string `json:"command_string"`
	Success bool   `json:"success,omitempty"`
	Problem string `json:"error_message,omitempty"`
}

// lint asks gcloud to parse the commands. It runs none of them, and exits with 0 whatever it finds.
func lint(t *testing.T, commands []string) []verdict {
	t.Helper()
	var questions, verdicts []verdict
	for _, command := range slices.Compact(slices.Sorted(slices.Values(commands))) {
		questions = append(questions, verdict{Command: command})
	}
	text, err := json.Marshal(questions)
	check(t, err)
	file := filepath.Join(t.TempDir(), "commands.json")
	check(t, os.WriteFile(file, text, 0o600))
	check(t, json.Unmarshal([]byte(output(t, testenv.Gcloud(t, "meta", "lint-gcloud-commands", "--commands-file="+file))),
		&verdicts))
	if len(verdicts) != len(questions) {
		t.Fatalf("%d commands got %d verdicts", len(questions), len(verdicts))
	}
	return verdicts
}

func TestGcloudAcceptsEveryCommandThatWeShow(t *testing.T) {
	t.Parallel()
	documented, printed := documentedCommands(t), commandsIn(read(t, "outputs.tf"))
	if len(documented) == 0 || len(printed) == 0 {
		t.Fatalf("found %d commands in the docs and %d in Terraform's outputs", len(documented), len(printed))
	}
	const misspelt = "gcloud functions deploy f --no-such-flag" // Shows that the linter can refuse.
	commands := slices.Concat(documented, printed,
		commandsIn(parseBuild(t, auditBuild).Steps[2].Script), []string{misspelt})
	for _, v := range lint(t, commands) {
		if v.Success == (v.Command == misspelt) {
			t.Errorf("%s\nsuccess: %t; %s", v.Command, v.Success, v.Problem)
		}
	}
}
