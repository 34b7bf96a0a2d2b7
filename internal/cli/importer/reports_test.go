package importer

import (
	"fmt"
	"strings"
	"testing"
)

const dvtHeader = "validation_type,source_table_name,source_column_name,group_by_columns,validation_status,run_id\n"

func dvtLine(table, sourceColumn, status, key string) string {
	return fmt.Sprintf("Row,%s,%s,\"%s\",%s,r1\n", table, sourceColumn, strings.ReplaceAll(key, `"`, `""`), status)
}

func dvtObject(table, status, id string) string {
	return fmt.Sprintf(`{"0":{"validation_type":"Row","source_table_name":%q,"source_column_name":"h","labels":[],`+
		`"group_by_columns":"{\"id\": \"%s\"}","validation_status":%q}}`, table, id, status)
}

func TestDVTGivesTheKeysThatFailed(t *testing.T) {
	row := func(sourceColumn, status, id string) string {
		return dvtLine("s.a", sourceColumn, status, `{"id": "`+id+`"}`)
	}
	report := dvtHeader + row("h", "success", "1") + row("h", "fail", "2") + row("g", "fail", "2") + row("", "fail", "3")
	pair := dvtLine("s.b", "h", "fail", `{"shop": "null", "id": "5"}`) +
		dvtLine("s.b", "h", "fail", `{"id": "6", "shop": "O'\"x"}`)
	const want = `s.a[id] [[2]] target only [[3]]`
	check(t, DVT, []example{
		{name: "CSV", file: report, want: want},
		{
			name: "saved again", file: "\ufeff" + strings.NewReplacer(",", ";", "\n", "\r\n", "fail", "FAIL").Replace(report),
			want: want,
		},
		{name: "tables", file: report + "\n" + dvtHeader + pair, want: want + `; s.b[shop id] [[null,5],["O'\"x",6]]`},
		{name: "picked", file: dvtHeader + pair, columns: "id", types: "id=text", want: `s.b[id] [["5"],["6"]]`},
		{
			name: "JSON", file: dvtObject("a", "fail", "1") + dvtObject("b", "success", "2") + "\n" +
				dvtObject("c", "fail", "x"), want: `a[id] [[1]]; c[id] [["x"]]`,
		},
		{
			name: "JSON target only", file: strings.Replace(dvtObject("a", "fail", "1"), `"h"`, "null", 1),
			want: `a[id] null target only [[1]]`,
		},
		{
			name: "passing rows decide the type", file: dvtHeader + row("h", "success", "007") + row("h", "fail", "12"),
			want: `s.a[id] [["12"]]`,
		},
		{name: "in the source on another row", file: report + row("g", "success", "3"), want: `s.a[id] [[2],[3]]`},
		{name: "nothing failed", file: dvtHeader + row("h", "success", "1") + "Column,s.a,,,success,r1\n"},
		{name: "no rows", file: dvtHeader, warning: "no rows"},
		{name: "no JSON rows", file: "{}", warning: "no rows"},
	})
}

func TestDVTRefusesWhatNamesNoRows(t *testing.T) {
	line := dvtLine("a", "h", "fail", `{"id": "1"}`)
	object := dvtObject("a", "fail", "1")
	check(t, DVT, []example{
		{
			name: "column validation", file: dvtHeader + "Column,a,,,fail,r1\n",
			refusal: `line 2: a "Column" validation of "a" failed, but names no rows: run`,
		},
		{name: "grouped validation", file: dvtHeader + strings.Replace(line, "Row", "Column", 1), refusal: "names no rows"},
		{
			name: "text", file: "validation_type source_table_name source_column_name validation_status\n",
			refusal: `line 1: the header lacks "group_by_columns"`,
		},
		{name: "table", file: "╒══╕\n│ validation_type │ validation_status │\n", refusal: "--format csv"},
		{name: "key file", file: "id\n1\n", refusal: "--keys"},
		{name: "JSON key file", file: `{"id": 1}`, refusal: "--keys"},
		{name: "empty", refusal: "is empty"},
		{name: "cut CSV", file: dvtHeader + line[:len(line)-6], refusal: "line 2: the row that begins"},
		{name: "cut JSON", file: object[:len(object)-1], refusal: "ends early"},
		{
			name: "missing field", file: strings.Replace(object, "validation_status", "x", 1),
			refusal: `lacks "validation_status"`,
		},
		{
			name: "grouped count of a query", file: "aggregation_type," + dvtHeader + "count," +
				strings.Replace(line, "Row", "Custom-query", 1), refusal: "names no rows",
		},
		{
			name: "long float", file: dvtObject("a", "fail", "9007199254740992.0"),
			refusal: "may be an integer that was reformatted",
		},
		{name: "status", file: dvtHeader + dvtLine("a", "h", "error", "{}"), refusal: "not success or fail"},
		{name: "key", file: dvtHeader + dvtLine("a", "h", "fail", `{"id": "1"} 2`), refusal: "not a JSON object"},
		{
			name: "other keys", file: dvtHeader + line + dvtLine("a", "h", "fail", `{"nr": "1"}`),
			refusal: `line 3: there is no column "id"`,
		},
		{name: "float", file: dvtObject("a", "fail", "9.007199254740992e+15"), refusal: "exponent"},
	})
}

