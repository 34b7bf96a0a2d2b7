package backfill

import "time"

// maxBackoff bounds every back-off, unless the first one is already longer.
const maxBackoff = 5 * time.Minute

// backoff returns the time of the next try after the nth failure in a row.
func (x Rules) backoff(first time.Duration, n int) time.Time {
	delay := first
	for ; n > 1 && delay < maxBackoff; n-- {
		delay = min(2*delay, maxBackoff)
	}
	return x.Now.Add(delay)
}

// soon is when a tick takes over the work that a decision's own follow-up should do at once.
func (x Rules) soon() time.Time { return x.Now.Add(x.Poll) }

// claimEnd is how long others keep away from a record while one instance makes a call for it.
func (x Rules) claimEnd() time.Time { return x.Now.Add(max(x.Lease/4, x.Poll)) }

// reached reports whether it is t or later.
func (x Rules) reached(t time.Time) bool { return !x.Now.Before(t) }

// lastOf keeps the last n items.
func lastOf[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
