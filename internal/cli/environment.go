package cli

import (
	"cmp"
	"os"
	"os/user"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/prose"
)

// The command line's own variables.
const (
	defaultStreamVariable   = "BACKFILLER_DEFAULT_STREAM"
	defaultLocationVariable = "BACKFILLER_DEFAULT_LOCATION"
	requestedByVariable     = "BACKFILLER_REQUESTED_BY"
	sourceURLVariable       = "BACKFILLER_SOURCE_URL"
	destinationURLVariable  = "BACKFILLER_DESTINATION_URL"
)

// The worker's settings that mean the same here.
const (
	maxFilterBytesVariable = "BACKFILLER_MAX_FILTER_BYTES"
	verifyTablesVariable   = "BACKFILLER_VERIFY_TABLES"
	discoverVariable       = "BACKFILLER_DISCOVER"
	retentionVariable      = "BACKFILLER_RETENTION"
	apiQuotaVariable       = "BACKFILLER_API_QUOTA"
	apiBudgetVariable      = "BACKFILLER_API_BUDGET"
)

// The variables that point the command line at a local stack.
const (
	pubSubEmulatorVariable     = "PUBSUB_EMULATOR_HOST"
	firestoreEmulatorVariable  = "FIRESTORE_EMULATOR_HOST"
	datastreamEmulatorVariable = "DATASTREAM_EMULATOR_HOST"
	bigQueryEmulatorVariable   = "BIGQUERY_EMULATOR_HOST"
	monitoringEmulatorVariable = "MONITORING_EMULATOR_HOST"
	localStoreVariable         = "BACKFILLER_LOCAL_STORE"
)

// environ returns some variables as NAME=value. A command names those that it uses, so that no other can fail it.
func environ(names ...string) (pairs []string) {
	for _, name := range names {
		pairs = append(pairs, name+"="+os.Getenv(name))
	}
	return pairs
}

// workerSettings reads NAME=value pairs as the worker would.
func workerSettings(pairs ...string) (backfill.Settings, error) {
	settings, err := config.LoadSettings(pairs)
	return settings, asMisuse(err)
}

func (p *program) defaults() selection.Defaults {
	return selection.Defaults{
		Project: cmp.Or(p.project, p.deploymentProject),
		Stream:  os.Getenv(defaultStreamVariable), Location: os.Getenv(defaultLocationVariable),
		RequestedBy: cmp.Or(os.Getenv(requestedByVariable), login()),
	}
}

// login is such as "ana@laptop". It leaves out what the system does not tell.
func login() string {
	name := cmp.Or(os.Getenv("USER"), os.Getenv("USERNAME"))
	if name == "" {
		if current, err := user.Current(); err == nil {
			name = current.Username
		}
	}
	host, _ := os.Hostname()
	return prose.Shorten(prose.Join("@", name, host), events.MaxRequestedByBytes/4) // A character has four bytes at most.
}

// anyEmulator reports whether any service is local. No command then reaches another, or looks for credentials.
func anyEmulator() bool {
	return emulatedStore() ||
		os.Getenv(pubSubEmulatorVariable)+os.Getenv(datastreamEmulatorVariable)+os.Getenv(bigQueryEmulatorVariable) != ""
}

func emulatedStore() bool {
	return os.Getenv(localStoreVariable)+os.Getenv(firestoreEmulatorVariable) != ""
}

// emulatorHost returns the host in an emulator's variable. It refuses an empty one while other
// services are local, since a rehearsal would then reach production.
func emulatorHost(variable, service string) (string, error) {
	host := os.Getenv(variable)
	if host == "" && anyEmulator() {
		return "", misuse("other services are local, but this would ask the real %s: set %s, "+
			"or unset the other emulators' variables", service, variable)
	}
	return host, nil
}

// pubSubHost refuses an environment in which only one of Pub/Sub and the store is local. A rehearsal would then send
// to production, or wait there for its answer.
func pubSubHost() (string, error) {
	host := os.Getenv(pubSubEmulatorVariable)
	if emulatedStore() != (host != "") {
		return "", misuse("only one of Pub/Sub and the store is local: set %s together with %s or %s, or none of them",
			pubSubEmulatorVariable, localStoreVariable, firestoreEmulatorVariable)
	}
	return host, nil
}
