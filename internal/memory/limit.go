package memory

import (
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

const (
	// DeployedBytes is the memory that cloudbuild.yaml gives an instance.
	DeployedBytes = 512 << 20
	// unlimited is beyond any real limit. Version 1 of cgroups writes "no limit" as a huge number.
	unlimited = 1 << 50
)

// SetLimit gives Go's garbage collector a limit that suits the instance, unless GOMEMLIMIT has
// given it one. Without a limit, the heap grows to twice what is in use before it is collected.
func SetLimit() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(GoLimit(instanceBytes(os.DirFS("/sys/fs/cgroup"))))
	}
}

// GoLimit returns Go's share of an instance's memory. The rest is for the program's code, which
// Go does not count, and for the moments when the collector falls behind.
func GoLimit(instanceBytes int64) int64 { return instanceBytes / 3 * 2 }

// instanceBytes reads the container's limit from cgroups, version 2 or 1. If they show none, it
// assumes the deployed size: to guess too low costs only some work for the collector.
func instanceBytes(cgroups fs.FS) int64 {
	for _, name := range []string{"memory.max", "memory/memory.limit_in_bytes"} {
		text, _ := fs.ReadFile(cgroups, name) // A missing file holds no number.
		if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil &&
			bytes > 0 && bytes < unlimited {
			return bytes
		}
	}
	return DeployedBytes
}