func TestDVTIsReadAsItIsWritten(t *testing.T) {
	const (
		start = `{"validation_type":"Row","source_table_name":"a","labels":[{"key":"k"}],"validation_status":"fail",`
		first = start + `"group_by_columns":"{\"id\": \"1\"}","source_column_name":"h"}` + "\n"
		extra = start + `"group_by_columns":"{\"id\": \"2\"}"}` + "\n"
	)
	row := func(id string) string { return dvtLine("a", "h", "fail", `{"id": "`+id+`"}`) }
	check(t, DVT, []example{
		{name: "a row a line", file: first, want: `a[id] [[1]]`},
		{name: "NULL left out", file: extra + first, want: `a[id] [[1]] target only [[2]]`},
		{
			name: "NULL left out everywhere", file: extra, want: `a[id] null target only [[2]]`,
			warning: "no row has source_column_name",
		},
		{
			name: "unescaped characters", file: dvtHeader + row("x\ty") + row("x\r\ny") + row(`\\\"`+"\n"),
			want: `a[id] [["x\ty"],["x\r\ny"],["\\\"\n"]]`, warning: "invisible",
		},
		{
			name: "unescaped characters in JSON", file: dvtObject("a", "fail", `x\ty`),
			want: `a[id] [["x\ty"]]`, warning: "invisible",
		},
		{
			name: "decimal keys", file: dvtHeader + row("10.00") + row("1.125") + row("3"),
			want: `a[id] [["10.00"],["1.125"],["3"]]`,
		},
		{name: "a validation named total", file: "validation_name," + dvtHeader + "total," + row("1"), want: `a[id] [[1]]`},
		{
			name: "rows of a query", file: "aggregation_type," + dvtHeader + "," +
				strings.Replace(row("1"), "Row,a", "Custom-query,", 1), table: "s.t", want: `[id] [[1]]`,
		},
	})
}

func TestAKeyThatDiffersOnlyInPaddingIsNotOneToDelete(t *testing.T) {
	const warning = `"K9  " in the source and "K9" in the target differ only in padding`
	row := func(sourceColumn, status, code string) string {
		return dvtLine("a", sourceColumn, status, `{"code": "`+code+`"}`)
	}
	check(t, DVT, []example{
		{
			name: "padded source", file: dvtHeader + row("", "fail", "K9") + row("h", "fail", "K9  ") + row("", "fail", "K7"),
			want: `a[code] [["K9  "]] target only [["K7"]]`, warning: warning,
		},
		{
			name: "padded target", file: dvtHeader + row("h", "fail", "K9") + row("", "fail", "K9 "), want: `a[code] [["K9"]]`,
			warning: "only in padding",
		},
		{
			name: "the source's row has its match", file: dvtHeader + row("h", "success", "K9") + row("", "fail", "K9 "),
			want: `a[code] null target only [["K9 "]]`,
		},
	})
	check(t, Reladiff, []example{
		{
			name: "reladiff", file: `["-", ["K9  ", "1"]]` + "\n" + `["+", ["K9", "1"]]`, columns: "code,n",
			want: `[code n] [["K9  ",1]]`, warning: "only in padding",
		},
	})
}

func TestRunsOfDVTAreNotMixed(t *testing.T) {
	row := func(run, table, sourceColumn, status, id string) string {
		return strings.Replace(dvtLine(table, sourceColumn, status, `{"id": "`+id+`"}`), ",r1", ","+run, 1)
	}
	both := dvtHeader + row("early", "a", "h", "success", "4") + row("early", "a", "h", "fail", "5") +
		row("late", "a", "", "fail", "4")
	check(t, DVT, []example{
		{
			name: "one row in two runs", file: both,
			refusal: `the runs "early", "late" of "a" judge the same rows: choose with --run-id`,
		},
		{name: "the later", file: both, runs: "late", want: `a[id] null target only [[4]]`},
		{name: "the earlier", file: both, runs: "early", want: `a[id] [[5]]`},
		{name: "both, on purpose", file: both, runs: "early late", want: `a[id] [[4],[5]]`},
		{
			name: "unknown", file: both, runs: "late lat",
			refusal: `--run-id names "lat", but the report's runs are "early", "late"`,
		},
		{name: "no IDs", file: dvtObject("a", "fail", "1"), runs: "late", refusal: "has no run_id"},
		{
			name: "a run for each table", file: dvtHeader + row("x", "a", "h", "fail", "1") + row("y", "b", "h", "fail", "1"),
			want: `a[id] [[1]]; b[id] [[1]]`,
		},
		{
			name: "a run for each partition", file: dvtHeader + row("x", "a", "h", "fail", "1") +
				row("y", "a", "h", "fail", "2"), want: `a[id] [[1],[2]]`, warning: `the runs "x", "y"`,
		},
	})
}

