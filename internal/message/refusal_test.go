package message_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/message"
)

// expectRefusals takes messages, each with some words of its refusal.
func expectRefusals(t *testing.T, reason events.Reason, cases map[string]string) {
	t.Helper()
	for data, words := range cases {
		c := read(data)
		if r := c.Refusal; r == nil || r.Reason != reason || !strings.Contains(r.Message, words) ||
			strings.Contains(r.Message, "secret") || c.Full {
			t.Errorf("%.200s: got %+v; want %s with %q", data, r, reason, words)
		}
	}
}

func TestMalformedDataIsRefusedWithoutQuotingIt(t *testing.T) {
	expectRefusals(t, events.ReasonInvalidRequest, map[string]string{
		``:                                   "one JSON object",
		`null`:                               "one JSON object",
		`["secret"]`:                         "one JSON object",
		`{"action":"tick"}{"action":"tick"}`: "goes on after",
		`{"where":secret}`:                   "at byte 10",
		`{"where":"secret`:                   "cut short",
		`{"id = 'secret'":true}`:             "unknown field",
		`{"keys":{"secret@example.com":1}}`:  "unknown field",
		`{"secret` + strings.Repeat("s", 40) + `":1}`: "name withheld",
		`{"secret12":1}`:                    "name withheld",
		`{"\ud800":1}`:                      "not valid Unicode",
		`{"where":"secret` + "\xc3" + `"}`:  "where is not valid Unicode",
		`{"where":"\udc00\ud800"}`:          "where is not valid Unicode",
		`{"range":{"from":"secret\ud800"}}`: "range.from is not valid Unicode",

		`{"keys":{"columns":["a"],"values":[1,"secret\ud800\u0041"]}}`: "keys.values[1]: a value is not valid Unicode",
	})
}

func TestFieldsAreKnownSingleAndOfTheirType(t *testing.T) {
	expectRefusals(t, events.ReasonInvalidRequest, map[string]string{
		`{"wehre":"secret"}`:                         `"wehre": the nearest known one is "where"`,
		`{"WHERE":null}`:                             `nearest known one is "where"`,
		`{"range":{"timezone":"UTC"}}`:               `nearest known one is "timeZone"`,
		`{"where":"secret","where":null}`:            `repeats the field "where"`,
		`{"where":"secret","sqlWhereClause":"b"}`:    `repeats the field "where"`,
		`{"range":{"timeZone":"a","time_zone":"b"}}`: `range repeats the field "timeZone"`,
		`{"labels":{"a":"1","\u0061":"2"}}`:          `labels repeats the field "a"`,
		`{"labels":{"a":1}}`:                         "must be a string",
		`{"labels":{"":"a"}}`:                        "empty key",
		`{"id":7}`:                                   "id must be a string",
		`{"id":""}`:                                  "id is empty",
		`{"action":""}`:                              "action must be",
		`{"full":"true"}`:                            "full must be true or false",
		`{"keys":["secret"]}`:                        "keys must be an object",
		`{"keys":{"columns":"a"}}`:                   "keys.columns must be a list",
		`{"keys":{"values":[1]}}`:                    "keys.columns is missing",
		`{"keys":{"columns":[],"values":[1]}}`:       "keys.columns is empty",
		`{"priority":"urgent"}`:                      "one of high, normal and low",
		`{"batchSize":"3"}`:                          "whole number",
		`{"batchSize":0}`:                            "whole number",
		`{"tables":"public.*"}`:                      "tables must be a list",
		`{"tables":[]}`:                              "tables is empty",
		`{"range":{"from":1}}`:                       "range.column is missing",
		`{"observedAt":"2026-12-24"}`:                "observedAt must be an RFC 3339",
		`{"expiresAt":"0001-01-01T00:00:00Z"}`:       "years",
		`{"expiresAt":"9999-12-31T23:00:00-05:00"}`:  "years",

		`{"keys":{"columns":["a"],"values":[{"secret":1}]}}`:      "keys.values[0]",
		`{"keys":{"columns":["a"],"values":[[]]}}`:                "keys.values[0]",
		`{"keys":{"columns":["a","b"],"values":[1,2]}}`:           "keys.values[0]",
		`{"keys":{"columns":["a","b"],"values":[{"a":1}]}}`:       "keys.values[0]",
		`{"keys":{"columns":["a","b"],"values":[[1,2],[1,2,3]]}}`: "keys.values[1]",
	})
}

