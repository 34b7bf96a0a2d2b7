package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// maxFound bounds the requests that one command looks for in the history.
const maxFound = 100_000

// stateGroups are the words that --state takes for several states.
var stateGroups = map[string]records.Outcome{"failures": records.Failed, "unfinished": records.Unfinished}

// search holds the flags with which list and retry find requests.
type search struct {
	states               []string
	since                moment
	stream, table, batch string
	labels               labels
}

func (s *search) addFlags(c *cobra.Command) {
	f := c.Flags()
	f.SortFlags = false
	f.StringSliceVar(&s.states, "state", nil, "`states` with commas between them; failures is every bad end but a cancel, and unfinished all that have not ended")
	f.Var(&s.since, "since", "changed since a time, or within a duration such as 12h")
	f.StringVar(&s.stream, "stream", "", "only this stream, by ID or full name")
	f.StringVar(&s.table, "table", "", "only this schema.table")
	f.StringVar(&s.batch, "batch", "", "only this batch")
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
	q := status.Query{Since: s.since.before(now), Stream: s.stream, Table: s.table, Batch: s.batch, Labels: s.labels}
	for _, word := range s.states {
		word = strings.ToLower(strings.TrimSpace(word))
		if outcome, isGroup := stateGroups[word]; isGroup {
			q.States = append(q.States, status.StatesOf(outcome)...)
		} else if q.States = append(q.States, events.State(word)); !slices.Contains(status.States(), events.State(word)) {
			return q, misuse("--state is %q: give any of %s", word, strings.Join(stateWords(), ", "))
		}
	}
	if datastream.IsPattern(s.table) {
		return q, misuse("--table takes one table's name here, and no pattern. For the tables of one submit, give its ID as --batch")
	}
	return q, nil
}

// pointOutBareTable follows a search that found nothing. Such a name is not refused, since a Spanner
// table may have no schema.
func (p *program) pointOutBareTable(q status.Query) {
	if q.Table != "" && !strings.Contains(q.Table, ".") {
		p.note("Warning: --table must match the whole name, which is usually schema.table.")
	}
}

// arguments returns the flags that make the same search.
func (s *search) arguments() (args []string) {
	for _, flag := range [][2]string{
		{"state", strings.Join(s.states, ",")}, {"since", s.since.text}, {"stream", s.stream}, {"table", s.table}, {"batch", s.batch},
	} {
		if flag[1] != "" {
			args = append(args, "--"+flag[0], flag[1])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		args = append(args, "--label", key+"="+s.labels[key])
	}
	return args
}

// find reads pages of the history until it has limit requests. Its cost follows the limit, so it
// may stop with fewer, and a token, if few of the requests that it reads fit the query.
func find(ctx context.Context, reader status.Reader, q status.Query, limit int) (events.RequestList, error) {
	all := events.RequestList{Requests: []events.ListedRequest{}}
	for asked := 0; asked < limit && len(all.Requests) < limit; asked += status.DefaultListSize {
		q.PageSize = limit - len(all.Requests)
		ctx, cancel := context.WithTimeout(ctx, client.ReadTimeout)
		page, err := reader.List(ctx, q)
		if cancel(); err != nil {
			return all, fmt.Errorf("listing requests: %w", err)
		}
		all.Requests, all.NextPageToken = append(all.Requests, page.Requests...), page.NextPageToken
		if q.PageToken = page.NextPageToken; q.PageToken == "" {
			break
		}
	}
	return all, nil
}
