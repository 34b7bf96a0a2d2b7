package client

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/store/status"
)

const testStream = "projects/p/locations/l/streams/s"

func TestOnlyTheAnswerToWhatWasSentIsTaken(t *testing.T) {
	for name, c := range map[string]struct {
		state           events.State
		digest, message string
		taken, conflict bool
	}{
		"our own":                            {events.StateCompleted, "ours", "sent", true, false},
		"an earlier run's, of the same rows": {events.StateCompleted, "ours", "earlier", true, false},
		"other rows that won a race":         {events.StateQueued, "other", "rival", false, true},
		"our rejection":                      {events.StateRejected, "", "sent", true, false},
		"the rejection of a re-sent copy":    {events.StateRejected, "ours", "copy", true, false},
		"the rejection from before":          {events.StateRejected, "ours", "earlier", false, false},
		"a late rejection of other rows":     {events.StateRejected, "other", "rival", false, false},
	} {
		w := Tracker{digest: "ours", message: "sent", earlierMessage: "earlier"}
		err := w.update(status.Detail{Request: events.Request{State: c.state, Digest: c.digest}, MessageID: c.message})
		if taken := w.State != ""; taken != c.taken || (err != nil) != c.conflict {
			t.Errorf("%s: taken is %t, with the error %v", name, taken, err)
		}
	}
}

func TestPinningLastKeepsTheRowsOfThatMoment(t *testing.T) {
	now := time.Date(2026, time.November, 1, 18, 30, 15, 123456789, time.UTC) // New York's clocks went back that day.
	for _, r := range []events.Range{
		{Last: "1d"}, {Last: "90m", Align: "hour"}, {Last: "1d", TimeZone: "America/New_York"},
		{Last: "2d", Align: "day", Step: events.Text("6h"), TimeZone: "Asia/Kolkata"},
	} {
		r.Column = "at"
		digest := func(r *events.Range, at time.Time) string {
			request, err := Read(events.Message{Stream: testStream, Table: "t", Range: r}, at, 1000)
			if err != nil {
				t.Fatal(err)
			}
			return request.digest
		}
		if digest(&r, now) != digest(Pinned(&r, now), now.Add(72*time.Hour)) {
			t.Errorf("%+v was pinned as %+v", r, Pinned(&r, now))
		}
	}
}

func TestAWaitRidesOutFailedReadsButNotAnOutage(t *testing.T) {
	for looks, wantDone := range map[string]bool{".xxxx.xxxx!": true, "x!": false, ".xxxxx!": false} {
		synctest.Test(t, func(t *testing.T) {
			next := strings.NewReader(looks)
			err := Poll(t.Context(), func() (bool, error) {
				look, _ := next.ReadByte()
				if look == 'x' {
					return false, errors.New("unavailable")
				}
				return look == '!', nil
			})
			if (err == nil) != wantDone {
				t.Errorf("%s: %v", looks, err)
			}
		})
	}
}

// recorder is a Sender that keeps its messages.
type recorder struct{ messages []events.Message }

func (r *recorder) Send(_ context.Context, _ string, messages ...[]byte) (ids []string, err error) {
	for _, data := range messages {
		m, err := message.Decode(data)
		if err != nil {
			return nil, err
		}
		r.messages = append(r.messages, m)
		ids = append(ids, strconv.Itoa(len(r.messages)))
	}
	return ids, nil
}

func TestKeysAreSentOnceEachInOneBatchWhileTheyAreStillBeingRead(t *testing.T) {
	const total = portionKeys + 3
	topic := new(recorder)
	c := Client{Sender: topic, Store: status.Reader{Now: time.Now}}
	broken := errors.New("the file is gone")
	keys := Keys{
		Message: events.Message{ID: "fix", Batch: "night", Stream: testStream, Table: "public.orders"},
		Columns: []string{"id"},
	}
	for _, ending := range []error{nil, broken} {
		topic.messages = nil
		keys.Values = func(yield func([]events.Value, error) bool) {
			for i := range int64(total) {
				if !yield([]events.Value{events.Int(i)}, nil) {
					return
				}
			}
			if ending != nil {
				yield(nil, ending)
			}
		}
		sent, err := c.SendKeys(t.Context(), keys)
		if !errors.Is(err, ending) || len(sent) != len(topic.messages) {
			t.Fatalf("%d requests for %d messages: %v", len(sent), len(topic.messages), err)
		}
		next := int64(0)
		for i, m := range topic.messages {
			if m.ID != fmt.Sprint("fix/", i+1) || m.ID != sent[i].ID || m.Batch != "night" {
				t.Errorf("message %d is %s of the batch %s, and tracked as %s", i, m.ID, m.Batch, sent[i].ID)
			}
			for _, key := range m.Keys.Values {
				if key[0].String() != events.Int(next).String() {
					t.Fatalf("key %d is %s", next, key[0])
				}
				next++
			}
		}
		if want := map[error]int64{nil: total, broken: portionKeys}[ending]; next != want {
			t.Errorf("%d keys were sent, want %d", next, want)
		}
	}
}

func TestCallsArePacedUnlessTheyGoToAnEmulator(t *testing.T) {
	for host, want := range map[string]time.Duration{"": 18 * time.Second, "127.0.0.1:1": 0} {
		limiter := pace(host)
		now := time.Unix(1, 0)
		var wait time.Duration
		for range 100 {
			wait = limiter.ReserveN(now, 1).DelayFrom(now)
		}
		if wait != want {
			t.Errorf("with the host %q, the 100th call waits %v, want %v", host, wait, want)
		}
	}
}
