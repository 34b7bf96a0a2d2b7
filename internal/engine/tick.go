package engine

import (
	"context"
	"slices"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/store/records"
)

const (
	// afterWatch is for how long a tick takes up tasks once it has stopped listing the lanes.
	afterWatch = 20 * time.Second
	// The lanes other than watching are listed every few polls. Whoever gives them work does it at
	// once, or says when it falls due, so they seldom have any that a listing has not announced.
	slowPolls = 5
	// listingsPerPoll bounds how often the watching lane is listed.
	listingsPerPoll = 8
	firstNap        = 10 * time.Millisecond
)

// ticker is the state of one tick.
type ticker struct {
	*scheduler
	end   time.Time
	lanes map[backfill.Lane]laneState
	// running is the most jobs that one listing has found, and countedAt when they were last counted.
	running   int
	countedAt time.Time
}

type laneState struct {
	listAt time.Time
	// expecting is true if the lane will have work before the tick ends.
	expecting bool
}

// tick does what is due. While more will fall due, it goes on doing so for as long as it may watch.
func (e *Engine) tick(ctx context.Context, scheduled bool) {
	t := &ticker{scheduler: e.newScheduler(ctx, e.Settings.Watch+afterWatch), lanes: map[backfill.Lane]laneState{}}
	t.inTick = true
	t.do(backfill.Drain{}) // Its read also sets the clock, which the listings need.
	t.end = e.now().Add(e.Settings.Watch)
	beat := backfill.Beat{End: t.end, Scheduled: scheduled}
listing:
	for nap := firstNap; ; {
		t.listLanes()
		now := e.now()
		if now.Add(e.Settings.Poll).After(t.end) {
			break
		}
		wait := t.nextListing().Sub(now)
		switch {
		case t.expecting():
			if !beat.Watching {
				beat.Watching = true
				t.do(beat)
			}
		case t.busy(): // A task that is under way may yet start a job.
			wait, nap = min(wait, nap), min(2*nap, e.Settings.Poll)
		case t.progressed.Swap(false):
			clear(t.lanes)
			wait = e.Settings.Poll / listingsPerPoll
		default:
			beat.Watching = false
			break listing
		}
		if e.Runtime.Sleep(ctx, wait) != nil {
			break
		}
	}
	if beat.Watching {
		t.do(backfill.AskForTick{End: t.end})
	} else {
		t.do(beat)
	}
	t.finish()
	kind := "tick"
	if !scheduled {
		kind = "requested tick"
	}
	e.Log.InfoContext(ctx, kind, "kind", kind, "running", t.running)
}

// do runs a task in the tick's own goroutine.
func (t *ticker) do(task backfill.Task) { _ = t.run(new(records.Cache), task) }

func (t *ticker) expecting() bool {
	return slices.ContainsFunc(backfill.Lanes(), func(lane backfill.Lane) bool { return t.lanes[lane].expecting })
}

func (t *ticker) nextListing() time.Time {
	next := t.end
	for _, state := range t.lanes {
		if state.listAt.Before(next) {
			next = state.listAt
		}
	}
	return next
}

// listLanes starts the due work of each lane that it is time to list. It waits for none of it.
func (t *ticker) listLanes() {
	for _, lane := range backfill.Lanes() {
		if !t.now().Before(t.lanes[lane].listAt) {
			t.lanes[lane] = t.list(lane)
		}
	}
}

func (t *ticker) list(lane backfill.Lane) laneState {
	now, poll := t.now(), t.Settings.Poll
	if share, ok := lane.Share(); ok && t.allowances.refused(share, now) ||
		lane == backfill.LanePublish && t.topic.resting(now) {
		return laneState{listAt: now.Add(poll), expecting: lane == backfill.LaneWatch}
	}
	first, horizon := t.lanes[lane].listAt.IsZero(), now.Add(max(t.end.Sub(now), 0))
	if lane == backfill.LaneWatch && first { // The tick's log line counts every job, whenever it is due.
		horizon = horizon.AddDate(0, 0, 7)
	}
	tx := records.View(t.ctx, t.Store, t.Log)
	due := tx.Due(lane, now, horizon)
	if lane == backfill.LaneControl && !first { // The tick began with the same.
		due.Tasks = append(due.Tasks, records.DueTask{Task: backfill.Drain{}, Cache: new(records.Cache)})
	}
	// The lane is listed again when its next record falls due, but within these bounds.
	state, soonest, latest := laneState{expecting: !due.Next.IsZero() && !due.Next.After(t.end)}, poll, slowPolls*poll
	if lane == backfill.LaneWatch {
		t.countJobs(tx, due)
		state.expecting = state.expecting || len(due.Tasks) > 0 || tx.Err() != nil
		soonest, latest = poll/listingsPerPoll, poll
	} else if due.More && due.Next.IsZero() {
		latest = poll
	}
	t.logFailure(t.ctx, "listing the lane "+string(lane), tx.Err())
	t.offer(lane, due)

	state.listAt = t.now().Add(latest)
	if !due.Next.IsZero() && due.Next.Before(state.listAt) {
		state.listAt = now.Add(max(due.Next.Sub(now), soonest))
	}
	return state
}

// countJobs keeps up the number of running jobs, by which their polls are spaced.
func (t *ticker) countJobs(tx *records.Tx, due records.Due) {
	if now := t.now(); now.Sub(t.countedAt) >= slowPolls*t.Settings.Poll {
		t.watched.Store(int64(due.Seen))
		if due.More {
			t.watched.Store(int64(tx.Watched()))
		}
		t.countedAt = now
	}
	t.running = max(t.running, due.Seen, int(t.watched.Load()))
}

// offer queues a lane's due work, but for what is already under way.
func (t *ticker) offer(lane backfill.Lane, due records.Due) {
	t.mu.Lock()
	queued := map[string]bool{}
	for _, it := range t.queued[lane] {
		queued[it.Task.Subject()] = true
	}
	for _, task := range due.Tasks {
		if subject := task.Subject(); !queued[subject] && !t.active[subject] {
			t.queued[lane] = append(t.queued[lane], item{backfill.Next{Lane: lane, Task: task.Task}, task.Cache})
		}
	}
	if len(t.queued[backfill.LanePublish]) == 0 { // Or a slow topic would make that queue grow without end.
		t.unsent = append(t.unsent, due.Unsent...)
	}
	t.mu.Unlock()
	if len(due.Unsent) > 0 {
		t.publishSoon(new(records.Cache))
	}
	t.startAll()
}
