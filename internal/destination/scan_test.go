package destination_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/filter"
)

// scanOf reads the named columns. The first of them, one for each equality, are the key.
func scanOf(table destination.Table, names string, key ...destination.Equality) destination.Scan {
	scan := destination.Scan{Table: table}
	for name := range strings.FieldsSeq(names) {
		scan.Columns = append(scan.Columns, table.Columns[slices.IndexFunc(table.Columns, func(c destination.Column) bool {
			return c.Name == name
		})])
	}
	for i, equality := range key {
		scan.Key = append(scan.Key, destination.KeyColumn{Column: scan.Columns[i], Equality: equality})
	}
	return scan
}

// last returns the last value of each row but for its stamp, in order.
func (run runner) last(q destination.Query) string {
	var values []string
	for _, row := range run(q) {
		if strings.Contains(q.SQL, ", written\n") {
			row = row[:len(row)-1]
		}
		values = append(values, row[len(row)-1])
	}
	slices.Sort(values)
	return strings.Join(values, "")
}

// byKeys takes the keys as JSON.
func byKeys(t *testing.T, scan destination.Scan, list string) destination.Query {
	t.Helper()
	var keys [][]events.Value
	must(t, json.Unmarshal([]byte("["+list+"]"), &keys))
	q, err := scan.Keys(int64(len(keys)), func(yield func([]events.Value, error) bool) {
		for _, key := range keys {
			if !yield(key, nil) {
				return
			}
		}
	})
	must(t, err)
	return q
}

func TestAScanGivesEveryRowThatTheSourceMayHaveSelected(t *testing.T) {
	for name, load := range engines {
		for _, versions := range []destination.Versions{destination.NewestOnly, destination.ByChangeType,
			destination.ByIsDeleted} {
			t.Run(fmt.Sprint(name, "/", cmp.Or(versions, "merge")), func(t *testing.T) {
				table := orders()
				table.Versions = versions
				run, scan := load(t, table, history(versions, "145")), scanOf(table, "id status ratio id", destination.SameValue)
				for _, question := range questions {
					dialect := question.on[0]
					rows, err := filter.Resolve(spec(t, source(dialect), question.rows), 100)
					must(t, err)
					if rows.Keys != nil {
						continue
					}
					q, err := scan.Where(source(dialect), rows.Condition)
					must(t, err)
					want := []byte(question.selects + question.doubtful)
					slices.Sort(want)
					if run.last(q) != string(want) {
						t.Errorf("%s on %s: got %s, want %s", question.rows, dialect, run.last(q), want)
					}
				}
				if got := run.last(byKeys(t, scan, "[2], [5], [99]")); got != "25" {
					t.Errorf("by keys: got %s", got)
				}
			})
		}
	}
}

func TestAScanFindsKeysOfEveryType(t *testing.T) {
	const same, everyRow = destination.SameValue, "123456"
	type key = []destination.Equality
	table := orders()
	table.Columns = append(table.Columns, destination.Column{Name: "hex", Type: destination.String}, destination.Column{
		Name: "raw", Type: destination.Bytes,
	})
	var rows []version
	for i, values := range orderRows {
		rows = append(rows, version{values: slices.Concat(values, []string{
			[]string{"0A", "0x0a", `\x0A`, "0a0a", "", null}[i], string(rune('j' + i)),
		})})
	}
	for name, load := range engines {
		run := load(t, table, rows)
		for _, c := range []struct {
			columns    string
			key        key
			keys, want string
		}{
			{"id", key{same}, `[1], [3], [2.5], [99999999999999999999], ["x"]`, "13"},
			{"id", key{same}, `[2.5]`, ""},
			{"id", key{same}, ``, ""},
			{"status", key{same}, `["paid"], ["NEW"], ["x' OR TRUE --"]`, "126"},
			{"code", key{same}, `["ab"], [""]`, "25"},
			{"code", key{destination.SamePadded}, `["ab"], [null]`, "126"},
			{"ref", key{destination.SameUUID}, `["` + uuidB + `"]`, "2"},
			{"bare", key{destination.SameNumber}, `[7]`, "124"},
			{"bare", key{destination.SameNumber}, `[7.0000000001]`, "4"},
			{"hex", key{destination.SameHex}, `["0x0a"], ["\\x"]`, "1235"},
			{"raw", key{same}, `["\\x6a"], ["0x6C"]`, "13"},
			{"price", key{same}, `[1.5], [10], [0.0000000001]`, "126"},
			{"paid", key{same}, `[false]`, "25"},
			{"day", key{same}, `["2026-01-02"], ["0000-00-00"]`, "2"},
			{"made_at", key{same}, `["2026-01-01 23:30:00.000001"], ["2026-01-02 00:00:00+00:00"]`, "23"},
			{"status code", key{same, same}, `["new", "a\",\"b"], ["new\",\"a", "b"], [null, ""]`, "45"},
			{"price paid day made_at raw", key{same, same, same, same, same},
				`[1.5, true, "2026-01-01", "2026-01-01 00:00:00", "0x6f"]`, "6"},
			{"bare order", key{destination.SameNumber, same}, `[7.0000000001, 2], [-3, 6]`, "46"},
			{"ratio", key{same}, `[0.1]`, everyRow},
			{"order status", key{same, destination.Unsearchable}, `[1, "paid"]`, everyRow},
		} {
			if got := run.last(byKeys(t, scanOf(table, c.columns+" id", c.key...), c.keys)); got != c.want {
				t.Errorf("%s: %s among %s: got %s, want %s", name, c.columns, c.keys, got, c.want)
			}
		}
	}
}

