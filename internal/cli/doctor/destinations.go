package doctor

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/destination"
)

const (
	// maxDestinations bounds the tables that are sought for one stream, and parallelFinds those sought at once.
	maxDestinations = 100
	parallelFinds   = 8
	// maxMissingShown bounds the findings about the tables of one stream that are not found.
	maxMissingShown = 3

	queryPermission = "bigquery.jobs.create"
)

func readPermissions() []string { return []string{"bigquery.tables.get", "bigquery.tables.getData"} }

// Finder finds a table in BigQuery. It reads only descriptions, which are not billed.
type Finder interface {
	Find(ctx context.Context, candidates []destination.TableID) (destination.Table, *destination.Unverifiable, error)
}

// destinations checks only the streams that were named, since a deployment need not verify any.
func (d Deployment) destinations(ctx context.Context) (found []Finding) {
	switch {
	case len(d.VerifyStreams) == 0:
		return nil
	case d.Catalog == nil:
		return noEmulator("Datastream", "DATASTREAM_EMULATOR_HOST")
	case d.BigQuery == nil:
		return noEmulator("BigQuery", "BIGQUERY_EMULATOR_HOST")
	}
	var tables []destination.TableID
	var projects []string
	for _, name := range d.VerifyStreams {
		stream, err := d.findStream(ctx, name)
		if err != nil {
			found = append(found, failedCall("the stream "+name, "roles/datastream.viewer", err))
			continue
		}
		ids, findings := d.destinationsOf(ctx, stream)
		tables = append(tables, ids...)
		found = append(found, findings...)
		projects = append(projects, strings.Split(stream.Name, "/")[1])
	}
	return slices.Concat(found, d.bigQueryAccess(ctx, tables), d.metricsAccess(ctx, projects))
}

// metricsAccess only warns, since a verification can do without the metrics.
func (d Deployment) metricsAccess(ctx context.Context, projects []string) (found []Finding) {
	if d.IAM == nil {
		return nil
	}
	for _, project := range slices.Compact(slices.Sorted(slices.Values(projects))) {
		needed := []string{datastream.MetricsPermission}
		held, err := d.IAM.Held(ctx, d.Account, project, needed)
		finding := d.judgeAccess("read the streams' metrics in "+project, needed, held, err)
		if err == nil && !slices.Contains(held, datastream.MetricsPermission) {
			finding = Warning.say("%s Late rows cannot be told from wrong ones.", finding.Summary).
				fix("Grant roles/monitoring.viewer on %s. The module grants the worker what it needs.", project)
		}
		found = append(found, finding)
	}
	return found
}

// destinationsOf also returns the tables that it found.
func (d Deployment) destinationsOf(ctx context.Context, stream datastream.Stream) ([]destination.TableID, []Finding) {
	if stream.Destination.Kind != destination.KindBigQuery && len(d.VerifyTables) == 0 {
		return nil, []Finding{Problem.say("%s does not write to BigQuery, so its repairs cannot be confirmed.",
			stream.Name).fix("Leave out verify for this stream.")}
	}
	all, err := d.Catalog.Tables(ctx, stream, nil)
	if err != nil {
		return nil, []Finding{failedCall("the tables of "+stream.Name, "roles/datastream.viewer", err)}
	}
	searches := make([]search, min(len(all), maxDestinations))
	var group errgroup.Group
	group.SetLimit(parallelFinds)
	for i := range searches {
		group.Go(func() error {
			searches[i] = d.seek(ctx, all[i].Target)
			return nil
		})
	}
	_ = group.Wait() // Each search keeps its own error.
	ids, found := judgeSearches(stream.Name, searches)
	if len(all) > len(searches) {
		found = append(found, Unchecked.say("%s has more than %d tables.", stream.Name,
			maxDestinations).fix("Send a request with verify for any other that matters."))
	}
	return ids, found
}

// findStream takes a full name, or an ID that only one stream in the streams' projects has.
func (d Deployment) findStream(ctx context.Context, name string) (datastream.Stream, error) {
	if strings.Contains(name, "/") {
		return d.Catalog.Stream(ctx, name)
	}
	var matches []string
	for _, project := range d.StreamProjects {
		streams, _, err := take(d.Datastream.ListStreams(ctx,
			&pb.ListStreamsRequest{Parent: "projects/" + project + "/locations/-"}).All(), maxStreams)
		if err != nil {
			return datastream.Stream{}, err
		}
		for _, s := range streams {
			if path.Base(s.GetName()) == name {
				matches = append(matches, s.GetName())
			}
		}
	}
	if len(matches) != 1 {
		return datastream.Stream{}, &datastream.CallError{Kind: datastream.NotFound, Code: "NOT_FOUND",
			Message: fmt.Sprintf("%d of the streams listed in %s have this ID", len(matches),
				strings.Join(d.StreamProjects, ", "))}
	}
	return d.Catalog.Stream(ctx, matches[0])
}

