package importer

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestUTF16WithoutAMarkIsRefusedByName(t *testing.T) {
	check(t, Keys, []example{
		{name: "little-endian", file: inUTF16("id\n1\n", binary.LittleEndian), refusal: "UTF-16 without a byte-order mark"},
		{name: "big-endian", file: inUTF16("id\n1\n", binary.BigEndian), refusal: "UTF-16 without a byte-order mark"},
	})
}

func TestFilesAsPeopleSaveThemGiveTheSameKeys(t *testing.T) {
	const clean = "shop,id\nKöln,1\nb,22\n"
	examples := []example{
		{name: "clean", file: clean},
		{name: "BOM", file: "\ufeff" + clean},
		{name: "UTF-16LE", file: inUTF16("\ufeff"+clean, binary.LittleEndian)},
		{name: "UTF-16BE", file: inUTF16("\ufeff"+clean, binary.BigEndian)},
		{name: "mixed line ends", file: "shop,id\r\nKöln,1\rb,22"},
		{name: "semicolons", file: strings.ReplaceAll(clean, ",", ";")},
		{name: "tabs", file: strings.ReplaceAll(clean, ",", "\t")},
		{name: "sep line", file: "sep=^\n" + strings.ReplaceAll(clean, ",", "^")},
		{name: "quotes", file: "\"shop\", \"id\"\n\"Köln\", \"1\"\n\"b\" ,\"22\"\n"},
		{name: "spaces", file: " shop , id\n\u00a0Köln ,1\u00a0\n  \nb, 22\n", warning: "--keep-spaces"},
		{name: "empty rows and columns", file: "\n,shop,,id,\n,Köln,,1,\n,,,,\n,b,,22,\n\n"},
		{name: "repeats", file: clean + "Köln,1\n\ufeff" + clean},
		{name: "psql", file: " shop | id\n------+----\n Köln |  1\n b    | 22\n(2 rows)\n\n"},
		{
			name: "mysql", file: "+------+----+\n| shop | id |\n+------+----+\n| Köln |  1 |\n| b    | 22 |\n+------+----+\n2 " +
				"rows in set (0.00 sec)\n",
		},
		{name: "sqlcmd", file: "shop,id\n----,--\nKöln,1\nb,22\n\n(2 rows affected)\n"},
		{name: "title", file: "\"Bad\" rows, May\n\n" + clean, warning: "line 1: skipped"},
		{name: "details", file: "Report,Orders\nBy,nightly job\n,\n" + clean, warning: `skipped "Report"`},
		{name: "totals", file: clean + "Total,23\n", warning: `line 4: skipped "Total"`},
		{name: "wrong count", file: clean + "(3 rows)\n", warning: "but the file has 2"},
		{name: "BigQuery", file: `{"shop":"Köln","id":"1"}` + "\n" + `{"id":"22","shop":"b"}` + "\n"},
		{name: "JSON array", file: "\ufeff[\n {\"shop\": \"K\\u00f6ln\", \"id\": 1},\n {\"shop\": \"b\", \"id\": 22}\n]"},
	}
	for i := range examples {
		examples[i].want = `[shop id] [["Köln",1],["b",22]]`
	}
	check(t, Keys, examples)
	for i := range examples {
		examples[i].columns = "shop, id"
	}
	t.Run("with --key-columns", func(t *testing.T) { check(t, Keys, examples) })
}

