package bigquery

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	api "google.golang.org/api/bigquery/v2"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// maxPageRows is the size of a page if nobody asks for a smaller one.
const maxPageRows = 100_000

// result is what a query selected. Its values are as [sqliteValue] has them.
type result struct {
	fields []*api.TableFieldSchema
	rows   [][]any
}

// resultFields takes whatever does not show one of the table's columns for a count.
func resultFields(names []string, shown map[string]string, table emulator.Copy) []*api.TableFieldSchema {
	types := map[string]string{}
	for _, c := range table.Columns {
		types[strings.ToLower(columnName(c))] = columnType(table.Database, c)
	}
	fields := make([]*api.TableFieldSchema, len(names))
	for i, name := range names {
		fields[i] = &api.TableFieldSchema{
			Name: name, Type: cmp.Or(types[strings.ToLower(shown[name])], "INTEGER"), Mode: "NULLABLE",
		}
	}
	return fields
}

// getQueryResults has tokens that count the empty pages, and then the rows.
func (s *Server) getQueryResults(r *http.Request) (*api.GetQueryResultsResponse, *failure) {
	j, missing := s.askedJob(r)
	position, err := strconv.Atoi(cmp.Or(r.FormValue("pageToken"), "0"))
	if start := r.FormValue("startIndex"); start != "" && position == 0 {
		position, err = strconv.Atoi(start)
		position += s.behaviour.EmptyPages
	}
	switch {
	case missing != nil:
		return nil, missing
	case s.isRunning(j):
		return &api.GetQueryResultsResponse{}, nil
	case j.failed != nil:
		return nil, j.failed
	case j.result == nil:
		return nil, fail("notFound", "Not found: the result of job %s", j.id)
	case err != nil || position < 0 || position > s.behaviour.EmptyPages+len(j.result.rows):
		return nil, fail("invalid", "The page token is invalid")
	}
	page := &api.GetQueryResultsResponse{
		JobComplete: true, Schema: &api.TableSchema{Fields: j.result.fields}, TotalRows: uint64(len(j.result.rows)),
		ForceSendFields: []string{"TotalRows"},
	}
	if position < s.behaviour.EmptyPages {
		page.PageToken = strconv.Itoa(position + 1)
		return page, nil
	}
	rows, size := j.result.rows[position-s.behaviour.EmptyPages:], cmp.Or(s.behaviour.PageRows, maxPageRows)
	if asked, err := strconv.ParseUint(r.FormValue("maxResults"), 10, 31); err == nil {
		size = min(size, int(asked))
	}
	if len(rows) > size {
		rows, page.PageToken = rows[:size], strconv.Itoa(position+size)
	}
	inMicroseconds := r.FormValue("formatOptions.useInt64Timestamp") == "true"
	for _, row := range rows {
		cells := make([]*api.TableCell, len(row))
		for i, value := range row {
			cells[i] = (&api.TableCell{})
			if value == nil {
				cells[i].NullFields = []string{"V"}
			} else {
				cells[i].V = onWire(j.result.fields[i].Type, value, inMicroseconds)
			}
		}
		page.Rows = append(page.Rows, &api.TableRow{F: cells})
	}
	return page, nil
}

// onWire writes a value as the API does.
func onWire(typ string, value any, inMicroseconds bool) string {
	number, _ := value.(int64)
	if f, ok := value.(float64); ok {
		return floatOnWire(f)
	}
	switch {
	case typ == "BOOLEAN":
		return strconv.FormatBool(number != 0)
	case typ == "DATETIME":
		return withMicroseconds(time.UnixMicro(number).UTC(), "2006-01-02T15:04:05")
	case typ == "TIMESTAMP" && !inMicroseconds:
		return floatOnWire(float64(number) / 1e6)
	case typ == "BYTES":
		raw, _ := hex.DecodeString(fmt.Sprint(value)) // Text that only looks like hexadecimal is cut short.
		return base64.StdEncoding.EncodeToString(raw)
	}
	return fmt.Sprint(value)
}

func floatOnWire(f float64) string {
	if math.IsInf(f, 0) {
		return strings.TrimPrefix(fmt.Sprint(f), "+") + "inity"
	}
	return strconv.FormatFloat(f, 'G', -1, 64)
}
