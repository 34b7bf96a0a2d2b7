package handler

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/message"
)

const (
	eventarcType = "google.cloud.pubsub.topic.v1.messagePublished"
	// salvageDigits is how much of oversized data is decoded, in the hope of finding its ID.
	salvageDigits = 256 << 10
)

// push is a push subscription's body, and also the data of Eventarc's event. Pub/Sub writes two
// of the fields in both forms.
type push struct {
	Message *struct {
		ID         string            `json:"messageId"`
		SnakeID    string            `json:"message_id"`
		Time       time.Time         `json:"publishTime"`
		SnakeTime  time.Time         `json:"publish_time"`
		Attributes map[string]string `json:"attributes"`
		Data       payload           `json:"data"`
	} `json:"message"`
}

// delivery takes the Pub/Sub message out of an HTTP request. Its publish time may be zero.
func delivery(ctx context.Context, header http.Header, body []byte) (message.Delivery, error) {
	wrapped := cehttp.NewMessage(header, io.NopCloser(bytes.NewReader(body)))
	if wrapped.ReadEncoding() == binding.EncodingUnknown {
		return pushed(body, "", time.Time{})
	}
	event, err := binding.ToEvent(ctx, wrapped)
	if err != nil || event.Context == nil || event.Type() != eventarcType {
		return message.Delivery{}, strayError{
			http.StatusBadRequest, "a CloudEvent must be well formed, and of the type " + eventarcType,
		}
	}
	return pushed(event.Data(), event.ID(), event.Time())
}

// pushed falls back on the ID and time of Eventarc's event, which are the message's own.
func pushed(body []byte, eventID string, eventTime time.Time) (message.Delivery, error) {
	var p push
	if json.Unmarshal(body, &p) != nil || p.Message == nil {
		return message.Delivery{}, strayError{
			http.StatusBadRequest,
			`the body must be {"message": {"messageId": ID, "data": BASE64}}; turn payload unwrapping off`,
		}
	}
	m := p.Message
	d := message.Delivery{
		ID:          cmp.Or(m.ID, m.SnakeID, eventID),
		PublishedAt: cmp.Or(m.Time.UTC(), m.SnakeTime.UTC(), eventTime.UTC()),
		Attributes:  m.Attributes,
		Data:        m.Data.bytes,
		TooLarge:    m.Data.tooLarge,
	}
	if d.ID == "" || len(d.ID) > events.MaxIDBytes {
		return message.Delivery{}, strayError{http.StatusBadRequest, "message.messageId is missing or too long"}
	}
	return d, nil
}

// payload is a message's data, or only its beginning if it is too large.
type payload struct {
	bytes    []byte
	tooLarge bool
}

func (p *payload) UnmarshalJSON(quoted []byte) error {
	if string(quoted) == "null" {
		return nil
	}
	digits, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return err
	}
	digits = bytes.TrimRight(digits, "=")
	encoding := base64.RawStdEncoding
	p.tooLarge = encoding.DecodedLen(len(digits)) > events.MaxDataBytes
	if p.tooLarge {
		digits = digits[:salvageDigits]
	}
	if bytes.ContainsAny(digits, "-_") {
		encoding = base64.RawURLEncoding
	}
	p.bytes, err = encoding.AppendDecode(nil, digits)
	return err
}
