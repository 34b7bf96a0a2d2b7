package e2e

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	cloudfunctions "google.golang.org/api/cloudfunctions/v2"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// checkout is the root of the repository.
const checkout = "../.."

// TestDeployment follows the code from the checkout to a running function. The real gcloud packs it
// twice on the way: for Cloud Build, and then, by other rules, for each function.
func TestDeployment(t *testing.T) {
	c := newCloud(t)
	workspace := c.submit(checkout)
	c.runDeployStep(workspace)

	t.Run("the build gets every package that it tests", func(t *testing.T) {
		const list = "{{.ImportPath}} {{.GoFiles}} {{.TestGoFiles}} {{.XTestGoFiles}} {{.EmbedFiles}}"
		equal(t, "packages", goLines(t, checkout, "list", "-f", list, "./..."),
			goLines(t, workspace, "list", "-f", list, "./..."))
	})
	t.Run("functions are private and run as their own accounts", func(t *testing.T) { checkAccess(t, c) })
	t.Run("settings load and fit the timeout", func(t *testing.T) { checkSettings(t, c) })
	t.Run("ticks start once the functions exist", func(t *testing.T) {
		want := []string{
			"create backfiller-control", "create backfiller-requests", "create backfiller-status", "resume backfiller-tick",
		}
		equal(t, "changes", want, c.changes)
	})
	t.Run("the archive builds and completes a request", func(t *testing.T) {
		source := unzip(t, c.archives["backfiller-requests"])
		for name, archive := range c.archives {
			equal(t, "the files of "+name, filesIn(t, source), filesIn(t, unzip(t, archive)))
		}
		checkArchive(t, source)
		completeRequest(t, c, buildAsTheBuildpackDoes(t, source))
	})
}

func TestSubmittingLeavesKeysAndStateBehind(t *testing.T) {
	dir := t.TempDir()
	for _, file := range []string{".gcloudignore", "cloudbuild.yaml", "function.go"} {
		write(t, filepath.Join(dir, file), read(t, filepath.Join(checkout, file)))
	}
	for _, file := range []string{
		"key.json", ".env", ".git/config", ".backfiller/store.db", "deploy/example/terraform.tfstate",
		"deploy/example/terraform.tfvars", "deploy/example/.terraform/provider",
	} {
		write(t, filepath.Join(dir, file), "secret")
	}
	equal(t, "uploaded files", []string{".gcloudignore", "cloudbuild.yaml", "function.go"},
		filesIn(t, newCloud(t).submit(dir)))
}

// submit runs the Terraform module's deploy_command in a folder, and returns the build's workspace.
func (c *cloud) submit(dir string) string {
	c.t.Helper()
	command := regexp.MustCompile(`(?s)<<-END\n(.*?)\n *END`).FindStringSubmatch(read(c.t,
		filepath.Join(checkout, "deploy/outputs.tf")))[1]
	values := map[string]string{
		"var.project": "acme-data", "var.name": "backfiller", "var.region": "europe-west1", "var.database": "(default)",
		"var.function_timeout": "120", "google_storage_bucket.source.name": "backfiller-build-123",
		`google_service_account.this["build"].name`: "projects/acme-data/serviceAccounts/" + account("build"),
	}
	c.shell(dir, os.Expand(command, func(name string) string { return values[name] }))
	return untar(c.t, c.tarball)
}

// runDeployStep does Cloud Build's part: it fills in the step's variables, and runs its script.
func (c *cloud) runDeployStep(workspace string) {
	c.t.Helper()
	step := c.build.Steps[len(c.build.Steps)-1]
	c.build.Substitutions["PROJECT_ID"] = c.build.ProjectId
	var env []string
	for _, variable := range step.Env {
		env = append(env, os.Expand(variable, func(name string) string { return c.build.Substitutions[name] }))
	}
	c.shell(workspace, step.Script, env...)
}

func account(name string) string { return "backfiller-" + name + "@acme-data.iam.gserviceaccount.com" }

