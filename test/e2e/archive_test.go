package e2e

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

// checkArchive holds a function's unpacked source to the packages that the function links, no more and no fewer.
func checkArchive(t *testing.T, source string) {
	t.Helper()
	if !slices.Contains(filesIn(t, source), "go.mod") {
		t.Fatalf("the archive has no go.mod, only %v", filesIn(t, source))
	}
	const ours = `{{if and .Module .Module.Main}}{{.ImportPath}} {{.GoFiles}} {{.EmbedFiles}}{{end}}`
	equal(t, "the packages that deploy/function.gcloudignore lets through",
		goLines(t, checkout, "list", "-deps", "-f", ours, "."), goLines(t, source, "list", "-e", "-f", ours, "./..."))
	for _, file := range filesIn(t, source) {
		if file == "go.work" || strings.HasSuffix(file, "_test.go") {
			t.Errorf("%s is uploaded, and can break the buildpack", file)
		}
	}
	local := regexp.MustCompile(
		`^testing$|emulator|sqlite|cobra|memstore|pstest|pgx|go-sql-driver|backfiller/(cmd|internal/(cli|dev|test))\b`)
	for _, linked := range goLines(t, checkout, "list", "-deps", ".") {
		if local.MatchString(linked) {
			t.Errorf("the function links %s", linked)
		}
	}
}

// buildAsTheBuildpackDoes takes the steps of Google's buildpack for Go functions: it adds a main package
// to the function's own module, tidies the module, and builds that package. The main package is ours,
// because the buildpack's listens on every interface.
func buildAsTheBuildpackDoes(t *testing.T, source string) (binary string) {
	t.Helper()
	// Tidying reads modules that only our dependencies' tests import, and `go test` does not download those.
	if out, err := goCommand(t, checkout, "mod", "tidy", "-diff").CombinedOutput(); err != nil &&
		os.Getenv("BACKFILLER_TEST_STRICT") != "1" {
		t.Skipf("run `go mod tidy` once, as .ci/run does, so that it works offline:\n%s", out)
	}
	const app = "./functions.local/app"
	write(t, filepath.Join(source, app, "main.go"), read(t, filepath.Join(function, "main.go")))
	goLines(t, source, "mod", "tidy")
	binary = filepath.Join(t.TempDir(), "function.exe")
	goLines(t, source, "build", "-buildvcs=false", "-o", binary, app)
	return binary
}

func goCommand(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "go"), args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOWORK=off")
	return cmd
}

// goLines runs the go command offline, and returns its output's lines in sorted order.
func goLines(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	var complaints strings.Builder
	cmd := goCommand(t, dir, args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &complaints)
	}
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(out)), "\n"))
}

func unzip(t *testing.T, archive []byte) (dir string) {
	t.Helper()
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(t, err)
	dir = t.TempDir()
	check(t, os.CopyFS(dir, files))
	return dir
}

func untar(t *testing.T, tarball []byte) (dir string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "tar"), "-xzf", "-")
	cmd.Dir, cmd.Stdin = t.TempDir(), bytes.NewReader(tarball)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("unpacking the build's source: %v\n%s", err, out)
	}
	return cmd.Dir
}

func filesIn(t *testing.T, dir string) (files []string) {
	t.Helper()
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, name)
		}
		return err
	}))
	return files
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}
