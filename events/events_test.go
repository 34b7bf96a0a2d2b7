package events_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/test/schematest"
)

var noon = time.Date(2026, 12, 25, 12, 0, 0, 5, time.UTC)

func TestEveryKindOfEventIsValidAndComesBackWhole(t *testing.T) {
	for _, e := range []events.Event{
		{Type: events.StateFailed.Type(), Request: &events.Request{
			ID: "a\nb", Sequence: 4, State: events.StateFailed, PreviousState: events.StateActive, Final: true,
			Digest: "d", Stream: "s", Table: "t", Object: "o", Progress: events.Progress{Total: 2},
			Job: events.Job{StartedAt: noon, EndedAt: noon}, Reason: events.ReasonJobFailed, Message: "m",
			Errors:   []events.Error{{Reason: "r", Message: "m", UUID: "u", Time: noon}},
			Warnings: []events.Warning{events.WarningRepeated}, DuplicateOf: "b", Batch: "\x00",
			Labels: map[string]string{"k": ""},
		}},
		{
			Type: events.StateRejected.Type(), Request: &events.Request{
				ID: "a", Sequence: 1, State: events.StateRejected, Final: true, Reason: events.ReasonInvalidRequest,
			},
		},
		{Type: events.TypeComparisonFinished, Comparison: &events.Comparison{
			ID: "c", Trigger: events.TriggerRecovery, Every: "7d", FinishedAt: noon, Version: "v3", Table: "t", Stream: "s",
			Result: events.VerdictDiffer, Evidence: events.EvidenceSlot, RowCounts: events.RowCounts{Rows: 9, Changed: 1},
			Requests: []string{"r"}, RepairedColumns: []string{"a"}, KeysKept: 1,
			Scope:       &events.ComparisonScope{Comparison: "b"},
			NotRepaired: []events.Cause{{Reason: events.ComparisonUnhealed, Message: "m"}},
		}},
		{Type: events.TypeConflict, Request: &events.Request{ID: "a"}},
		{
			Type: events.TypePaused, Control: &events.Control{
				ID: "p", Sequence: 1, Scope: events.Scope{Stream: "s", Table: "t"}, Stop: true, Note: "n",
			},
		},
		{
			Type: events.TypeControlRejected, Control: &events.Control{
				Action: events.ActionPause, Reason: events.ReasonNotAllowed, Message: "m",
			},
		},
	} {
		e.ID, e.Time, e.Source = "e1", noon, "//backfiller/projects/acme"
		data, err := e.Data()
		if err != nil {
			t.Fatal(err)
		}
		schematest.Event(t, e.Attributes(), data)
		got, err := events.Parse(e.Attributes(), data)
		if diff := cmp.Diff(e, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, difference %s", e.Type, err, diff)
		}
	}
}

func TestAttributesHoldNoForbiddenCharacter(t *testing.T) {
	e := events.Event{
		ID: "e", Type: events.StateCompleted.Type(), Time: noon, Request: &events.Request{
			ID: "é/5%\r\n\u0085\uffff\xff", Batch: "b\t", Final: true,
		},
	}
	want := map[string]string{
		"ce-specversion": "1.0", "ce-id": "e", "ce-source": "backfiller", "ce-type": "backfiller.request.v1.completed",
		"ce-time": "2026-12-25T12:00:00.000000005Z", "content-type": "application/json",
		"ce-subject": "é/5%%0D%0A%C2%85%EF%BF%BF%FF", "ce-batch": "b%09", "ce-final": "true",
	}
	if diff := cmp.Diff(want, e.Attributes()); diff != "" {
		t.Error(diff)
	}
}

func TestALongSubjectIsCutBetweenCharacters(t *testing.T) {
	subject := events.Event{Control: &events.Control{ID: strings.Repeat("€", 400)}}.Attributes()["ce-subject"]
	if len(subject) != 1023 || !utf8.ValidString(subject) {
		t.Errorf("got %d bytes: %q", len(subject), subject)
	}
}

func TestAnEventHasExactlyOneKindOfData(t *testing.T) {
	for _, e := range []events.Event{{}, {Request: &events.Request{}, Control: &events.Control{}}} {
		if data, err := e.Data(); err == nil {
			t.Errorf("got %s", data)
		}
	}
}

const fromTheFuture = `{"id":"a","sequence":9,"state":"archived","final":true,"reason":"NEW","rows":3}`

func TestParseToleratesLaterAdditions(t *testing.T) {
	e, err := events.Parse(map[string]string{"ce-id": "e", "ce-type": "backfiller.request.v1.archived"},
		[]byte(fromTheFuture))
	if err != nil || e.Request.State != "archived" || !e.Request.Final {
		t.Errorf("a new state: %+v, %v", e, err)
	}
	e, err = events.Parse(map[string]string{"ce-id": "e", "ce-type": "backfiller.audit.v1.seen"}, []byte("not JSON"))
	if err != nil || e.Request != nil || e.Control != nil || e.ID != "e" {
		t.Errorf("a new family: %+v, %v", e, err)
	}
}

func TestParseRefusesWhatIsNoEvent(t *testing.T) {
	for data, attributes := range map[string]map[string]string{
		`{}`:         nil,
		`{"id":"a"}`: {"ce-id": "e", "ce-type": string(events.TypePaused), "ce-time": "noon"},
		`{"id":`:     {"ce-id": "e", "ce-type": string(events.TypePaused)},
	} {
		if e, err := events.Parse(attributes, []byte(data)); err == nil {
			t.Errorf("%v %s gave %+v", attributes, data, e)
		}
	}
}

func TestPublishedSchemasAllowLaterAdditions(t *testing.T) {
	for _, name := range []string{"message", "request-event", "control-event"} {
		text, err := events.Schemas.ReadFile("schema/" + name + ".schema.json")
		if err != nil {
			t.Fatal(err)
		}
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource(name, parseJSON(t, text)); err != nil {
			t.Fatal(err)
		}
		if err := compiler.MustCompile(name).Validate(parseJSON(t, []byte(fromTheFuture))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func parseJSON(t *testing.T, text []byte) any {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestFlatKeysAreKeysOfOneColumnWithEveryDigit(t *testing.T) {
	var keys events.Keys
	if err := json.Unmarshal([]byte(`{"columns":["id"],"values":[90071992547409931234.50, "007", null, [true]]}`),
		&keys); err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(keys)
	if want := `{"columns":["id"],"values":[[90071992547409931234.50],["007"],[null],[true]]}`; err != nil ||
		string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if err := json.Unmarshal([]byte(`{"values":[{}]}`), &keys); err == nil {
		t.Error("an object passed as a value")
	}
}

func TestADamagedKeyIsNotEncodedAsAnother(t *testing.T) {
	if got, err := json.Marshal(events.Text("caf\xe9")); err == nil {
		t.Errorf("got %s", got)
	}
}
