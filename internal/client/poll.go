package client

import (
	"context"
	"fmt"
	"time"
)

const (
	firstPoll = 50 * time.Millisecond
	// slowestPoll is reached after ten seconds or so.
	slowestPoll = 2 * time.Second
	// maxFailedReads in a row end a wait.
	maxFailedReads = 5
)

// Poll reads at once, and then ever less often, until a read is done, and returns that read's error.
// It rides out a few reads that fail without being done, unless the first does: that is more likely a
// wrong setting.
func Poll(ctx context.Context, read func() (done bool, err error)) error {
	failures := maxFailedReads - 1
	for delay := firstPoll; ; delay = min(delay*5/4, slowestPoll) {
		done, err := read()
		switch {
		case done:
			return err
		case err == nil:
			failures = 0
		default:
			failures++
		}
		if failures >= maxFailedReads && ctx.Err() == nil {
			return fmt.Errorf("reading the store: %w", err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(delay):
		}
	}
}
