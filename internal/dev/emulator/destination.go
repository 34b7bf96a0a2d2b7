package emulator

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite" // The driver.
)

// MetadataColumn is the column that a job adds to a table of the destination. It holds a [Metadata]
// as JSON, or NULL in a row that no job wrote.
const MetadataColumn = "datastream_metadata"

// Metadata is what Datastream adds to a row. The emulator has no change capture, so a test that
// needs a delete writes it into the destination itself.
type Metadata struct {
	// SourceTimestamp is in [Unknowns.SourceTimestampUnit].
	SourceTimestamp      int64  `json:"source_timestamp"`
	ChangeType           string `json:"change_type,omitzero"`
	ChangeSequenceNumber string `json:"change_sequence_number,omitzero"`
	IsDeleted            bool   `json:"is_deleted,omitzero"`
}

// destination is the SQLite file that a job writes.
type destination struct {
	path  string
	merge bool
	// sourceTimestamp is what the job gives to each row.
	sourceTimestamp int64
}

// sourceTimestamp rounds the time up, or a row could seem older than the job that wrote it.
func (u Unknowns) sourceTimestamp(readAt time.Time) int64 {
	if u.OldSourceTimestamps {
		readAt = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	return readAt.Add(u.SourceTimestampUnit-1).UnixNano() / int64(u.SourceTimestampUnit)
}

func (d destination) metadataSQL() string {
	m := Metadata{SourceTimestamp: d.sourceTimestamp}
	if !d.merge {
		m.ChangeType = "INSERT"
	}
	text, _ := json.Marshal(m) // It has only numbers and strings.
	return stringSQL(string(text))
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

// writeText writes, in one transaction, the rows that read hands to put. Every column is text.
func (d destination) writeText(table string, columns []Column, read func(put func(row []any) error) error) (written int64, err error) {
	asText := make([]Column, len(columns))
	for i, c := range columns {
		asText[i] = Column{Name: c.Name, Type: "TEXT", Key: c.Key}
	}
	err = withFile(d.path, "rwc", func(ctx context.Context, db *sql.DB) error {
		insert, err := d.prepare(ctx, db, table, asText)
		if err != nil {
			return err
		}
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // After a commit it does nothing.
		statement, err := tx.PrepareContext(ctx, insert+" VALUES ("+strings.Repeat("?, ", len(columns))+d.metadataSQL()+")")
		if err != nil {
			return err
		}
		err = read(func(row []any) error {
			written++
			_, err := statement.ExecContext(ctx, row...)
			return err
		})
		if err != nil {
			return err
		}
		return tx.Commit()
	})
	if err != nil {
		return 0, err
	}
	return written, nil
}

func columnList(columns []Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = identifierSQL(c.Name)
	}
	return strings.Join(names, ", ")
}

// withFile opens a SQLite file for one use.
func withFile(path, mode string, use func(context.Context, *sql.DB) error) error {
	uri, err := fileURI(path, mode)
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", uri+"&_pragma=busy_timeout(3000)")
	if err != nil {
		return err
	}
	return errors.Join(use(context.Background(), db), db.Close())
}

func fileURI(path, mode string) (string, error) {
	path, err := filepath.Abs(path)
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "mode=" + mode}
	return uri.String(), err
}
