package importer

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func wrongRow(table, kind, key string) string {
	return fmt.Sprintf(`{"table":%q,"key":{%s},"kind":%q}`+"\n", table, key, kind)
}

func tableLine(table, result, hour, more string) string {
	return fmt.Sprintf(`{"table":%q,"result":%q,"observedAt":"2026-12-26T%s:00:00.123Z"%s}`, table, result, hour, more)
}

func summaryLine(tables ...string) string {
	return `{"result":"differ","observedAt":"2026-12-26T01:00:00Z","repaired":1,"tables":[` +
		strings.Join(tables, ",") + "]}\n"
}

var (
	rowOfA     = wrongRow("s.a", "changed", `"id":7`)
	summaryOfA = summaryLine(tableLine("s.a", "differ", "10", ""))
)

func TestDiffKeepsItsKeysAsTheyAre(t *testing.T) {
	file := func(keys ...string) (text string) {
		for _, key := range keys {
			text += wrongRow("s.a", "missing", key)
		}
		return text + summaryOfA
	}
	check(t, Diff, []example{
		{
			name: "types", file: file(`"k":"7"`, `"k":7`, `"k":true`, `"k":1.50`, `"k":"1e+20"`, `"k":"1,234"`, `"k":null`,
				`"k":7`), want: `s.a[k] [["7"],[7],[true],[1.50],["1e+20"],["1,234"],[null]] at 10:00:00`,
		},
		{name: "digits as text", file: file(`"k":"7"`), want: `s.a[k] [["7"]] at 10:00:00`},
		{name: "type given", file: file(`"k":7`), types: "k=text", want: `s.a[k] [["7"]] at 10:00:00`},
		{
			name: "large", file: file(`"k":9007199254740992`, `"k":9007199254740993`),
			want: `s.a[k] [[9007199254740992],[9007199254740993]] at 10:00:00`,
		},
		{
			name: "rounded", file: file(`"k":1234567890123456800`, `"k":1e+19`),
			want: `s.a[k] [[1234567890123456800],[1e+19]] at 10:00:00`, warning: "jq before 1.7",
		},
		{
			name: "names", file: file(`"n":1,"N":2,"\"n\"":3," n":4`, `" n":8,"\"n\"":7,"N":6,"n":5`),
			want: `s.a[n "N" """n""" " n"] [[1,2,3,4],[5,6,7,8]] at 10:00:00`,
		},
		{
			name: "padding", file: wrongRow("s.a", "extra", `"k":"x"`) + file(`"k":"x "`),
			want: `s.a[k] [["x "]] target only [["x"]] at 10:00:00`,
		},
		{name: "other columns", file: file(`"id":1`, `"ID":2`), refusal: `line 2: this key of "s.a" has the columns`},
		{name: "nested", file: file(`"id":[1]`), refusal: "plain values"},
		{name: "not UTF-8", file: file("\"id\":\"\xf6\""), refusal: "not UTF-8"},
		{name: "columns given", file: file(`"id":1`), columns: "id", refusal: "leave out --key-columns"},
	})
}

func TestDiffIsReadAsItIsSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian,
		unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(rowOfA+summaryOfA, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	examples := []example{
		{name: "PowerShell", file: utf16},
		{
			name: "sorted and indented",
			file: "{\n \"key\": {\n  \"id\": 7\n },\n \"kind\": \"changed\",\n \"table\": \"s.a\"\n}\n" + summaryOfA,
		},
		{
			name: "reformatted", file: strings.NewReplacer("changed", "CHANGED", "T10", " 12", "123Z",
				`123+0200","changed":1.0,"extra":"0`).Replace(rowOfA + summaryOfA),
		},
		{name: "array", file: "[" + rowOfA + "," + summaryOfA + "]"},
		{name: "long", file: `{"source":{"key":"` + strings.Repeat("x", 2*maxLineBytes) + `"},` + rowOfA[1:] + summaryOfA},
		{
			name: "repaired", file: `{"repaired":true,` + wrongRow("s.a", "changed", `"id":8`)[1:] + `{"repaired":false,` +
				rowOfA[1:] + summaryOfA,
		},
	}
	for i := range examples {
		examples[i].want = `s.a[id] [[7]] at 10:00:00`
	}
	check(t, Diff, append(examples,
		example{name: "empty", file: "\n", refusal: "is empty"},
		example{name: "empty array", file: "[]", refusal: "is empty"},
		example{name: "cut", file: rowOfA + summaryOfA[:40], refusal: "line 2: the JSON ends early"},
		example{
			name: "failed", file: rowOfA + `{"error":{"exitCode":5,"message":"no route"}}`,
			refusal: `line 2: diff failed with "no route"`,
		},
		example{name: "for a person", file: "public.orders: 1 changed\n", refusal: "--json"},
		example{name: "with standard error", file: "Comparing\n" + rowOfA, refusal: "line 2: JSON follows other text"},
		example{name: "no offset", file: strings.Replace(summaryOfA, "123Z", "123", 1), refusal: "with its offset"},
		example{name: "no kind", file: `{"table":"s.a","key":{"id":1}}`, refusal: `"kind" is ""`},
		example{name: "no table", file: `{"kind":"extra","key":{"id":1}}`, refusal: `no "table"`}))
}

