package page

import (
	"context"
	"slices"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/status"
)

const (
	shownTables = 5
	shownPauses = 2
)

type overview struct {
	status.Dashboard
	Chart chart
	// Audit has the first of the tables that need a person.
	Audit audit
}

func (d *document) readOverview(ctx context.Context, reader Reader) error {
	dashboard, err := reader.Dashboard(ctx)
	if err != nil {
		return err
	}
	list, err := reader.Tables(ctx, status.TableQuery{PageSize: shownTables})
	list.Tables = slices.DeleteFunc(list.Tables, func(s events.TableStanding) bool {
		return toneOfStanding(s.Standing) != bad && toneOfStanding(s.Standing) != held
	})
	d.Title, d.Overview = "Overview", &overview{dashboard, newChart(dashboard.Hours), audit{list, d.Now}}
	return err
}

// FoldsPauses reports whether there are so many pauses that they would push all else off the screen.
func (o *overview) FoldsPauses() bool { return len(o.Pauses) > shownPauses }