func checkAccess(t *testing.T, c *cloud) {
	type access struct {
		EntryPoint, RunsAs, BuiltAs, Ingress string
		Grants                               []string
	}
	got := map[string]access{}
	for name, f := range c.functions {
		a := access{
			EntryPoint: f.BuildConfig.EntryPoint, RunsAs: f.ServiceConfig.ServiceAccountEmail,
			BuiltAs: path.Base(f.BuildConfig.ServiceAccount), Ingress: cmp.Or(f.ServiceConfig.IngressSettings, "ALLOW_ALL"),
		}
		if policy := c.policies[name]; policy != nil {
			for _, binding := range policy.Bindings {
				a.Grants = append(a.Grants, binding.Role+" "+strings.Join(binding.Members, " "))
			}
		}
		got[name] = a
	}
	worker := access{
		"Backfill", account("worker"), account("build"), "ALLOW_INTERNAL_ONLY",
		[]string{"roles/run.invoker serviceAccount:" + account("push")},
	}
	status := access{"Status", account("status"), account("build"), "ALLOW_ALL", nil}
	equal(t, "access",
		map[string]access{"backfiller-control": worker, "backfiller-requests": worker, "backfiller-status": status}, got)
}

func checkSettings(t *testing.T, c *cloud) {
	status, err := config.LoadReader(environ(c.functions["backfiller-status"]))
	check(t, err)
	equal(t, "the project of Status", "acme-data", status.Project)
	for _, name := range []string{"backfiller-control", "backfiller-requests"} {
		service := c.functions[name].ServiceConfig
		worker, err := config.Load(environ(c.functions[name]))
		check(t, err)
		equal(t, "the store of "+name, []string{status.Project, status.Database}, []string{worker.Project, worker.Database})
		equal(t, "the events topic of "+name, "backfiller-events", service.EnvironmentVariables["BACKFILLER_EVENTS_TOPIC"])
		equal(t, "the control topic of "+name, "backfiller-control", service.EnvironmentVariables["BACKFILLER_CONTROL_TOPIC"])
		if timeout, deadline := time.Duration(service.TimeoutSeconds)*time.Second,
			worker.Watch+time.Minute; timeout <= deadline {
			t.Errorf("the timeout of %s, %v, must exceed the worker's deadline, %v", name, timeout, deadline)
		}
	}
}

func environ(f *cloudfunctions.Function) (env []string) {
	variables := f.ServiceConfig.EnvironmentVariables
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// completeRequest runs the three functions with their deployed entry points and settings. The stack's
// own settings come last, so its project, topics and emulators replace those of the deployment.
func completeRequest(t *testing.T, c *cloud, binary string) {
	source, _ := orders(t, "(1, 'a'), (2, 'b'), (3, 'c')")
	destination, rows := orders(t, "(1, 'a'), (2, 'BAD'), (3, 'BAD')")
	s := newStack(t, emulator.Config{
		Streams: []emulator.Stream{{ID: "shop", SourceFile: source, DestinationFile: destination}},
		Active:  100 * time.Millisecond,
	}, "BACKFILLER_CONTROL_TOPIC="+controlTopic, "BACKFILLER_POLL=50ms", "BACKFILLER_WATCH=1s")
	start := func(name string) *process {
		f := c.functions[name]
		return launch(t, binary, slices.Concat(environ(f), s.env, []string{"FUNCTION_TARGET=" + f.BuildConfig.EntryPoint}),
			s.log)
	}
	feed := s.newFeed()
	s.subscribe(requestTopic, &pubsubpb.PushConfig{PushEndpoint: start("backfiller-requests").url() + "/"})
	s.subscribe(controlTopic, &pubsubpb.PushConfig{PushEndpoint: start("backfiller-control").url() + "/control"})
	s.schedule(500*time.Millisecond, func() error { return s.tryPublish(controlTopic, tick) })

	request := s.repair("shop", "public.orders", 2)
	s.publish(requestTopic, request)
	final := feed.awaitCompleted(request.ID)
	equal(t, "rows", "1a 2b 3BAD", rows())
	equal(t, "the request's status", final, ask[events.Request](t, start("backfiller-status"), "/requests/"+request.ID))
	feed.checkAll()
}
