package cli

import (
	"maps"
	"slices"

	"github.com/backfiller/backfiller/events"
)

// resubmitCommand returns the submit line that reads the rows of some partial requests again, under
// a new ID. It is empty for a file of messages, which may have IDs of their own.
func (p *program) resubmitCommand(sub *submission, partial []events.Request) string {
	s := sub.selection
	if len(partial) == 0 || s.file != "" {
		return ""
	}
	var args []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "--"+flag, value)
			}
		}
	}
	add("stream", s.stream)
	add("location", s.location)
	add("object", s.object)
	var tables []string
	for _, r := range partial {
		tables = append(tables, r.Table)
	}
	tables = distinct(tables)
	if len(s.tables) > 0 && len(tables) <= maxListed || s.reportNamesTables() && s.object == "" &&
		s.table == "" && len(tables) == 1 {
		add("table", tables...) // The others need not be read again.
	} else {
		add("table", append(slices.Clone(s.tables), s.table)...)
	}
	add("where", s.where)
	add("keys", s.keys)
	add("diff", s.diff)
	add("dvt", s.dvt)
	add("reladiff", s.reladiff)
	add("key-columns", s.keyColumns...)
	add("key-type", s.keyTypes...)
	add("run-id", s.runIDs...)
	if r := sub.Requests[0].Message.Range; r != nil { // Its bounds are fixed by now, while --last would move on.
		add("column", append(slices.Clone(s.columns), r.Column)...)
		for i, bound := range []events.Value{r.From, r.To, r.Step} {
			if bound != (events.Value{}) {
				add([]string{"from", "to", "step"}[i], bound.String())
			}
		}
		add("time-zone", r.TimeZone)
	}
	add("priority", s.priority)
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		add("label", key+"="+s.labels[key])
	}
	if s.keepSpaces {
		args = append(args, "--keep-spaces")
	}
	if s.insist {
		args = append(args, "--insist")
	}
	if s.full {
		args = append(args, "--full")
	}
	return p.commandLine("submit", append(args, "--force", "--verify", "--wait")...)
}