func TestAScanOrdersTheHalvesOfAnUpdate(t *testing.T) {
	table := destination.Table{ID: ordersID, Versions: destination.ByChangeType, Columns: []destination.Column{
		{Name: "ref", Type: destination.String}, {Name: "status", Type: destination.String},
	}}
	var rows []version
	for _, row := range []string{
		"a old 1/1 UPDATE-DELETE", "a 1 1/1 UPDATE-INSERT", // Only their types order these.
		"b moved 1/1 UPDATE-INSERT", "b moved 1/2 UPDATE-DELETE",
		"c gone 1/1 UPDATE-INSERT", "c gone 1/1 DELETE",
		"d gone 1/1 INSERT", "d gone 1/1 UPDATE-DELETE",
		"E old 1/F INSERT", "e NULL 1/10 UPDATE-INSERT",
	} {
		f := strings.Fields(row)
		rows = append(rows, version{
			f[:2], emulator.Metadata{SourceTimestamp: 1000, ChangeSequenceNumber: f[2], ChangeType: f[3]},
		})
	}
	for name, load := range engines {
		q, err := scanOf(table, "ref status", destination.SameUUID).Where(source(pg), filter.Condition{})
		must(t, err)
		if got := load(t, table, rows).last(q); got != "1"+null {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

// The stand-in has neither partitions nor collations.
func TestAScanOfAPartitionedTableWithACollatedKeyLeavesNoRowOut(t *testing.T) {
	table := orders()
	table.Versions, table.RequiredPartition, table.Columns[2].Collated = destination.ByChangeType, table.Columns[8], true
	q := byKeys(t, scanOf(table, "code id", destination.SameValue), `["ab"]`)
	if got := onSpanner(t, table, history(destination.NewestOnly, "")).last(q); got != "123456" ||
		!strings.Contains(q.SQL, "`day` >=") {
		t.Errorf("got %s from %s", got, q.SQL)
	}
}

func TestKeysTooLargeForAQueryAreNamedByTheirHashes(t *testing.T) {
	filler := strings.Repeat(`["`+strings.Repeat("<", 10_000)+`", 1], `, 1000)
	q := byKeys(t, scanOf(orders(), "status id id", destination.SameValue, destination.SameValue),
		filler+`["paid", 1], ["paid", 2], ["new", 4]`)
	if size := len(q.Parameters[0].Values[0]); size > 12_000 {
		t.Errorf("the keys take %d bytes", size)
	}
	for name, load := range engines {
		want := load(t, orders(), history(destination.NewestOnly, "")).last(byKeys(t,
			scanOf(orders(), "status id id", destination.SameValue, destination.SameValue),
			`["paid", 1], ["paid", 2], ["new", 4]`))
		if got := load(t, orders(), history(destination.NewestOnly, "")).last(q); got != want || want == "" {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestTooManyKeysAreNotLoaded(t *testing.T) {
	scan := scanOf(orders(), "status", destination.SameValue)
	q, err := scan.Keys(destination.MaxKeys+1, func(func([]events.Value, error) bool) { t.Error("the keys were loaded") })
	if err != nil || !strings.HasSuffix(q.SQL, "WHERE TRUE") {
		t.Errorf("got %v and %s", err, q.SQL)
	}
	unreadable := errors.New("the keys cannot be read")
	if _, err := scan.Keys(1, func(yield func([]events.Value, error) bool) { yield(nil, unreadable) }); !errors.Is(err,
		unreadable) {
		t.Errorf("got %v", err)
	}
}
