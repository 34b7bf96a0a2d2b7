package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/backfiller/backfiller/events"
)

// Control sends a pause or a resume, and returns the worker's answer once it has taken effect.
func (c *Client) Control(ctx context.Context, m events.Message) (events.Control, error) {
	ids, err := c.command(ctx, c.ControlTopic, m)
	if err != nil {
		return events.Control{}, err
	}
	var answer []events.Event
	err = Poll(ctx, func() (stored bool, err error) {
		answer, stored, err = c.Store.Receipt(ctx, ids[0])
		return stored, err
	})
	if err != nil {
		return events.Control{}, err
	}
	if len(answer) == 0 {
		return events.Control{},
			notDone("a later pause or resume overtook this %s, so it changed nothing. See backfiller status", m.Action)
	}
	control := *answer[0].Control
	if answer[0].Type == events.TypeControlRejected {
		return events.Control{}, notDone("the %s was rejected: %s: %s", m.Action, control.Reason, control.Message)
	}
	return control, nil
}

// AwaitPause reads a pause that is in force until done is true of it.
func (c *Client) AwaitPause(
	ctx context.Context, id string, done func(events.Pause) bool,
) (pause events.Pause, err error) {
	err = Poll(ctx, func() (bool, error) {
		inForce, err := c.Store.Pauses(ctx)
		i := slices.IndexFunc(inForce.Pauses, func(p events.Pause) bool { return p.ID == id })
		if i < 0 {
			return err == nil, cmp.Or(err, notDone("someone has already lifted the pause %q", id))
		}
		pause = inForce.Pauses[i]
		return done(pause), nil
	})
	return pause, err
}
