package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// maxAttributeBytes is Pub/Sub's limit on an attribute's value.
	maxAttributeBytes = 1024
	// defaultSource stands in for an empty Source, which CloudEvents forbids.
	defaultSource = "backfiller"
)

// Subject returns the ID of the request, the pause, the batch or the comparison that the event is about. It can be
// empty.
func (e Event) Subject() string {
	switch {
	case e.Request != nil:
		return e.Request.ID
	case e.Control != nil:
		return e.Control.ID
	case e.Batch != nil:
		return e.Batch.ID
	case e.Comparison != nil:
		return e.Comparison.ID
	default:
		return ""
	}
}

// Attributes returns the event's Pub/Sub attributes, in the CloudEvents binary mode.
//
// Characters that CloudEvents forbids, such as a line break, are percent-encoded, and a value
// is cut at Pub/Sub's 1,024 bytes. The data always holds the exact ID and batch.
func (e Event) Attributes() map[string]string {
	attributes := map[string]string{
		"content-type":   "application/json",
		"ce-specversion": "1.0",
		"ce-id":          attribute(e.ID),
		"ce-type":        attribute(string(e.Type)),
		"ce-source":      attribute(cmp.Or(e.Source, defaultSource)),
		"ce-subject":     attribute(e.Subject()),
		"ce-final":       strconv.FormatBool(e.Request != nil && e.Request.Final),
	}
	if !e.Time.IsZero() {
		attributes["ce-time"] = e.Time.UTC().Format(time.RFC3339Nano)
	}
	if e.Request != nil {
		attributes["ce-batch"] = attribute(e.Request.Batch)
	} else if e.Batch != nil {
		attributes["ce-batch"] = attribute(e.Batch.ID)
	}
	maps.DeleteFunc(attributes, func(_, value string) bool { return value == "" })
	return attributes
}

// Data returns the event's Pub/Sub data: its Request, Control, Batch or Comparison, as JSON.
func (e Event) Data() ([]byte, error) {
	switch {
	case e.Comparison != nil && e.Request == nil && e.Control == nil && e.Batch == nil:
		return json.Marshal(e.Comparison)
	case e.Comparison != nil:
	case e.Request != nil && e.Control == nil && e.Batch == nil:
		return json.Marshal(e.Request)
	case e.Request == nil && e.Control != nil && e.Batch == nil:
		return json.Marshal(e.Control)
	case e.Request == nil && e.Control == nil && e.Batch != nil:
		return json.Marshal(e.Batch)
	}
	return nil, errors.New("events: an event needs exactly one of Request, Control, Batch and Comparison")
}

// Parse reads an event from the attributes and the data of a Pub/Sub message.
//
// It ignores fields that it does not know. A new type of request, control, batch or comparison event is read
// like the known ones. Any other type has no data.
func Parse(attributes map[string]string, data []byte) (Event, error) {
	e := Event{ID: attributes["ce-id"], Type: Type(attributes["ce-type"]), Source: attributes["ce-source"]}
	if e.ID == "" || e.Type == "" {
		return Event{}, errors.New("events: not a CloudEvent: the ce-id or ce-type attribute is missing")
	}
	if text := attributes["ce-time"]; text != "" {
		if err := e.Time.UnmarshalText([]byte(text)); err != nil {
			return Event{}, fmt.Errorf("events: reading ce-time: %w", err)
		}
	}
	if err := e.setData(data); err != nil {
		return Event{}, fmt.Errorf("events: reading the data of a %q event: %w", e.Type, err)
	}
	return e, nil
}

func (e *Event) setData(data []byte) error {
	switch {
	case strings.HasPrefix(string(e.Type), requestPrefix):
		e.Request = new(Request)
		return json.Unmarshal(data, e.Request)
	case strings.HasPrefix(string(e.Type), controlPrefix):
		e.Control = new(Control)
		return json.Unmarshal(data, e.Control)
	case strings.HasPrefix(string(e.Type), batchPrefix):
		e.Batch = new(Batch)
		return json.Unmarshal(data, e.Batch)
	case strings.HasPrefix(string(e.Type), comparisonPrefix):
		e.Comparison = new(Comparison)
		return json.Unmarshal(data, e.Comparison)
	default:
		return nil
	}
}

// attribute makes text legal for both CloudEvents and Pub/Sub. It never cuts a character.
func attribute(text string) string {
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if forbidden(r) || r == utf8.RuneError && size == 1 {
			piece = url.PathEscape(piece)
		}
		if out.Len()+len(piece) > maxAttributeBytes {
			break
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}

func forbidden(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}
