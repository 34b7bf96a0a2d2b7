package client

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Outcome gathers what has gone wrong with some requests, and which of their repairs are in doubt.
type Outcome struct {
	// Failed has the requests that ended without completing, and Retried what has become of them since.
	Failed  []events.Request `json:"failed,omitzero"`
	Retried status.Retried   `json:"retried,omitempty"`
	// Unconfirmed has the completed requests with another result than confirmed, and with MustVerify those that have none.
	Unconfirmed []events.Request `json:"unconfirmed,omitempty"`

	MustVerify           bool `json:"-"`
	Completed, Confirmed int  `json:"-"`
	// Findings has each result and message of a verification that ran, once.
	Findings []events.Verification `json:"-"`
}

// IsConfirmed reports whether a request's rows were found in the destination.
func IsConfirmed(r events.Request) bool {
	return r.Verification != nil && r.Verification.Result == events.VerificationConfirmed
}

// AddRequest adds a request to an outcome or, if it has tables, its batch. It returns those that it added to Failed.
// Once the context has ended it reads nothing, and adds only what is known.
func (c *Client) AddRequest(ctx context.Context, o *Outcome, t *Tracker) (failed []events.Request, err error) {
	if t.Members.ID != "" {
		failed, err = c.AddBatch(ctx, o, &t.Members)
	} else if t.State == events.StateCompleted {
		o.Completed++
		if IsConfirmed(t.Request) {
			o.Confirmed++
		}
		o.addVerification(t.Request)
	}
	if len(failed) > 0 || !t.EndedBadly() {
		return failed, err
	}
	failed = []events.Request{t.Request}
	return failed, cmp.Or(err, c.addFailures(ctx, o, failed))
}

// AddBatch is AddRequest for the requests of a batch.
func (c *Client) AddBatch(ctx context.Context, o *Outcome, batch *events.Batch) (failed []events.Request, err error) {
	if ctx.Err() != nil {
		return nil, nil //nolint:nilerr // The wait has reported that.
	}
	failed, err = c.failuresOf(ctx, *batch, status.Query{})
	return failed, cmp.Or(err, c.addFailures(ctx, o, failed), c.addCompleted(ctx, o, batch))
}

// AddCompleted adds only the completed requests of some batches. It is for batches whose failures have been retried.
func (c *Client) AddCompleted(ctx context.Context, o *Outcome, batches []string) error {
	for _, id := range batches {
		batch, _, err := c.Store.Batch(ctx, id)
		if err == nil {
			err = c.addCompleted(ctx, o, &batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) addFailures(ctx context.Context, o *Outcome, failed []events.Request) error {
	o.Failed = append(o.Failed, failed...)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The wait has reported that.
	}
	retried, err := c.Store.Retried(ctx, failed...)
	if o.Retried == nil {
		o.Retried = status.Retried{}
	}
	maps.Copy(o.Retried, retried)
	return err
}

// addCompleted counts the completed requests of a batch. It reads them only if the batch's own counts
// leave a doubt, and gives it those counts if it has none, as when its size is unknown.
func (c *Client) addCompleted(ctx context.Context, o *Outcome, batch *events.Batch) (err error) {
	completed, counted := batch.States[events.StateCompleted], len(batch.Verifications) > 0
	var members []events.Request
	if (o.MustVerify || counted) && batch.Verifications[events.VerificationConfirmed] < completed {
		members, err = c.Store.Members(ctx, inState(batch.ID, events.StateCompleted), min(completed, MaxFound), MaxFound)
	}
	for _, r := range members {
		o.addVerification(r)
	}
	if !counted {
		batch.Verifications = Results(members)
	}
	o.Completed += completed
	o.Confirmed += batch.Verifications[events.VerificationConfirmed]
	return err
}

func (o *Outcome) addVerification(r events.Request) {
	v := r.Verification
	if !IsConfirmed(r) && (o.MustVerify || v != nil) {
		o.Unconfirmed = append(o.Unconfirmed, r)
	}
	if v != nil && v.Result != events.VerificationUnchecked {
		if finding := (events.Verification{Result: v.Result, Message: v.Message}); !slices.Contains(o.Findings, finding) {
			o.Findings = append(o.Findings, finding)
		}
	}
}

// Having returns the unconfirmed requests with a result. Given "", it returns those that have none.
func (o *Outcome) Having(result events.VerificationResult) []events.Request {
	return slices.DeleteFunc(slices.Clone(o.Unconfirmed), func(r events.Request) bool {
		return cmp.Or(r.Verification, new(events.Verification)).Result != result
	})
}

// Results counts the requests' verifications.
func Results(requests []events.Request) map[events.VerificationResult]int {
	results := map[events.VerificationResult]int{}
	for _, r := range requests {
		if r.Verification != nil {
			results[r.Verification.Result]++
		}
	}
	return results
}

// BatchReport is a batch's counts, with the requests that are in the way of its success.
type BatchReport struct {
	events.Batch
	// NotCompleted has only the first few.
	NotCompleted []events.Request `json:"notCompleted,omitempty"`
	Outcome
}

// maxSampled bounds the requests of a batch that are read to show a few.
const maxSampled = 10 * status.PageSize

// SampleBatch reports on a batch at a bounded cost: with up to limit of its requests that have not completed, and as
// many that are not confirmed.
func (c *Client) SampleBatch(ctx context.Context, id string, limit int) (r BatchReport, found bool, err error) {
	r.Batch, found, err = c.Store.Batch(ctx, id)
	if missing := r.Total - r.States[events.StateCompleted]; err == nil && missing > 0 {
		states := slices.DeleteFunc(status.States(), func(s events.State) bool { return s == events.StateCompleted })
		r.NotCompleted, err = c.Store.Members(ctx, inState(id, states...), min(missing, limit), maxSampled)
	}
	if err == nil {
		r.Retried, err = c.Store.Retried(ctx, r.NotCompleted...)
	}
	inDoubt := len(r.Verifications) > 1 || len(r.Verifications) == 1 && r.Verifications[events.VerificationConfirmed] == 0
	if err != nil || !inDoubt {
		return r, found, err
	}
	completed, err := c.Store.Members(ctx, inState(id, events.StateCompleted), maxSampled, maxSampled)
	for _, member := range completed {
		r.addVerification(member)
	}
	r.Unconfirmed = r.Unconfirmed[:min(len(r.Unconfirmed), limit)]
	return r, found, err
}
