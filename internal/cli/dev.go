package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/console"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/prose"
	"github.com/backfiller/backfiller/internal/store/status"
)

var writeModes = map[string]emulator.Destination{
	"merge": emulator.Merge, "append-only": emulator.AppendOnly, "cloud-storage": emulator.CloudStorage,
}

func (p *program) devCommand() *cobra.Command {
	var options local.Options
	var writeMode string
	var follow time.Duration
	c := &cobra.Command{
		Use: "dev", GroupID: groupTry, Args: cobra.NoArgs,
		Short: "Run Backfiller on this machine, on the sample or your own database",
		Long: `Runs the real worker on loopback, with Datastream, Pub/Sub and BigQuery emulated, and prints each event.
It respects the BACKFILLER_ settings. Its queue is kept in a folder, and survives a restart or a kill.`,
		Example: `  backfiller dev
  backfiller dev --audit
  BACKFILLER_COOLDOWN=0s backfiller dev --source shop.db --job-time 10s
  backfiller dev --source postgres://reader@localhost/shop --follow 20s`,
		RunE: func(c *cobra.Command, _ []string) error {
			var known bool
			options.WriteMode, known = writeModes[writeMode]
			if !known {
				return misuse("--write-mode is %q: give merge, append-only or cloud-storage", writeMode)
			}
			if c.Flags().Changed("follow") {
				options.Follow = &follow
			}
			return p.dev(c.Context(), options)
		},
	}
	c.Flags().StringVar(&options.Dir, "dir", ".backfiller", "`folder` for the queue and the sample")
	c.Flags().StringVar(&options.Source, "source", "", "`database` to read instead of the sample, and never to write: "+
		"a SQLite file, or a postgres://, mysql://, mariadb:// or spanner:// URL")
	c.Flags().StringVar(&options.Destination, "destination", "",
		"SQLite `file` that jobs write to (default: one in the folder)")
	c.Flags().IntVar(&options.Port, "port", 8470, "first of four ports; 0 takes any free ones")
	c.Flags().DurationVar(&options.JobTime, "job-time", 2*time.Second, "how long an emulated job runs")
	c.Flags().DurationVar(&options.Lag, "lag", 0, "how long after a job's end the emulated BigQuery shows its rows")
	c.Flags().DurationVar(&follow, "follow", 0,
		"copy each change of the source, this long after it (default: only jobs write the copy)")
	c.Flags().BoolVar(&options.Audit, "audit", false,
		"audit the copy all the time; the sample's stream then loses a change now and then")
	c.Flags().StringVar(&writeMode, "write-mode", "merge",
		"how the stream writes: merge or append-only to BigQuery, or cloud-storage")
	complete(c, "write-mode", slices.Sorted(maps.Keys(writeModes))...)
	return c
}

func (p *program) dev(ctx context.Context, options local.Options) error {
	options.Environ, options.Log = os.Environ(), p.Log()
	if err := options.Check(); err != nil {
		return asMisuse(err)
	}
	var introducing sync.Mutex // Work left by an earlier run has events at once.
	introducing.Lock()
	introduced := sync.OnceFunc(introducing.Unlock)
	defer introduced()
	options.OnEvent = func(e events.Event) {
		introducing.Lock()
		defer introducing.Unlock()
		_ = p.Result(e, func() { p.sayEvent(e) }) // Losing the output must not stop the work.
	}
	stack, err := local.Start(ctx, options)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; choose another --port", err)
	} else if err != nil {
		return err
	}
	err = p.Result(describeStack(stack), func() { p.introduce(stack, options) })
	introduced()
	if err == nil {
		<-ctx.Done()
	}
	return errors.Join(err, stack.Close())
}

// devStack is the first line of dev --json.
type devStack struct {
	URL           string   `json:"url"`
	DatastreamURL string   `json:"datastreamUrl"`
	Source        string   `json:"source"`
	Destination   string   `json:"destination"`
	Tables        []string `json:"tables"`
	// Env points the command line at the stack.
	Env []string `json:"env"`
}

