package bqreader

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
)

const (
	// pageCells bounds the memory that a page takes. BigQuery's own limit of 20 MB would allow
	// two million small values, each of which takes over 100 bytes once it is decoded.
	pageCells = 250_000
	// pagesAtOnce is how many pages are fetched side by side.
	pagesAtOnce = 4
	// maxEmptyPages bounds the answers in a row that have no rows, and yet a token for the next.
	maxEmptyPages = 100
)

type fetched struct {
	page gcp.Page
	err  error
}

// result yields the rows of a job that has succeeded, in order, and ends with an error unless that was all of them.
// It fetches further ahead the more pages have been used, so a caller that needs only the first pays for no other.
func (r *Reader) result(ctx context.Context, job destination.Job, pageRows int) iter.Seq2[[]gcp.Cell, error] {
	return func(yield func([]gcp.Cell, error) bool) {
		var fetching sync.WaitGroup
		defer fetching.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		first, err := r.answer(ctx, job, gcp.PageRequest{MaxRows: pageRows})
		next := fetched{first, err}
		// BigQuery may have cut the first page short, for the size of its rows.
		size, asked := int64(len(first.Rows)), int64(len(first.Rows))
		var ahead []chan fetched
		for used := 1; ; used++ {
			if next.err != nil {
				yield(nil, next.err)
				return
			}
			for _, row := range next.page.Rows {
				if !yield(row, nil) {
					return
				}
			}
			for ; asked < first.TotalRows && len(ahead) < min(used, pagesAtOnce); asked += size {
				from, to, done := asked, min(asked+size, first.TotalRows), make(chan fetched, 1)
				fetching.Go(func() { done <- r.fetch(ctx, job, from, to) })
				ahead = append(ahead, done)
			}
			if len(ahead) == 0 {
				return
			}
			next = <-ahead[0]
			ahead = ahead[1:]
		}
	}
}

// fetch returns just the rows between two places of a result.
func (r *Reader) fetch(ctx context.Context, job destination.Job, from, to int64) (all fetched) {
	for from < to && all.err == nil {
		var page gcp.Page
		page, all.err = r.answer(ctx, job, gcp.PageRequest{Start: from, MaxRows: int(to - from)})
		if all.err == nil && len(page.Rows) == 0 {
			all.err = errMiscounted(from, to)
		}
		all.page.Rows = append(all.page.Rows, page.Rows...)
		from += int64(len(page.Rows))
	}
	return all
}

// answer returns the first page that has any of the rows, or says that there are none. A page is used only once it
// has arrived whole, so fetching it again gives no row twice.
func (r *Reader) answer(ctx context.Context, job destination.Job, ask gcp.PageRequest) (page gcp.Page, _ error) {
	for range maxEmptyPages {
		err := r.retry(ctx, attempts, func() (err error) {
			page, err = r.client.Page(ctx, job, ask)
			return err
		})
		rows := int64(len(page.Rows))
		switch end := ask.Start + rows; {
		case err != nil:
			return page, r.explain(err)
		case end > page.TotalRows, rows > int64(ask.MaxRows), page.Next == "" && end < page.TotalRows && rows == 0:
			return page, errMiscounted(end, page.TotalRows)
		case rows > 0 || end == page.TotalRows:
			return page, nil
		}
		ask.Token = page.Next
	}
	return page, fmt.Errorf("BigQuery sent %d empty pages in a row. Compare again", maxEmptyPages)
}

func errMiscounted(sent, total int64) error {
	return fmt.Errorf("BigQuery sent %d rows of a result that has %d. Compare again", sent, total)
}
