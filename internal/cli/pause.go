package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/store/status"
)

// control holds the flags of pause and resume.
type control struct {
	place
	waiting
	asker   asker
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
	f.place.addFlags(c)
	c.Flags().StringVar(&f.message.Source, "source", "", "connection profile's ID or full name")
	c.Flags().StringVar(&f.message.ID, "id", "", "name of the pause (default: its scope)")
	f.asker.addFlags(c)
	f.addTimeout(c, controlTimeout)
	p.connectionFlags(c)
}

// confirmation follows up the event that answered a pause or a resume.
type confirmation func(context.Context, status.Reader, *control, events.Control) error

func (p *program) control(ctx context.Context, f *control, confirm confirmation) error {
	ctx, cancel := f.limit(ctx)
	defer cancel()
	reader, err := p.reader(ctx)
	if err != nil {
		return err
	}
	m, project := f.asker.signed(f.message), cmp.Or(p.project, p.deploymentProject)
	f.fill(&m, project)
	if m.Source != "" && m.Location != "" && !strings.Contains(m.Source, "/") {
		m.Project = project
	}
	ids, err := p.sendChecked(ctx, p.controlTopic, m)
	if err != nil {
		return err
	}
	var answer []events.Event
	err = client.Poll(ctx, func() (stored bool, err error) {
		answer, stored, err = reader.Receipt(ctx, ids[0])
		return stored, err
	})
	switch {
	case err != nil:
		return err
	case len(answer) == 0:
		return exit(exitNotDone, "a later pause or resume overtook this %s, so it changed nothing. See backfiller status",
			m.Action)
	case answer[0].Type == events.TypeControlRejected:
		return exit(exitNotDone, "the %s was rejected: %s: %s", m.Action, answer[0].Control.Reason, answer[0].Control.Message)
	default:
		return confirm(ctx, reader, f, *answer[0].Control)
	}
}

func (p *program) confirmPause(ctx context.Context, reader status.Reader, f *control, answer events.Control) error {
	if answer.Message != "" {
		p.note("Warning: %s", safe(answer.Message))
	}
	m := p.meter()
	var pause events.Pause
	err := client.Poll(ctx, func() (bool, error) {
		inForce, err := reader.Pauses(ctx)
		i := slices.IndexFunc(inForce.Pauses, func(p events.Pause) bool { return p.ID == answer.ID })
		if i < 0 {
			return err == nil, cmp.Or(err, exit(exitNotDone, "someone has already lifted the pause %q", answer.ID))
		}
		pause = inForce.Pauses[i]
		if pause.Drained || !f.wait && !f.message.Stop {
			return true, nil
		}
		m.show(0, 1, "The pause is in force. Waiting for the running jobs to end.")
		return false, nil
	})
	m.clear()
	if err != nil {
		return err
	}
	return p.result(pause, func() {
		jobs := "Jobs that were running go on."
		if pause.Drained {
			jobs = "No job of Backfiller's is running there."
		}
		p.say("Paused %s. %s", safe(scopeOf(pause.Scope)), jobs)
		p.note("To lift it: backfiller resume --id %s", status.ShellQuote(pause.ID))
	})
}

func (p *program) confirmResume(ctx context.Context, reader status.Reader, _ *control, answer events.Control) error {
	remaining, err := reader.Pauses(ctx)
	if err != nil {
		return err
	}
	var outcome error
	lifted := answer.Message == "" // A resume's event has a message only to say that it found no pause.
	if !lifted {
		outcome = exit(exitNotDone, "no pause with this ID or scope was in force")
	}
	return cmp.Or(p.result(struct {
		ID        string         `json:"id"`
		Lifted    bool           `json:"lifted"`
		Remaining []events.Pause `json:"remaining"`
	}{answer.ID, lifted, remaining.Pauses}, func() {
		if lifted {
			p.say("Resumed %s.", safe(scopeOf(answer.Scope)))
		}
		if len(remaining.Pauses) > 0 {
			p.say("Still in force:")
			p.sayPauses(remaining.Pauses)
		}
	}), outcome)
}
