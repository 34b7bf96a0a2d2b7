package backfill

import (
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/times"
)

const (
	// GrantLife is how long granted calls stay usable.
	GrantLife = 30 * time.Second
	// quotaWindow is how long a grant counts after its last call can have been made: Datastream's
	// minute, and a little more for slow calls and for clocks that differ.
	quotaWindow = time.Minute + 3*time.Second
	// grantsPerWindow sets the largest grant. More would write the record more often, and fewer
	// would leave more calls unused with idle instances.
	grantsPerWindow = 20
)

// Purpose says what Datastream calls are for. Its values are stored.
type Purpose string

// The purposes. BACKFILLER_API_BUDGET is for the first two, and the rest of BACKFILLER_API_QUOTA is
// for the others. So taking on more work can never keep a job's end from being seen.
const (
	ForWatching Purpose = "watching"
	// ForRechecking reads Blocked tables. It gets half of the budget at most.
	ForRechecking Purpose = "rechecking"
	ForStarting   Purpose = "starting"
	// ForLookingUp gets two thirds of the rest at most, and for one stream half of it. So a burst
	// on new tables leaves room for starts, and for other streams.
	ForLookingUp Purpose = "lookingUp"
	// ForUrgent stops jobs, settles starts and confirms pauses. It is counted, but never refused.
	ForUrgent Purpose = "urgent"
)

// Share is a part of the quota. Stream is set only for look-ups.
type Share struct {
	Purpose Purpose `json:"purpose"`
	Stream  string  `json:"stream,omitzero"`
}

// Quota is the record of the Datastream calls that all instances have lately been granted.
type Quota struct {
	Grants []Grant `json:"grants,omitempty"`
	// Drawn counts all grants so far, and numbers them.
	Drawn int   `json:"drawn,omitzero"`
	Extra Extra `json:",embed"`
}

// Grant is a number of calls that one instance may make until a time.
type Grant struct {
	Share
	Number int       `json:"number,omitzero"`
	Calls  int       `json:"calls"`
	Until  time.Time `json:"until"`
	Extra  Extra     `json:",embed"`
}

// limit bounds the calls of the shares that it counts.
type limit struct {
	calls  int
	counts func(Share) bool
}

// limits returns all that apply to a share.
func (s Settings) limits(share Share) []limit {
	watches := func(s Share) bool { return s.Purpose == ForWatching || s.Purpose == ForRechecking }
	same := func(other Share) bool { return other == share }
	budget := limit{s.APIBudget, watches}
	rest := limit{s.APIQuota - s.APIBudget, func(s Share) bool { return !watches(s) }}
	switch share.Purpose {
	case ForWatching:
		return []limit{budget}
	case ForRechecking:
		return []limit{budget, {budget.calls / 2, same}}
	case ForLookingUp:
		return []limit{
			rest, {rest.calls * 2 / 3, func(s Share) bool { return s.Purpose == ForLookingUp }}, {s.lookUpsPerStream(), same},
		}
	default:
		return []limit{rest}
	}
}

func (s Settings) lookUpsPerStream() int { return (s.APIQuota - s.APIBudget) / 2 }

// DrawQuota takes calls from the quota for one instance: at least Needed, and up to Wanted.
type DrawQuota struct {
	Share          Share
	Needed, Wanted int
	// UsedUp lists the instance's grants that have no call left, so that they stop counting sooner.
	UsedUp []int
}

// Subject implements Task.
func (DrawQuota) Subject() string { return "quota" }

func (task DrawQuota) decide(d *decision) {
	q := d.Quota()
	if q == nil { // The spacing of polls, and the caps, still bound the calls.
		d.result.Grant = Grant{Share: task.Share, Calls: task.Wanted, Until: d.Now.Add(GrantLife)}
		return
	}
	live := slices.DeleteFunc(slices.Clone(q.Grants), func(g Grant) bool { return d.reached(g.Until.Add(quotaWindow)) })
	limits := d.limits(task.Share)
	calls := min(task.Wanted, limits[0].calls/grantsPerWindow)
	for _, limit := range limits {
		used := 0
		for _, g := range live {
			if limit.counts(g.Share) {
				used += g.Calls
			}
		}
		// Even the smallest quota allows one grant at a time.
		if limit.calls-used < task.Needed && used > 0 && task.Share.Purpose != ForUrgent {
			return
		}
		calls = min(calls, limit.calls-used)
	}
	for i, g := range live {
		if slices.Contains(task.UsedUp, g.Number) {
			live[i].Until = times.Earlier(g.Until, d.Now)
		}
	}
	q.Drawn++
	d.result.Grant = Grant{Share: task.Share, Number: q.Drawn, Calls: max(calls, task.Needed), Until: d.Now.Add(GrantLife)}
	q.Grants = slices.Concat(live, []Grant{d.result.Grant})
	if calls <= task.Needed { // It is used up at once.
		q.Grants[len(live)].Until = d.Now
	}
}
