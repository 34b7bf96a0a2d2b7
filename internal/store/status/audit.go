package status

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/ledger"
)

// TableQuery selects audited tables. Each field that is set narrows it.
type TableQuery struct {
	// Stream is an ID or a full name, and Search any part of a table's name, in any letter case.
	Stream, Search string
	Standing       events.Standing
	// Overdue also selects the tables that differ or are unknown, and are overdue too.
	Overdue   bool
	PageSize  int
	PageToken string
}

func (q TableQuery) selects(s events.TableStanding) bool {
	return (q.Stream == "" || datastream.SameResource(q.Stream, s.Stream)) &&
		(q.Standing == "" || q.Standing == s.Standing) &&
		(s.Overdue || !q.Overdue) && strings.Contains(strings.ToLower(s.Table), strings.ToLower(q.Search))
}

// Tables returns a page of the audited tables, those that most need a person first. It takes 33 reads, or one if
// no audit has run.
func (r Reader) Tables(ctx context.Context, q TableQuery) (events.TableList, error) {
	after, err := readTableToken(q.PageToken)
	if err != nil {
		return events.TableList{}, err
	}
	l, err := ledger.Read(ctx, r.Store)
	if err != nil {
		return events.TableList{}, err
	}
	list := NewTableList(l, l.Standings(r.Now()))
	list.Tables = slices.DeleteFunc(list.Tables, func(s events.TableStanding) bool {
		return !q.selects(s) || q.PageToken != "" && ledger.CompareStandings(s, after) <= 0
	})
	if size := pageSize(q.PageSize); len(list.Tables) > size {
		list.Tables = list.Tables[:size]
		last := list.Tables[size-1]
		list.NextPageToken = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%s %s %s", last.Standing,
			last.Stream, last.Table))
	}
	return list, nil
}

func readTableToken(token string) (after events.TableStanding, _ error) {
	text, err := base64.RawURLEncoding.DecodeString(token)
	parts := strings.SplitN(string(text), " ", 3)
	switch {
	case token == "":
		return after, nil
	case err != nil || len(parts) < 3:
		return after, ErrPageToken
	}
	return events.TableStanding{Standing: events.Standing(parts[0]), Stream: parts[1], Table: parts[2]}, nil
}

// NewTableList returns a list of these standings, with their counts and the streams' problems.
func NewTableList(l *ledger.Ledger, all []events.TableStanding) events.TableList {
	list := events.TableList{Standings: map[events.Standing]int{}, LastRun: l.LastRun, Tables: []events.TableStanding{}}
	for _, s := range all {
		list.Standings[s.Standing]++
		list.Tables = append(list.Tables, s)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Streams)) {
		if problem := l.Streams[name].Problem; problem != "" {
			list.Problems = append(list.Problems, events.StreamProblem{Stream: name, Message: problem})
		}
	}
	return list
}

// ErrNoTable is wrapped by the error of naming a table that the audit does not know, or knows in several streams.
var ErrNoTable = errors.New("no one audited table has this name")

// FindTable returns the table that a person means. The stream may be an ID, or empty. The table may be in another
// letter case, or lack its schema.
func FindTable(l *ledger.Ledger, stream, table string) (*ledger.Table, error) {
	table = strings.TrimSpace(table)
	for _, fits := range []func(name string) bool{
		func(name string) bool { return name == table },
		func(name string) bool { return namesTable(table, name) },
	} {
		var found []*ledger.Table
		for t := range l.Tables() {
			if fits(t.Table) && (stream == "" || datastream.SameResource(stream, t.Stream)) {
				found = append(found, t)
			}
		}
		if len(found) == 1 {
			return found[0], nil
		} else if len(found) > 1 {
			return nil, fmt.Errorf("%w: %d have. Give its stream and its schema too", ErrNoTable, len(found))
		}
	}
	return nil, ErrNoTable
}

// Table returns how one audited table stands.
func (r Reader) Table(ctx context.Context, stream, table string) (events.TableStanding, error) {
	l, err := ledger.Read(ctx, r.Store)
	if err != nil {
		return events.TableStanding{}, err
	}
	t, err := FindTable(l, stream, table)
	if err != nil {
		return events.TableStanding{}, err
	}
	return l.Standing(t, r.Now()), nil
}

// ComparisonQuery selects the results of one table, or of all. Its names are as for [FindTable].
type ComparisonQuery struct {
	Stream, Table string
	Since, Until  time.Time
	PageSize      int
	PageToken     string
}

// Comparisons returns a page of the audit's results, the latest first.
func (r Reader) Comparisons(ctx context.Context, q ComparisonQuery) (events.ComparisonList, error) {
	asked := ledger.ResultQuery{Since: q.Since, Until: q.Until, PageSize: q.PageSize, PageToken: q.PageToken}
	if q.Table != "" {
		t, err := r.Table(ctx, q.Stream, q.Table)
		if err != nil {
			return events.ComparisonList{}, err
		}
		asked.Name = ledger.Name{Stream: t.Stream, Table: t.Table}
	}
	list, err := r.results().List(ctx, asked)
	list.Comparisons = slices.DeleteFunc(list.Comparisons, func(c events.Comparison) bool {
		return q.Stream != "" && !datastream.SameResource(q.Stream, c.Stream)
	})
	return list, err
}

// Comparison returns one result.
func (r Reader) Comparison(ctx context.Context, id string) (events.Comparison, bool, error) {
	return r.results().Get(ctx, id)
}

func (r Reader) results() ledger.Results { return ledger.Results{Store: r.Store, Now: r.Now()} }
