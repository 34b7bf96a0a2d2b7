package gcp

import (
	"context"
	"encoding/json"
	"time"

	bigquery "google.golang.org/api/bigquery/v2"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

// These calls serve diff, which reads a table's rows.

const (
	diffPurpose = "diff"
	// transferTimeout bounds a call that may move many megabytes over a person's own connection.
	transferTimeout = 3 * time.Minute
)

// NumRows returns the rows that a table has stored. Changes that are yet to be merged are not among them.
func (b *BigQuery) NumRows(ctx context.Context, id destination.TableID) (int64, error) {
	api, err := b.api()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, destination.QueryTimeout)
	defer cancel()
	table, err := api.Tables.Get(id.Project, id.Dataset, id.Table).Fields("numRows").Context(ctx).Do()
	if err != nil {
		return 0, classifyHTTP(err)
	}
	return int64(table.NumRows), nil
}

// DryRun returns the bytes that a query would process. It costs nothing, and the job needs no ID.
func (b *BigQuery) DryRun(ctx context.Context, job destination.Job, q destination.Query) (int64, error) {
	api, err := b.api()
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	asked := queryJob(job, q, 0, diffPurpose)
	asked.Configuration.DryRun = true
	answer, err := api.Jobs.Insert(job.Project, asked).Fields("statistics/totalBytesProcessed").Context(ctx).Do()
	switch {
	case err != nil:
		return 0, classifyHTTP(err)
	case answer.Statistics == nil:
		return 0, newCallError(datastream.Invalid, code.Code_INTERNAL, "the dry run gave no statistics")
	}
	return answer.Statistics.TotalBytesProcessed, nil
}

// StartRead is [BigQuery.Start] for diff. The job needs an ID, and maxBytes must be positive.
// A refusal keeps BigQuery's message, since it goes only to the person who asked.
func (b *BigQuery) StartRead(ctx context.Context, job destination.Job, q destination.Query, maxBytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	return b.start(ctx, job, q, maxBytes, diffPurpose)
}

// Cancel asks for a job to be stopped. It may run to its end, and be billed, all the same.
func (b *BigQuery) Cancel(ctx context.Context, job destination.Job) error {
	api, err := b.api()
	if err != nil {
		return err
	}
	if _, err := api.Jobs.Cancel(job.Project, job.ID).Location(job.Location).Fields("kind").Context(ctx).Do(); err != nil {
		return classifyHTTP(err)
	}
	return nil
}

// Page is a part of a query's result.
type Page struct {
	Rows [][]Cell
	// TotalRows counts the rows of all pages.
	TotalRows int64
	// Next is the token of the next page, and empty on the last.
	Next string
}

// Cell is a value as the API writes it: bytes in base64, a timestamp in microseconds since 1970, and
// an array or a record in the API's own JSON.
type Cell struct {
	Text string
	Null bool
}

// PageRequest asks for the rows from a place on. The token of an earlier page, if there is one, takes the place of
// that.
type PageRequest struct {
	Start   int64
	Token   string
	MaxRows int
}

// Page returns some rows of the result of a job that is done.
func (b *BigQuery) Page(ctx context.Context, job destination.Job, ask PageRequest) (Page, error) {
	api, err := b.api()
	if err != nil {
		return Page{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	// By default a timestamp is a float, which cannot hold every microsecond.
	call := api.Jobs.GetQueryResults(job.Project, job.ID).Location(job.Location).
		MaxResults(int64(ask.MaxRows)).FormatOptionsUseInt64Timestamp(true)
	if ask.Token != "" {
		call.PageToken(ask.Token)
	} else if ask.Start > 0 {
		call.StartIndex(uint64(ask.Start))
	}
	answer, err := call.Context(ctx).Do()
	switch {
	case err != nil:
		return Page{}, classifyHTTP(err)
	case !answer.JobComplete:
		return Page{}, newCallError(datastream.Unavailable, code.Code_UNAVAILABLE, "the job's result is not ready")
	}
	page := Page{Rows: make([][]Cell, len(answer.Rows)), TotalRows: int64(answer.TotalRows), Next: answer.PageToken}
	for i, row := range answer.Rows {
		if row != nil {
			page.Rows[i] = cellsOf(row.F)
		}
	}
	return page, nil
}

func cellsOf(row []*bigquery.TableCell) []Cell {
	cells := make([]Cell, len(row))
	for i, cell := range row {
		if cell == nil || cell.V == nil {
			cells[i].Null = true
		} else if text, ok := cell.V.(string); ok {
			cells[i].Text = text
		} else {
			nested, _ := json.Marshal(cell.V) // It was decoded from JSON.
			cells[i].Text = string(nested)
		}
	}
	return cells
}