func describeStack(s *local.Stack) devStack {
	return devStack{
		URL: s.URL, DatastreamURL: s.Datastream.RESTURL(), Source: s.Source, Destination: s.Destination,
		Tables: s.Datastream.TableNames(local.StreamID),
		Env: []string{
			"GOOGLE_CLOUD_PROJECT=" + local.Project, defaultStreamVariable + "=" + local.Stream,
			pubSubEmulatorVariable + "=" + s.PubSubAddr, datastreamEmulatorVariable + "=" + s.Datastream.Addr(),
			bigQueryEmulatorVariable + "=" + s.BigQuery.Addr(), monitoringEmulatorVariable + "=" + s.Datastream.RESTAddr(),
			localStoreVariable + "=" + s.StoreFile,
		},
	}
}

func (p *program) introduce(s *local.Stack, options local.Options) {
	const maxNamed = 20
	stack := describeStack(s)
	tables := strings.Join(stack.Tables[:min(len(stack.Tables), maxNamed)], ", ")
	if len(stack.Tables) > maxNamed {
		tables += fmt.Sprintf(" and %d more", len(stack.Tables)-maxNamed)
	}
	p.Say("%s Datastream, Pub/Sub and BigQuery are emulated.\n",
		p.Paint(console.Bold, "Backfiller is running on this machine."))
	p.Table("  ", [][]string{
		{"web page", stack.URL + "/"},
		{"stream", local.Stream}, {"tables", tables},
		{"source", stack.Source}, {"destination", stack.Destination},
	})
	if options.Audit {
		p.Say("\nAn audit compares each table every 15 seconds, and repairs it. Watch that on the web page.")
	} else {
		p.Say("\nTo watch the copy heal itself on the web page, run: backfiller dev --audit")
	}
	heading := "Send a message, and ask after it:"
	example := events.Message{
		ID: "fix-1", Stream: local.Stream, Table: local.SampleTable, Where: "id BETWEEN 1000 AND 9500",
	}
	if options.Source != "" {
		example.Table, example.Where = append(stack.Tables, "public.TABLE")[0], "id = 1"
		heading = "Send a message, with a condition that suits your table, and ask after it:"
	}
	data, _ := json.Marshal(example) // It holds only strings.
	p.Say("\n%s\n  curl %s/requests -d %s\n  curl %[2]s/requests/%[4]s", p.Paint(console.Bold, heading), s.URL,
		status.ShellQuote(string(data)), example.ID)
	for i, variable := range stack.Env {
		name, value, _ := strings.Cut(variable, "=")
		stack.Env[i] = name + "=" + status.ShellQuote(value)
	}
	p.Say("\n%s\n  export %s", p.Paint(console.Bold, "Or use the command line:"), strings.Join(stack.Env, " "))
	if _, err := os.Stat(stack.Destination); err == nil { // The copy of a SQLite file starts empty.
		p.Say("  backfiller diff --source %s --table %s --repair", status.ShellQuote(stack.Source),
			status.ShellQuote(example.Table))
	}
	p.Say("  backfiller submit --table %s --where 'id = 42' --verify --wait", status.ShellQuote(example.Table))
	p.Say("\n%s\n  CLOUDSDK_API_ENDPOINT_OVERRIDES_DATASTREAM=%s CLOUDSDK_AUTH_DISABLE_CREDENTIALS=true "+
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false gcloud datastream objects list --project=%s --location=%s --stream=%s",
		p.Paint(console.Bold, "Look at the emulator with gcloud:"), stack.DatastreamURL, local.Project,
		local.Location, local.StreamID)
	p.Say("\n%s", p.Paint(console.Bold, "Events (Ctrl-C stops; the queue is kept):"))
}

func (p *program) sayEvent(e events.Event) {
	kind, colour, detail := strings.TrimPrefix(path.Ext(string(e.Type)), "."), console.Yellow, ""
	if r := e.Request; r != nil {
		colour, detail = describe.StateStyle(r.State), describe.Details(*r)
		if r.Verification != nil && !client.IsConfirmed(*r) {
			colour = console.Yellow
		}
	} else if c := e.Control; c != nil {
		detail = prose.Join(": ", string(c.Reason), cmp.Or(c.Message, c.Note))
	} else if b := e.Batch; b != nil {
		detail = "the batch has ended: " + describe.States(b.States, b.Verifications)
	} else if c := e.Comparison; c != nil {
		kind, colour, detail = string(c.Result), describe.VerdictStyle(c.Result), c.Table+": "+describe.Headline(*c)
	}
	p.Say("  %s  %s  %s", e.Time.Local().Format(time.TimeOnly), p.Paint(colour, fmt.Sprintf("%-9s", kind)),
		prose.Join("  ", e.Subject(), detail))
}
