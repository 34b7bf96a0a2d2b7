package selection

import (
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/cli/describe"
)

// Again returns the flags that select the rows of some of the submission's requests again, under a new ID. There are
// none for a file of messages, which may have IDs of their own.
func (s *Submission) Again(requests []events.Request) (args []string) {
	f := s.Flags
	if len(requests) == 0 || f.Format == Messages {
		return nil
	}
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "--"+flag, value)
			}
		}
	}
	add("stream", f.Stream)
	add("location", f.Location)
	add("object", f.Object)
	add("table", f.tablesOf(requests)...)
	add("where", f.Where)
	add(string(f.Format), f.File)
	add("key-columns", f.KeyColumns...)
	add("key-type", f.KeyTypes...)
	add("run-id", f.RunIDs...)
	if r := s.Requests[0].Message.Range; r != nil { // Its bounds are fixed by now, while --last would move on.
		add("column", f.RangeColumns...)
		add("column", r.Column)
		add("from", r.From.String())
		add("to", r.To.String())
		add("step", r.Step.String())
		add("time-zone", r.TimeZone)
	}
	add("priority", string(f.Priority))
	for _, key := range slices.Sorted(maps.Keys(f.Labels)) {
		add("label", key+"="+f.Labels[key])
	}
	if f.KeepSpaces {
		args = append(args, "--keep-spaces")
	}
	if f.Insist {
		args = append(args, "--insist")
	}
	if f.Full {
		args = append(args, "--full")
	}
	return args
}

// tablesOf narrows --table to the tables of some requests, where it can say that.
func (f *Flags) tablesOf(requests []events.Request) (tables []string) {
	for _, r := range requests {
		tables = append(tables, r.Table)
	}
	tables = Distinct(tables)
	fitsAList := len(f.Tables) > 0 && len(tables) <= describe.MaxListed
	picksFromReport := f.reportNamesTables() && f.Object+f.Table == "" && len(tables) == 1
	if fitsAList || picksFromReport {
		return tables
	}
	return f.Names()
}
