package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/backfiller/backfiller" // So that a change to the function voids cached results.
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// patience bounds every wait. Only a failing test reaches it.
const patience = 3 * time.Minute

// The main packages.
const (
	function = "./function"
	baseline = "./baseline"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// binaries saves each test the linking. It holds contents, because no folder outlives its test.
var binaries = map[string][]byte{}

// build returns the path of a main package's binary.
func build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(pkg)+".exe")
	if binary, ok := binaries[pkg]; ok {
		check(t, os.WriteFile(path, binary, 0o700))
		return path
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path,
		pkg).CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, out)
	}
	binary, err := os.ReadFile(path)
	check(t, err)
	binaries[pkg] = binary
	return path
}

// process is a running binary.
type process struct {
	address string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// launch runs a binary with only the given variables, and returns once it listens.
func launch(t testing.TB, binary string, env []string, log *os.File) *process {
	t.Helper()
	for range 3 { // Something else can take the port first.
		p := &process{address: freeAddress(t), cmd: exec.Command(binary), exited: make(chan struct{})}
		p.cmd.Env = append(slices.Clone(env), "PORT="+strings.TrimPrefix(p.address, "127.0.0.1:"))
		p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, noOrphan
		check(t, p.cmd.Start())
		go func() {
			_ = p.cmd.Wait() // It ends by being killed.
			close(p.exited)
		}()
		t.Cleanup(p.kill)
		if p.listens() {
			return p
		}
	}
	t.Fatalf("%s did not come to listen", binary)
	return nil
}

func (p *process) listens() bool {
	for poll, timeout := time.Tick(time.Millisecond), time.After(patience); ; {
		select {
		case <-poll:
			if conn, err := net.Dial("tcp", p.address); err == nil {
				return conn.Close() == nil
			}
		case <-p.exited:
			return false
		case <-timeout:
			return false
		}
	}
}

// kill sends SIGKILL, and returns once the process is gone.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may be gone already.
	<-p.exited
}

func (p *process) url() string { return "http://" + p.address }

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// newLog returns a file for processes to write to. A test that fails shows its last complaints.
func newLog(t testing.TB) *os.File {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	t.Cleanup(func() {
		defer log.Close()
		if text, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool {
				return strings.Contains(line, `"severity":"INFO"`)
			})
			t.Logf("the processes' last complaints:\n%s", strings.Join(lines[max(0, len(lines)-40):], ""))
		}
	})
	return log
}
