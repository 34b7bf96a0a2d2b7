package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

// control holds the flags of pause and resume.
type control struct {
	waiting
	message events.Message
}

func (p *program) pauseCommand() *cobra.Command {
	f := &control{message: events.Message{Action: events.ActionPause}}
	c := &cobra.Command{
		Use: "pause", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Start no more jobs: anywhere, or on a source, stream or table",
		Long:  "Returns once the pause is in force. Without a scope it covers everything, whatever the default stream is.",
		Example: `  backfiller pause --note "database upgrade"
  backfiller pause --source oracle-prod --stop
  backfiller pause --stream shop --location us-central1 --table public.orders --id migration`,
		RunE: func(c *cobra.Command, _ []string) error { return p.control(c.Context(), f, p.confirmPause) },
	}
	f.addFlags(c, p)
	c.Flags().BoolVar(&f.message.Stop, "stop", false,
		"also stop running jobs, and wait for that; their requests wait again")
	c.Flags().BoolVar(&f.wait, "wait", false, "wait until the running jobs have ended by themselves")
	return c
}

func (p *program) resumeCommand() *cobra.Command {
	f := &control{message: events.Message{Action: events.ActionResume}}
	c := &cobra.Command{
		Use: "resume", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Lift a pause",
		Long:  "Lifts the pause with this ID or scope, and lists any that remain. It exits 1 if there was no such pause.",
		Example: `  backfiller resume
  backfiller resume --source oracle-prod
  backfiller resume --id migration`,
		RunE: func(c *cobra.Command, _ []string) error { return p.control(c.Context(), f, p.confirmResume) },
	}
	f.addFlags(c, p)
	return c
}

func (f *control) addFlags(c *cobra.Command, p *program) {
	c.Flags().SortFlags = false
	addStreamFlags(c, &f.message)
	c.Flags().StringVar(&f.message.Table, "table", "", "schema.table, as Datastream shows it")
	addObjectFlag(c, &f.message)
	c.Flags().StringVar(&f.message.Source, "source", "", "connection profile's ID or full name")
	c.Flags().StringVar(&f.message.ID, "id", "", "name of the pause (default: its scope)")
	addAskerFlags(c, &f.message)
	f.addTimeout(c, controlTimeout)
	p.connectionFlags(c)
}

// confirmation follows up the event that answered a pause or a resume.
type confirmation func(context.Context, *client.Client, *control, events.Control) error

func (p *program) control(ctx context.Context, f *control, confirm confirmation) error {
	ctx, cancel := f.limit(ctx)
	defer cancel()
	c, err := p.client(ctx)
	if err != nil {
		return err
	}
	defaults := p.defaults()
	m := defaults.Complete(f.message)
	if m.Source != "" && m.Location != "" && !strings.Contains(m.Source, "/") {
		m.Project = defaults.Project
	}
	answer, err := c.Control(ctx, m)
	if err != nil {
		return err
	}
	return confirm(ctx, c, f, answer)
}

func (p *program) confirmPause(ctx context.Context, c *client.Client, f *control, answer events.Control) error {
	if answer.Message != "" {
		p.Warn("%s", answer.Message)
	}
	m := p.Meter()
	pause, err := c.AwaitPause(ctx, answer.ID, func(pause events.Pause) bool {
		done := pause.Drained || !f.wait && !f.message.Stop
		if !done {
			m.Show(0, 1, "The pause is in force. Waiting for the running jobs to end.")
		}
		return done
	})
	m.Clear()
	if err != nil {
		return err
	}
	return p.Result(pause, func() {
		jobs := "Jobs that were running go on."
		if pause.Drained {
			jobs = "No job of Backfiller's is running there."
		}
		p.Say("Paused %s. %s", describe.PauseScope(pause.Scope), jobs)
		p.Note("To lift it: backfiller resume --id %s", status.ShellQuote(pause.ID))
	})
}

func (p *program) confirmResume(ctx context.Context, c *client.Client, _ *control, answer events.Control) error {
	remaining, err := c.Store.Pauses(ctx)
	if err != nil {
		return err
	}
	var outcome error
	lifted := answer.Message == "" // A resume's event has a message only to say that it found no pause.
	if !lifted {
		outcome = exit(exitNotDone, "no pause with this ID or scope was in force")
	}
	return cmp.Or(p.Result(struct {
		ID        string         `json:"id"`
		Lifted    bool           `json:"lifted"`
		Remaining []events.Pause `json:"remaining"`
	}{answer.ID, lifted, remaining.Pauses}, func() {
		if lifted {
			p.Say("Resumed %s.", describe.PauseScope(answer.Scope))
		}
		if len(remaining.Pauses) > 0 {
			p.Say("Still in force:")
			p.sayPauses(remaining.Pauses)
		}
	}), outcome)
}
