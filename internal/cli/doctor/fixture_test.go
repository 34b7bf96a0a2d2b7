package doctor_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admin "cloud.google.com/go/firestore/apiv1/admin"
	"cloud.google.com/go/firestore/apiv1/admin/adminpb"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/doctor"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/gcp"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/memstore"
	"github.com/backfiller/backfiller/internal/store/records"
)

const worker = "backfiller-worker@acme.iam.gserviceaccount.com"

var now = time.Date(2026, 12, 24, 12, 0, 0, 0, time.UTC)

func topic(id string) string { return "projects/acme/topics/" + id }

// fixture is a healthy deployment, as the Terraform module makes it, for a test to spoil.
type fixture struct {
	doctor.Deployment
	adminpb.UnimplementedFirestoreAdminServer
	t       *testing.T
	pubSub  *pstest.Server
	streams *emulator.Emulator
	store   store.Store

	subs map[string]*pb.Subscription
	// held has the permissions for each Authorization header.
	held map[string][]string
	// heldOnSales has the worker's permissions on the tables of that dataset.
	heldOnSales []string
	ttl         *adminpb.Field_TtlConfig
	ttlErr      error
	storeErr    func(store.Scan) error
}

func setUp(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		t: t, store: memstore.New(), pubSub: pstest.NewServerWithAddress("127.0.0.1:0"),
		subs: map[string]*pb.Subscription{
			"requests": pushTo("/"), "control": pushTo("/control"),
			"events": {ExpirationPolicy: &pb.ExpirationPolicy{}}, "dead": {ExpirationPolicy: &pb.ExpirationPolicy{}},
		},
		held:     map[string][]string{"Bearer worker": append(doctor.WorkerPermissions(), doctor.DiscoverPermission)},
		ttl:      &adminpb.Field_TtlConfig{State: adminpb.Field_TtlConfig_ACTIVE},
		storeErr: func(store.Scan) error { return nil },
	}
	t.Cleanup(func() { f.pubSub.Close() })
	var err error
	f.streams, err = emulator.Start(emulator.Config{Streams: []emulator.Stream{{ID: "shop"}}})
	must(t, err)
	t.Cleanup(func() { f.streams.Close() })
	f.Deployment = doctor.Deployment{
		Project: "acme", StreamProjects: []string{"acme"}, Account: worker,
		RequestTopic: topic("requests"), ControlTopic: topic("control"), EventsTopic: topic("events"),
		FunctionTimeout: 2 * time.Minute, Timeout: time.Minute, Now: func() time.Time { return now },
		Store: readOnly{f.store, f}, Services: f.emulators(f.pubSub.Addr, f.streams.Addr()),
	}
	f.Emulated, f.Firestore, f.IAM = false, f.serveAdmin(), doctor.ResourceManager{Endpoint: f.serveIAM()}
	f.tickAt(now.Add(-time.Minute))
	return f
}

func pushTo(path string) *pb.Subscription {
	return &pb.Subscription{
		PushConfig: &pb.PushConfig{
			PushEndpoint:         "https://worker.invalid" + path,
			AuthenticationMethod: &pb.PushConfig_OidcToken_{OidcToken: &pb.PushConfig_OidcToken{}},
		},
		AckDeadlineSeconds: 150, ExpirationPolicy: &pb.ExpirationPolicy{}, RetryPolicy: &pb.RetryPolicy{},
		DeadLetterPolicy: &pb.DeadLetterPolicy{DeadLetterTopic: topic("dead")},
	}
}

func (f *fixture) emulators(pubSub, datastream string) doctor.Services {
	services, err := doctor.Emulators(f.t.Context(), pubSub, datastream, "")
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, services.Close()) })
	return services
}

func (f *fixture) serveAdmin() *admin.FirestoreAdminClient {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	server := grpc.NewServer()
	adminpb.RegisterFirestoreAdminServer(server, f)
	go func() { _ = server.Serve(listener) }()
	f.t.Cleanup(server.Stop)
	services, err := doctor.Google(f.t.Context(), gcp.ClientOptions(listener.Addr().String())...)
	must(f.t, err)
	f.t.Cleanup(func() { must(f.t, services.Close()) })
	return services.Firestore
}

