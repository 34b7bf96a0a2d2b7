package gcp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	bigquery "google.golang.org/api/bigquery/v2"

	"github.com/backfiller/backfiller/internal/destination"
)

// legacyTypes are the names that the API still gives to some of GoogleSQL's types.
var legacyTypes = map[string]destination.Type{
	"INTEGER": destination.Int64, "FLOAT": destination.Float64, "BOOLEAN": destination.Bool,
}

// describeTable reports false for a table that Datastream does not write.
func describeTable(asked destination.TableID, t *bigquery.Table) (_ destination.Table, ok bool) {
	table := destination.Table{ID: asked, Location: t.Location, MaxStaleness: interval(t.MaxStaleness)}
	if ref := t.TableReference; ref != nil {
		table.ID.Project = cmp.Or(ref.ProjectId, asked.Project) // A stream may know it by its number alone.
	}
	if c := t.TableConstraints; c != nil && c.PrimaryKey != nil {
		table.PrimaryKey = c.PrimaryKey.Columns
	}
	var metadata []string
	for _, f := range cmp.Or(t.Schema, &bigquery.TableSchema{}).Fields {
		if !strings.EqualFold(f.Name, destination.MetadataColumn) {
			table.Columns = append(table.Columns, describeColumn(f))
			continue
		}
		for _, field := range f.Fields {
			metadata = append(metadata, strings.ToLower(field.Name))
		}
	}
	switch {
	case slices.Contains(metadata, "change_type"):
		table.Versions = destination.ByChangeType
	case slices.Contains(metadata, "is_deleted"):
		table.Versions = destination.ByIsDeleted
	}
	table.RequiredPartition = requiredPartition(t, table.Columns)
	return table, slices.Contains(metadata, "source_timestamp")
}

func describeColumn(f *bigquery.TableFieldSchema) destination.Column {
	c := destination.Column{
		Name: f.Name, Type: cmp.Or(legacyTypes[f.Type], destination.Type(f.Type)), Collated: f.Collation != "",
	}
	if f.Mode == "REPEATED" {
		c.Type = destination.Array
	}
	return c
}

func requiredPartition(t *bigquery.Table, columns []destination.Column) destination.Column {
	byTime := cmp.Or(t.TimePartitioning, &bigquery.TimePartitioning{})
	if !t.RequirePartitionFilter && !byTime.RequirePartitionFilter {
		return destination.Column{}
	}
	name := cmp.Or(byTime.Field, cmp.Or(t.RangePartitioning, &bigquery.RangePartitioning{}).Field)
	if i := slices.IndexFunc(columns, func(c destination.Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return columns[i]
	}
	return destination.Column{Name: "_PARTITIONTIME", Type: destination.Timestamp}
}

// interval reads an INTERVAL such as "0-0 0 0:15:0", and anything else as no time at all. That is
// safe: a look that comes too early finds old rows, which confirm nothing.
func interval(text string) time.Duration {
	var years, months, days, hours, minutes int
	var seconds float64
	if _, err := fmt.Sscanf(text, "%d-%d %d %d:%d:%f", &years, &months, &days, &hours, &minutes, &seconds); err != nil {
		return 0
	}
	const year = 365 * 24 * time.Hour
	seconds += float64((((years*365+months*30+days)*24+hours)*60 + minutes) * 60)
	return time.Duration(max(0, min(seconds, year.Seconds())) * float64(time.Second))
}
