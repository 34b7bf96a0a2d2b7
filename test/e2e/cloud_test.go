package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	cloudbuild "google.golang.org/api/cloudbuild/v1"
	cloudfunctions "google.golang.org/api/cloudfunctions/v2"
	cloudrun "google.golang.org/api/run/v1"

	"github.com/backfiller/backfiller/internal/test/testenv"
)

// cloud answers the calls that the real gcloud makes during a deployment, and keeps what it is sent.
// It accepts everything, so it shows what gcloud asks for, and not that Google would agree.
type cloud struct {
	t      *testing.T
	server *httptest.Server

	// mu is held during each call. Tests read the fields below once gcloud has exited.
	mu sync.Mutex
	// build is the submitted build, and tarball its source.
	build   cloudbuild.Build
	tarball []byte
	// functions, archives and policies are by the function's name.
	functions map[string]*cloudfunctions.Function
	archives  map[string][]byte
	policies  map[string]*cloudrun.Policy
	// uploaded is the archive of the function that gcloud is about to create.
	uploaded []byte
	// changes lists each function that was created and each scheduler job that was resumed, in order.
	changes []string
}

func newCloud(t *testing.T) *cloud {
	c := &cloud{
		t: t, functions: map[string]*cloudfunctions.Function{}, archives: map[string][]byte{},
		policies: map[string]*cloudrun.Policy{},
	}
	mux := http.NewServeMux()
	c.serveBuilds(mux)
	c.serveFunctions(mux)
	c.servePolicies(mux)
	c.serveScheduler(mux)
	c.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if _, pattern := mux.Handler(r); pattern == "" {
			t.Errorf("gcloud made an unexpected call: %s %s", r.Method, r.RequestURI)
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(c.server.Close)
	return c
}

// shell runs a script whose gcloud is the real one, and can reach only this server.
func (c *cloud) shell(dir, script string, env ...string) {
	c.t.Helper()
	gcloud := testenv.Gcloud(c.t)
	cmd := exec.CommandContext(c.t.Context(), testenv.Program(c.t, "bash"), "-c", `PATH=$0:$PATH; `+script,
		filepath.Dir(gcloud.Path))
	cmd.Dir, cmd.Env = dir, slices.Concat(gcloud.Env, env)
	for _, api := range []string{"cloudbuild", "cloudfunctions", "cloudresourcemanager", "cloudscheduler",
		"run", "serviceusage"} {
		cmd.Env = append(cmd.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_"+strings.ToUpper(api)+"="+c.server.URL+"/")
	}
	// A call to any other host comes here too, by way of the proxy settings, and fails the test.
	host, port, _ := strings.Cut(c.server.Listener.Addr().String(), ":")
	cmd.Env = append(cmd.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE="+c.server.URL+"/storage/v1/",
		"TMPDIR="+c.t.TempDir(),
		"CLOUDSDK_PROXY_TYPE=http", "CLOUDSDK_PROXY_ADDRESS="+host, "CLOUDSDK_PROXY_PORT="+port)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatalf("%v:\n%s", err, out)
	}
}

func (c *cloud) serveBuilds(mux *http.ServeMux) {
	const build = `{"id": "1", "projectId": "p", "status": "SUCCESS", "options": {"logging": "CLOUD_LOGGING_ONLY"}}`
	mux.HandleFunc("GET /storage/v1/b/{bucket}", always(`{}`))
	mux.HandleFunc("POST /upload/storage/v1/b/{bucket}/o", func(w http.ResponseWriter, r *http.Request) {
		c.tarball = c.media(r)
		fmt.Fprintf(w, `{"bucket": %q, "name": "source.tgz", "size": "%d"}`, r.PathValue("bucket"), len(c.tarball))
	})
	mux.HandleFunc("POST /v1/projects/{project}/locations/{region}/builds", func(w http.ResponseWriter, r *http.Request) {
		c.expect(json.NewDecoder(r.Body).Decode(&c.build))
		c.build.ProjectId = r.PathValue("project")
		fmt.Fprintf(w, `{"name": "operations/1", "metadata": {"build": %s}}`, build)
	})
	mux.HandleFunc("GET /v1/projects/{project}/locations/{region}/builds/1", always(build))
}

// media returns the content of an upload to Cloud Storage, which follows the object's description.
func (c *cloud) media(r *http.Request) (content []byte) {
	_, params, err := mime.ParseMediaType(strings.ReplaceAll(r.Header.Get("Content-Type"), "'", `"`))
	c.expect(err)
	parts := multipart.NewReader(r.Body, params["boundary"])
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		content = c.readAll(part)
	}
	return content
}

