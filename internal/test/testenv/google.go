package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// minGcloud is the first release with --sql-where-clause.
const minGcloud = 571

// Firestore returns the host:port of Google's Firestore emulator. Tests keep apart by project ID.
func Firestore(t testing.TB) string {
	t.Helper()
	address, err := firestore()
	require(t, err)
	return address
}

// PubSub returns the host:port of Google's Pub/Sub emulator. Tests keep apart by project ID.
func PubSub(t testing.TB) string {
	t.Helper()
	address, err := pubsub()
	require(t, err)
	return address
}

var firestore = sync.OnceValues(func() (string, error) {
	return emulator("cloud-firestore-emulator", "cloud-firestore-emulator.jar", "is now running",
		func(jar, port string) []string {
			return []string{
				"-cp", jar, "com.google.cloud.datastore.emulator.firestore.CloudFirestore", "--host", loopback, "--port", port,
			}
		})
})

var pubsub = sync.OnceValues(func() (string, error) {
	return emulator("pubsub-emulator", "lib/*-all.jar", "Server started", func(jar, port string) []string {
		return []string{"-jar", jar, "--host=" + loopback, "--port=" + port}
	})
})

func emulator(component, jarPattern, ready string, args func(jar, port string) []string) (string, error) {
	jars, _ := filepath.Glob(filepath.Join(cloudSDK(), "platform", component, jarPattern))
	if len(jars) == 0 {
		return "", missingComponent(component)
	}
	java, err := find("java", "a Java runtime")
	if err != nil {
		return "", err
	}
	return server{ready: ready, signal: "KILL", command: func(dir, port string) []string {
		quickStart := []string{
			java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m", "-Djava.io.tmpdir=" + dir,
		}
		return append(quickStart, args(jars[0], port)...)
	}}.start()
}

func missingComponent(component string) error {
	return missingError{
		component, "it with `gcloud components install " + component +
			"`, or set BACKFILLER_TEST_CLOUD_SDK to an SDK that has it",
	}
}

// cloudSDK returns the SDK's root folder, or nothing.
func cloudSDK() string {
	if root := os.Getenv("BACKFILLER_TEST_CLOUD_SDK"); root != "" {
		return root
	}
	path, err := exec.LookPath("gcloud")
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(path))
}

// Gcloud returns a gcloud command that has no credentials, settings or background traffic.
// Append to its Env to point it at a server.
func Gcloud(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	path, err := gcloud()
	require(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = gcloudEnv(t.TempDir())
	return cmd
}

var gcloud = sync.OnceValues(func() (string, error) {
	missing := missingError{
		fmt.Sprintf("gcloud %d or later", minGcloud), "it on PATH, or set BACKFILLER_TEST_GCLOUD to it",
	}
	path, err := exec.LookPath(cmp.Or(os.Getenv("BACKFILLER_TEST_GCLOUD"), "gcloud"))
	if err != nil {
		return "", missing
	}
	release, err := gcloudRelease(path)
	if err == nil && release < minGcloud {
		return "", missing
	}
	return path, err
})

func gcloudRelease(path string) (int, error) {
	config, err := os.MkdirTemp("", "backfiller-test-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(config)
	cmd := exec.Command(path, "version")
	cmd.Env = gcloudEnv(config)
	var release int
	out, err := cmd.Output()
	if err == nil {
		_, err = fmt.Sscanf(string(out), "Google Cloud SDK %d", &release)
	}
	if err != nil {
		return 0, fmt.Errorf("asking %s for its version: %w", path, err)
	}
	return release, nil
}

func gcloudEnv(config string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "GOOGLE_") ||
			strings.HasPrefix(v, "CLOUDSDK_") && !strings.HasPrefix(v, "CLOUDSDK_PYTHON")
	})
	return append(inherited,
		"CLOUDSDK_CONFIG="+config,
		"CLOUDSDK_AUTH_DISABLE_CREDENTIALS=true",
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false",
		"CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
		"CLOUDSDK_CORE_DISABLE_PROMPTS=true",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true",
		"CLOUDSDK_SURVEY_DISABLE_PROMPTS=true",
	)
}