func TestNoEmptyFilterBecomesAFullReload(t *testing.T) {
	expectRefusals(t, events.ReasonFilterRequired, map[string]string{
		onOrders(`"full":false`):                         "where, keys or range",
		onOrders(`"where":null`):                         "where, keys or range",
		onOrders(`"where":" \t"`):                        "where is empty",
		onOrders(`"where":"","full":true`):               "where is empty",
		onOrders(`"where":"a = 1","keys":{}`):            "keys.values is empty",
		onOrders(`"keys":{"columns":["a"],"values":[]}`): "keys.values is empty",
		onOrders(`"where":"a = 1","range":{"to":null}`):  "range is empty",
	})
	expectRefusals(t, events.ReasonInvalidRequest,
		map[string]string{onOrders(`"where":"a = 1","full":true`): "full stands alone"})
	expectRefusals(t, events.ReasonInvalidFilter, map[string]string{onOrders(`"where":"a LIKE 'secret%'"`): "where"})
}

func TestAFaultyScopeNeverWidensToEverything(t *testing.T) {
	for _, action := range []string{"pause", "resume"} {
		for _, scope := range []string{
			`"strem":"shop"`, `"stream":""`, `"stream":" "`, `"source":""`, `"table":""`, `"object":""`,
			`"id":""`, `"stream":"shop"`,
			`"table":"t"`, `"object":"o"`, `"location":"eu"`, `"project":"acme"`, `"batch":"b"`,
			`"where":"a = 1"`, `"labels":{}`,
			`"source":"pg","project":"other"`, `"source":"pg",` + orders, `"stream":"` + shop + `","table":" "`,
			`"source":"` + shop + `"`,
		} {
			if c := read(`{"action":"` + action + `",` + scope + `}`); c.Refusal == nil || string(c.Action) != action {
				t.Errorf("%s with %s: got %+v", action, scope, c)
			}
		}
	}
}

func TestFieldsMustGoTogether(t *testing.T) {
	expectRefusals(t, events.ReasonInvalidRequest, map[string]string{
		`{"action":"cancel"}`:                                           "exactly one of id and batch",
		`{"action":"cancel","id":"a","batch":"b"}`:                      "exactly one of id and batch",
		`{"action":"cancel","batch":"b","table":"t"}`:                   "table does not go with",
		`{"action":"tick","force":true}`:                                "force does not go with",
		`{"action":"resume","stop":true}`:                               "stop does not go with",
		`{"action":"tick","note":"n"}`:                                  "note does not go with",
		onOrders(`"object":"o"`):                                        "table and object",
		onOrders(`"location":"eu"`):                                     `location gives the location "eu"`,
		onOrders(`"project":"other"`):                                   `project gives the project "other"`,
		`{"object":"` + shop + `/objects/o","stream":"other"}`:          `stream gives the stream "other"`,
		`{"full":true}`:                                                 "stream is missing",
		`{"stream":"` + shop + `"}`:                                     "table is missing",
		`{"stream":"` + shop + `/../x"}`:                                "stream must be",
		`{"stream":"` + shop + `\n"}`:                                   "stream must be",
		`{"stream":"` + shop + `","object":".."}`:                       "object must be",
		`{"stream":"` + strings.Repeat("s", 129) + `","location":"eu"}`: "stream must be",
		`{"stream":"s","location":"-"}`:                                 "location must be",
		`{"stream":"s","location":"eu","project":"a/locations/b"}`:      "project must be",
	})
}

