package message_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/filter"
	"github.com/backfiller/backfiller/internal/message"
)

const (
	parent = "projects/acme/locations/us-central1"
	shop   = parent + "/streams/shop"
	orders = `"stream":"` + shop + `","table":"public.orders"`
)

var (
	published = time.Date(2026, 12, 25, 2, 30, 0, 0, time.UTC)
	options   = message.Options{Project: "acme", MaxFilterBytes: 32768}
)

type attributes = map[string]string

func readWith(a attributes, data string) backfill.Command {
	return message.Read(message.Delivery{ID: "m1", PublishedAt: published, Attributes: a, Data: []byte(data)}, options)
}

func read(data string) backfill.Command { return readWith(nil, data) }

// onOrders returns a message about the orders table with some more fields.
func onOrders(fields string) string { return `{` + orders + `,` + fields + `}` }

func structured(fields string) string {
	return `{"specversion":"1.0","id":"ce1","source":"/detector","type":"repair","traceparent":"x",` + fields + `}`
}

func TestEveryFormGivesTheSameCommand(t *testing.T) {
	plain := onOrders(`"id":"r1","where":"a = 1","observedAt":"2026-12-24T00:00:00Z"`)
	want := read(plain)
	if want.Refusal != nil || want.ID != "r1" || want.Plan.Part(0) != "a = 1" || want.ObservedAt.Day() != 24 {
		t.Fatalf("got %+v", want)
	}
	for name, got := range map[string]backfill.Command{
		"as an editor saves it": read("\uFEFF" + strings.NewReplacer(`,"`, " ,\r\n\t\"", `":`, `" : `).Replace(plain) +
			"\r\n"),
		"snake case": read(onOrders(
			`"id":"r1","sql_where_clause":"a = 1","observed_at":"2026-12-24T01:00:00+01:00"`)),
		"a time as Python writes it": read(strings.Replace(plain, "T00:00:00Z", " 00:00:00+00:00", 1)),
		"escapes":                    read(strings.Replace(plain, `"id":"r1"`, `"\u0069d":"r\u0031"`, 1)),
		"nulls and false flags": read(
			`{"action":null,"keys":null,"sqlWhereClause":null,"full":false,"stop":false,"labels":{"a":null},` + plain[1:]),
		"binary": readWith(attributes{"ce-specversion": "1.0", "ce-id": "ce1"}, plain),
		"structured": readWith(attributes{"Content-Type": "application/cloudevents+json; charset=utf-8"},
			structured(`"data":`+plain)),
		"structured, unannounced": read(structured(`"data":` + plain)),
		"structured in base64": read(structured(`"data_base64":"` +
			base64.StdEncoding.EncodeToString([]byte(plain)) + `"`)),
	} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTheIDDefaultsToTheCloudEventsAndThenToPubSubs(t *testing.T) {
	for _, data := range []string{onOrders(`"where":"a = 1"`), onOrders(`"wher":"a = 1"`), `{"action":"nap"}`} {
		for want, got := range map[string]backfill.Command{
			"m1": read(data), "ce1": read(structured(`"data":` + data)), "ce2": readWith(attributes{"ce-id": "ce2"}, data),
		} {
			if got.ID != want || got.Anonymous != (want == "m1") {
				t.Errorf("%s: got %q, anonymous %v; want %q", data, got.ID, got.Anonymous, want)
			}
		}
	}
	long := readWith(attributes{"ce-id": strings.Repeat("x", 257)}, onOrders(`"where":"a = 1"`))
	if long.ID != "m1" || long.Refusal == nil || long.Refusal.Reason != events.ReasonLimitExceeded {
		t.Errorf("a long ce-id gave %+v", long)
	}
}

func TestNamesAreCompleted(t *testing.T) {
	for fields, want := range map[string]datastream.Ref{
		`"stream":"shop","location":"us-central1","table":"T"`: {Stream: shop, Table: "T"},
		`"stream":"s","location":"eu","project":"a.com:b","table":"T"`: {
			Stream: "projects/a.com:b/locations/eu/streams/s", Table: "T",
		},
		`"stream":"` + shop + `","project":"123","object":"0f-1"`: {Stream: shop, Object: "0f-1"},
		`"object":"` + shop + `/objects/o"`:                       {Stream: shop, Object: "o"},
		`"object":"` + shop + `/objects/o","stream":"shop"`:       {Stream: shop, Object: "o"},
		`"stream":"projects/123/locations/eu/streams/s","table":"a/b ü.c"`: {
			Stream: "projects/123/locations/eu/streams/s", Table: "a/b ü.c",
		},
	} {
		if got := read(`{"full":true,` + fields + `}`); got.Refusal != nil || got.Ref != want || !got.Full {
			t.Errorf("%s: got %+v, %v", fields, got.Ref, got.Refusal)
		}
	}
}

func TestOtherActionsTakeNoDefaultID(t *testing.T) {
	for data, want := range map[string]backfill.Command{
		`{"action":"tick"}`:                         {Action: "tick"},
		`{"action":"tick","id":"t"}`:                {Action: "tick", ID: "t"},
		`{"action":"cancel","id":"r"}`:              {Action: "cancel", ID: "r"},
		`{"action":"cancel","batch":"b"}`:           {Action: "cancel", Batch: "b"},
		`{"action":"pause","stop":true,"note":"n"}`: {Action: "pause", Stop: true, Asker: backfill.Asker{Note: "n"}},
		`{"action":"pause","source":"pg"}`:          {Action: "pause", Source: "pg"},
		onOrders(`"action":"resume"`): {
			Action: "resume", Ref: datastream.Ref{Stream: shop, Table: "public.orders"},
		},

		`{"action":"resume","source":"pg","location":"us-central1"}`: {
			Action: "resume", Source: parent + "/connectionProfiles/pg",
		},
		`{"action":"pause","source":"` + parent + `/connectionProfiles/pg"}`: {
			Action: "pause", Source: parent + "/connectionProfiles/pg",
		},
	} {
		want.MessageID, want.PublishedAt = "m1", published
		if diff := cmp.Diff(want, readWith(attributes{"ce-id": "ce1"}, data)); diff != "" {
			t.Errorf("%s: %s", data, diff)
		}
	}
}

func TestRowsReachTheFilterUnchanged(t *testing.T) {
	for fields, want := range map[string]string{
		`"keys":{"values":[9007199254740993],"columns":["id"]}`:                     "9007199254740993",
		`"keys":{"columns":["a","b"],"values":[["007",null]]}`:                      "b IS NULL",
		`"keys":{"columns":["a"],"values":["\ud83d\ude00 ]\"\ufffd"]}`:              "'😀 ]\"\uFFFD'",
		`"where":"a = '\\ud800'"`:                                                   `'\ud800'`,
		`"range":{"column":"at","last":"1d","align":"day","time_zone":"Etc/GMT+5"}`: "'2026-12-23T00:00:00'",
	} {
		if got := read(onOrders(fields)); got.Refusal != nil || !strings.Contains(got.Plan.Part(0), want) {
			t.Errorf("%s: got %v, %v", fields, got.Plan.Terms, got.Refusal)
		}
	}
}

func TestTheCommandsRowsCompileToItsPlan(t *testing.T) {
	c := read(onOrders(`"where":"a = 1","keys":{"columns":["b"],"values":[2]},"range":{"column":"at","last":"1d"}`))
	again, err := filter.Compile(c.Rows)
	if diff := cmp.Diff(c.Plan, again); err != nil || diff != "" {
		t.Errorf("got %v, %s", err, diff)
	}
}

func TestARefusalKeepsWhatCanBeMadeOut(t *testing.T) {
	const who = `"id":"r1","batch":"b","labels":{"k":"v"},` + orders
	huge := `"where":"` + strings.Repeat("x", events.MaxDataBytes) + `"`
	for name, data := range map[string]string{
		"fault first":           `{"wher":"a = 1",` + who + `}`,
		"fault last":            `{` + who + `,"force":1}`,
		"bad filter":            `{"where":"a LIKE 'b%'",` + who + `}`,
		"bad UTF-8":             `{"where":"` + "\xff" + `",` + who + `}`,
		"a raw line break":      `{"where":"a = 1` + "\n" + `AND b = 2",` + who + `}`,
		"a bad escape":          `{"where":"a = 'O\'Brien'",` + who + `}`,
		"a missing comma":       `{"where":"a = 1" ` + who + `}`,
		"Python's True":         `{"force":True,` + who + `}`,
		"cut short":             `{` + who + `,"keys":{"columns":["a`,
		"oversized":             `{` + huge + `,` + who + `}`,
		"structured, cut short": strings.TrimSuffix(structured(`"data":{`+who+`,"where":"a`), "}"),
	} {
		got := read(data)
		want := backfill.Command{
			MessageID: "m1", PublishedAt: published, Refusal: got.Refusal, Action: events.ActionBackfill,
			ID: "r1", Batch: "b", Labels: map[string]string{"k": "v"}, Ref: datastream.Ref{Stream: shop, Table: "public.orders"},
		}
		if diff := cmp.Diff(want, got); diff != "" || got.Refusal == nil {
			t.Errorf("%s: refusal %v, %s", name, got.Refusal, diff)
		}
	}
}

func TestARefusalKeepsNothingDamaged(t *testing.T) {
	for _, data := range []string{
		`{"id":"r1`, `{"id":"r\ud800"}`, `{"id":"` + strings.Repeat("x", 257) + `"}`, `{"labels":{"k":"v"`,
		`{"labels":{"k":"v","n":1}}`, `{"where":"a IN (", "id", "secret")"}`,
	} {
		if got := read(data); got.Refusal == nil || got.ID != "m1" || got.Labels != nil {
			t.Errorf("%s: got %+v", data, got)
		}
	}
	if got := read(`{"action":"pasue"}`); got.Action != "" {
		t.Errorf("an unknown action became %q", got.Action)
	}
}