func TestAHeaderIsNeverTakenForAKeyNorAKeyForAHeader(t *testing.T) {
	check(t, Keys, []example{
		{
			name: "picked in order", file: "Order ID,note,SHOP\n1,caf\xe9,a\n", columns: "shop,order_id",
			want: `[shop order_id] [["a",1]]`,
		},
		{name: "JSON in another column", file: "id,doc\n1,\"\n{\n}\"\n", columns: "id", want: `[id] [[1]]`},
		{name: "one a line", file: "3\n1\n", columns: "id", want: `[id] [[3],[1]]`},
		{name: "one a line with header", file: "ID\n3\n", columns: "id", want: `[id] [[3]]`},
		{name: "bars in keys", file: "sso|1\nsso|2\n", columns: "id", want: `[id] [["sso|1"],["sso|2"]]`},
		{name: "a bar in one key", file: "id\na|b\nc\n", want: `[id] [["a|b"],["c"]]`},
		{name: "a semicolon in the last key", file: "id\nc\na;b\n", want: `[id] [["c"],["a;b"]]`},
		{name: "a title above a short row", file: "Orders\nshop;id\na\nb\n", refusal: "has 1 of 2 columns"},
		{
			name: "quotes in a ruled table", file: " id \n-----\n \"a\"\n", want: `[id] [["a"]]`,
			warning: `line 3: "a" is read without its quotes`,
		},
		{name: "braces in keys", file: "{7C9E-11}\n", columns: "id", want: `[id] [["{7C9E-11}"]]`},
		{name: "bare JSON", file: `[1, "2"]`, columns: "id", want: `[id] [[1],[2]]`},
		{name: "one-word title", file: "Export\n\nid\n1\n", want: `[id] [[1]]`, warning: `skipped "Export"`},
		{
			name: "title above a quoted empty row", file: "Bad rows\n\"\"\nid\n1\n", want: `[id] [[1]]`,
			warning: `skipped "Bad rows"`,
		},
		{name: "words", file: "red\nblue\n", columns: "id", want: `[id] [["red"],["blue"]]`, warning: `read "red" as a key`},
		{name: "words unnamed", file: "red\nblue\n", want: `[red] [["blue"]]`, warning: `took "red" for the names`},
		{
			name: "by position", file: "a,1\nb,2\n", columns: "shop,id", want: `[shop id] [["a",1],["b",2]]`,
			warning: "found no header",
		},
		{name: "extra column", file: "id,note\n1,late\n", want: `[id note] [[1,"late"]]`, warning: `if "note" is no key`},
		{name: "total in the middle", file: "shop,id\ntotal,1\nb,2\n", want: `[shop id] [["total",1],["b",2]]`},
		{name: "key like the header", file: "name\nann\nname\n", want: `[name] [["ann"]]`, warning: `line 3: skipped "name"`},
		{
			name: "words above codes", file: "shop,slug\na,bb\na,c1\n",
			want: `[shop slug] [["a","bb"],["a","c1"]]`, warning: "took",
		},
		{name: "commas in one column", file: "name\nRed, Dark\nBlue, Pale\n", refusal: `line 1: either "name" or line 2`},
		{name: "no header above hashes", file: "f50e8400e29b41d4\nab0e84a0e29b41dd\n", refusal: "is not a header"},
		{name: "no header", file: "1\n2\n", refusal: `line 1: "1" is not a header`},
		{name: "no header above codes", file: "A100\nB7\n", refusal: "--key-columns"},
		{name: "no header above mixed keys", file: "17\nabc\n18\n", refusal: `line 1: "17" is not a header`},
		{name: "no header above pairs", file: "a,1\nb,2\n", refusal: "line 1:"},
		{name: "other header", file: "invoice\n1\n2\n", columns: "id", refusal: `line 1: "invoice" looks like a header`},
		{name: "other header above words", file: "user_name\nann\n", columns: "login", refusal: "looks like a header"},
		{name: "missing column", file: "shop,nr\na,b\n", columns: "shop,id", refusal: `no line names "shop", "id"`},
		{name: "keys above the header", file: "1\nid\n2\n", columns: "id", refusal: `line 1: "1" stands above the header`},
		{name: "doubled column", file: "id,id\n1,2\n", columns: "id", refusal: "more than one column"},
		{name: "unnamed column", file: ",id\n0,5\n1,6\n", refusal: "--key-columns"},
		{name: "reordered header", file: "shop,id\na,1\nid,shop\n2,b\n", refusal: "line 3: the header comes again"},
	})
}

