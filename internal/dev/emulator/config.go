package emulator

import (
	"cmp"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"
)

// What an empty field of [Config] stands for.
const (
	DefaultProject       = "acme"
	DefaultProjectNumber = "123456789012"
	DefaultLocation      = "us-central1"
)

// Config describes an emulator. The zero Config has no streams, and jobs that take no time.
type Config struct {
	Project, ProjectNumber, Location string
	Streams                          []Stream
	Unknowns                         Unknowns

	// Now is the clock. Default: [time.Now].
	Now func() time.Time
	// Pending and Active are how long a job stays in each state.
	Pending, Active time.Duration
	// Hold starts the emulator with its jobs held: see [Emulator.Hold].
	Hold bool

	// Addr and RESTAddr are loopback addresses to listen on. Default: free ports.
	Addr, RESTAddr string
	// StateFile, if set, keeps each table's latest job across restarts.
	StateFile string
}

// Stream describes a stream.
type Stream struct {
	ID string
	// IDSeed varies the IDs of the stream's objects, as deleting it and making it again does.
	IDSeed string
	// Database defaults to PostgreSQL. A SourceURL overrides it.
	Database Database
	// Profile is the ID of the source's connection profile, which streams may share.
	// Default: the stream's ID and "-source".
	Profile string
	// ProfileByNumber stores the profile's name with the project's number, not its ID.
	ProfileByNumber bool
	// Slot is the name of the replication slot that a PostgreSQL stream shows. Nothing reads from it.
	Slot        string
	Destination Destination
	// DatasetPrefix, if set, gives each schema a BigQuery dataset: the prefix, "_" and the schema.
	// Otherwise all tables are in one dataset, which is named after the stream.
	DatasetPrefix string
	// BigQuery shows a job's rows once both MaxStaleness and Lag have passed since its end.
	// A table tells its MaxStaleness, and the stream's metrics give the Lag as its latency.
	MaxStaleness, Lag time.Duration
	// ReadLag is how late [Emulator.Capture] copies a change. The metrics give it as the freshness.
	ReadLag time.Duration
	// NoMetrics leaves the metrics without points, as an idle source may.
	NoMetrics bool
	// Excluded has the columns of the stream's exclude list, which only the API shows: jobs copy them all the same.
	Excluded []Table
	// State defaults to RUNNING.
	State pb.Stream_State
	// NoPartialBackfill makes the stream refuse every filter.
	NoPartialBackfill bool

	// Tables defaults to all the tables of the source. Those of SourceFile are in the schema
	// "public". A table that is not in that file has no data: its jobs run, and copy nothing.
	Tables []Table
	// The source is SourceFile, a SQLite database, or SourceURL, a PostgreSQL or MySQL one such as
	// postgres://user:password@host/shop. It is only ever read.
	SourceFile, SourceURL string
	// DestinationFile is a SQLite database, which a stream has if and only if it has a source.
	// It and its tables are created as needed.
	DestinationFile string
}

// Database is the kind of a stream's source.
type Database int

// The kinds of source.
const (
	PostgreSQL Database = iota
	MySQL
	Oracle
	SQLServer
	Spanner
	Salesforce
	MongoDB
)

// Destination is where a stream writes, and how.
type Destination int

// The destinations. The first two are BigQuery's write modes; only Merge replaces rows.
const (
	Merge Destination = iota
	AppendOnly
	CloudStorage
)

// Table describes a table.
type Table struct {
	// Schema is the database for MySQL and MongoDB, optional for Spanner, and empty for Salesforce.
	Schema, Name string
	// Catalog is the table's columns as discovery shows them, in place of the source's own.
	Catalog []Column
	// Columns names the columns of a table whose types cannot be discovered. If a table has neither
	// data, a Catalog nor Columns, a filter may name any column.
	Columns []string
}

// Column describes a column.
type Column struct {
	// Type is as discovery gives it, such as "VARCHAR" or "TIMESTAMP WITH TIME ZONE".
	Name, Type               string
	Length, Precision, Scale int32
	// Key marks a column of the primary key.
	Key, Nullable bool
	// Element is the type of a PostgreSQL array's elements, such as "BYTEA". Discovery does not show it.
	Element string
}

func (t Table) declaredColumns() []Column {
	columns := slices.Clone(t.Catalog)
	for _, name := range t.Columns {
		columns = append(columns, Column{Name: name})
	}
	return columns
}

