package backfill

import (
	"time"

	"github.com/backfiller/backfiller/internal/times"
)

const (
	// tickEvery is how often the scheduler is expected to send a tick.
	tickEvery = time.Minute
	// maxGap is the longest wait for the scheduler's next tick that is not worth asking for another.
	maxGap = 10 * time.Second
	// tickTravel is how long a tick that was asked for may take to begin.
	tickTravel = 5 * time.Second
)

// Heartbeat is the record of the ticks. No request's outcome depends on it.
type Heartbeat struct {
	// At is the time of a recent tick from the scheduler. It may be half a minute behind.
	At time.Time `json:"at,omitzero"`
	// WatchingUntil is when the last of the ticks that are watching jobs means to stop.
	WatchingUntil time.Time `json:"watchingUntil,omitzero"`
	// Upgrade is set if an earlier release has ticked on this store. Indexes is the latest indexVersion that has.
	Indexes int     `json:"indexes,omitzero"`
	Upgrade Upgrade `json:"upgrade,omitzero"`
	Extra   Extra   `json:",embed"`
}

// Beat notes a tick, which may watch until End. Watching says whether it has a reason to.
type Beat struct {
	End      time.Time
	Watching bool
	// Scheduled is false for a tick that the worker asked for, which must not hide a dead scheduler.
	Scheduled bool
}

// Subject implements Task.
func (Beat) Subject() string { return "heartbeat" }

func (task Beat) decide(d *decision) {
	h := d.Heartbeat()
	if h == nil {
		return
	}
	h.planUpgrade(d.Now)
	if task.Scheduled && d.reached(h.At.Add(tickEvery/2)) {
		h.At = d.Now
	}
	if task.Watching {
		h.WatchingUntil = times.Later(h.WatchingUntil, task.End)
	} else if h.WatchingUntil.After(d.Now) && !h.WatchingUntil.After(task.End) {
		h.WatchingUntil = time.Time{}
	}
}

// AskForTick publishes a tick if jobs would otherwise go unwatched. It follows a start, and the end
// of a tick whose jobs still run.
type AskForTick struct {
	// End is that of the tick that asks, or zero.
	End time.Time
}

// Subject implements Task.
func (AskForTick) Subject() string { return Beat{}.Subject() }

func (task AskForTick) decide(d *decision) {
	if !d.SendsTicks || d.Watch == 0 {
		return
	}
	h := d.Heartbeat()
	if h == nil {
		return
	}
	// After a full watch, the scheduler's next tick is near. It is worth not waiting for only if
	// slots would stand empty meanwhile.
	unwatched := d.reached(h.WatchingUntil.Add(min(max(tickEvery-d.Watch, 0), maxGap)))
	if unwatched || !task.End.IsZero() && !h.WatchingUntil.After(task.End) && len(d.SlotQueue("", 1)) > 0 {
		h.WatchingUntil, d.result.Call = times.Later(d.Now, task.End).Add(tickTravel), SendTick{}
	}
}