func (c *cloud) serveFunctions(mux *http.ServeMux) {
	const location = " /v2/projects/{project}/locations/{region}"
	const finished = `{"name": "projects/p/locations/l/operations/1", "done": true, "metadata": {"stages": [{"name": ` +
		`"BUILD", "state": "COMPLETE"}]}}`
	mux.HandleFunc("GET /v1/projects/{project}", always(`{"projectNumber": "123"}`))
	mux.HandleFunc("GET /v1/projects/{project}/services/{api}", always(`{"state": "ENABLED"}`))
	mux.HandleFunc("GET"+location+"/runtimes", always(`{"runtimes": [{"name": "go126", "environment": "GEN_2"}]}`))
	mux.HandleFunc("GET"+location+"/operations/1", always(finished))
	mux.HandleFunc("POST"+location+"/functions:generateUploadUrl", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"uploadUrl": "%s/archive", "storageSource": {"bucket": "b", "object": "o"}}`, c.server.URL)
	})
	mux.HandleFunc("PUT /archive", func(_ http.ResponseWriter, r *http.Request) { c.uploaded = c.readAll(r.Body) })
	mux.HandleFunc("POST"+location+"/functions", func(w http.ResponseWriter, r *http.Request) {
		f := &cloudfunctions.Function{Environment: "GEN_2"}
		c.expect(json.NewDecoder(r.Body).Decode(f))
		name := path.Base(f.Name)
		c.functions[name], c.archives[name], c.changes = f, c.uploaded, append(c.changes, "create "+name)
		fmt.Fprint(w, finished)
	})
	mux.HandleFunc("GET"+location+"/functions/{name}", func(w http.ResponseWriter, r *http.Request) {
		if f := c.functions[r.PathValue("name")]; f != nil {
			c.expect(json.NewEncoder(w).Encode(f))
		} else {
			http.NotFound(w, r)
		}
	})
}

func (c *cloud) servePolicies(mux *http.ServeMux) {
	const service = " /v1/projects/{project}/locations/{region}/services/{call}"
	mux.HandleFunc("GET"+service, always(`{}`))
	mux.HandleFunc("POST"+service, func(w http.ResponseWriter, r *http.Request) {
		var request cloudrun.SetIamPolicyRequest
		c.expect(json.NewDecoder(r.Body).Decode(&request))
		c.policies[strings.TrimSuffix(r.PathValue("call"), ":setIamPolicy")] = request.Policy
		fmt.Fprint(w, `{}`)
	})
}

func (c *cloud) serveScheduler(mux *http.ServeMux) {
	const job = " /v1/projects/{project}/locations/{region}/jobs/{call}"
	mux.HandleFunc("GET"+job, always(`{"state": "PAUSED"}`)) // As Terraform creates it.
	mux.HandleFunc("POST"+job, func(w http.ResponseWriter, r *http.Request) {
		name, verb, _ := strings.Cut(r.PathValue("call"), ":")
		c.changes = append(c.changes, verb+" "+name)
		fmt.Fprint(w, `{"state": "ENABLED"}`)
	})
}

func always(answer string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }
}

func (c *cloud) readAll(r io.Reader) []byte {
	var content bytes.Buffer
	_, err := content.ReadFrom(r)
	c.expect(err)
	return content.Bytes()
}

// expect is check for the server's goroutines, which may not end the test.
func (c *cloud) expect(err error) {
	if err != nil {
		c.t.Errorf("answering gcloud: %v", err)
	}
}