func TestARowThatIsNotToBeRepairedBlocksNothing(t *testing.T) {
	failure := dvtLine("s.a", "h", "fail", `{"id": "1"}`)
	var examples []example
	for name, key := range map[string]string{
		"not JSON": `{"id": "a"b"}`, "other columns": `{"nr": "2"}`, "more columns": `{"id": "2", "nr": "2"}`,
		"nested":    `{"id": [2]}`,
		"not UTF-8": "{\"id\": \"\xf6\"}", "exponent": `{"id": "1e+20"}`, "curly": `{"id": "’"}`,
	} {
		passed, other := dvtLine("s.a", "h", "success", key), dvtLine("s.b", "h", "fail", key)
		examples = append(examples,
			example{name: name + " passed before", file: dvtHeader + passed + failure, types: "number"},
			example{name: name + " passed after", file: dvtHeader + failure + passed, types: "number"},
			example{name: name + " in another table", file: dvtHeader + other + failure, table: "A"})
	}
	examples = append(examples,
		example{name: "another table's count", file: dvtHeader + "Column,s.b,,,fail,r1\n" + failure, table: "db.s.a"},
		example{name: "another table's status", file: dvtHeader + dvtLine("s.b", "h", "error", "{}") + failure, table: "s.a"},
		example{
			name: "another table's columns", file: dvtHeader + dvtLine("s.b", "h", "fail", `{"nr": "2"}`) + failure,
			table: "s.a", columns: "id",
		},
		example{
			name: "no table's", file: dvtHeader + dvtLine("", "h", "fail", `{"id": "2"}`) + failure, table: "s.a",
			warning: "name no table",
		})
	for i := range examples {
		examples[i].want = `s.a[id] [[1]]`
	}
	check(t, DVT, append(examples,
		example{
			name: "still text", file: dvtHeader + dvtLine("s.a", "h", "success", `{"id": "1e+20"}`) + failure,
			want: `s.a[id] [["1"]]`,
		},
		example{
			name: "no such table", file: dvtHeader + failure, table: "s.b",
			refusal: `--table "s.b" must match one table with failed rows, and the report has "s.a"`,
		},
		example{
			name: "two such tables", file: dvtHeader + failure + dvtLine("t.a", "h", "fail", `{"id": "1"}`), table: "a",
			refusal: `has "s.a", "t.a"`,
		},
		example{name: "nothing failed", file: dvtHeader + dvtLine("s.a", "h", "success", `{"id": "1"}`), table: "s.b"}))
}

func TestReladiff(t *testing.T) {
	examples := []example{
		{
			name: "sides",
			file: "[\"+\", [\"1\", \"a\"]]\n[\"-\", [\"1\", \"b\"]]\n\n[\"-\", [\"2\", null]]\r\n[\"+\", [\"3\", \"c\"]]",
			want: `[id] [[1],[2]] target only [[3]]`,
		},
		{name: "wrapped outside the key", file: "[\"-\", \n[\"1\", \"a ]] \nb\\\n\"\", nu\nll]\n]\n", want: `[id] [[1]]`},
		{
			name: "wrapped inside the key", file: "[\"-\", [\"1\"]]\n[\"-\", [\"a \nb\"]]\n",
			refusal: "line 2: the line was wrapped inside the key \"a b\", which may have altered it: " +
				"run reladiff again as `COLUMNS=",
		},
		{name: "cut", file: `["-", ["1"`, refusal: "line 1: the JSON ends early"},
		{name: "cut in the middle", file: "[\"-\", [\"1\", \"a\n[\"-\", [\"2\"]]\n", refusal: "line 1: the JSON ends early"},
		{name: "short", file: `["-", []]`, refusal: `no value for "id"`},
		{name: "two rows on a line", file: `["-", ["1"]] ["-", ["2"]]`, refusal: "not a row"},
		{name: "sign", file: `["?", ["1"]]`, refusal: "not a row"},
		{name: "text format", file: "- 1, a\n", refusal: "--json"},
		{name: "empty", file: "\n", refusal: "proves nothing"},
	}
	for i := range examples {
		examples[i].columns = "id"
	}
	check(t, Reladiff, append(examples,
		example{name: "two columns", file: `["-", ["a", "1", "x"]]`, columns: "shop,id", want: `[shop id] [["a",1]]`},
		example{name: "no columns", file: `["-", ["1"]]`, refusal: "give --key-columns"}))
}
