// Package firestore keeps records in Firestore, one document each.
//
// It uses the low-level client, so that each method is one call, or two if a read breaks. Commits
// rest on preconditions and are never retried: a repeat would find its own write, and report it as
// a conflict.
package firestore

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	api "cloud.google.com/go/firestore/apiv1"
	pb "cloud.google.com/go/firestore/apiv1/firestorepb"
	"google.golang.org/api/option"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/internal/store"
)

const callTimeout = 10 * time.Second

// Store is a store.Store in one Firestore database.
type Store struct {
	client *api.Client
	// database is the full name, and routing the header that leads a call to it.
	database, routing string
}

// Open prepares a client and makes no call. The context must last as long as the store, which
// refreshes its credentials with it. An empty database means the default one.
func Open(ctx context.Context, project, database string, opts ...option.ClientOption) (*Store, error) {
	client, err := api.NewClient(ctx, opts...)
	if err != nil {
		return nil, fmt.Errorf("connecting to Firestore: %w", err)
	}
	client.CallOptions.Commit = nil // No retries.
	database = cmp.Or(database, "(default)")
	return &Store{
		client:   client,
		database: "projects/" + project + "/databases/" + database,
		routing:  "project_id=" + url.QueryEscape(project) + "&database_id=" + url.QueryEscape(database),
	}, nil
}

// Close releases the connection.
func (s *Store) Close() error { return s.client.Close() }

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys ...store.Key) ([]store.Record, error) {
	if err := store.CheckKeys(keys...); err != nil || len(keys) == 0 {
		return nil, err
	}
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	answers, err := read(ctx, s.client.BatchGetDocuments, &pb.BatchGetDocumentsRequest{
		Database: s.database, Documents: s.distinctNames(keys),
	})
	if err != nil {
		return nil, fmt.Errorf("reading from %s: %w", s.database, err)
	}
	found := make(map[store.Key]*pb.Document, len(answers)) // Answers come in any order.
	var readAt time.Time
	for _, answer := range answers {
		if t := answer.GetReadTime(); t != nil {
			readAt = t.AsTime()
		}
		if doc := answer.GetFound(); doc != nil {
			found[keyOf(doc)] = doc
		}
	}
	records := make([]store.Record, len(keys))
	for i, key := range keys {
		records[i] = decode(key, found[key])
		records[i].ReadAt = readAt
	}
	return records, nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	if err := q.Check(); err != nil || q.Start().Value >= q.To {
		return nil, err
	}
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	answers, err := read(ctx, s.client.RunQuery, s.listRequest(q))
	if err != nil {
		return nil, fmt.Errorf("listing %s by %s in %s: %w", q.Kind, q.Field, s.database, err)
	}
	var records []store.Record
	for _, answer := range answers {
		if doc := answer.GetDocument(); doc != nil {
			records = append(records, decode(keyOf(doc), doc))
		}
	}
	return records, nil
}

// Count implements store.Store.
func (s *Store) Count(ctx context.Context, r store.Range) (int, error) {
	if err := r.Check(); err != nil || r.From >= r.To {
		return 0, err
	}
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	answers, err := read(ctx, s.client.RunAggregationQuery, s.countRequest(r))
	if err != nil {
		return 0, fmt.Errorf("counting %s by %s in %s: %w", r.Kind, r.Field, s.database, err)
	}
	for _, answer := range answers {
		if count, ok := answer.GetResult().GetAggregateFields()[countAlias]; ok {
			return int(count.GetIntegerValue()), nil
		}
	}
	return 0, fmt.Errorf("counting %s by %s in %s: the answer has no count", r.Kind, r.Field, s.database)
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) ([]store.Version, error) {
	if err := store.CheckWrites(writes); err != nil || len(writes) == 0 {
		return nil, err
	}
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	answer, err := s.client.Commit(ctx, s.commitRequest(writes))
	if conflicted(err, writes) {
		return nil, fmt.Errorf("%w: %w", store.ErrConflict, err)
	} else if err != nil {
		return nil, fmt.Errorf("writing to %s: %w", s.database, err)
	}
	results := answer.GetWriteResults()
	if len(results) != len(writes) {
		return nil, fmt.Errorf("writing to %s: %d writes got %d results", s.database, len(writes), len(results))
	}
	versions := make([]store.Version, len(writes))
	for i, w := range writes {
		if !w.Delete {
			versions[i] = versionAt(results[i].GetUpdateTime())
		}
	}
	return versions, nil
}

func conflicted(err error, writes []store.Write) bool {
	switch status.Code(err) {
	case codes.Aborted, codes.AlreadyExists, codes.FailedPrecondition:
		return true
	case codes.NotFound: // Unless a document was expected, it is the database that is missing.
		return slices.ContainsFunc(writes, func(w store.Write) bool { return w.Version != 0 })
	default:
		return false
	}
}

// callContext bounds a call, and adds the headers that Google's high-level client adds.
func (s *Store) callContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx = metadata.AppendToOutgoingContext(ctx, "google-cloud-resource-prefix", s.database,
		"x-goog-request-params", s.routing)
	return context.WithTimeout(ctx, callTimeout)
}
