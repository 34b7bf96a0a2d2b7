package config

// variable is an environment variable, bound to the field of a Config that it sets.
type variable struct {
	name string
	// byDefault is the text that stands in for an unset variable. If it is empty too, the field
	// keeps its zero value.
	byDefault string
	required  bool
	// allowed describes the values that set accepts.
	allowed string
	set     func(text string) (ok bool)
}

func optional[T any](name, byDefault string, field *T, f form[T]) variable {
	return variable{name: name, byDefault: byDefault, allowed: f.description, set: func(text string) bool {
		value, ok := f.parse(text)
		if ok {
			*field = value
		}
		return ok
	}}
}

func required[T any](name string, field *T, f form[T]) variable {
	v := optional(name, "", field, f)
	v.required = true
	return v
}

// readerVariables are those of both functions.
func (c *Config) readerVariables() []variable {
	return []variable{
		optional("GOOGLE_CLOUD_PROJECT", "", &c.Project, projectForm),
		optional("BACKFILLER_DATABASE", "(default)", &c.Database, databaseForm),
		optional("FIRESTORE_EMULATOR_HOST", "", &c.FirestoreEmulator, addressForm),
	}
}

// workerVariables are the worker's own. docs/settings.md says what each one trades.
func (c *Config) workerVariables() []variable {
	return []variable{
		required("BACKFILLER_EVENTS_TOPIC", &c.EventsTopic, topicForm),
		optional("BACKFILLER_CONTROL_TOPIC", "", &c.ControlTopic, topicForm),
		optional("BACKFILLER_STREAMS", "", &c.Streams, patternsForm),
		optional("BACKFILLER_ALLOW_FULL", "false", &c.AllowFull, switchForm),
		optional("BACKFILLER_DISCOVER", "true", &c.Discover, switchForm),
		optional("BACKFILLER_MAX_RUNNING", "4", &c.MaxRunning, capsForm),
		optional("BACKFILLER_MAX_FILTER_BYTES", "32768", &c.MaxFilterBytes, numberForm(256, 131072)),
		optional("BACKFILLER_MAX_ATTEMPTS", "3", &c.MaxAttempts, numberForm(1, 100)),
		optional("BACKFILLER_RETRY_DELAY", "30s", &c.RetryDelay, durationForm("1ms", "1d")),
		optional("BACKFILLER_DEDUPE_WINDOW", "5m", &c.DedupeWindow, durationForm("0s", "7d")),
		optional("BACKFILLER_COOLDOWN", "15m", &c.Cooldown, durationForm("0s", "7d")),
		optional("BACKFILLER_MAX_WAIT", "168h", &c.MaxWait, durationForm("1ms", "3650d")),
		optional("BACKFILLER_RETENTION", "720h", &c.Retention, durationForm("1ms", "3650d")),
		optional("BACKFILLER_LEASE", "60s", &c.Lease, durationForm("1ms", "10m")),
		optional("BACKFILLER_WATCH", "50s", &c.Watch, durationForm("0s", "8m")),
		optional("BACKFILLER_POLL", "2s", &c.Poll, durationForm("1ms", "1h")),
		optional("BACKFILLER_API_BUDGET", "600", &c.APIBudget, numberForm(1, 1_000_000)),
		// The quota's default depends on the budget: see settleQuota.
		optional("BACKFILLER_API_QUOTA", "", &c.APIQuota, numberForm(2, 2_000_000)),
		optional("BACKFILLER_VERIFY", "false", &c.Verify, switchForm),
		optional("BACKFILLER_VERIFY_WAIT", "1h", &c.VerifyWait, durationForm("1ms", "2d")),
		optional("BACKFILLER_VERIFY_MAX_BYTES", "100GiB", &c.VerifyMaxBytes, bytesForm),
		optional("BACKFILLER_VERIFY_TABLES", "", &c.VerifyTables, overridesForm),
		optional("PUBSUB_EMULATOR_HOST", "", &c.PubSubEmulator, addressForm),
		optional("DATASTREAM_EMULATOR_HOST", "", &c.DatastreamEmulator, addressForm),
		optional("BIGQUERY_EMULATOR_HOST", "", &c.BigQueryEmulator, addressForm),
		optional("MONITORING_EMULATOR_HOST", "", &c.MonitoringEmulator, addressForm),
	}
}