func (f *fixture) GetField(_ context.Context, req *adminpb.GetFieldRequest) (*adminpb.Field, error) {
	if req.GetName() != "projects/acme/databases/(default)/collectionGroups/backfiller_requests/fields/expires" {
		return &adminpb.Field{TtlConfig: &adminpb.Field_TtlConfig{State: adminpb.Field_TtlConfig_ACTIVE}}, nil
	}
	return &adminpb.Field{TtlConfig: f.ttl}, f.ttlErr
}

func (f *fixture) serveIAM() string {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/projects/-/serviceAccounts/"+worker+":generateAccessToken",
		func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"accessToken": "worker"}`))
		})
	mux.HandleFunc("POST /v3/projects/acme:testIamPermissions", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string][]string{"permissions": f.held[r.Header.Get("Authorization")]})
	})
	mux.HandleFunc("POST /projects/acme/datasets/sales/tables/", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer worker" {
			_ = json.NewEncoder(w).Encode(map[string][]string{"permissions": f.heldOnSales})
		}
	})
	server := httptest.NewServer(mux)
	f.t.Cleanup(server.Close)
	return server.URL
}

// readOnly fails the test on any write.
type readOnly struct {
	store.Store
	f *fixture
}

func (s readOnly) Commit(context.Context, ...store.Write) ([]store.Version, error) {
	s.f.t.Error("doctor wrote to the store")
	return nil, store.ErrInvalid
}

func (s readOnly) List(ctx context.Context, q store.Query) ([]store.Record, error) {
	if err := s.f.storeErr(q.Scan); err != nil {
		return nil, err
	}
	return s.Store.List(ctx, q)
}

func (f *fixture) edit(change func(*records.Tx)) {
	tx := records.Begin(f.t.Context(), f.store, new(records.Cache), slog.New(slog.DiscardHandler))
	change(tx)
	must(f.t, tx.Commit())
}

func (f *fixture) tickAt(t time.Time) { f.edit(func(tx *records.Tx) { tx.Heartbeat().At = t }) }

func (f *fixture) sweepDue(batch string, due time.Time) {
	f.edit(func(tx *records.Tx) { *tx.Batch(batch) = backfill.Batch{Name: batch, CancelDue: due} })
}

func (f *fixture) damage(key store.Key) {
	record := store.Record{
		Key: key, Format: records.Format, Data: []byte("{}"), Index: store.Index{Due: "2026-01-01T00:00:00.000000000Z"},
	}
	_, err := f.store.Commit(f.t.Context(), store.Write{Record: record})
	must(f.t, err)
}

// examine also checks what holds of every report.
func (f *fixture) examine() doctor.Report {
	ctx := f.t.Context()
	for _, id := range []string{"dead", "requests", "control", "events"} {
		_, err := f.pubSub.GServer.CreateTopic(ctx, &pb.Topic{Name: topic(id)})
		must(f.t, err)
		if sub := f.subs[id]; sub != nil {
			sub.Name, sub.Topic, sub.AckDeadlineSeconds = "projects/acme/subscriptions/"+id, topic(id),
				max(10, sub.GetAckDeadlineSeconds())
			_, err = f.pubSub.GServer.CreateSubscription(ctx, sub)
			must(f.t, err)
		}
	}
	report := doctor.Examine(ctx, f.Deployment)
	for _, found := range report.Findings {
		if (found.Fix == "") != (found.Level == doctor.OK) || strings.ContainsAny(found.Summary, "\n\x1b") {
			f.t.Errorf("the finding %+q lacks its fix, or is unsafe to print", found)
		}
	}
	if len(f.pubSub.Messages())+f.streams.Count(emulator.StartBackfillJob)+f.streams.Count(emulator.StopBackfillJob) > 0 {
		f.t.Error("doctor published, started or stopped something")
	}
	return report
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
