package emulator_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/api/iterator"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/test/testenv"
)

func TestListsArePaged(t *testing.T) {
	f := setUp(t, emulator.Config{})
	for i := range 1049 {
		f.AddTable("shop", emulator.Table{Schema: "public", Name: fmt.Sprint("t", i)})
	}
	for size, wantCalls := range map[int32]int{0: 21, 5000: 2} {
		before, names := f.Count(emulator.ListStreamObjects), map[string]bool{}
		for o, err := range f.client.ListStreamObjects(t.Context(),
			&pb.ListStreamObjectsRequest{Parent: f.StreamName("shop"), PageSize: size}).All() {
			must(t, err)
			names[o.GetName()] = true
		}
		equal(t, "objects", len(names), 1050)
		equal(t, "calls", f.Count(emulator.ListStreamObjects)-before, wantCalls)
	}
	_, err := f.client.ListStreams(t.Context(),
		&pb.ListStreamsRequest{Parent: "projects/acme/locations/europe-west1"}).Next()
	equal(t, "streams of another location", err, iterator.Done)
}

func TestOnlyAResourcesOwnNameIsRespelt(t *testing.T) {
	const id, number = emulator.DefaultProject, emulator.DefaultProjectNumber
	name := func(project string) string { return "projects/" + project + "/locations/us-central1/streams/shop" }
	for _, c := range []struct {
		names       emulator.Names
		asked, want string
	}{
		{emulator.NamesAsAsked, id, id}, {emulator.NamesAsAsked, number, number},
		{emulator.NamesByID, number, id}, {emulator.NamesByNumber, id, number},
	} {
		f := setUp(t, emulator.Config{Unknowns: emulator.Unknowns{Names: c.names}})
		s, err := f.client.GetStream(t.Context(), &pb.GetStreamRequest{Name: name(c.asked)})
		must(t, err)
		equal(t, "name", s.GetName(), name(c.want))
		equal(t, "profile", s.GetSourceConfig().GetSourceConnectionProfile(), f.ProfileName("shop-source"))
	}
	f := setUp(t, emulator.Config{})
	for asked, want := range map[string]codes.Code{name("other"): codes.NotFound, name(id) + "/": codes.InvalidArgument,
		"": codes.InvalidArgument} {
		_, err := f.client.GetStream(t.Context(), &pb.GetStreamRequest{Name: asked})
		equal(t, asked, code(err), want)
	}
}

func TestRESTServesEveryMethod(t *testing.T) {
	f := setUp(t, emulator.Config{Hold: true, Unknowns: emulator.Unknowns{LookupIgnoresCase: true}})
	f.AddTable("shop", emulator.Table{Schema: "public", Name: "users"})
	stream, object := f.StreamName("shop"), f.orders.Name()
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "projects/acme/locations/-/streams?alt=json", "", 200, stream},
		{"GET", stream, "", 200, `"state":"RUNNING"`},
		{"GET", f.ProfileName("shop-source"), "", 200, "shop-source"},
		{"GET", stream + "/objects?pageSize=1", "", 200, `"nextPageToken":"1"`},
		{"GET", stream + "/objects?pageToken=x", "", 400, "INVALID_ARGUMENT"},
		{"POST", stream + "/objects:lookup",
			`{"sourceObjectIdentifier":{"postgresqlIdentifier":{"schema":"public","table":"ORDERS"}}}`, 200, object},
		{"POST", stream + "/objects:lookup",
			`{"sourceObjectIdentifier":{"oracleIdentifier":{"schema":"public","table":"orders"}}}`, 400, "kind of source"},
		{"POST", object + ":startBackfillJob", `{"eventFilter":{"sqlWhere":"id = 1"}}`, 400, "INVALID_ARGUMENT"},
		{"POST", object + ":startBackfillJob", `{"eventFilter":{"sqlWhereClause":"id = 1"}}`, 200, "PENDING"},
		{"POST", object + ":startBackfillJob", "", 400, "FAILED_PRECONDITION"},
		{"POST", object + ":stopBackfillJob", "", 200, "STOPPED"},
		{"GET", object, "", 200, `"sqlWhereClause":"id = 1"`},
		{"GET", object + "x", "", 404, "NOT_FOUND"},
		{"DELETE", stream, "", 501, "UNIMPLEMENTED"},
	} {
		req, err := http.NewRequestWithContext(t.Context(), c.method, f.RESTURL()+"v1/"+c.path, strings.NewReader(c.body))
		must(t, err)
		answer, err := http.DefaultClient.Do(req)
		must(t, err)
		body, err := io.ReadAll(answer.Body)
		answer.Body.Close()
		if err != nil || answer.StatusCode != c.status || !strings.Contains(string(body), c.want) {
			t.Errorf("%s %s: %d %s (%v), want %d with %s", c.method, c.path, answer.StatusCode, body, err, c.status, c.want)
		}
	}
}

func TestGcloudStartsAFilteredBackfill(t *testing.T) {
	const filter = `t."a note" = 'O''Brien'`
	s := withData(t, shop)
	f := setUp(t, emulator.Config{Streams: []emulator.Stream{s}})
	gcloud := testenv.Gcloud(t, "datastream", "objects", "start-backfill", f.orders.ID(),
		"--project=acme", "--location=us-central1", "--stream=shop", "--sql-where-clause="+filter)
	gcloud.Env = append(gcloud.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_DATASTREAM="+f.RESTURL())
	if out, err := gcloud.CombinedOutput(); err != nil {
		t.Fatalf("gcloud: %v\n%s", err, out)
	}
	equal(t, "filter", f.read().GetEventFilter().GetSqlWhereClause(), filter)
	equal(t, "rows", query(t, s.DestinationFile, copiedIDs), "2")
}
