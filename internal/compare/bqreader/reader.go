// Package bqreader reads a table that Datastream writes to BigQuery, for a comparison.
//
// BigQuery bills a query by the columns that it scans, however few rows it returns. So each read is
// one query, under a cap, and of a large table it fetches sums and not rows.
package bqreader

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/schema"
)

// Options says who pays for the queries, and how much at most.
type Options struct {
	// BillingProject runs the queries and pays for them. By default it is the table's project.
	BillingProject string
	// MaxBytes caps what each query may bill. It must be positive.
	MaxBytes int64
	// NewJobID returns an ID that no job has had. By default it is random.
	NewJobID func() string
	// Sleep waits before a call is repeated, or until the context ends. By default it goes by the real clock.
	Sleep func(context.Context, time.Duration) error
}

// Reader is a [compare.Reader] and a [compare.Summer]. Its methods are safe for concurrent use if the functions in its
// options are.
type Reader struct {
	client  *gcp.BigQuery
	options Options
	table   destination.Table
	rows    int64

	bytesBilled, queries atomic.Int64
	// limit is what bytesBilled may reach, unless it is 0.
	limit atomic.Int64
}

// Open finds the one candidate that exists and that Datastream writes. If there is none, its error
// wraps [compare.ErrNoTable].
func Open(ctx context.Context, client *gcp.BigQuery, candidates []destination.TableID, o Options) (*Reader, error) {
	if o.MaxBytes <= 0 {
		return nil, errors.New("the cap on a query's bytes must be more than 0")
	}
	if o.NewJobID == nil {
		o.NewJobID = func() string { return "backfiller_diff_" + rand.Text() }
	}
	if o.Sleep == nil {
		o.Sleep = gax.Sleep
	}
	r := &Reader{client: client, options: o}
	if err := r.find(ctx, candidates); err != nil {
		return nil, err
	}
	r.options.BillingProject = cmp.Or(o.BillingProject, r.table.ID.Project)
	return r, nil
}

// Refresh describes the table anew. No other method may run meanwhile.
func (r *Reader) Refresh(ctx context.Context) error {
	return r.find(ctx, []destination.TableID{r.table.ID})
}

func (r *Reader) find(ctx context.Context, candidates []destination.TableID) error {
	var table destination.Table
	var blocked *destination.Unverifiable
	err := r.retry(ctx, openAttempts, func() (err error) {
		table, blocked, err = r.client.Find(ctx, candidates)
		if err == nil && blocked == nil {
			r.rows, err = r.client.NumRows(ctx, table.ID)
		}
		return err
	})
	switch {
	case err != nil:
		return fmt.Errorf("looking for %s in BigQuery: %w", destination.Join(candidates, " or "), r.explain(err))
	case blocked != nil:
		return notFound(blocked, candidates)
	}
	r.table = table
	return nil
}

// ID names the table.
func (r *Reader) ID() destination.TableID { return r.table.ID }

// BytesBilled adds up what BigQuery billed for the queries that were seen to end.
func (r *Reader) BytesBilled() int64 { return r.bytesBilled.Load() }

// Allow bounds what the queries bill from now on, all together.
func (r *Reader) Allow(bytes int64) { r.limit.Store(max(1, r.bytesBilled.Load()+bytes)) }

// maxBytes is the next query's cap. BigQuery takes 0 for none.
func (r *Reader) maxBytes() int64 {
	if limit := r.limit.Load(); limit > 0 {
		return max(1, min(r.options.MaxBytes, limit-r.bytesBilled.Load()))
	}
	return r.options.MaxBytes
}

// Queries counts the queries that were started. An estimate is none.
func (r *Reader) Queries() int { return int(r.queries.Load()) }

// Table describes the table as it was when it was opened. If it keeps versions, Rows counts them all.
func (r *Reader) Table() compare.Table {
	id := r.table.ID
	table := compare.Table{
		Schema: id.Project + "." + id.Dataset, Name: id.Table, Dialect: schema.BigQuery, Stamped: true,
		Key: slices.Clone(r.table.PrimaryKey), Rows: r.rows, Staleness: r.table.MaxStaleness,
		KeepsOldRows: r.table.Versions == destination.ByIsDeleted,
	}
	for _, c := range r.table.Columns {
		table.Columns = append(table.Columns, compare.Column{Name: c.Name, Type: schema.BigQuery.TypeOf(string(c.Type))})
	}
	return table
}

// DollarsPerTiB is the list price of queries on demand.
const DollarsPerTiB = 6.25

// Dollars returns the list price of some bytes billed.
func Dollars(bytes int64) float64 { return float64(bytes) / (1 << 40) * DollarsPerTiB }

