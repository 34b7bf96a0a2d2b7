package backfill

// Lane is a kind of work. Each has a due list and a bound on concurrency of its own, so that
// trouble in one takes no room from another. The names are stored, as the start of an index value.
type Lane string

// The lanes.
const (
	// LaneLookUp holds the requests whose tables or columns must be looked up.
	LaneLookUp Lane = "lookup"
	// LaneTimer holds the requests that wait for a time: a retry, a cool-down or their expiry.
	LaneTimer Lane = "timer"
	// LaneSlots gives out slots. Its list is the slot queue, in which nothing has a due time.
	LaneSlots Lane = "slot"
	// LaneStart holds the tables that are about to start a job, or have just ended one.
	LaneStart Lane = "start"
	// LaneWatch holds the tables that have a job of ours.
	LaneWatch Lane = "watch"
	// LaneRecheck holds the tables on which no job could start when they were last read.
	LaneRecheck Lane = "recheck"
	// LaneVerify holds the tables whose destinations are to be asked.
	LaneVerify Lane = "verify"
	// LanePublish holds the records that have unsent events.
	LanePublish Lane = "publish"
	// LaneControl carries out pauses, and cancels and counts batches.
	LaneControl Lane = "control"
)

// Lanes lists every lane, the most urgent first.
func Lanes() []Lane {
	return []Lane{
		LaneWatch, LaneControl, LanePublish, LaneSlots, LaneStart, LaneTimer, LaneLookUp, LaneRecheck, LaneVerify,
	}
}

// Share returns the part of the API quota that the lane's due work cannot do without, if there is
// one. While that is spent, the lane's records keep their places.
func (l Lane) Share() (share Share, ok bool) {
	switch l {
	case LaneWatch:
		return Share{Purpose: ForWatching}, true
	case LaneRecheck:
		return Share{Purpose: ForRechecking}, true
	default:
		return Share{}, false
	}
}
