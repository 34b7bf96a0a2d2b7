// Command baseline is the least that a function can do for a one-key repair on PostgreSQL: claim
// the ID, look up the table, start a job and publish. The benchmarks compare the worker with it.
//
// It uses the worker's framework and clients, and none of its code. It has no queue, follows no
// job, loses a request if it dies after the claim, and talks only to emulators.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"

	datastream "cloud.google.com/go/datastream/apiv1"
	"cloud.google.com/go/datastream/apiv1/datastreampb"
	firestore "cloud.google.com/go/firestore/apiv1"
	"cloud.google.com/go/firestore/apiv1/firestorepb"
	"cloud.google.com/go/pubsub/v2"
	"github.com/GoogleCloudPlatform/functions-framework-go/funcframework"
	"github.com/GoogleCloudPlatform/functions-framework-go/functions"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type request struct {
	ID, Stream, Table string
	Keys              struct {
		Columns [1]string
		Values  [1][1]int64
	}
}

type function struct {
	database   string
	firestore  *firestore.Client
	datastream *datastream.Client
	events     *pubsub.Publisher
	// objects caches the stream object's name for each stream and table.
	objects sync.Map
}

func main() {
	ctx, project := context.Background(), os.Getenv("GOOGLE_CLOUD_PROJECT")
	f := &function{
		database:   "projects/" + project + "/databases/(default)",
		firestore:  must(firestore.NewClient(ctx, emulator("FIRESTORE_EMULATOR_HOST")...)),
		datastream: must(datastream.NewClient(ctx, emulator("DATASTREAM_EMULATOR_HOST")...)),
		events: must(pubsub.NewClient(ctx, project,
			emulator("PUBSUB_EMULATOR_HOST")...)).Publisher(os.Getenv("BACKFILLER_EVENTS_TOPIC")),
	}
	f.events.PublishSettings.DelayThreshold = 0 // As in the worker.
	functions.HTTP("Backfill", f.ServeHTTP)
	log.Fatal(funcframework.StartHostPort("127.0.0.1", os.Getenv("PORT")))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func emulator(variable string) []option.ClientOption {
	if os.Getenv(variable) == "" {
		log.Fatalf("set %s to an emulator's host:port", variable)
	}
	return []option.ClientOption{
		option.WithEndpoint(os.Getenv(variable)),
		option.WithoutAuthentication(),
		option.WithTelemetryDisabled(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())),
		option.WithGRPCDialOption(grpc.WithDisableServiceConfig()),
		option.WithGRPCDialOption(grpc.WithNoProxy()),
	}
}

func (f *function) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var delivery struct{ Message struct{ Data []byte } }
	var req request
	if json.NewDecoder(r.Body).Decode(&delivery) != nil || json.Unmarshal(delivery.Message.Data, &req) != nil {
		http.Error(w, "not the delivery of a request", http.StatusBadRequest)
	} else if err := f.handle(r.Context(), req); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
}

func (f *function) handle(ctx context.Context, req request) error {
	// As Google's high-level client does: it spares the emulator its security rules, which are slow.
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer owner")
	claim, err := f.firestore.CreateDocument(ctx, &firestorepb.CreateDocumentRequest{
		Parent: f.database + "/documents", CollectionId: "claims", DocumentId: req.ID, Document: &firestorepb.Document{},
	})
	if status.Code(err) == codes.AlreadyExists {
		return nil
	} else if err != nil {
		return err
	}
	if err := f.start(ctx, req); err != nil { // The table may be busy: let the next delivery try.
		return errors.Join(err, f.firestore.DeleteDocument(ctx, &firestorepb.DeleteDocumentRequest{Name: claim.GetName()}))
	}
	_, err = f.events.Publish(ctx, &pubsub.Message{Data: fmt.Appendf(nil, `{"id":%q,"state":"pending"}`, req.ID)}).Get(ctx)
	return err
}

func (f *function) start(ctx context.Context, req request) error {
	object, err := f.lookUp(ctx, req.Stream, req.Table)
	if err != nil {
		return err
	}
	where := fmt.Sprintf("%s = %d", req.Keys.Columns[0], req.Keys.Values[0][0])
	_, err = f.datastream.StartBackfillJob(ctx, &datastreampb.StartBackfillJobRequest{
		Object:      object,
		EventFilter: &datastreampb.EventFilter{Filter: &datastreampb.EventFilter_SqlWhereClause{SqlWhereClause: where}},
	})
	return err
}

func (f *function) lookUp(ctx context.Context, stream, table string) (string, error) {
	key := [2]string{stream, table}
	if name, ok := f.objects.Load(key); ok {
		return name.(string), nil
	}
	schema, name, _ := strings.Cut(table, ".")
	object, err := f.datastream.LookupStreamObject(ctx, &datastreampb.LookupStreamObjectRequest{
		Parent: stream,
		SourceObjectIdentifier: &datastreampb.SourceObjectIdentifier{
			SourceIdentifier: &datastreampb.SourceObjectIdentifier_PostgresqlIdentifier{
				PostgresqlIdentifier: &datastreampb.SourceObjectIdentifier_PostgresqlObjectIdentifier{Schema: schema, Table: name},
			},
		},
	})
	if err == nil {
		f.objects.Store(key, object.GetName())
	}
	return object.GetName(), err
}
