// Package schematest checks messages and events against the published schemas.
//
// The published schemas allow later additions. Here they are closed, so that a field, state or
// reason that they do not describe fails the test.
package schematest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/backfiller/backfiller/events"
)

const maxAttributeBytes = 1024

var (
	messageSchema    = load("message")
	requestSchema    = load("request-event")
	controlSchema    = load("control-event")
	batchSchema      = load("batch-event")
	comparisonSchema = load("comparison-event")
	policySchema     = load("audit-policy")
)

// Message fails the test unless data is a message that the schema allows.
func Message(t testing.TB, data []byte) {
	t.Helper()
	if err := messageSchema.check(data); err != nil {
		t.Errorf("message %s: %v", data, err)
	}
}

// Comparison fails the test unless data is the result of one.
func Comparison(t testing.TB, data []byte) {
	t.Helper()
	if err := comparisonSchema.check(data); err != nil {
		t.Errorf("comparison %s: %v", data, err)
	}
}

// Policy returns why the schema refuses an audit's policy, which is given as JSON.
func Policy(data []byte) error { return policySchema.check(data) }

// EventData fails the test unless data is that of some kind of event.
func EventData(t testing.TB, data []byte) {
	t.Helper()
	problems := []error{
		requestSchema.check(data), controlSchema.check(data), batchSchema.check(data), comparisonSchema.check(data),
	}
	if !slices.Contains(problems, nil) {
		t.Errorf("event data %s: %v", data, errors.Join(problems...))
	}
}

// Event fails the test unless a Pub/Sub message is a valid CloudEvent, its data fits the schema
// of its type, and its attributes agree with its data.
func Event(t testing.TB, attributes map[string]string, data []byte) {
	t.Helper()
	if err := errors.Join(checkCloudEvent(attributes), checkData(attributes, data)); err != nil {
		t.Errorf("event %v %s: %v", attributes, data, err)
	}
}

func checkCloudEvent(attributes map[string]string) error {
	e := event.New()
	var problems []error
	setters := map[string]func(string){
		"ce-specversion": e.SetSpecVersion, "ce-id": e.SetID, "ce-type": e.SetType, "ce-source": e.SetSource,
		"ce-subject": e.SetSubject, "content-type": e.SetDataContentType,
	}
	for name, value := range attributes {
		if value == "" || len(value) > maxAttributeBytes || strings.ContainsFunc(value, unicode.IsControl) {
			problems = append(problems, fmt.Errorf("%s is empty, too long or holds a control character", name))
		}
		if set, ok := setters[name]; ok {
			set(value)
		} else if name != "ce-time" {
			e.SetExtension(strings.TrimPrefix(name, "ce-"), value)
		}
	}
	if attributes["ce-specversion"] != event.CloudEventsVersionV1 {
		problems = append(problems, errors.New("ce-specversion is not 1.0"))
	}
	_, badTime := types.ParseTime(attributes["ce-time"])
	return errors.Join(append(problems, badTime, e.Validate())...)
}

func checkData(attributes map[string]string, data []byte) error {
	e, err := events.Parse(attributes, data)
	if err != nil {
		return err
	}
	want := e.Attributes()
	for _, name := range []string{"ce-subject", "ce-final", "ce-batch"} {
		if attributes[name] != want[name] {
			return fmt.Errorf("%s is %q, but the data gives %q", name, attributes[name], want[name])
		}
	}
	switch {
	case e.Control != nil:
		return controlSchema.check(data)
	case e.Batch != nil:
		return batchSchema.check(data)
	case e.Comparison != nil:
		return comparisonSchema.check(data)
	case e.Request == nil:
		return errors.New("the type " + strconv.Quote(string(e.Type)) + " is not ours")
	case e.Type == e.Request.State.Type(), e.Type == events.TypeConflict && e.Request.State == "" && !e.Request.Final:
		return requestSchema.check(data)
	default:
		return fmt.Errorf("the type %q does not fit the state %q", e.Type, e.Request.State)
	}
}

type schema func() (*jsonschema.Schema, error)

func (s schema) check(data []byte) error {
	compiled, err := s()
	if err != nil {
		return err
	}
	instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return compiled.Validate(instance)
}

func load(name string) schema {
	return sync.OnceValues(func() (*jsonschema.Schema, error) {
		text, err := events.Schemas.ReadFile("schema/" + name + ".schema.json")
		if err != nil {
			return nil, err
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		closeUp(document)
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat()
		if err := compiler.AddResource(name, document); err != nil {
			return nil, err
		}
		return compiler.Compile(name)
	})
}

// closeUp allows only the listed properties, and only the examples as values.
func closeUp(node any) {
	object, _ := node.(map[string]any)
	if examples, ok := object["examples"].([]any); ok {
		object["enum"] = append(examples, nil)
	}
	if _, ok := object["properties"]; ok {
		object["additionalProperties"] = false
	}
	for _, child := range object {
		closeUp(child)
	}
}
