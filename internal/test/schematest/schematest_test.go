package schematest

import (
	"maps"
	"testing"
)

type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Errorf(string, ...any) { r.failed = true }

func TestOnlyASoundEventPasses(t *testing.T) {
	const good = `{"id":"a","sequence":1,"state":"queued","final":false}`
	type changes = map[string]string
	for name, c := range map[string]struct {
		changes changes
		data    string
	}{
		"sound":                  {nil, good},
		"undescribed field":      {nil, `{"id":"a","sequence":1,"state":"queued","final":false,"x":1}`},
		"undescribed reason":     {nil, `{"id":"a","sequence":1,"state":"queued","final":false,"reason":"X"}`},
		"state without sequence": {nil, `{"id":"a","state":"queued","final":false}`},
		"final too soon":         {changes{"ce-final": "true"}, `{"id":"a","sequence":1,"state":"queued","final":true}`},
		"type of another state":  {changes{"ce-type": "backfiller.request.v1.active"}, good},
		"foreign type":           {changes{"ce-type": "other"}, good},
		"another subject":        {changes{"ce-subject": "b"}, good},
		"source is no URI":       {changes{"ce-source": "%zz"}, good},
		"illegal extension":      {changes{"ce-a_b": "c"}, good},
		"old version":            {changes{"ce-specversion": "0.3"}, good},
	} {
		attributes := changes{
			"ce-specversion": "1.0", "ce-id": "1", "ce-source": "s", "ce-type": "backfiller.request.v1.queued",
			"ce-subject": "a", "ce-final": "false", "ce-time": "2026-12-25T00:00:00Z", "content-type": "application/json",
		}
		maps.Copy(attributes, c.changes)
		r := &recorder{TB: t}
		Event(r, attributes, []byte(c.data))
		if r.failed == (name == "sound") {
			t.Errorf("%s: failed = %v", name, r.failed)
		}
	}
}

func TestABadMessageFails(t *testing.T) {
	for _, data := range []string{`{"wher":"a = 1"}`, `{"where":" "}`, `{"action":"nap"}`, `{"observed_at":"soon"}`,
		`{"keys":{"columns":["a"]}}`} {
		r := &recorder{TB: t}
		Message(r, []byte(data))
		if !r.failed {
			t.Errorf("%s passed", data)
		}
	}
}
