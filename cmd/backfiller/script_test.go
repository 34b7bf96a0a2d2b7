package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"backfiller": main}) }

// TestScripts runs the program as a user would, against backfiller dev in another process.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("BACKFILLER_POLL", "20ms")
			env.Setenv("BACKFILLER_REQUESTED_BY", "on-call")
			env.Values[devKey{}] = &dev{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "until": until, "dev": startDev, "stop-dev": stopDev, "http": call,
			"sql": query, "validate": validate, "sequence": sequence, "topic": createTopic,
			"tables": createTables, "example": writeExample, "once": once, "capture": capture,
		},
	})
}

// exits CODE ARGS... runs backfiller, and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := "0"
	if err := ts.Exec("backfiller", args[1:]...); err != nil {
		code = strings.TrimPrefix(err.Error(), "exit status ")
	}
	if code != args[0] {
		ts.Fatalf("exit code %s, want %s", code, args[0])
	}
}

// until TEXT ARGS... runs backfiller again and again, until it prints the text.
func until(ts *testscript.TestScript, _ bool, args []string) {
	for end := time.Now().Add(2 * time.Minute); time.Now().Before(end); {
		if ts.Exec("backfiller", args[1:]...) == nil && strings.Contains(ts.ReadFile("stdout"), args[0]) {
			return
		}
	}
	ts.Fatalf("it never printed %q", args[0])
}

// capture NAME PATTERN sets a variable to the pattern's first group in the last standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	found := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if found == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], found[1])
}

// once PATTERN 'THEN' ARGS... runs backfiller with ARGS. When a line of its standard error matches,
// it runs a second backfiller with the words of THEN. Both must succeed, and the output is the first's.
func once(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "backfiller", args[2:]...)
	command.Dir, command.Stdout = ts.MkAbs("."), ts.Stdout()
	for _, name := range []string{"GORACE", "GOCOVERDIR", "TMPDIR", "BACKFILLER_POLL", "BACKFILLER_SOURCE_URL"} {
		command.Env = append(command.Env, name+"="+ts.Getenv(name))
	}
	command.Env = append(command.Env, devOf(ts).Env...)
	pipe, err := command.StderrPipe()
	ts.Check(err)
	ts.Check(command.Start())
	pattern, matched := regexp.MustCompile(args[0]), false
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		ts.Logf("%s", lines.Text())
		if !matched && pattern.Match(lines.Bytes()) {
			matched = true
			ts.Check(ts.Exec("backfiller", strings.Fields(args[1])...))
		}
	}
	ts.Check(command.Wait())
	if !matched {
		ts.Fatalf("it never printed %q", args[0])
	}
}

type devKey struct{}

type dev struct {
	URL, Source, Destination string
	Env                      []string

	// stop ends the process, and returns the rest of what it printed.
	stop func(os.Signal) (string, error)
}

func devOf(ts *testscript.TestScript) *dev { return ts.Value(devKey{}).(*dev) }

// dev FLAGS... starts backfiller dev, and points the script at it.
func startDev(ts *testscript.TestScript, _ bool, args []string) {
	if !slices.Contains(args, "--job-time") {
		args = append(args, "--job-time=40ms")
	}
	command := exec.CommandContext(context.Background(), "backfiller",
		append([]string{"dev", "--json", "--port=0"}, args...)...)
	command.Dir, command.Stderr = ts.MkAbs("."), os.Stderr
	for _, name := range []string{"GORACE", "GOCOVERDIR", "BACKFILLER_POLL", "BACKFILLER_ALLOW_FULL",
		"BACKFILLER_DISCOVER", "BACKFILLER_MAX_FILTER_BYTES", "BACKFILLER_MAX_ATTEMPTS", "BACKFILLER_VERIFY",
		"BACKFILLER_VERIFY_WAIT"} {
		command.Env = append(command.Env, name+"="+ts.Getenv(name))
	}
	pipe, err := command.StdoutPipe()
	ts.Check(err)
	ts.Check(command.Start())
	d, output, printed := devOf(ts), bufio.NewReader(pipe), make(chan []byte, 1)
	first, err := output.ReadBytes('\n')
	go func() { rest, _ := io.ReadAll(output); printed <- rest }()
	wait := sync.OnceValues(func() (string, error) { return string(<-printed), command.Wait() })
	stop := func(signal os.Signal) (string, error) { _ = command.Process.Signal(signal); return wait() }
	ts.Defer(func() { _, _ = stop(os.Kill) })
	ts.Check(err)
	ts.Check(json.Unmarshal(first, d))
	d.stop = stop
	for _, variable := range append(d.Env, "DEV_URL="+d.URL, "SOURCE="+d.Source, "DESTINATION="+d.Destination) {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}

// stop-dev [kill] ends backfiller dev, and puts its events on standard output.
func stopDev(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) > 0 {
		_, _ = devOf(ts).stop(os.Kill)
		return
	}
	printed, err := devOf(ts).stop(os.Interrupt)
	ts.Check(err)
	_, _ = io.WriteString(ts.Stdout(), printed)
}

// http PATH [BODY] gets from backfiller dev, or posts to it.
func call(ts *testscript.TestScript, _ bool, args []string) {
	method := http.MethodGet
	if len(args) > 1 {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(context.Background(), method, devOf(ts).URL+args[0],
		strings.NewReader(strings.Join(args[1:], "")))
	ts.Check(err)
	response, err := http.DefaultClient.Do(request)
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), io.MultiReader(strings.NewReader(response.Status+"\n"), response.Body))
	ts.Check(err)
}
