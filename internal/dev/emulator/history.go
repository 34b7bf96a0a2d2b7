package emulator

import (
	"slices"
	"time"
)

// historyLength is how many of the latest jobs, and of the latest calls, are sure to be kept.
const historyLength = 100_000

// Method is a method of the API.
type Method string

// The methods that are served.
const (
	// AnyMethod stands for all of them.
	AnyMethod            Method = ""
	GetStream            Method = "GetStream"
	ListStreams          Method = "ListStreams"
	GetConnectionProfile Method = "GetConnectionProfile"
	GetStreamObject      Method = "GetStreamObject"
	LookupStreamObject   Method = "LookupStreamObject"
	ListStreamObjects    Method = "ListStreamObjects"
	StartBackfillJob     Method = "StartBackfillJob"
	StopBackfillJob      Method = "StopBackfillJob"

	// DiscoverConnectionProfile's resource, in a [Call] or a [Fault], is the connection profile.
	DiscoverConnectionProfile Method = "DiscoverConnectionProfile"
	// ListTimeSeries is Cloud Monitoring's. Its resource is the stream.
	ListTimeSeries Method = "ListTimeSeries"
)

// Call is an API call, logged as it arrives and whatever its outcome.
type Call struct {
	Method Method
	// Resource is the name or parent, as the caller wrote it.
	Resource string
	At       time.Time
}

// Calls returns the API calls, oldest first.
func (e *Emulator) Calls() []Call {
	defer e.lock()()
	return slices.Clone(e.calls)
}

// Count returns how many calls of a method have arrived.
func (e *Emulator) Count(m Method) int {
	defer e.lock()()
	return e.counts[m]
}

// Jobs returns the jobs, oldest first. A start that was refused made none.
func (e *Emulator) Jobs() []Job {
	defer e.lock()()
	jobs := make([]Job, len(e.jobs))
	for i, j := range e.jobs {
		jobs[i] = j.Job
	}
	return jobs
}

// Running returns the tables that have a job running.
func (e *Emulator) Running() []*Object {
	defer e.lock()()
	return slices.Clone(e.running)
}

// Peak returns the most jobs that have run at once on the connection profile with this ID.
func (e *Emulator) Peak(profile string) int {
	defer e.lock()()
	return e.peaks[profile]
}

func (e *Emulator) record(c Call) {
	e.calls = appendBounded(e.calls, c)
	e.counts[c.Method]++
	e.counts[AnyMethod]++
	e.notify()
}

func appendBounded[T any](log []T, item T) []T {
	if len(log) >= 2*historyLength {
		log = slices.Delete(log, 0, historyLength)
	}
	return append(log, item)
}
