package probe

import (
	"fmt"
	"slices"
)

// Question is a point that Datastream's documentation leaves open.
type Question string

// The questions.
const (
	ProjectForm     Question = "project-spelling"
	LookUpCase      Question = "look-up-case"
	Types           Question = "types"
	PartialBackfill Question = "partial-backfill"
	DoubledQuote    Question = "doubled-quote"
	Backslash       Question = "backslash"
	FilterSize      Question = "filter-size"
	Alias           Question = "alias"
	AngleBrackets   Question = "angle-brackets"
	PrefixNot       Question = "prefix-not"
	LowerCase       Question = "lower-case"
	UnknownColumn   Question = "unknown-column"
	BadFilter       Question = "bad-filter"
	TableColumn     Question = "table-column"
	DoubleQuotes    Question = "quoted-name"
	WithOffset      Question = "time-with-offset"
	WithoutOffset   Question = "time-no-offset"
	BusyTable       Question = "busy-table"
	ReadEcho        Question = "read-echo"
	Echo            Question = "echo"
	StartTime       Question = "start-time"
	StaleReads      Question = "stale-reads"

	// A probe of a [Key] answers these two, and no other.
	SourceTimestamp Question = "source-timestamp"
	TimestampUnit   Question = "timestamp-unit"

	// A probe of a [Comparison] answers these.
	Slot     Question = "slot"
	Metrics  Question = "metrics"
	SumTexts Question = "sum-texts"
	Sums     Question = "sums"
)

// Questions lists the questions about a column, in the order in which they are settled.
func Questions() []Question {
	return []Question{
		ProjectForm, LookUpCase, Types, PartialBackfill, DoubledQuote, Backslash, FilterSize, Alias, AngleBrackets,
		PrefixNot, LowerCase, UnknownColumn, BadFilter, TableColumn, DoubleQuotes, WithOffset, WithoutOffset,
		BusyTable, ReadEcho, Echo, StartTime, StaleReads,
	}
}

// Answer is what the probe saw.
type Answer string

// The answers. That of FilterSize is instead "at least N bytes".
const (
	NotSeen Answer = "not seen"
	Seen    Answer = "seen"

	// Accepted means that the job completed.
	Accepted Answer = "accepted"
	Refused  Answer = "refused"
	FailsJob Answer = "fails the job"

	// Unchecked means that the job completed, but so did one that should not have.
	Unchecked Answer = "unchecked"

	AllRecognised    Answer = "all recognised"
	SomeUnrecognised Answer = "some unrecognised"

	NamesColumn   Answer = "a column"
	NamesNoColumn Answer = "not a column"

	Shown   Answer = "shown"
	Missing Answer = "missing"

	Escapes Answer = "an escape"
	IsText  Answer = "text"

	Verbatim       Answer = "verbatim"
	Reformatted    Answer = "reformatted"
	Unrecognisable Answer = "unrecognisable"

	AtPending    Answer = "at PENDING"
	AfterPending Answer = "after PENDING"

	Respected Answer = "heeded"
	Ignored   Answer = "ignored"

	ByID     Answer = "ID"
	ByNumber Answer = "number"

	Refreshed    Answer = "refreshed"
	NotRefreshed Answer = "not refreshed"

	Advances Answer = "advances"
	Stalls   Answer = "stalls"

	Agree    Answer = "agree"
	Disagree Answer = "disagree"

	Milliseconds    Answer = "milliseconds"
	NotMilliseconds Answer = "not milliseconds"
)

func bytesAtLeast(n int) Answer { return Answer(fmt.Sprintf("at least %d bytes", n)) }

// Finding answers one question. Datastream's own words are quoted in it, and so safe to print.
type Finding struct {
	Question Question `json:"question"`
	Answer   Answer   `json:"answer"`
	// Code is the status code that refused the start, if one did.
	Code   string `json:"code,omitempty"`
	Detail string `json:"detail"`
	// Advice is set if the answer calls for action.
	Advice string `json:"advice,omitempty"`
	// Types is set only for the question Types.
	Types []TypeName `json:"types,omitempty"`
}

// TypeName is a column's type as discovery writes it, which is not safe to print unquoted.
type TypeName struct {
	Type string `json:"type"`
	// RecognisedAs is empty if the worker does not recognise the type.
	RecognisedAs string `json:"recognisedAs,omitempty"`
}

// Setting is a value for one of the worker's environment variables.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Report has one finding for each question.
type Report struct {
	Stream   string    `json:"stream"`
	Table    string    `json:"table"`
	Starts   int       `json:"starts"`
	Findings []Finding `json:"findings"`
	Settings []Setting `json:"settings"`
	// Queries and BytesBilled are what a probe of a [Key] cost in BigQuery.
	Queries     int   `json:"queries,omitempty"`
	BytesBilled int64 `json:"bytesBilled,omitempty"`
}

// answer returns the answer to a question, or "" if it has none yet.
func (p *Probe) answer(q Question) Answer {
	if i := slices.IndexFunc(p.report.Findings, func(f Finding) bool { return f.Question == q }); i >= 0 {
		return p.report.Findings[i].Answer
	}
	return ""
}

// add keeps the first finding for a question.
func (p *Probe) add(f Finding) {
	if p.answer(f.Question) != "" {
		return
	}
	p.report.Findings = append(p.report.Findings, f)
	if p.config.Found != nil {
		p.config.Found(f)
	}
}
