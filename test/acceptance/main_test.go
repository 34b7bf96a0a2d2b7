package acceptance

import (
	"runtime/debug"
	"testing"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // The heap is small, and nearly all garbage.
	m.Run()
}

// atScale marks a test of sizes. Under the race detector it takes minutes, and a call can outlast its real time-out.
func atScale(t *testing.T) {
	t.Helper()
	if testenv.Racing() {
		t.Skip("too slow with -race: leave that out")
	}
}
