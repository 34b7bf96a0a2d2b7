package ledger

import (
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
)

// Table is all that is kept of a table beside its results.
type Table struct {
	Name
	// Coverage has what the policy has said of it, the latest last. It is never empty.
	Coverage []Coverage `json:"coverage"`
	// DueAt and Paused are for people. The audit works both out anew.
	DueAt  time.Time `json:"dueAt,omitzero"`
	Paused bool      `json:"paused,omitzero"`

	// Verdict is the comparison that says how the table stands. Unknown is a later one that could not.
	Verdict *Brief `json:"verdict,omitzero"`
	Unknown *Brief `json:"unknown,omitzero"`
	// JudgedAt is when the whole table last got a verdict.
	JudgedAt time.Time `json:"judgedAt,omitzero"`
	Days     Days      `json:"days,omitzero"`
	// Repairs counts the comparisons that had to repair rows, since one of all rows had not. RepairedColumns are
	// those of the last.
	Repairs         int      `json:"repairs,omitzero"`
	RepairedColumns []string `json:"repairedColumns,omitzero"`

	Schedule Schedule `json:"schedule,omitzero"`
	// Signal is the latest. It is pending while it is later than Schedule.WholeAt.
	Signal *Signal `json:"signal,omitzero"`
	// Work is nil unless a comparison has begun.
	Work  *Work          `json:"work,omitzero"`
	Extra backfill.Extra `json:",embed"`
}

// CoverageKind says what the audit does with a table. Its values are stored.
type CoverageKind string

// The kinds of coverage.
const (
	Compared CoverageKind = "compared"
	// Watched is for a table whose source cannot be compared.
	Watched   CoverageKind = "watched"
	Skipped   CoverageKind = "skipped"
	Uncovered CoverageKind = "uncovered"
	// Gone is for a table that has left its stream, or whose stream has left the policy.
	Gone CoverageKind = "gone"
)

// Coverage is what the policy says of a table from some time on.
type Coverage struct {
	Since time.Time     `json:"since"`
	Kind  CoverageKind  `json:"kind"`
	Every time.Duration `json:"every,omitzero"`
	// Why is for a table that is not compared.
	Why string `json:"why,omitzero"`
}

// maxCoverages bounds the changes of policy that a report of the past knows of. The first is always kept.
const maxCoverages = 8

// Covered returns the coverage in force.
func (t *Table) Covered() Coverage { return t.Coverage[len(t.Coverage)-1] }

// IsCovered reports whether the coverage in force says the same, since whenever.
func (t *Table) IsCovered(c Coverage) bool {
	if len(t.Coverage) == 0 {
		return false
	}
	c.Since = t.Covered().Since
	return t.Covered() == c
}

// Cover puts a coverage in force.
func (t *Table) Cover(c Coverage) {
	if t.IsCovered(c) {
		return
	}
	t.Coverage = append(t.Coverage, c)
	if len(t.Coverage) > maxCoverages {
		t.Coverage = slices.Delete(t.Coverage, 1, 2)
	}
}

// Brief is a result in short.
type Brief struct {
	ID      string                  `json:"id"`
	At      time.Time               `json:"at"`
	Result  events.Verdict          `json:"result"`
	Wrong   int64                   `json:"wrong,omitzero"`
	Reason  events.ComparisonReason `json:"reason,omitzero"`
	Message string                  `json:"message,omitzero"`
	// Scoped is true if it compared only the recent rows.
	Scoped bool `json:"scoped,omitzero"`
}

// Schedule is what the next comparison's time depends on.
type Schedule struct {
	// WholeAt and RecentAt are when the last comparisons of all rows, and of recent ones, began.
	WholeAt  time.Time      `json:"wholeAt,omitzero"`
	RecentAt time.Time      `json:"recentAt,omitzero"`
	Trigger  events.Trigger `json:"trigger,omitzero"`
	// Failures counts the comparisons since then that ended for a cause that may pass. None begins before RetryAt.
	Failures int            `json:"failures,omitzero"`
	RetryAt  time.Time      `json:"retryAt,omitzero"`
	Extra    backfill.Extra `json:",embed"`
}

