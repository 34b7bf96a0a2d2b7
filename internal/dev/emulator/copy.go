package emulator

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Copy is a table of a stream's destination, as BigQuery would show it now.
type Copy struct {
	Database     Database
	AppendOnly   bool
	MaxStaleness time.Duration
	// Columns have the source's names and types. Key is set only where a job replaces rows.
	Columns []Column
	Rows    []Row
}

// Row has the text of each column, as its source prints it. Bytes are hexadecimal, after \x or 0x.
type Row struct {
	Values   []sql.NullString
	Metadata Metadata
}

// outdatedCopy is a table as it was before a job wrote to it.
type outdatedCopy struct {
	Copy
	until time.Time
}

var (
	notInDatasets = regexp.MustCompile(`\W`)
	notInTables   = regexp.MustCompile(`[.$/@+]`)
)

func datasetName(name string) string { return notInDatasets.ReplaceAllString(name, "_") }

func (o *Object) bigQueryName() (dataset, table string) {
	dataset, table = o.stream.ID, o.table.displayName()
	if o.stream.DatasetPrefix != "" {
		dataset, table = o.stream.DatasetPrefix+"_"+o.table.Schema, o.table.Name
	}
	return datasetName(dataset), notInTables.ReplaceAllString(table, "_")
}

// Config returns what the emulator was started with, and its defaults.
func (e *Emulator) Config() Config { return e.config }

// Copy returns the table that has this name in BigQuery. It has no columns if there is none, as
// for a table without data.
func (e *Emulator) Copy(dataset, table string) (Copy, error) {
	defer e.lock()()
	for _, s := range e.streams {
		for _, o := range s.objects {
			if d, t := o.bigQueryName(); d != dataset || t != table || s.Destination == CloudStorage {
				continue
			}
			o.forgetOutdated()
			if len(o.outdated) > 0 {
				return o.outdated[0].Copy, nil
			}
			return o.readCopy()
		}
	}
	return Copy{}, nil
}

// SetLag changes a stream's [Stream.Lag], for the jobs that end from now on.
func (e *Emulator) SetLag(streamID string, lag time.Duration) {
	defer e.lock()()
	e.mustStream(streamID).Lag = lag
}

// delayRows keeps the table as it is, to be shown until the rows of a job that ends now are due.
func (o *Object) delayRows(end time.Time) error {
	delay := o.stream.MaxStaleness + o.stream.Lag
	if delay == 0 {
		return nil
	}
	before, err := o.readCopy()
	o.forgetOutdated()
	if err == nil {
		o.outdated = append(o.outdated, outdatedCopy{before, end.Add(delay)})
	}
	return err
}

func (o *Object) forgetOutdated() {
	o.outdated = slices.DeleteFunc(o.outdated, func(c outdatedCopy) bool { return !c.until.After(o.e.now()) })
}

func (o *Object) readCopy() (Copy, error) {
	s := o.stream
	if _, err := os.Stat(s.DestinationFile); errors.Is(err, fs.ErrNotExist) {
		return Copy{}, nil
	}
	file, name := sqliteSource{s.files, s.DestinationFile}, s.source.copyName(o.table)
	columns, err := file.columns(Table{Name: name})
	if err != nil || len(columns) == 0 {
		return Copy{}, err
	}
	// While the source cannot be read, the file's own types serve.
	atSource, _ := discover([]*stream{s}, o.table)
	var texts []string
	for i, c := range columns {
		columns[i] = describeSQLiteColumn(c)
		if at := slices.IndexFunc(atSource,
			func(other Column) bool { return strings.EqualFold(other.Name, c.Name) }); at >= 0 {
			columns[i] = atSource[at]
		}
		columns[i].Key = c.Key && s.Destination == Merge
		texts = append(texts, fmt.Sprintf(`IF(typeof(%[1]s) = 'blob', '\x' || hex(%[1]s), CAST(%[1]s AS TEXT))`,
			identifierSQL(c.Name)))
	}
	c := Copy{
		Database: s.Database, AppendOnly: s.Destination == AppendOnly, MaxStaleness: s.MaxStaleness, Columns: columns,
	}
	// The join supplies the metadata column, if no job has added it yet.
	query := fmt.Sprintf("SELECT %s, %s FROM %s NATURAL LEFT JOIN (SELECT NULL AS %[2]s)", strings.Join(texts, ", "),
		MetadataColumn, identifierSQL(name))
	err = file.query(c.addRow, query)
	return c, err
}

func (c *Copy) addRow(rows *sql.Rows) error {
	row := Row{Values: make([]sql.NullString, len(c.Columns))}
	var metadata []byte
	var into []any
	for i := range row.Values {
		into = append(into, &row.Values[i])
	}
	err := rows.Scan(append(into, &metadata)...)
	if err == nil && metadata != nil {
		err = json.Unmarshal(metadata, &row.Metadata)
	}
	c.Rows = append(c.Rows, row)
	return err
}

// WithData gives a stream a source and a destination: SQLite files in dir, which the two scripts
// make or change. With one script for both, the destination starts as a copy that no job has written.
func (s Stream) WithData(dir, sourceSQL, destinationSQL string) (Stream, error) {
	open := files{}
	run := func(path, script string) error {
		return open.with(path, "rwc", func(ctx context.Context, db *sql.DB) error {
			_, err := db.ExecContext(ctx, script)
			return err
		})
	}
	s.SourceFile, s.DestinationFile = filepath.Join(dir, s.ID+"-source.db"), filepath.Join(dir, s.ID+"-destination.db")
	return s, errors.Join(run(s.SourceFile, sourceSQL), run(s.DestinationFile, destinationSQL), open.close())
}
