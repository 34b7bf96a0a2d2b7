package local_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/local"
	"github.com/backfiller/backfiller/internal/gcp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASubscriberThatComesLateGetsEveryEvent(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ended := make(chan struct{}, 1)
	stack, err := local.Start(ctx,
		local.Options{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler), OnEvent: func(e events.Event) {
			if e.Request.Final {
				select {
				case ended <- struct{}{}:
				default:
				}
			}
		}})
	must(t, err)
	defer func() { must(t, stack.Close()) }()
	client, err := pubsub.NewClient(ctx, local.Project, gcp.ClientOptions(stack.PubSubAddr)...)
	must(t, err)
	defer client.Close()
	const subscription = "projects/acme/subscriptions/mine"
	_, err = client.SubscriptionAdminClient.CreateSubscription(ctx, &pubsubpb.Subscription{
		Name: subscription, Topic: local.EventsTopic,
	})
	must(t, err)

	_, err = stack.Publish(ctx, local.RequestsTopic,
		fmt.Appendf(nil, `{"stream": %q, "table": %q, "where": "id < 2000"}`, local.Stream, local.SampleTable))
	must(t, err)
	select {
	case <-ended:
	case <-ctx.Done():
		t.Fatal("the request did not end")
	}

	pulled, err := client.SubscriptionAdminClient.Pull(ctx, &pubsubpb.PullRequest{Subscription: subscription})
	must(t, err)
	types := map[string]bool{}
	for _, m := range pulled.GetReceivedMessages() {
		types[m.GetMessage().GetAttributes()["ce-type"]] = true
	}
	if !types[string(events.StateQueued.Type())] || !types[string(events.StateCompleted.Type())] {
		t.Errorf("the subscription had %v", types)
	}
	copied, err := sql.Open("sqlite", stack.Destination)
	must(t, err)
	defer copied.Close()
	var rows int
	must(t, copied.QueryRowContext(ctx, "SELECT count(*) FROM orders").Scan(&rows))
	if rows != local.SampleRows-1 {
		t.Errorf("the copy has %d rows, but only the missing one beyond the filter should be left", rows)
	}
}
