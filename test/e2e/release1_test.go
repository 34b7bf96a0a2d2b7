package e2e

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// release1 is the commit of the first release.
const release1 = "7f1852d23d938ae47e9b64f6894bd30ab6557487"

// buildRelease1 returns the path of release 1's function, which it builds from git history.
func buildRelease1(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "release1.exe")
	if binary, ok := binaries[release1]; ok {
		check(t, os.WriteFile(path, binary, 0o700))
		return path
	}
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path, "./internal/cmd/function")
	cmd.Dir = release1Source(t)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building release 1: %v\n%s", err, out)
	}
	binary, err := os.ReadFile(path)
	check(t, err)
	binaries[release1] = binary
	return path
}

// release1Source unpacks release 1 into a new folder.
func release1Source(t *testing.T) string {
	t.Helper()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "git", "archive", "--format=zip", release1)
	cmd.Dir, cmd.Stderr = "../..", &complaint
	archive, err := cmd.Output()
	if err != nil {
		end := t.Skipf
		if os.Getenv("BACKFILLER_TEST_STRICT") == "1" {
			end = t.Fatalf
		}
		end("this test needs git, and a clone whose history has commit %s (try git fetch --unshallow): %v: %s",
			release1, err, &complaint)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(t, err)
	folder := t.TempDir()
	check(t, os.CopyFS(folder, files))
	return folder
}
