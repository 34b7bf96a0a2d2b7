package emulator

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MetadataColumn is the column that a job adds to a table of the destination. It holds a [Metadata]
// as JSON, or NULL in a row that no job wrote.
const MetadataColumn = "datastream_metadata"

// Metadata is what Datastream adds to a row.
type Metadata struct {
	// SourceTimestamp is in [Unknowns.SourceTimestampUnit].
	SourceTimestamp      int64  `json:"source_timestamp"`
	ChangeType           string `json:"change_type,omitzero"`
	ChangeSequenceNumber string `json:"change_sequence_number,omitzero"`
	IsDeleted            bool   `json:"is_deleted,omitzero"`
}

// destination is the SQLite file that a job writes.
type destination struct {
	files files
	path  string
	merge bool
	// sourceTimestamp is what the job gives to each row.
	sourceTimestamp int64
}

// stamp rounds a time up, or a row could seem older than the job that wrote it.
func (u Unknowns) stamp(at time.Time) int64 {
	return at.Add(u.SourceTimestampUnit-1).UnixNano() / int64(u.SourceTimestampUnit)
}

// destination is where a table's rows go that are read at a time.
func (o *Object) destination(readAt time.Time) destination {
	u, s := o.e.config.Unknowns, o.stream
	switch {
	case u.OldSourceTimestamps:
		readAt = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	case s.Database == MySQL:
		readAt = readAt.Truncate(time.Second)
	}
	return destination{
		files: s.files, path: s.DestinationFile, merge: s.Destination == Merge, sourceTimestamp: u.stamp(readAt),
	}
}

// metadata returns the JSON for [MetadataColumn].
func (d destination) metadata(stamp int64, deleted bool) string {
	m := Metadata{SourceTimestamp: stamp}
	switch {
	case deleted:
		m.ChangeType = "DELETE"
	case !d.merge:
		m.ChangeType = "INSERT"
	}
	text, _ := json.Marshal(m) // It has only numbers and strings.
	return string(text)
}

// prepare makes a table, or the columns that it lacks. It returns the start of the statement that
// writes rows, which the caller ends with VALUES or SELECT, the metadata last.
func (d destination) prepare(ctx context.Context, db *sql.DB, table string, columns []Column) (string, error) {
	if err := CheckNames(columns, func(c Column) string { return c.Name }); err != nil {
		return "", err
	}
	var definitions, key []string
	for _, c := range columns {
		if c.Key && d.merge {
			key = append(key, identifierSQL(c.Name))
		}
		definitions = append(definitions, c.definition())
	}
	if len(key) > 0 {
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	name := "main." + identifierSQL(table)
	create := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", name, strings.Join(definitions, ", "))
	if _, err := db.ExecContext(ctx, create); err != nil {
		return "", err
	}
	columns = append(slices.Clone(columns), Column{Name: MetadataColumn, Type: "TEXT"})
	for _, c := range columns {
		const count = "SELECT count(*) FROM pragma_table_xinfo(?, 'main') WHERE name = ? COLLATE NOCASE"
		var exists bool
		err := db.QueryRowContext(ctx, count, table, c.Name).Scan(&exists)
		if err == nil && !exists {
			_, err = db.ExecContext(ctx, "ALTER TABLE "+name+" ADD COLUMN "+c.definition())
		}
		if err != nil {
			return "", err
		}
	}
	// Only a table with a key has rows to replace.
	return fmt.Sprintf("INSERT OR REPLACE INTO %s (%s)", name, columnList(columns)), nil
}

func (c Column) definition() string {
	if c.Type == "" {
		return identifierSQL(c.Name)
	}
	return identifierSQL(c.Name) + " " + identifierSQL(c.Type)
}

// CheckNames refuses two columns that would have one name in a copy, where letter case does not count.
func CheckNames(columns []Column, nameInCopy func(Column) string) error {
	taken := map[string]string{}
	for _, c := range columns {
		name := strings.ToLower(nameInCopy(c))
		if other, found := taken[name]; found {
			return fmt.Errorf("the columns %q and %q would both be %q in the copy; rename one of them", other, c.Name, name)
		}
		taken[name] = c.Name
	}
	return nil
}

func columnList(columns []Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = identifierSQL(c.Name)
	}
	return strings.Join(names, ", ")
}
