package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestStatusReadsFirestore(t *testing.T) {
	t.Setenv(firestoreEmulatorVariable, testenv.Firestore(t))
	t.Setenv(localStoreVariable, "")
	var out strings.Builder
	p := &program{Console: &console.Console{Out: &out, Err: t.Output(), Now: time.Now}}
	defer p.disconnect()
	root := p.root()
	p.deploymentProject = "operations"
	s, err := p.openStore(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	pause := func() error {
		tx := records.Begin(t.Context(), s, new(records.Cache), p.Log())
		if pauses := tx.Pauses(); pauses != nil {
			pauses.All = []backfill.Pause{{ID: "upgrade", Since: time.Now()}}
		}
		return tx.Commit()
	}
	err = pause()
	for tries := 1; err != nil && tries < 5; tries++ { // A busy machine can time out the emulator's first call.
		err = pause()
	}
	if err != nil {
		t.Fatal(err)
	}

	root.SetArgs([]string{"status", "--project", "data", "--deployment-project", "operations"})
	if err := root.ExecuteContext(t.Context()); err != nil || !strings.Contains(out.String(), "upgrade  everything") {
		t.Errorf("%v\n%s", err, &out)
	}
}
