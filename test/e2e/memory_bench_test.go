package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/memory"
)

// peakTarget is the most resident memory, in MiB, that any mix may take on the deployed instance.
const peakTarget = 400

// BenchmarkPeakMemory delivers each mix all at once to a new process, and fails if its resident
// memory ever passes the target. The process has one CPU's worth of threads, and the limit that it
// would give Go on the deployed instance. Meanwhile requests for one row, and others with a where of
// 1 kB, arrive one after another. The slowest of each kind shows how long they can be held up.
func BenchmarkPeakMemory(b *testing.B) {
	for _, mix := range memoryMixes {
		b.Run(mix.name, func(b *testing.B) {
			s := newStack(b, emulator.Config{Streams: []emulator.Stream{streamOf("shop", "db", atOnce+1)}, Active: time.Hour},
				"GOMAXPROCS=1", fmt.Sprint("GOMEMLIMIT=", memory.GoLimit(memory.DeployedBytes)))
			feed, p, deliveries := s.newFeed(), s.run(build(b, function), "Backfill"), s.prepare(mix.loads)
			check(b, deliver(b.Context(), p.url(), s.repair("shop", tableName(atOnce), 0))) // It sets the function up.

			began := time.Now()
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			oneKey, list := s.trickle(ctx, p, "key", "id = %d"),
				s.trickle(ctx, p, "list", "id IN (%d"+strings.Repeat(", 123456789", 100)+")")
			err := sendAll(ctx, p.url(), deliveries)
			report(b, time.Since(began).Seconds(), "s")
			stop()
			report(b, milliseconds(<-oneKey), "slowest-small-ms")
			report(b, milliseconds(<-list), "slowest-medium-ms")
			check(b, err)
			// A delivery that ran out of time may have left its request to a tick.
			s.schedule(5*time.Second, func() error { return deliver(b.Context(), p.url()+"/control", tick) })

			for _, d := range deliveries {
				first := feed.await(d.id, "an event", func(seen []events.Event) bool { return len(seen) > 0 })[0].Request
				if rejected := first.State == events.StateRejected; rejected != d.refused ||
					rejected && first.Reason != events.ReasonLimitExceeded {
					b.Errorf("%s is %s: %s", d.id, first.State, first.Message)
				}
			}
			peak := p.megabytes(b, "VmHWM") * 1e6 / (1 << 20)
			report(b, peak, "peak-MiB")
			if peak > peakTarget {
				b.Errorf("the peak was %.0f MiB, and the target is %d", peak, peakTarget)
			}
		})
	}
}

// trickle sends requests one after another until ctx ends, and then gives the longest time that one
// took. The where has a place for a number that differs in each.
func (s *stack) trickle(ctx context.Context, p *process, name, where string) <-chan time.Duration {
	result := make(chan time.Duration, 1)
	go func() {
		var slowest time.Duration
		for n := 0; ctx.Err() == nil; n++ {
			request := events.Message{
				ID: fmt.Sprint(name, n), Stream: s.datastream.StreamName("shop"), Table: tableName(atOnce),
				Where: fmt.Sprintf(where, n),
			}
			sent := time.Now()
			if err := deliver(s.t.Context(), p.url(), request); err != nil {
				s.t.Errorf("delivering %s: %v", request.ID, err)
			}
			slowest = max(slowest, time.Since(sent))
			time.Sleep(250 * time.Millisecond) // It is a trickle, not a second load.
		}
		result <- slowest
	}()
	return result
}

// prepared is a delivery that is encoded beforehand, so that all of a mix arrive together.
type prepared struct {
	id          string
	refused     bool
	contentType string
	body        []byte
}

func (s *stack) prepare(loads []load) (all []prepared) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, l := range loads {
		for range l.count {
			m := l.rows(random)
			m.ID, m.Stream, m.Table = fmt.Sprint("large-", len(all)), s.datastream.StreamName("shop"), tableName(len(all))
			d := prepared{id: m.ID, refused: l.refused, contentType: "application/json"}
			d.body = s.encode(map[string]pubsubMessage{"message": {s.encode(m), m.ID, time.Now()}})
			if l.structured {
				d.contentType = "application/cloudevents+json"
				d.body = fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"//pubsub","datacontenttype":"application/json",`+
					`"type":"google.cloud.pubsub.topic.v1.messagePublished","data_base64":%s}`, m.ID, s.encode(d.body))
			}
			all = append(all, d)
		}
	}
	return all
}

// encode leaves < and > alone, since their escapes would take room in a message.
func (s *stack) encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	check(s.t, encoder.Encode(value))
	return bytes.TrimSpace(out.Bytes())
}

func sendAll(ctx context.Context, url string, deliveries []prepared) error {
	var group errgroup.Group
	for _, d := range deliveries {
		group.Go(func() error { return d.send(ctx, url) })
	}
	return group.Wait()
}

// send tries again after a 503, as Pub/Sub would: a delivery's time can run out while it waits its turn.
func (d prepared) send(ctx context.Context, url string) error {
	const attempts = 3
	for range attempts {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(d.body))
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", d.contentType)
		res, err := client.Do(req)
		if err != nil {
			return err
		}
		_ = res.Body.Close()
		switch res.StatusCode {
		case http.StatusNoContent:
			return nil
		case http.StatusServiceUnavailable:
		default:
			return fmt.Errorf("%s got %s", d.id, res.Status)
		}
	}
	return fmt.Errorf("%s was not taken in %d attempts", d.id, attempts)
}