func TestFieldsThatStandInForOthersDoNotGoWithThem(t *testing.T) {
	onTables := func(more string) string { return `{"stream":"` + shop + `","tables":["public.*"],` + more + `}` }
	expectRefusals(t, events.ReasonInvalidRequest, map[string]string{
		`{"retryOf":"a","where":"a = 1"}`:                                "where does not go with retryOf",
		`{"retryOf":"a","full":true}`:                                    "full does not go with retryOf",
		`{"retryOf":"a","id":"a"}`:                                       "an ID of its own",
		onTables(`"table":"t"`):                                          "table does not go with tables",
		onTables(`"batch":"b"`):                                          "batch does not go with tables",
		onTables(`"full":true`):                                          "full does not go with a pattern",
		onOrders(`"where":"a = 1","batchSize":2`):                        "batchSize needs batch",
		onOrders(`"where":"a = 1","rangeColumns":["a"]`):                 "rangeColumns needs range",
		onOrders(`"range":{"column":"a","from":1},"rangeColumns":["a"]`): "range.column does not go with rangeColumns",
	})
}

func TestAFaultyCloudEventIsRefused(t *testing.T) {
	expectRefusals(t, events.ReasonInvalidRequest, map[string]string{
		structured(`"data":null`):                          "exactly one of data",
		structured(`"data":{},"data_base64":"e30="`):       "exactly one of data",
		structured(`"data":{},"data":{}`):                  `repeats the field "data"`,
		structured(`"data_base64":"secret!"`):              "not base64",
		structured(`"data":"secret"`):                      "one JSON object",
		structured(`"data":{"action":"pause"},"stream":1`): "stream belongs in",
		`{"specversion":"2.0","id":"a","data":{}}`:         "specversion",
		`{"specversion":"1.0","data":{}}`:                  "id must be",
	})
}

func repeat(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestEachLimitIsInclusive(t *testing.T) {
	text := func(format string) func(int) string {
		return func(n int) string { return fmt.Sprintf(format, strings.Repeat("x", n)) }
	}
	for name, c := range map[string]struct {
		limit int
		build func(int) string
	}{
		"id":          {256, text(`{"id":"%s"}`)},
		"batch":       {256, text(`{"batch":"%s"}`)},
		"table":       {512, text(`{"table":"%s"}`)},
		"note":        {1024, text(`{"action":"pause","note":"%s"}`)},
		"label key":   {128, text(`{"labels":{"%s":""}}`)},
		"label value": {512, text(`{"labels":{"k":"%s"}}`)},
		"labels":      {32, func(n int) string { return `{"labels":{` + repeat(`"%d":""`, n) + `}}` }},
		"keys": {100_000, func(n int) string {
			return `{"keys":{"columns":["a"],"values":[` + repeat("%d", n) + `]}}`
		}},
		"key columns": {32, func(n int) string {
			return `{"keys":{"columns":[` + repeat(`"c%d"`, n) + `],"values":[[` + repeat("%d", n) + `]]}}`
		}},
		"data": {4 << 20, func(n int) string { return `{}` + strings.Repeat(" ", n-2) }},
	} {
		if _, err := message.Decode([]byte(c.build(c.limit))); err != nil {
			t.Errorf("%s at its limit: %v", name, err)
		}
		if _, err := message.Decode([]byte(c.build(c.limit + 1))); err == nil {
			t.Errorf("%s past its limit passed", name)
		}
		expectRefusals(t, events.ReasonLimitExceeded, map[string]string{c.build(c.limit + 1): ""})
	}
	expectRefusals(t, events.ReasonLimitExceeded, map[string]string{`{"keys":` + strings.Repeat("[", 64): "nested"})
}

func BenchmarkRefusingHostileData(b *testing.B) {
	for _, size := range []int{events.MaxDataBytes - 100, 10_000_000} {
		for name, data := range map[string]string{
			"nesting": `{"keys":` + strings.Repeat("[", size),
			"fields":  `{` + strings.Repeat(`"a":0,`, size/6) + `"a":0}`,
			"name":    `{"` + strings.Repeat("a", size) + `":0}`,
			"keys":    `{"keys":{"columns":["a"],"values":[` + strings.Repeat("0,", size/2) + `0]}}`,
			"one key": `{"keys":{"columns":["a"],"values":[[` + strings.Repeat("0,", size/2) + `0]]}}`,
			"where":   onOrders(`"where":"` + strings.Repeat("a=1 OR ", size/7-20) + `"`),
		} {
			d := message.Delivery{Data: []byte(data)}
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if message.Read(d, options).Refusal == nil {
						b.Fatal("accepted")
					}
				}
			})
		}
	}
}