func TestDiffGoesByItsSummaries(t *testing.T) {
	const want = `s.a[id] [[7]] at 10:00:00`
	extra, rowOfB := wrongRow("s.a", "extra", `"id":7`), wrongRow("s.b", "missing", `"id":1`)
	doubted := summaryLine(tableLine("s.a", "differ", "10", ""),
		tableLine("s.b", "differ", "11", `,"representation":["total"]`), tableLine("s.c", "match", "12", ""))
	check(t, Diff, []example{
		{name: "match", file: `{"result":"match","tables":[` + tableLine("s.a", "match", "10", "") + "]}"},
		{name: "unknown", file: summaryLine(tableLine("s.a", "unknown", "10", "")), warning: `"s.a" was not compared`},
		{name: "latest", file: rowOfA + summaryOfA + rowOfA + summaryLine(tableLine("s.a", "differ", "09", "")), want: want},
		{name: "none", file: rowOfA, want: `s.a[id] [[7]]`, warning: "cut short"},
		{name: "none for the last run", file: rowOfA + summaryOfA + rowOfA, want: `s.a[id] [[7]]`, warning: "cut short"},
		{
			name: "filtered", file: rowOfA + summaryLine(tableLine("s.a", "differ", "10", `,"changed":2,"extra":1`)),
			want: want, warning: "1 of the 3",
		},
		{name: "extra and then changed", file: extra + summaryOfA + rowOfA + summaryOfA, want: want},
		{
			name: "extra and then repaired", file: extra + summaryOfA + `{"repaired":true,` + rowOfA[1:] +
				summaryOfA, want: want,
		},
		{name: "only repaired", file: `{"repaired":true,` + rowOfA[1:] + summaryOfA},
		{name: "picked and repaired", file: `{"repaired":true,` + rowOfA[1:] + rowOfB + doubted, table: "s.a"},
		{
			name: "extra in one of two runs", file: extra + summaryOfA + summaryOfA,
			want: `s.a[id] null target only [[7]] at 10:00:00`,
		},
		{name: "representation", file: rowOfA + rowOfB + doubted, refusal: `"s.b" differs in nearly every row in "total"`},
		{name: "insisted", file: rowOfA + rowOfB + doubted, insist: true, want: want + `; s.b[id] [[1]] at 11:00:00`},
		{name: "filtered out", file: rowOfA + doubted, want: want},
		{name: "picked", file: rowOfA + rowOfB + doubted, table: "A", want: want},
		{
			name: "picked by its case", file: rowOfA + wrongRow("s.A", "missing", `"id":1`) + summaryOfA,
			table: "s.a", want: want,
		},
		{name: "picked and whole", file: rowOfA + doubted, table: "s.c"},
		{name: "picked and absent", file: rowOfA + doubted, table: "s.d", refusal: `the report has "s.a"`},
	})
}

func TestAReportGivenToAnotherFlagNamesItsOwn(t *testing.T) {
	for _, read := range []importFunc{Keys, DVT, Reladiff} {
		check(t, read, []example{
			{name: "row", file: rowOfA, refusal: "give it to --diff"}, {
				name: "summary", file: summaryOfA, refusal: "give it to --diff",
			},
		})
	}
	check(t, Diff, []example{
		{name: "DVT CSV", file: dvtHeader, refusal: "give it to --dvt"},
		{name: "DVT JSON", file: dvtObject("t", "fail", "1"), refusal: "give it to --dvt"},
		{name: "reladiff", file: `["-", ["1"]]`, refusal: "give it to --reladiff"},
		{name: "CSV", file: "id\n1\n", refusal: "--keys"},
		{name: "JSON Lines", file: `{"id": 1}`, refusal: "--keys"},
	})
}
