package gcp

import (
	"context"

	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/backfiller/backfiller/internal/datastream"
)

// ListedTable is a table of a stream, with its latest job.
type ListedTable struct {
	datastream.Target
	Job datastream.JobSnapshot
}

// TablePage returns the names on one page of a stream's tables. An empty token asks for the first.
func (d *Datastream) TablePage(
	ctx context.Context, stream datastream.Stream, token string,
) (datastream.TablePage, error) {
	objects, next, err := d.page(ctx, stream.Name, token)
	if err != nil {
		return datastream.TablePage{}, classify(err)
	}
	page := datastream.TablePage{NextToken: next}
	for _, o := range objects {
		page.Names = append(page.Names, o.GetDisplayName())
	}
	return page, nil
}

// Tables lists all the tables of a stream, with one call for each page. Before each it calls pay, unless that is nil.
func (d *Datastream) Tables(
	ctx context.Context, stream datastream.Stream, pay func(context.Context) error,
) ([]ListedTable, error) {
	var tables []ListedTable
	token := ""
	for range maxPages {
		if pay != nil {
			if err := pay(ctx); err != nil {
				return nil, err
			}
		}
		page, next, err := d.page(ctx, stream.Name, token)
		if err != nil {
			return nil, classify(err)
		}
		for _, o := range page {
			tables = append(tables, ListedTable{target(stream, o), jobSnapshot(o)})
		}
		token = next
		if token == "" {
			return tables, nil
		}
	}
	return nil,
		newCallError(datastream.Refused, code.Code_OUT_OF_RANGE, "the list of tables did not end within %d pages", maxPages)
}
