package destination

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backfiller/backfiller/internal/filter"
)

// builder writes a query, which has three layers. The innermost reads the table, and names each
// value that any check needs. The next says of each row which checks it matches. The last counts.
//
// It only appends to its slices, so a copy keeps the query as it was.
type builder struct {
	table    Table
	identity []string
	// values are the expressions v0, v1 and so on.
	values []string
	// matches and counts are the columns of the outer layers. A row counts if it meets any of wanted.
	matches, counts, wanted []string
	parameters              []Parameter
	partitionFilter         string
	// pairsUpdates puts the UPDATE-INSERT of an update after its UPDATE-DELETE, should nothing else order them.
	pairsUpdates bool

	sqlBytes, parameterBytes, subqueries int
}

// leastValues holds the least value of each type that a table can be partitioned by.
var leastValues = map[Type]string{
	Int64: "-9223372036854775808", Date: "0001-01-01", DateTime: "0001-01-01 00:00:00",
	Timestamp: "0001-01-01 00:00:00+00:00",
}

func newBuilder(table Table, identity []string) *builder {
	b := &builder{table: table, identity: identity}
	if c := table.RequiredPartition; c.Name != "" {
		// A row may be in any partition, so this leaves none out. The cap on bytes bounds the cost.
		least := b.bind(Parameter{Type: c.Type, Values: []string{leastValues[c.Type]}})
		b.partitionFilter = fmt.Sprintf(" WHERE %[1]s IS NULL OR %[1]s >= %[2]s", "t."+QuoteName(c.Name), least)
	}
	return b
}

// maxWritten is far above any time in milliseconds, and below today in microseconds. Should
// source_timestamp be in those, no row counts as refreshed, in place of every row.
const maxWritten = 1e14

func (b *builder) add(c Check) {
	n := strconv.Itoa(len(b.wanted))
	fresh := "IFNULL(written BETWEEN " + b.bindInt(c.since) + " AND " + strconv.FormatInt(c.until, 10) + ", FALSE)"
	surely, possibly := b.condition(c.condition)
	matches, counted := surely+" AS match"+n, "match"+n
	if possibly != surely {
		matches += ",\n    " + possibly + " AND NOT " + fresh + " AS doubt" + n
		counted += " OR doubt" + n
	}
	missing := "0"
	if c.keys != nil {
		missing = fmt.Sprintf("%s - COUNT(DISTINCT IF(match%s, %s, NULL))", b.bindInt(int64(len(c.keys.parameter.Values))), n,
			b.value(c.keys.operand.sql))
	}
	counts := fmt.Sprintf(
		"COUNTIF(%[2]s) AS rows%[1]s, COUNTIF(match%[1]s AND %[3]s) AS refreshed%[1]s, %[4]s AS missing%[1]s", n,
		counted, fresh, missing)
	b.matches, b.counts, b.wanted = append(b.matches, matches), append(b.counts, counts), append(b.wanted, counted)
	b.sqlBytes += len(matches) + len(counts) + len(counted) + len(",\n    ,\n   OR ")
}

// condition returns the SQL for the rows that the source's filter surely selects, and for those that
// it possibly does. Without a NOT, joining the terms keeps both true.
func (b *builder) condition(c condition) (surely, possibly string) {
	switch {
	case c.test != nil:
		return b.test(*c.test)
	case len(c.terms) == 0:
		constant := strings.ToUpper(strconv.FormatBool(!c.any))
		return constant, constant
	}
	sure, possible := make([]string, len(c.terms)), make([]string, len(c.terms))
	for i, term := range c.terms {
		sure[i], possible[i] = b.condition(term)
	}
	joiner := " AND "
	if c.any {
		joiner = " OR "
	}
	return "(" + strings.Join(sure, joiner) + ")", "(" + strings.Join(possible, joiner) + ")"
}

func (b *builder) test(t test) (surely, possibly string) {
	value := b.value(t.operand.sql)
	if t.operator == "" {
		return value, value
	}
	name, in := b.bind(t.parameter), " IN "
	if t.operator == filter.Unequal {
		in = " NOT IN "
	}
	surely = value + " " + string(t.operator) + " " + name
	if t.parameter.Array {
		surely = value + in + "UNNEST(" + name + ")"
	} else if t.operator == amongHashes {
		surely = value + " " + fmt.Sprintf(string(amongHashes), name)
	}
	possibly = surely
	if t.operand.collated {
		value = b.value(folded(t.operand.sql))
		possibly = value + " " + string(t.operator) + " " + folded(name)
		if t.parameter.Array {
			possibly = value + in + "(SELECT " + folded("value") + " FROM UNNEST(" + name + ") AS value)"
			b.subqueries++
		}
		// Folding finds more rows equal, and so fewer unequal.
		if t.operator == filter.Unequal {
			surely, possibly = possibly, surely
		}
	}
	if t.operand.unreadable != "" {
		possibly = "(" + possibly + " OR " + b.value(t.operand.unreadable) + ")"
	}
	return surely, possibly
}