// billed rounds the bytes that a query processes as BigQuery does: up to whole MiB, and to 10 at least.
func billed(processed int64) int64 {
	const mib = 1 << 20
	return max(10, (processed+mib-1)/mib) * mib
}

// Estimate returns what a read would bill, by a dry run. If that is over the cap, it also returns
// an error that wraps [ErrOverMaxBytes].
func (r *Reader) Estimate(ctx context.Context, q compare.Query) (bytes int64, err error) {
	query, _, err := r.query(q)
	if err != nil {
		return 0, err
	}
	err = r.retry(ctx, attempts, func() (err error) {
		bytes, err = r.client.DryRun(ctx, r.job(""), query)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("estimating the cost of reading %s: %w", r.table.ID, r.explain(err))
	}
	bytes = billed(bytes)
	if bytes > r.options.MaxBytes {
		return bytes, fmt.Errorf("reading %s: %w", r.table.ID, r.overMaxBytes(bytes))
	}
	return bytes, nil
}

// Read runs one query, and emits its rows. Of a table that keeps versions, those are each row's
// newest, unless that is a delete. It reads every row if BigQuery cannot be asked for q.Keys.
func (r *Reader) Read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	// Of a far larger table, several queries cost less than all its rows would.
	if q.Keys == nil || q.Key == 0 || q.Keys.Count <= destination.MaxKeys || q.Keys.Count > r.rows/4 {
		return r.read(ctx, q, emit)
	}
	for all, first := *q.Keys, int64(0); first < all.Count; first += destination.MaxKeys {
		q.Keys = all.Slice(first, destination.MaxKeys)
		if err := r.read(ctx, q, emit); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) read(ctx context.Context, q compare.Query, emit func(compare.Row) error) error {
	query, columns, err := r.query(q)
	if err != nil {
		return err
	}
	return r.fetchRows(ctx, query, columns, func(values [][]byte) error {
		row := compare.Row{Values: values[:len(q.Fields)]}
		switch last := values[len(values)-1]; {
		case q.Key == 0 && string(last) == "0":
			return compare.ErrNoOldRows
		case q.Key == 0:
			row.Retracts = string(last) == "-1"
		case q.Keys != nil:
			row.Stamp, _ = strconv.ParseInt(string(last), 10, 64) // It is 0 if there is none.
		}
		return emit(row)
	})
}

func (r *Reader) fetchRows(
	ctx context.Context, query destination.Query, columns []destination.Column, emit func([][]byte) error,
) error {
	job, err := r.run(ctx, query)
	if err != nil {
		return fmt.Errorf("reading %s: %w", r.table.ID, err)
	}
	decoder := newDecoder(columns)
	for cells, err := range r.result(ctx, job, max(1, pageCells/len(columns))) {
		var values [][]byte
		if err == nil {
			values, err = decoder.decode(cells)
		}
		if err != nil {
			return fmt.Errorf("fetching the rows of %s: %w", r.table.ID, err)
		}
		if err := emit(values); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) job(id string) destination.Job {
	return destination.Job{Project: r.options.BillingProject, Location: r.table.Location, ID: id}
}

// query returns the query for a read, and the columns of its result.
func (r *Reader) query(q compare.Query) (query destination.Query, columns []destination.Column, err error) {
	scan, err := scanOf(r.table, q)
	if err != nil {
		return query, nil, err
	}
	if q.Key == 0 {
		query, err = selectWhere(scan.Changes(), q)
		return query, append(scan.Columns, destination.Sign), err
	}
	if q.Keys != nil {
		query, err = scan.Keys(q.Keys.Count, q.Keys.All)
		return query, append(scan.Columns, destination.Stamp), err
	}
	query, err = selectWhere(scan, q)
	return query, scan.Columns, err
}

func selectWhere(scan destination.Scan, q compare.Query) (destination.Query, error) {
	query, err := scan.Where(q.Source.ForFilter(), q.Where)
	if err != nil {
		return query, compare.Errorf(events.ComparisonInvalidScope, "%w", err)
	}
	return query, nil
}

func scanOf(table destination.Table, q compare.Query) (destination.Scan, error) {
	var columns []destination.KeyColumn
	for _, f := range slices.Concat(q.Fields, q.Identity) {
		at := slices.IndexFunc(table.Columns, func(c destination.Column) bool { return c.Name == f.Name })
		if at < 0 {
			return destination.Scan{}, fmt.Errorf("%s has no column %q", table.ID, f.Name)
		}
		columns = append(columns, destination.KeyColumn{Column: table.Columns[at], Equality: equality(f)})
	}
	scan := destination.Scan{Table: table, Key: columns[:q.Key], Identity: columns[len(q.Fields):]}
	for _, c := range columns[:len(q.Fields)] {
		scan.Columns = append(scan.Columns, c.Column)
	}
	return scan, nil
}
