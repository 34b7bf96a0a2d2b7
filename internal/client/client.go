// Package client cuts, checks, sends, awaits, retries and cancels requests. It reaches the worker as any publisher
// does: it writes to Pub/Sub, and only reads the store.
//
// What the worker would reject is never sent: the error is then its *backfill.Refusal.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/store/status"
)

// Client is one deployment. It may be used from any goroutine, if its Sender may.
type Client struct {
	Sender                      Sender
	RequestsTopic, ControlTopic string
	// Store may be left out of a client that only calls Send.
	Store status.Reader
}

// Sender publishes messages to a topic, and returns their Pub/Sub IDs.
type Sender interface {
	Send(ctx context.Context, topic string, messages ...[]byte) ([]string, error)
}

// NotDoneError is the deployment's answer that something cannot be done, as when an ID is taken. It is no failed call,
// so to try again changes nothing.
type NotDoneError struct{ error }

func notDone(format string, args ...any) error { return NotDoneError{fmt.Errorf(format, args...)} }

// IsNotDone reports whether an error wraps a [NotDoneError].
func IsNotDone(err error) bool {
	_, is := errors.AsType[NotDoneError](err)
	return is
}

// ReadTimeout bounds one question to the store.
const ReadTimeout = time.Minute

// NewID makes up an ID that sorts by time.
func NewID(now time.Time) string {
	return now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}
