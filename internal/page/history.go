package page

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

type history struct {
	events.RequestList
	Form  form
	Batch *status.Progress
}

func (d *document) readHistory(ctx context.Context, reader Reader, given url.Values) (err error) {
	d.Title, d.History = "History", &history{Form: newForm("history", given)}
	query, refusal := status.ParseQuery(given, d.Now)
	if refusal != nil {
		d.refuse(http.StatusBadRequest, "This search cannot be made", refusal.Error())
		return nil
	}
	query.PageSize = min(query.PageSize, status.DefaultListSize) // That leaves enough reads to count the batch.
	d.History.RequestList, err = reader.List(ctx, query)
	if err == nil && !query.AllUses {
		d.History.Batch, err = readBatch(ctx, reader, query.Batch)
	}
	return err
}

// readBatch returns nil if there is no such batch.
func readBatch(ctx context.Context, reader Reader, name string) (*status.Progress, error) {
	if name == "" {
		return nil, nil
	}
	batch, err := reader.BatchProgress(ctx, name)
	if err != nil || batch.Total+batch.Size == 0 {
		return nil, err
	}
	return &batch, nil
}

// Labels returns a value for each label field, of which there is at least one.
func (h *history) Labels() []string {
	if labels := h.Form.Values["label"]; len(labels) > 0 {
		return labels
	}
	return []string{""}
}

// StateChoices returns the options of the state field.
func (h *history) StateChoices() []choice {
	groups := []choice{
		{Value: statesOf(records.Unfinished), Label: "Any unfinished"},
		{Value: statesOf(records.Failed), Label: "Any failure"},
	}
	return h.Form.choices("state", append(groups, choicesOf(slices.Sorted(slices.Values(status.States())), asItIs)...))
}

// VerificationChoices returns the options of that field.
func (h *history) VerificationChoices() []choice {
	return h.Form.choices("verification", choicesOf(status.Verifications(), asItIs))
}

// WaitingChoices returns the options of that field.
func (h *history) WaitingChoices() []choice {
	return h.Form.choices("waiting", choicesOf(append(status.WaitReasons(), status.AnyReason), explain))
}

func statesOf(outcome records.Outcome) string {
	var names []string
	for _, state := range status.StatesOf(outcome) {
		names = append(names, string(state))
	}
	return strings.Join(names, ",")
}
