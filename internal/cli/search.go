package cli

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// stateGroups are the words that --state takes for several states.
var stateGroups = map[string]records.Outcome{"failures": records.Failed, "unfinished": records.Unfinished}

// search holds the flags with which list and retry find requests.
type search struct {
	states                []string
	since                 string
	stream, table, batch  string
	labels                labels
	allUses               bool
	verification, waiting string
}

func (s *search) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringSliceVar(&s.states, "state", nil,
		"`states` with commas between them; failures is every bad end but a cancel, and unfinished all that have not ended")
	f.StringVar(&s.since, "since", "", "changed since a `time` in UTC, or within a duration such as 12h")
	f.StringVar(&s.stream, "stream", "", "only this stream, by ID or full name")
	f.StringVar(&s.table, "table", "", "only this table, with or without its schema")
	f.StringVar(&s.batch, "batch", "", "only this batch, as its name was last used")
	f.BoolVar(&s.allUses, "all-uses", false, "with --batch, also the earlier uses of its name")
	f.Var(&s.labels, "label", "only with this `KEY=VALUE`; may be repeated")
	complete(c, "state", stateWords()...)
}

func stateWords() []string {
	all := slices.Sorted(maps.Keys(stateGroups))
	for _, state := range slices.Backward(status.States()) {
		all = append(all, string(state))
	}
	return all
}

func (s *search) query(now time.Time) (status.Query, error) {
	q, err := status.ParseQuery(url.Values{
		"since": {s.since}, "stream": {s.stream}, "table": {s.table}, "batch": {s.batch},
		"verification": {s.verification}, "waiting": {s.waiting},
	}, now)
	if bad, ok := errors.AsType[status.ParameterError](err); ok {
		return q, misuse("--%s: %w", bad.Name, bad.Err)
	}
	q.Labels, q.AllUses = s.labels, s.allUses
	for _, word := range s.states {
		word = strings.ToLower(strings.TrimSpace(word))
		if outcome, isGroup := stateGroups[word]; isGroup {
			q.States = append(q.States, status.StatesOf(outcome)...)
		} else if slices.Contains(status.States(), events.State(word)) {
			q.States = append(q.States, events.State(word))
		} else {
			return q, misuse("--state is %q: give any of %s", word, strings.Join(stateWords(), ", "))
		}
	}
	if datastream.IsPattern(s.table) {
		return q,
			misuse("--table takes one table's name here, and no pattern. For the tables of one submit, give its ID as --batch")
	}
	return q, nil
}

// arguments returns the flags that make the same search.
func (s *search) arguments() (args []string) {
	for _, flag := range [][2]string{
		{"state", strings.Join(s.states, ",")}, {"since", s.since}, {"stream", s.stream},
		{"table", s.table}, {"batch", s.batch},
		{"verification", s.verification}, {"waiting", s.waiting},
	} {
		if flag[1] != "" {
			args = append(args, "--"+flag[0], flag[1])
		}
	}
	if s.allUses {
		args = append(args, "--all-uses")
	}
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		args = append(args, "--label", key+"="+s.labels[key])
	}
	return args
}
