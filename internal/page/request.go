package page

import (
	"context"
	"net/http"
	"strings"

	"github.com/backfiller/backfiller/internal/store/status"
)

// advisedTables is how many failed tables of a message, and their retries, the page can afford to read.
const advisedTables = 100

type request struct {
	status.Detail
	Advice status.Advice
	// TablesBatch is the batch that a message with tables became.
	TablesBatch *status.Progress
}

func (d *document) readRequest(ctx context.Context, reader Reader, id string) error {
	detail, found, err := reader.Detail(ctx, id)
	if trimmed := strings.TrimSpace(id); err == nil && !found && trimmed != id { // It was pasted.
		detail, found, err = reader.Detail(ctx, trimmed)
	}
	if err != nil {
		return err
	}
	if !found {
		d.refuse(http.StatusNotFound, "No request has this ID",
			"It may still be on its way, or be past its retention. To find a batch, search the history.")
		return nil
	}
	d.Title, d.Request = detail.ID, &request{Detail: detail}
	d.Request.Advice, err = reader.Advise(ctx, detail, advisedTables)
	if err == nil && len(detail.Tables) > 0 {
		d.Request.TablesBatch, err = readBatch(ctx, reader, detail.ID)
	}
	return err
}

// StatusCommand shows the request in a terminal.
func (r *request) StatusCommand() []string {
	return append([]string{"status"}, status.IDArguments(r.ID)...)
}

// step is an entry of a timeline. Omitted counts the events left out before it.
type step struct {
	status.Step
	Omitted int
}

// Steps returns the timeline.
func (r *request) Steps() (steps []step) {
	last := 0
	for _, s := range r.Timeline {
		steps, last = append(steps, step{s, s.Sequence - last - 1}), s.Sequence
	}
	return steps
}
