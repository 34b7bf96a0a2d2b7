package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	datastream "cloud.google.com/go/datastream/apiv1"
	admin "cloud.google.com/go/firestore/apiv1/admin"
	pubsub "cloud.google.com/go/pubsub/v2/apiv1"
	"google.golang.org/api/option"

	"github.com/backfiller/backfiller/internal/gcp"
)

// Services holds the clients that the checks use. A nil one is out of reach.
type Services struct {
	// Emulated excuses what only a deployment on Google Cloud needs.
	Emulated      bool
	Topics        *pubsub.TopicAdminClient
	Subscriptions *pubsub.SubscriptionAdminClient
	Datastream    *datastream.Client
	Firestore     *admin.FirestoreAdminClient
	IAM           IAM
	// Catalog is Datastream as the worker sees it.
	Catalog  *gcp.Datastream
	BigQuery Finder

	clients []io.Closer
}

// Google connects to Google Cloud with the caller's default credentials.
func Google(ctx context.Context, opts ...option.ClientOption) (Services, error) {
	s := Services{IAM: ResourceManager{}, BigQuery: gcp.NewBigQuery(ctx, "")}
	// Only the first error is worth reading: without credentials, all say the same.
	err := connect(ctx, &s, &s.Firestore, admin.NewFirestoreAdminClient, opts)
	if err == nil {
		err = errors.Join(s.connectPubSub(ctx, opts), s.connectDatastream(ctx, opts))
	}
	return s.unless(err)
}

// Emulators connects to the emulators that have a host, and to nothing else.
func Emulators(ctx context.Context, pubSubHost, datastreamHost, bigQueryHost string) (Services, error) {
	s := Services{Emulated: true}
	var err error
	if pubSubHost != "" {
		err = s.connectPubSub(ctx, gcp.ClientOptions(pubSubHost))
	}
	if datastreamHost != "" {
		err = errors.Join(err, s.connectDatastream(ctx, gcp.ClientOptions(datastreamHost)))
	}
	if bigQueryHost != "" {
		s.BigQuery = gcp.NewBigQuery(ctx, bigQueryHost)
	}
	return s.unless(err)
}

// Close closes the clients.
func (s Services) Close() (err error) {
	for _, client := range s.clients {
		err = errors.Join(err, client.Close())
	}
	return err
}

func (s *Services) connectPubSub(ctx context.Context, opts []option.ClientOption) error {
	return errors.Join(
		connect(ctx, s, &s.Topics, pubsub.NewTopicAdminClient, opts),
		connect(ctx, s, &s.Subscriptions, pubsub.NewSubscriptionAdminClient, opts),
	)
}

func (s *Services) connectDatastream(ctx context.Context, opts []option.ClientOption) error {
	catalog := func(ctx context.Context, opts ...option.ClientOption) (*gcp.Datastream, error) {
		return gcp.NewDatastream(ctx, time.Now, opts...)
	}
	return errors.Join(connect(ctx, s, &s.Datastream, datastream.NewClient, opts),
		connect(ctx, s, &s.Catalog, catalog, opts))
}

func connect[C io.Closer](ctx context.Context, s *Services, client *C,
	open func(context.Context, ...option.ClientOption) (C, error), opts []option.ClientOption,
) (err error) {
	*client, err = open(ctx, opts...)
	if err == nil {
		s.clients = append(s.clients, *client)
	}
	return err
}

func (s Services) unless(err error) (Services, error) {
	if err != nil {
		return Services{}, errors.Join(fmt.Errorf("connecting: %w", err), s.Close())
	}
	return s, nil
}

// take returns up to limit items of one of Google's iterators, and whether there are more.
func take[T any](all iter.Seq2[T, error], limit int) (items []T, more bool, err error) {
	for item, err := range all {
		if err != nil || len(items) == limit {
			return items, err == nil, err
		}
		items = append(items, item)
	}
	return items, false, nil
}