func TestAColumnIsNumericOnlyIfEveryValueIsAPlainInteger(t *testing.T) {
	check(t, Keys, []example{
		{name: "every digit", file: "id\n0\n-4\n123456789012345678901\n", want: `[id] [[0],[-4],[123456789012345678901]]`},
		{name: "leading zeros", file: "id\n7\n007\n", want: `[id] [["7"],["007"]]`},
		{name: "formula", file: "id\n=\"007\"\n\"=\"\"08\"\"\"\n", want: `[id] [["007"],["08"]]`},
		{name: "one word", file: "id\n7\nseven\n", want: `[id] [["7"],["seven"]]`},
		{name: "fractions", file: "price\n2\n2.75\n", want: `[price] [["2"],["2.75"]]`},
		{name: "quoted spaces", file: "id\n\" a \"\n\"\"\n\"NULL\"\n", want: `[id] [[" a "],[""],["NULL"]]`},
		{name: "addresses", file: "id\n10.100.100.100\n10.0.0.1\n", want: `[id] [["10.100.100.100"],["10.0.0.1"]]`},
		{name: "NULL", file: "id\n1\nNULL\n\\N\n", want: `[id] [[1],[null]]`, warning: "is read as NULL"},
		{name: "JSON kinds", file: `{"on":true,"id":null}`, want: `[on id] [[true,null]]`},
		{
			name: "text", file: "id\n7\n12.0\n1/2/2026\nN/A\n", types: "text",
			want: `[id] [["7"],["12.0"],["1/2/2026"],["N/A"]]`,
		},
		{
			name: "number", file: "id\n007\n7\n12.0\n-1.50\n-0\n100\n", types: "number",
			want: `[id] [[7],[12],[-1.5],[0],[100]]`,
		},
		{name: "by column", file: "shop,id\n1,02\n", types: "text, ID=number", want: `[shop id] [["1",2]]`},
		{name: "no number", file: "id\n\"1,234\"\n", types: "number", refusal: "is not a plain number"},
		{name: "typo", file: "id\n1\n", types: "idd=text", refusal: `--key-type names "idd"`},
	})
}

func TestSpacesAroundAKeyAreTrimmedOnlyWithAWarning(t *testing.T) {
	const ruled = " code \n------\n K9\n(1 row)\n"
	check(t, Keys, []example{
		{
			name: "after", file: "code\nK8\nK9 \n", want: `[code] [["K8"],["K9"]]`, warning: `line 3: "K9 " in column "code" ` +
				`is read without the spaces around it: if they belong to the key, give --keep-spaces`,
		},
		{name: "before digits", file: "shop,id\na, 7\n", want: `[shop id] [["a",7]]`, warning: `line 2: " 7" in column "id"`},
		{name: "nothing else", file: "code\nK8\n  \n", want: `[code] [["K8"]]`},
		{name: "in another column", file: "code,note\nK9,late \n", columns: "code", want: `[code] [["K9"]]`},
		{name: "in a ruled table", file: ruled, want: `[code] [["K9"]]`},
		{
			name: "kept", file: "code \r\nK9 \r\nK9\r\n 7\r\n  \r\n\r\nNULL \r\n", keepSpaces: true,
			want: `[code] [["K9 "],["K9"],[" 7"],["  "],["NULL "]]`,
		},
		{name: "kept beside quotes", file: "shop,code\na , \"K9\" \n", keepSpaces: true, want: `[shop code] [["a ","K9"]]`},
		{name: "kept in a ruled table", file: ruled, keepSpaces: true, refusal: "ruled table"},
		{
			name: "kept in JSON", file: `{"code": "K9 "}`, keepSpaces: true, want: `[code] [["K9 "]]`,
			warning: "--keep-spaces has no effect",
		},
	})
}

func TestAKeyColumnKeepsItsQuotes(t *testing.T) {
	check(t, Keys, []example{
		{name: "CSV", file: "itemNo\n4\n", columns: `"itemNo"`, want: `["itemNo"] [[4]]`},
		{
			name: "JSON", file: `{"shop":"a","itemNo":4}`, columns: `shop, "itemNo"`, types: "itemno=text",
			want: `[shop "itemNo"] [["a","4"]]`,
		},
		{
			name: "twins", file: "itemno,itemNo\n3,4\n", columns: `"itemNo"`, types: `"itemNo"=text`, want: `["itemNo"] [["4"]]`,
		},
		{name: "comma", file: "\"a,b\",c\n4,5\n", columns: `"a,b",c`, want: `["a,b" c] [[4,5]]`},
		{name: "quoted twice, as in CSV", file: "itemNo\n4\n", columns: `"""itemNo"""`, want: `["itemNo"] [[4]]`},
	})
	if _, err := ParseKeyColumns(`"open`); err == nil || !strings.Contains(err.Error(), "--key-columns") {
		t.Errorf("an open quote gave %v", err)
	}
}

