package engine

import (
	"context"
	"errors"
	"log/slog"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store"
)

// logResult writes one line for each event of a committed decision. The deployment's metrics read
// these fields.
func (e *Engine) logResult(ctx context.Context, result backfill.Result) {
	if t := result.Stalled; t != nil {
		e.Log.WarnContext(ctx, "a job has been running for over an hour", "kind", "stalled",
			"stream", t.Target.Stream.Name, "table", t.Target.Table, "state", t.Job.Reported)
	}
	if len(result.Answer) > 0 && result.Answer[0].Type == events.TypeConflict {
		e.logEvent(ctx, result.Answer[0])
	}
	for _, event := range result.Events {
		e.logEvent(ctx, event)
	}
}

func (e *Engine) logEvent(ctx context.Context, event events.Event) {
	switch r, c, b := event.Request, event.Control, event.Batch; {
	case event.Type == events.TypeConflict:
		e.Log.WarnContext(ctx, "a message reuses the ID of another request", "kind", "conflict", "id", r.ID,
			asker(r.RequestedBy, r.Note))
	case r != nil:
		e.Log.Log(ctx, levelOf(r.State), "request "+string(r.State), "kind", "request",
			"id", r.ID, "state", r.State, "reason", r.Reason, "sequence", r.Sequence,
			"stream", r.Stream, "table", r.Table, "done", r.Progress.Done, "total", r.Progress.Total,
			asker(r.RequestedBy, r.Note), given("cancelledBy", r.CancelledBy), given("cancelNote", r.CancelNote))
		if v := r.Verification; v != nil && v.Result != events.VerificationConfirmed {
			e.Log.WarnContext(ctx, "a repair is not confirmed", "kind", "unconfirmed",
				"id", r.ID, "result", v.Result, "reason", v.Reason, "stream", r.Stream, "table", r.Table)
		}
	case b != nil:
		e.Log.InfoContext(ctx, "batch finished", "kind", "batch", "id", b.ID, "total", b.Total, "done",
			b.States[events.StateCompleted])
	default:
		e.Log.InfoContext(ctx, "control event", "kind", "control", "id", c.ID, "type", event.Type, "reason", c.Reason,
			asker(c.RequestedBy, c.Note))
	}
}

// asker returns a group without a name, whose members a log line takes as its own.
func asker(requestedBy, note string) slog.Attr {
	return slog.GroupAttrs("", given("requestedBy", requestedBy), given("note", note))
}

// given returns the zero attribute, which a log line leaves out, for an empty text.
func given(key, text string) slog.Attr {
	if text == "" {
		return slog.Attr{}
	}
	return slog.String(key, text)
}

func levelOf(state events.State) slog.Level {
	switch {
	case state == events.StateFailed:
		return slog.LevelError
	case state.Final() && state != events.StateCompleted && state != events.StateCancelled:
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

// logFailure logs an error, if there is one, whose work a tick will take up.
func (e *Engine) logFailure(ctx context.Context, doing string, err error) {
	switch {
	case err == nil, errors.Is(err, backfill.ErrUnreadable): // That was logged where it was read.
	case errors.Is(err, store.ErrConflict), errors.Is(ctx.Err(), context.Canceled):
		e.Log.InfoContext(ctx, "leaving work to a tick", "kind", "deferred", "doing", doing, "error", err)
	default:
		e.Log.ErrorContext(ctx, "could not finish some work; a tick will go on", "kind", "error",
			"doing", doing, "error", err)
	}
}
