package testenv

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 3 * time.Minute
	maxLogBytes  = 1 << 20
)

// server describes how to run one program.
type server struct {
	// env is added to the environment, and files are written to the folder, by name.
	env   []string
	files map[string]string
	// prepare, if set, gives a command that must succeed first.
	prepare func(dir string) []string
	command func(dir, port string) []string
	// ready is what the program prints once it serves.
	ready string
	// signal names the signal that ends it at once and leaves nothing outside its folder.
	signal string
	// refusesRoot makes it run as nobody when the tests run as root.
	refusesRoot bool
}

var running struct {
	sync.Mutex
	stops []func()
}

func stopAll() {
	running.Lock()
	defer running.Unlock()
	for _, stop := range running.stops {
		stop()
	}
	running.stops = nil
}

// start runs the server in a new folder, and returns its address once it is ready.
func (s server) start() (string, error) {
	// Not under a test's own folder: the server outlives that test.
	dir, err := os.MkdirTemp("", "backfiller-test-")
	if err != nil {
		return "", err
	}
	address, err := s.startIn(dir)
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return address, err
}

func (s server) startIn(dir string) (string, error) {
	if err := s.prepareIn(dir); err != nil {
		return "", err
	}
	port, err := freePort()
	if err != nil {
		return "", err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	argv, address := s.command(dir, port), net.JoinHostPort(loopback, port)
	exited, err := s.launch(dir, argv, log)
	if err == nil {
		err = s.await(address, log, exited)
	}
	if err != nil {
		return "", fmt.Errorf("starting %s: %w", argv[0], err)
	}
	return address, nil
}

func (s server) prepareIn(dir string) error {
	for name, content := range s.files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	if s.prepare == nil {
		return nil
	}
	cmd, err := s.commandIn(dir, s.prepare(dir))
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("running %s: %w\n%s", cmd.Path, err, out)
	}
	return nil
}

func (s server) commandIn(dir string, argv []string) (*exec.Cmd, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "LC_ALL=C") // The ready text is in English.
	cmd.Env = append(cmd.Env, s.env...)
	return cmd, isolate(cmd, s.refusesRoot)
}

// launch starts the program, and returns a channel that closes when it has exited.
func (s server) launch(dir string, argv []string, log *os.File) (<-chan struct{}, error) {
	cmd, err := s.commandIn(dir, supervised(argv, s.signal, dir))
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = log, log
	end, err := startEndable(cmd)
	if err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	running.Lock()
	defer running.Unlock()
	running.stops = append(running.stops, func() {
		end()
		<-exited
		_ = os.RemoveAll(dir)
	})
	return exited, nil
}

// await also tries the port, because a program may say that it is ready just before it listens.
func (s server) await(address string, log *os.File, exited <-chan struct{}) error {
	poll, timeout := time.Tick(20*time.Millisecond), time.After(startTimeout)
	for !strings.Contains(contents(log), s.ready) || !listens(address) {
		select {
		case <-poll:
		case <-exited:
			return fmt.Errorf("it exited, saying:\n%s", contents(log))
		case <-timeout:
			return fmt.Errorf("it was not ready after %v, saying:\n%s", startTimeout, contents(log))
		}
	}
	return nil
}

func listens(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}

func contents(log *os.File) string {
	text, _ := io.ReadAll(io.NewSectionReader(log, 0, maxLogBytes))
	return string(text)
}

func freePort() (string, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}
