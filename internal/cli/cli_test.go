package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backfiller/backfiller/internal/client"
)

func TestAHalfLocalEnvironmentIsRefused(t *testing.T) {
	for _, only := range []string{pubSubEmulatorVariable, localStoreVariable, firestoreEmulatorVariable} {
		for _, name := range []string{pubSubEmulatorVariable, localStoreVariable, firestoreEmulatorVariable} {
			t.Setenv(name, "")
		}
		t.Setenv(only, "set")
		if _, err := pubSubHost(); err == nil {
			t.Errorf("%s alone was accepted", only)
		}
	}
}

func TestALongWaitPollsSlowlyAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := waiting{timeout: time.Hour}.limit(context.Background())
		defer cancel()
		looks := 0
		code, _ := exitCodeOf(client.Poll(ctx, func() (bool, error) { looks++; return false, nil }))
		if code != exitTimedOut || looks > 1850 {
			t.Errorf("exit code %d after %d looks", code, looks)
		}
	})
}

func TestEveryCommandLineInTheManualHasRealFlags(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md") // The pattern is well formed.
	shown := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range regexp.MustCompile("(?m)(?:^|`|[$|] )backfiller ([a-z][^`\n]*)").FindAllSubmatch(text, -1) {
			shown++
			words := strings.Fields(string(line[1]))
			command, _, err := quietProgram(io.Discard).root().Find(words)
			if err != nil {
				t.Errorf("%s: %s: %v", page, line[1], err)
				continue
			}
			for _, word := range words {
				name, isFlag := strings.CutPrefix(word, "--")
				if isFlag && command.Flag(name) == nil {
					t.Errorf("%s: %s has no flag %s", page, command.Name(), word)
				}
			}
		}
	}
	if shown == 0 {
		t.Error("found no command line")
	}
}