// Signal is a reason to compare a table before its time. Many signals make one.
type Signal struct {
	Trigger events.Trigger `json:"trigger"`
	// At is when the latest happened, and SeenAt when the audit noticed.
	At     time.Time `json:"at"`
	SeenAt time.Time `json:"seenAt"`
	// HealthyAt is when the stream was last seen healthy before the first, if that was a loss of changes.
	HealthyAt time.Time `json:"healthyAt,omitzero"`
}

// Work is a comparison that has begun.
type Work struct {
	// ID will be its result's.
	ID        string         `json:"id"`
	Trigger   events.Trigger `json:"trigger"`
	StartedAt time.Time      `json:"startedAt"`
	// Turn orders it among the work that is ready: the earliest goes first.
	Turn time.Time `json:"turn"`
	// Task has it, for as long as that is alive. Without one, it waits until WakeAt, for Why.
	Task   string    `json:"task,omitzero"`
	WakeAt time.Time `json:"wakeAt,omitzero"`
	Why    string    `json:"why,omitzero"`
	// Setbacks counts the times in a row that it was lost or put back without progress.
	Setbacks int   `json:"setbacks,omitzero"`
	Saved    Saved `json:"saved,omitzero"`

	Queries     int            `json:"queries,omitzero"`
	BytesBilled int64          `json:"bytesBilled,omitzero"`
	Extra       backfill.Extra `json:",embed"`
}

// These keep a table's entry small, whatever its results say.
const (
	maxMessageRunes = 200
	maxColumnsKept  = 5
)

// Record takes in a result, in the order of their ends.
func (t *Table) Record(c events.Comparison) {
	brief := &Brief{ID: c.ID, At: c.FinishedAt, Result: c.Result, Wrong: c.Wrong(), Reason: c.Reason}
	if message := []rune(c.Message); len(message) > maxMessageRunes {
		brief.Message = string(message[:maxMessageRunes]) + "…"
	} else {
		brief.Message = c.Message
	}
	isWhole := c.Scope == nil
	brief.Scoped = !isWhole
	if isWhole || t.Unknown == nil || t.Unknown.Scoped {
		t.Unknown = nil
		if c.Result == events.VerdictUnknown {
			t.Unknown = brief
		}
	}
	switch {
	case isWhole && c.Result != events.VerdictUnknown:
		t.Verdict, t.JudgedAt = brief, c.FinishedAt
	case c.Result == events.VerdictDiffer: // That recent rows match says nothing of the others.
		t.Verdict = brief
	}
	t.Days.record(c)
	if c.Repaired > 0 {
		t.Repairs++
		t.RepairedColumns = slices.Clone(c.RepairedColumns[:min(len(c.RepairedColumns), maxColumnsKept)])
	} else if c.Result == events.VerdictMatch && isWhole {
		t.Repairs, t.RepairedColumns = 0, nil
	}
}

// StripDays is how many days a standing shows.
const StripDays = 42

// Days has a letter of [events.TableStanding.Days] for each day up to Last, which counts days since 1970.
type Days struct {
	Last    int64  `json:"last"`
	Letters string `json:"letters"`
}

// byWeight has the letters, of which a later one outweighs an earlier.
const byWeight = ".murd"

// Until returns the letters of the days that end with that of a time.
func (d Days) Until(t time.Time) string {
	since := min(max(0, dayOf(t)-d.Last), StripDays)
	letters := strings.Repeat(".", StripDays) + d.Letters + strings.Repeat(".", int(since))
	return letters[len(letters)-StripDays:]
}

func dayOf(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

func (d *Days) record(c events.Comparison) {
	letter := c.Result[0]
	if c.Result == events.VerdictMatch && c.Repaired > 0 {
		letter = 'r'
	}
	letters := []byte(d.Until(c.FinishedAt))
	if today := &letters[StripDays-1]; strings.IndexByte(byWeight, letter) > strings.IndexByte(byWeight, *today) {
		*today = letter
	}
	*d = Days{Last: max(d.Last, dayOf(c.FinishedAt)), Letters: strings.TrimLeft(string(letters), ".")}
}
