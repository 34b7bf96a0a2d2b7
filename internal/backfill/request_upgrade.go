package backfill

import "time"

const (
	upgradePage = 100
	// upgradeAgain is far longer than an earlier release can run beside this one during a deploy.
	upgradeAgain = time.Hour
	// indexVersion grows whenever requests gain a value to be found by.
	indexVersion = 3
)

// Upgrade is the state of a walk over all requests. One that ended under an earlier release lacks the later indexes.
// Nothing else would ever read it, so searches would miss it.
type Upgrade struct {
	// Walks is how many are still to be made, and After the key that the present one has reached.
	Walks int       `json:"walks,omitzero"`
	After string    `json:"after,omitzero"`
	Due   time.Time `json:"due,omitzero"`
}

// planUpgrade begins the walks if the store was last used with fewer indexes. The second walk finds what the earlier
// release wrote while both ran.
func (h *Heartbeat) planUpgrade(now time.Time) {
	if h.Indexes < indexVersion && !h.At.IsZero() {
		h.Upgrade = Upgrade{Walks: 2, Due: now}
	}
	h.Indexes = max(h.Indexes, indexVersion)
}

// UpgradeRequests reads the next page of all requests. Any record that a decision reads is written
// back in the current format.
type UpgradeRequests struct{}

// Subject implements Task.
func (UpgradeRequests) Subject() string { return "upgrade" }

func (task UpgradeRequests) decide(d *decision) {
	h := d.Heartbeat()
	if h == nil || h.Upgrade.Walks == 0 || !d.reached(h.Upgrade.Due) {
		return
	}
	u := &h.Upgrade
	u.After = d.ReadRequests(u.After, upgradePage)
	switch {
	case u.After != "":
		u.Due, d.result.Again = d.Now, task
	case u.Walks > 1:
		u.Walks--
		u.Due = d.Now.Add(upgradeAgain)
	default:
		*u = Upgrade{}
	}
}
