package backfill

import (
	"testing"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
)

// at returns a time in seconds from the intent. The job before ran from -100 to -90, the fault was
// seen at -5, and the lease ends at 60.
func at(seconds int) time.Time { return time.Unix(1_800_000_000+int64(seconds), 0) }

func TestJudgeTellsOurJobFromOthersAndFromStaleReads(t *testing.T) {
	const ours, other = "id IN (1, 2)", "id = 3"
	intent := Job{
		Fingerprint: filter.Fingerprint(ours), DecidedAt: at(0), NotAfter: at(60), NeededAfter: at(-5),
		Baseline: JobTimes{StartedAt: at(-100), EndedAt: at(-90)},
	}
	answered, active := intent, intent
	answered.Answered, answered.Reported = true, datastream.JobPending
	active.Answered, active.Reported, active.StartedAt = true, datastream.JobActive, at(1)
	confirmed, precise := answered, intent
	confirmed.ConfirmedStart, precise.NeededAfter = at(-6), at(-5).Add(time.Second/2)
	manual := func(state datastream.JobState, where string, started, ended time.Time) datastream.JobSnapshot {
		return datastream.JobSnapshot{State: state, Manual: true, Filter: where, StartedAt: started, EndedAt: ended}
	}
	var never time.Time
	yesterday := manual(datastream.JobCompleted, ours, at(-100), at(-90))

	for _, c := range []struct {
		name          string
		job           Job
		shown         datastream.JobSnapshot
		during, after Finding // the lease
	}{
		{"a new job with our filter", intent, manual(datastream.JobCompleted, ours, at(1), at(9)), Ours, Ours},
		{"our filter written otherwise", intent, manual(datastream.JobActive, "(id in (2,1))", at(1), never), Ours, Ours},
		{"pending with no start time yet", intent, manual(datastream.JobPending, ours, never, never), Ours, Ours},
		{"stopped while pending", intent, manual(datastream.JobStopped, ours, at(-100), at(3)), Ours, Ours},
		{"an unknown state", active, manual(datastream.JobUnknown, ours, at(1), never), Ours, Ours},
		{"unsupported, with no filter or times", answered, datastream.JobSnapshot{State: datastream.JobUnsupported}, Unclear,
			Ours},

		{"the job before, and no answer", intent, yesterday, Unclear, NeverStarted},
		{"the job before, after an answer", answered, yesterday, Unclear, Lost},
		{"no job, and no answer", intent, datastream.JobSnapshot{}, Unclear, NeverStarted},
		{"no job, after ours ran", active, datastream.JobSnapshot{}, Unclear, Lost},
		{"completed with only a new end time", answered, manual(datastream.JobCompleted, ours, at(-100), at(9)), Unclear,
			Lost},
		{"our filter from before the fault", intent, manual(datastream.JobCompleted, ours, at(-8), at(-2)), Unclear, Lost},
		{"running from just before the fault", intent, manual(datastream.JobActive, ours, at(-6), never), Ours, Ours},
		{"completed from just before the fault", intent, manual(datastream.JobCompleted, ours, at(-6), at(9)), Unclear, Lost},
		{"the same, after an answer", answered, manual(datastream.JobCompleted, ours, at(-6), at(9)), Unclear, Ours},
		{"the same, with that time in the answer", confirmed, manual(datastream.JobCompleted, ours, at(-6), at(9)), Ours,
			Ours},
		{"the fault's own second", precise, manual(datastream.JobCompleted, ours, at(-5), at(9)), Ours, Ours},
		{"a stale view of ours", active, manual(datastream.JobPending, ours, never, never), Unclear, Unclear},

		{"a stranger's", intent, manual(datastream.JobCompleted, other, at(1), at(9)), Unclear, Lost},
		{"a stranger's after ours", active, manual(datastream.JobCompleted, other, at(20), at(29)), Lost, Lost},
		{"our filter after ours", active, manual(datastream.JobCompleted, ours, at(20), at(29)), Lost, Lost},
		{"an automatic one", intent, datastream.JobSnapshot{State: datastream.JobCompleted, Filter: ours, StartedAt: at(1),
			EndedAt: at(9)}, Unclear, Lost},

		// A job that runs keeps our slot unless it is certainly another's, since reads may not echo our filter.
		{"running with no filter", intent, manual(datastream.JobActive, "", at(1), never), Unclear, Unclear},
		{"running with another filter", intent, manual(datastream.JobActive, other, at(1), never), Unclear, Unclear},
		{"pending with our start time left over", active, manual(datastream.JobPending, other, at(1), at(9)), Unclear,
			Unclear},
		{"running after ours", active, manual(datastream.JobActive, "", at(20), never), Lost, Lost},
		{"no filter, but the start time of our answer", confirmed,
			manual(datastream.JobCompleted, "", at(-6), at(9)), Ours, Ours},
		{"no filter, and no such answer", answered, manual(datastream.JobCompleted, "", at(1), at(9)), Unclear, Lost},
	} {
		during, after := c.job.Judge(Observation{At: at(30), Job: c.shown}), c.job.Judge(Observation{
			At: at(61), Job: c.shown,
		})
		if during != c.during || after != c.after {
			t.Errorf("%s: got %d during the lease and %d after it, want %d and %d", c.name, during, after, c.during, c.after)
		}
	}
}

func TestHashNeverChanges(t *testing.T) {
	// The first half of the SHA-256 of "1:a2:bc".
	if got, want := Hash("a", "bc"), "5310a58788781ab25d5ad7c3f8503582"; got != want {
		t.Errorf("Hash = %s, want %s: stored keys depend on it", got, want)
	}
}
