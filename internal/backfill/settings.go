package backfill

import (
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

// Settings are the operator's choices. Package config gives their defaults and bounds.
type Settings struct {
	// Streams are the patterns of the streams that requests may name. None means any. A star
	// matches any text; a pattern without a slash is matched against the stream's ID.
	Streams        []string
	AllowFull      bool
	MaxRunning     Caps
	MaxFilterBytes int
	MaxAttempts    int
	RetryDelay     time.Duration
	DedupeWindow   time.Duration
	Cooldown       time.Duration
	MaxWait        time.Duration
	Retention      time.Duration
	Lease          time.Duration
	Watch          time.Duration
	Poll           time.Duration
	// APIQuota is the Datastream calls a minute that all instances together may make. APIBudget is
	// the share of them for watching jobs, and is always less.
	APIQuota, APIBudget int
	// Discover says whether to ask Datastream for a table's columns.
	Discover bool
	// Verify is the default of a message's verify. QueryProject runs the queries, and pays for them.
	Verify         bool
	VerifyWait     time.Duration
	VerifyMaxBytes int64
	VerifyTables   destination.Overrides
	QueryProject   string
	// SendsTicks is true if the worker knows the control topic, and so can ask for a tick.
	SendsTicks bool
}

// Caps say how many of our jobs may run at once on one source.
type Caps struct {
	Default int
	// Sources holds the exceptions, by connection profile ID or full name.
	Sources map[string]int
}

// Of returns the cap of a source, given its full name. If several exceptions fit, the lowest wins.
func (c Caps) Of(source string) int {
	limit, excepted := c.Default, false
	for name, n := range c.Sources {
		if datastream.SameResource(name, source) && (!excepted || n < limit) {
			limit, excepted = n, true
		}
	}
	return limit
}

// AllowedNames returns the names under which BACKFILLER_STREAMS would allow a stream: its
// own, or else those with a pattern's project put in, which only Datastream can tell to be the same.
func (s Settings) AllowedNames(stream string) []string {
	if len(s.Streams) == 0 {
		return []string{stream}
	}
	var names []string
	_, rest := datastream.SplitProject(stream)
	for _, pattern := range s.Streams {
		if datastream.MatchStream(pattern, stream) {
			return []string{stream}
		}
		project, _ := datastream.SplitProject(pattern)
		name := "projects/" + project + "/" + rest
		if project != "" && !strings.Contains(project, "*") && datastream.SameResource(name, stream) &&
			datastream.MatchStream(pattern, name) {
			names = append(names, name)
		}
	}
	return names
}
