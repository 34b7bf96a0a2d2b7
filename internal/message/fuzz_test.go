package message_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/test/schematest"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		onOrders(`"id":"a\ud83d\ude00","where":"a = 1","batch":"b","labels":{"k":"v\\"},"force":true`),
		onOrders(`"keys":{"columns":["a","b"],"values":[["x",-1.5e3],[null,true]]}`),
		onOrders(`"keys":{"columns":["a"],"values":[1, 2, "\"]"]},"observed_at":"2026-12-24T00:00:00+01:00"`),
		onOrders(`"range":{"column":"at","last":"1d","align":"day","step":"6h","timeZone":"UTC"}`),
		onOrders(`"range":{"column":"n","from":1,"to":9,"step":2},"full":false`),
		`{"object":"` + shop + `/objects/o","full":true}`,
		"\uFEFF{ \"action\" : \"pause\", \"source\":\"pg\",\"location\":\"eu\",\"stop\":true,\"note\":\"\"}\r\n",
		structured(`"data":{"action":"cancel","id":"a"}`),
		structured(`"data_base64":"eyJhY3Rpb24iOiJ0aWNrIn0="`),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c := read(string(data))
		checkBounds(t, c)
		if c.Refusal == nil && c.Action == events.ActionBackfill && c.Full == (len(c.Plan.Terms) > 0) {
			t.Errorf("full is %v with the filter %q", c.Full, c.Plan.Terms)
		}
		if m, err := message.Decode(data); err == nil {
			checkAgainstEncodingJSON(t, bytes.TrimPrefix(data, []byte("\uFEFF")), m)
		}
	})
}

func checkBounds(t *testing.T, c backfill.Command) {
	within := func(text string, limit int) {
		if len(text) > limit || !utf8.ValidString(text) {
			t.Errorf("%q is over %d bytes, or not UTF-8", text, limit)
		}
	}
	within(c.ID, events.MaxIDBytes)
	within(c.Batch, events.MaxBatchBytes)
	within(c.Ref.Table, events.MaxTableBytes)
	if c.Refusal != nil {
		within(c.Refusal.Message, 1024)
	}
	if c.Action == events.ActionBackfill && c.ID == "" {
		t.Error("a backfill has no ID")
	}
}

// checkAgainstEncodingJSON shows that an independent decoder sees the same keys and ID, and that
// nothing is lost when the message is encoded again.
func checkAgainstEncodingJSON(t *testing.T, data []byte, m events.Message) {
	schematest.Message(t, mustEncode(t, m))
	var loose events.Message
	if err := json.Unmarshal(data, &loose); err == nil && (loose.ID != m.ID || !reflect.DeepEqual(loose.Keys, m.Keys)) ||
		!json.Valid(data) {
		t.Errorf("encoding/json reads %+v, and Decode %+v", loose, m)
	}
	if again, err := message.Decode(mustEncode(t, m)); err != nil || !reflect.DeepEqual(again, m) {
		t.Errorf("%+v came back as %+v, %v", m, again, err)
	}
}

func mustEncode(t *testing.T, m events.Message) []byte {
	data, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