// value returns the name under which the outer layers have an expression.
func (b *builder) value(sql string) string {
	at := slices.Index(b.values, sql)
	if at < 0 {
		const passingOn = 80 // Bytes of SQL that carry it through the layers
		at, b.values, b.sqlBytes = len(b.values), append(b.values, sql), b.sqlBytes+len(sql)+passingOn
	}
	return "v" + strconv.Itoa(at)
}

func (b *builder) bindInt(n int64) string {
	return b.bind(Parameter{Type: Int64, Values: []string{strconv.FormatInt(n, 10)}})
}

// bytesPerValue is what a parameter's value takes in a request, beside its text.
const bytesPerValue = len(`{"value":""},`)

func (b *builder) bind(p Parameter) string {
	const perParameter = 128
	p.Name = "p" + strconv.Itoa(len(b.parameters))
	b.parameters, b.parameterBytes = append(b.parameters, p), b.parameterBytes+perParameter
	for _, v := range p.Values {
		b.parameterBytes += bytesPerValue + jsonBytes(v)
	}
	return "@" + p.Name
}

// jsonBytes returns the most that text can take inside a JSON string.
func jsonBytes(text string) int {
	n := len(text)
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			n++
		case r < ' ' || strings.ContainsRune("<>&\u2028\u2029", r):
			n += len(`\u0000`) - 1
		}
	}
	return n
}

// requestBytes allows for the escapes that SQL gets in JSON.
func (b *builder) requestBytes() int { return 2*b.sqlBytes + b.parameterBytes }

func (b *builder) fits() bool {
	return b.sqlBytes <= maxSQLBytes && len(b.parameters) <= maxParameters && b.requestBytes() <= MaxQueryBytes
}

func (b *builder) query() Query {
	sql := "SELECT\n  " + strings.Join(b.counts, ",\n  ") +
		"\nFROM (\n  SELECT *,\n    " + strings.Join(b.matches, ",\n    ") +
		"\n  FROM (" + b.rows() + ")\n)\nWHERE " + strings.Join(b.wanted, " OR ")
	return Query{SQL: sql, Parameters: b.parameters}
}

const (
	metadata  = "t." + MetadataColumn
	writtenAt = metadata + ".source_timestamp"
	// paddedSequence gives each hexadecimal section of the sequence number 16 digits, so that it sorts as text.
	paddedSequence = "REGEXP_REPLACE(REGEXP_REPLACE(UPPER(IFNULL(" + metadata + `.change_sequence_number, '')), ` +
		`r'([0-9A-F]+)', r'000000000000000\1'), r'0*([0-9A-F]{16})', r'\1')`
	// updateHalf sorts after an INSERT's empty text, and before the mark of a DELETE.
	updateHalf = "CASE " + metadata +
		".change_type WHEN 'UPDATE-DELETE' THEN ' 1' WHEN 'UPDATE-INSERT' THEN ' 2' ELSE '' END"
)

// rows selects each row's values and when it was written. Of a table that keeps versions, it
// selects each key's newest, unless that is a delete.
func (b *builder) rows() string {
	read, newest := []string{writtenAt + " AS written"}, []string{"ANY_VALUE(written HAVING MAX version) AS written"}
	for i, sql := range b.values {
		read = append(read, fmt.Sprintf("%s AS v%d", sql, i))
		newest = append(newest, fmt.Sprintf("ANY_VALUE(v%[1]d HAVING MAX version) AS v%[1]d", i))
	}
	from := " FROM " + QuoteName(b.table.ID.String()) + " AS t" + b.partitionFilter
	if b.table.Versions == NewestOnly {
		return "SELECT " + strings.Join(read, ", ") + from
	}
	deleted, sequence := "IFNULL("+metadata+".is_deleted, FALSE)", "''"
	if b.table.Versions == ByChangeType {
		deleted, sequence = "IFNULL("+metadata+".change_type IN ('DELETE', 'UPDATE-DELETE'), FALSE)", paddedSequence
		if b.pairsUpdates {
			sequence += " || " + updateHalf
		}
	}
	// Of versions that nothing else orders, a delete is the newest. A space sorts before any section.
	read = append(read,
		fmt.Sprintf("LPAD(CAST(IFNULL(%s, 0) AS STRING), 19, '0') || %s || IF(%s, ' deleted', '') AS version",
			writtenAt, sequence, deleted))
	var key []string
	for i, sql := range b.identity {
		key = append(key, "key"+strconv.Itoa(i))
		read = append(read, sql+" AS "+key[i])
	}
	return "\n    SELECT " + strings.Join(newest, ", ") + "\n    FROM (SELECT " + strings.Join(read, ", ") + from + ")" +
		"\n    GROUP BY " + strings.Join(key, ", ") + " HAVING MAX(version) NOT LIKE '% deleted'\n  "
}