// Tables describes tables by name, such as "public.orders". The first dot ends the schema.
func Tables(names ...string) []Table {
	tables := make([]Table, len(names))
	for i, name := range names {
		tables[i].Name = name
		if schema, rest, ok := strings.Cut(name, "."); ok {
			tables[i] = Table{Schema: schema, Name: rest}
		}
	}
	return tables
}

func (t Table) displayName() string {
	if t.Schema == "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

// Unknowns takes a side on each point that Datastream's documentation leaves open.
type Unknowns struct {
	// MaxFilterBytes is the longest filter. Default: no limit.
	MaxFilterBytes int
	// These widen the documented grammar by <>, by NOT before a condition, and by keywords that
	// are not in upper case.
	AcceptAngleBrackets, AcceptPrefixNot, AcceptLowerCase bool
	// NoAlias makes t.col an unknown column, unless the table is called t.
	NoAlias bool
	// NoTableName makes table.col an unknown column.
	NoTableName bool
	// QuotesMakeStrings reads double quotes as MySQL does: they make a string, which may be compared
	// but cannot stand beside a dot. A source with a SourceURL still reads them in its own way.
	QuotesMakeStrings bool
	// NoDoubledQuotes refuses two quotes as the way to write one inside a string.
	NoDoubledQuotes bool
	Backslash       Backslash
	// UnknownColumnFailsJob accepts a start that names an unknown column, and fails its job.
	UnknownColumnFailsJob bool

	// The codes that refuse a start. BadFilterCode defaults to INVALID_ARGUMENT, and the others
	// to FAILED_PRECONDITION.
	BusyCode, NotRunningCode, NoPartialBackfillCode, BadFilterCode codes.Code
	// StartStates are the states in which a stream takes a start. Default: RUNNING.
	StartStates []pb.Stream_State

	StartTime StartTime
	// ReformatEcho shows a job's filter in parentheses and with other spacing.
	ReformatEcho bool
	// NoEcho shows no job's filter at all.
	NoEcho bool
	// StaleReads is how many reads of an object, after each start, still show the job before.
	StaleReads int

	// OldSourceTimestamps gives a backfilled row the time of its last change at the source, and not
	// that of the read. Every row last changed at the start of 2020.
	OldSourceTimestamps bool
	// SourceTimestampUnit defaults to a millisecond.
	SourceTimestampUnit time.Duration

	LookupIgnoresCase bool
	Names             Names
}

// Backslash is what a backslash does inside a string.
type Backslash int

// The meanings of a backslash.
const (
	// BackslashByDatabase escapes on MySQL and Spanner, and is plain text elsewhere.
	BackslashByDatabase Backslash = iota
	BackslashIsText
	BackslashEscapes
)

// StartTime is when a job's lastStartTime is set.
type StartTime int

// The moments at which the start time can be set.
const (
	StartTimeAtPending StartTime = iota
	// StartTimeAtActiveLeftOver shows the previous job's times until the job is ACTIVE.
	StartTimeAtActiveLeftOver
	// StartTimeAtActiveCleared shows no time until the job is ACTIVE.
	StartTimeAtActiveCleared
)

// Names is how the name of a returned resource writes the project.
type Names int

// The ways to name the project.
const (
	NamesAsAsked Names = iota
	NamesByID
	NamesByNumber
)

func (c Config) withDefaults() Config {
	c.Project = cmp.Or(c.Project, DefaultProject)
	c.ProjectNumber = cmp.Or(c.ProjectNumber, DefaultProjectNumber)
	c.Location = cmp.Or(c.Location, DefaultLocation)
	if c.Now == nil {
		c.Now = time.Now
	}
	u := &c.Unknowns
	u.BusyCode = cmp.Or(u.BusyCode, codes.FailedPrecondition)
	u.NotRunningCode = cmp.Or(u.NotRunningCode, codes.FailedPrecondition)
	u.NoPartialBackfillCode = cmp.Or(u.NoPartialBackfillCode, codes.FailedPrecondition)
	u.BadFilterCode = cmp.Or(u.BadFilterCode, codes.InvalidArgument)
	u.SourceTimestampUnit = cmp.Or(u.SourceTimestampUnit, time.Millisecond)
	if len(u.StartStates) == 0 {
		u.StartStates = []pb.Stream_State{pb.Stream_RUNNING}
	}
	return c
}
