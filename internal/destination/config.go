// Package destination knows how Datastream writes to BigQuery: what a table is called there, and
// how to ask it for the rows that a request's filter selected at the source. It only computes.
package destination

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Kind is where a stream writes. Its values are stored.
type Kind string

// The kinds of destination.
const (
	// KindUnknown is that of a record from before destinations were kept.
	KindUnknown  Kind = ""
	KindBigQuery Kind = "bigquery"
	KindOther    Kind = "other"
)

// Config is what a stream says of its destination.
type Config struct {
	Kind    Kind   `json:"kind,omitzero"`
	Project string `json:"project,omitzero"`
	// Dataset holds every table. If it is empty, each schema has a dataset, named with Prefix.
	Dataset string `json:"dataset,omitzero"`
	Prefix  string `json:"prefix,omitzero"`
}

// TableID names a BigQuery table.
type TableID struct {
	Project string `json:"project"`
	Dataset string `json:"dataset"`
	Table   string `json:"table"`
}

func (id TableID) String() string { return id.Project + "." + id.Dataset + "." + id.Table }

// A project's ID may begin with a domain, as in example.com:shop.
var tableIDForm = regexp.MustCompile(`^((?:[a-z0-9.-]+:)?[a-z0-9-]+)[.:](\w+)\.([\pL\pM\pN\p{Pc}\p{Pd} ]+)$`)

// ParseTableID reads project.dataset.table, or project:dataset.table as bq prints it.
func ParseTableID(text string) (TableID, error) {
	parts := tableIDForm.FindStringSubmatch(strings.Trim(text, "` \t\r\n"))
	if parts == nil {
		return TableID{}, fmt.Errorf("%q is not a BigQuery table: write project.dataset.table", text)
	}
	return TableID{parts[1], parts[2], parts[3]}, nil
}

var (
	tableNames = strings.NewReplacer(".", "_", "$", "_", "/", "_", "@", "_", "+", "_")
	nonWord    = regexp.MustCompile(`\W`)
)

// Candidates returns the names that Datastream may have given to a table of the source. There are
// none if the destination is not BigQuery, or if its datasets go by schemas and the table has none.
func (c Config) Candidates(schema, name string) []TableID {
	var ids []TableID
	add := func(dataset, table string) {
		ids = append(ids, TableID{c.Project, nonWord.ReplaceAllString(dataset, "_"), tableNames.Replace(table)})
	}
	switch {
	case c.Kind != KindBigQuery:
	case c.Dataset != "" && schema == "":
		add(c.Dataset, name)
		add(c.Dataset, "_"+name)
	case c.Dataset != "":
		add(c.Dataset, schema+"_"+name)
	case schema != "":
		// The API's reference joins the prefix with an underscore, and Google's toolkit with nothing.
		if c.Prefix != "" {
			add(c.Prefix+"_"+schema, name)
		}
		add(c.Prefix+schema, name)
	}
	return ids
}

// Overrides names the BigQuery tables of source tables, by "table" or "stream:table".
type Overrides map[string]TableID

// ParseOverrides reads entries such as public.orders=acme.sales.orders, with commas between them.
// An entry for one stream alone begins with its ID and a colon.
func ParseOverrides(text string) (Overrides, error) {
	var overrides Overrides
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}
		source, target, found := strings.Cut(entry, "=")
		source = strings.TrimSpace(source)
		if !found || slices.Contains(strings.Split(source, ":"), "") {
			return nil, fmt.Errorf("%q is not of the form [stream:]schema.table=project.dataset.table", entry)
		}
		id, err := ParseTableID(target)
		if err != nil {
			return nil, err
		}
		if _, twice := overrides[source]; twice {
			return nil, fmt.Errorf("%q is named twice: keep one entry", source)
		}
		if overrides == nil {
			overrides = Overrides{}
		}
		overrides[source] = id
	}
	return overrides, nil
}

// Lookup returns the override for a table, which is named as Datastream shows it. The stream is an
// ID or a full name. An entry for that stream comes before one for all.
func (o Overrides) Lookup(stream, table string) (TableID, bool) {
	id, found := o[stream[strings.LastIndex(stream, "/")+1:]+":"+table]
	if !found {
		id, found = o[table]
	}
	return id, found
}