// search is what came of looking for the copy of one table.
type search struct {
	source       string
	table        destination.Table
	unverifiable *destination.Unverifiable
	err          error
}

func (d Deployment) seek(ctx context.Context, t datastream.Target) search {
	table, unverifiable, err := d.BigQuery.Find(ctx, t.Candidates(d.VerifyTables))
	return search{t.Table, table, unverifiable, err}
}

// judgeSearches takes a missing copy for a warning, since a table that was always empty has none.
func judgeSearches(stream string, searches []search) (ids []destination.TableID, found []Finding) {
	var missing int
	var failure error
	for _, s := range searches {
		switch {
		case s.err != nil:
			failure = cmp.Or(failure, s.err)
		case s.unverifiable == nil:
			ids = append(ids, s.table.ID)
		default:
			missing++
			if missing <= maxMissingShown {
				found = append(found, Warning.say("Repairs of %s in %s cannot be confirmed: %s.", s.source, stream,
					s.unverifiable.Reason).fix("%s", s.unverifiable.Message))
			}
		}
	}
	if more := missing - maxMissingShown; more > 0 {
		found = append(found,
			Warning.say("Nor can those of %d more of its tables.", more).fix("Mend those above, and run doctor again."))
	}
	if failure != nil {
		found = append(found,
			failedCall("the BigQuery tables of "+stream, "roles/bigquery.metadataViewer on their datasets", failure))
	}
	if len(ids) > 0 {
		found = append(found, OK.say("BigQuery has the copies of %d of the %d tables sought for %s.", len(ids),
			len(searches), stream))
	} else if len(searches) == 0 {
		found = append(found, Warning.say("%s has no table.", stream).fix("Start the stream, and run doctor again."))
	}
	return ids, found
}

// failedCall is failed for the errors of package gcp.
func failedCall(what, role string, err error) Finding {
	switch callErr := datastream.AsCallError(err); callErr.Kind {
	case datastream.NotFound, datastream.Invalid:
		return Problem.say("Cannot find %s: %v", what, err).fix("Give --verify-stream the stream's full name.")
	case datastream.Denied:
		return Unchecked.say("Reading %s failed: %v", what,
			err).fix("Check that the API is enabled, and run doctor as someone with %s.", role)
	default:
		return failed(what, role, err)
	}
}

// bigQueryAccess tests one table of each dataset, since the module gives access by dataset.
func (d Deployment) bigQueryAccess(ctx context.Context, tables []destination.TableID) []Finding {
	if d.IAM == nil {
		return notEmulated("permissions")
	}
	held, err := d.IAM.Held(ctx, d.Account, d.Project, []string{queryPermission})
	found := []Finding{d.judgeAccess("run queries in "+d.Project, []string{queryPermission}, held, err)}
	var tested []string
	for _, id := range tables {
		if dataset := id.Project + "." + id.Dataset; !slices.Contains(tested, dataset) {
			held, err := d.IAM.HeldOnTable(ctx, d.Account, id, readPermissions())
			tested, found = append(tested, dataset),
				append(found, d.judgeAccess("read the dataset "+dataset, readPermissions(), held, err))
		}
	}
	return found
}

func (d Deployment) judgeAccess(to string, needed, held []string, err error) Finding {
	who := cmp.Or(d.Account, "The caller")
	missing := strings.Join(slices.DeleteFunc(needed, func(p string) bool { return slices.Contains(held, p) }), ", ")
	switch {
	case err != nil:
		return Unchecked.say("Testing the right to %s failed: %v", to, err).fix(enableTesting)
	case missing == "":
		return OK.say("%s may %s.", who, to)
	case d.Account == "":
		return Warning.say("%s may not %s, for lack of %s.", who, to,
			missing).fix("Nothing, unless the caller is the worker or is to run backfiller probe --key.")
	default:
		return Problem.say("%s may not %s, for lack of %s.", who, to,
			missing).fix("List the stream's datasets in the module's verify_datasets, and apply it.")
	}
}
