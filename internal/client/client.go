// Package client cuts, sends and awaits requests. It reaches the worker as any publisher does: it
// writes to Pub/Sub, and only reads the store.
package client

import (
	"context"
	"crypto/rand"
	"errors"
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

// ErrIDTaken is wrapped by every error that says that a request's ID stands for other work.
var ErrIDTaken = errors.New("taken")

// ReadTimeout bounds one question to the store.
const ReadTimeout = time.Minute

// NewID makes up an ID that sorts by time.
func NewID(now time.Time) string {
	return now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}