func TestDamageIsRefusedOrPointedOut(t *testing.T) {
	check(t, Keys, []example{
		{name: "exponent", file: "id\nA1\n9.0072E+15\n", refusal: `line 3: "9.0072E+15" in column "id" has an exponent`},
		{name: "exponent as text", file: "id\n1E+15\n", types: "text", want: `[id] [["1E+15"]]`, warning: "exponent"},
		{name: "thousands", file: "id\n7\n\"1,234\"\n", refusal: `line 3: "1,234"`},
		{name: "bare thousands", file: "id\n7\n1,234\n", refusal: "line 3: the row"},
		{name: "point", file: "id\n12.0\n", refusal: `--key-type "id=number"`},
		{name: "rounded", file: "id\n9007199254740990\n", want: `[id] [[9007199254740990]]`, warning: "15th digit"},
		{
			name: "not rounded", file: "id\n9007199254740990\n9007199254740991\n",
			want: `[id] [[9007199254740990],[9007199254740991]]`,
		},
		{name: "date", file: "day\n3/12/2026 10:00\n", refusal: "write dates as"},
		{name: "code turned date", file: "code\nA1\n2-Mar\n", refusal: "line 3:"},
		{name: "serial date", file: "day\n46359\n", want: `[day] [[46359]]`, warning: "serial number"},
		{name: "curly", file: "id\nO’Neil\n", want: `[id] [["O’Neil"]]`, warning: "word processor"},
		{name: "empty cell", file: "shop,id\na,1\nb,\n", refusal: `line 3: column "id" is empty`},
		{name: "error cell", file: "id\n1\n#REF!\n", refusal: "missing value"},
		{name: "Windows-1252", file: "shop,id\nK\xf6ln,1\n", refusal: `line 2: "K\xf6ln" is damaged or not UTF-8`},
		{name: "Windows-1252 in JSON", file: "{\"id\":\"K\xf6ln\"}", refusal: "not UTF-8"},
		{name: "short row", file: "shop,id\n\"a\nb\",1\nc", refusal: "line 4: the row that begins"},
		{name: "open quote", file: "id\n1\n\"2\n3\n", refusal: "line 3: a quote is never closed"},
		{name: "stray quote", file: "id\n\"a\"b\n", refusal: "follows a closing quote"},
		{name: "cut JSON", file: "{\"id\":1}\n{\"id\":2", refusal: "line 2: the JSON ends early"},
		{name: "cut array", file: `[{"id":1},`, refusal: "ends early"},
		{name: "bad JSON", file: "{\"id\":1}\n\nid", refusal: "line 3: this is not valid JSON"},
		{name: "missing field", file: "{\"shop\":1,\"id\":1}\n{\"id\":2}", refusal: "line 2: this key has the columns"},
		{name: "doubled field", file: `{"id":1,"id":2}`, columns: "id", refusal: "more than one column"},
		{name: "nested field", file: `{"id":[1]}`, refusal: "cannot be a key"},
		{name: "rows as arrays", file: "[1,2]\n[3,4]\n", columns: "id", refusal: "line 1: a key must be an object"},
		{name: "text above JSON", file: "Done.\n{\"id\":1}\n", columns: "id", refusal: "line 2: JSON follows other text"},
		{name: "empty", file: "\ufeff \n", refusal: "is empty"},
		{name: "only a header", file: "id\n", refusal: "no keys"},
		{name: "xlsx", file: "PK\x03\x04\x14\x00", refusal: ".xlsx"},
		{name: "gzip", file: "\x1f\x8b\x08\x00", refusal: "gunzip"},
		{name: "DVT CSV", file: dvtHeader, refusal: "--dvt"},
		{name: "DVT JSON", file: dvtObject("t", "fail", "1"), refusal: "--dvt"},
		{name: "reladiff", file: `["-", ["1"]]`, refusal: "--reladiff"},
	})
}

func TestQuotedTextSurvivesEveryDialect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		separator := rapid.SampledFrom([]string{",", ";", "\t", "|"}).Draw(t, "separator")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		want := rapid.SliceOfN(rapid.StringOf(rapid.SampledFrom([]rune("aé \"',;|\t\r\n"))), 1, 8).Draw(t, "texts")
		var file strings.Builder
		file.WriteString("shop" + separator + "id" + end)
		for i, text := range want {
			fmt.Fprintf(&file, `"%s"%s%d%s`, strings.ReplaceAll(text, `"`, `""`), separator, i, end)
		}
		report, err := Keys(strings.NewReader(file.String()), Options{KeyColumns: []string{"shop", "id"}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, key := range report.Tables[0].Keys.Values {
			got = append(got, key[0].String())
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
