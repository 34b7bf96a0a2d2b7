// These tests hold the deployment's files and examples to the code. TestDeployment, in test/e2e, runs
// the build with the real gcloud.
package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/cloudbuild/apiv1/v2/cloudbuildpb"
	"google.golang.org/protobuf/encoding/protojson"
	"sigs.k8s.io/yaml"
)

const root = ".."

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(cmd.Path), err, &complaints)
	}
	return string(out)
}

// parseBuild refuses a repeated key, and any field that Cloud Build's own message lacks.
func parseBuild(t *testing.T, file string) *cloudbuildpb.Build {
	t.Helper()
	text, err := yaml.YAMLToJSONStrict([]byte(read(t, filepath.Join(root, file))))
	check(t, err)
	build := &cloudbuildpb.Build{}
	check(t, protojson.Unmarshal(text, build))
	return build
}

const auditBuild = "deploy/audit.cloudbuild.yaml"

func TestEachBuild(t *testing.T) {
	for _, file := range []string{"cloudbuild.yaml", auditBuild} {
		t.Run(file, func(t *testing.T) {
			checkTestsComeFirst(t, parseBuild(t, file))
			checkSubstitutions(t, parseBuild(t, file))
		})
	}
}

func checkTestsComeFirst(t *testing.T, build *cloudbuildpb.Build) {
	steps := build.Steps
	if got := strings.Join(steps[0].Args, " "); !strings.HasPrefix(got, "go test ") || steps[0].AllowFailure {
		t.Errorf("the first step must be tests that can fail the build; it runs %q", got)
	}
	for _, step := range steps {
		if len(step.WaitFor) > 0 {
			t.Errorf("step %s may not wait for the tests", step.Id)
		}
	}
}

// Cloud Build refuses a build that declares other substitutions than it uses.
func checkSubstitutions(t *testing.T, build *cloudbuildpb.Build) {
	used := map[string]bool{}
	for _, step := range build.Steps {
		for _, match := range regexp.MustCompile(`\$\{?(\w+)`).FindAllStringSubmatch(strings.Join(slices.Concat(step.Env,
			step.Args), " "), -1) {
			used[match[1]] = true
			if _, declared := build.Substitutions[match[1]]; !declared && match[1] != "PROJECT_ID" && match[1] != "BUILD_ID" {
				t.Errorf("%s is not declared", match[1])
			}
		}
	}
	for name := range build.Substitutions {
		if !used[name] {
			t.Errorf("%s is not used", name)
		}
	}
}
