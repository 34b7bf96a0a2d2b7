// Package config reads the settings from the environment, and reports every problem at once.
package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/backfiller/backfiller/internal/backfill"
)

// Config is a function's whole configuration.
type Config struct {
	// Project is empty if the environment does not give it. The caller then detects it.
	Project string
	// EventsTopic is as written: an ID or a full name. See [Config.Topic].
	EventsTopic string
	// ControlTopic is as written too, and may be empty. See [Config.TickTopic].
	ControlTopic string
	Database     string

	backfill.Settings

	PubSubEmulator, FirestoreEmulator, DatastreamEmulator, BigQueryEmulator, MonitoringEmulator string
}

// Topic returns the full name of the events topic. Project must be set by then.
func (c Config) Topic() string { return c.fullName(c.EventsTopic) }

// TickTopic returns the full name of the control topic, where the worker may ask for a tick, or ""
// if none is set. Project must be set by then.
func (c Config) TickTopic() string { return c.fullName(c.ControlTopic) }

func (c Config) fullName(topic string) string {
	if topic == "" || strings.Contains(topic, "/") {
		return topic
	}
	return "projects/" + c.Project + "/topics/" + topic
}

// Load reads the worker's configuration from NAME=value pairs, such as os.Environ returns.
// An empty variable counts as unset.
func Load(environ []string) (Config, error) {
	var c Config
	problems := read(environ, slices.Concat(c.readerVariables(), c.workerVariables()))
	if err := errors.Join(problems, c.settleQuota()); err != nil {
		return Config{}, fmt.Errorf("checking the settings:\n%w", err)
	}
	c.SendsTicks = c.ControlTopic != ""
	return c, nil
}

// LoadReader reads only what it takes to read the store. The worker's settings keep their defaults.
func LoadReader(environ []string) (Config, error) {
	c := Config{Settings: Defaults()}
	if err := read(environ, c.readerVariables()); err != nil {
		return Config{}, fmt.Errorf("checking the settings:\n%w", err)
	}
	return c, nil
}

// Defaults returns the settings of an empty environment.
func Defaults() backfill.Settings {
	settings, _ := LoadSettings(nil) // A test shows that the defaults load.
	return settings
}

// LoadSettings is Load for a program that only has to decide as the worker would, and so needs no topic.
func LoadSettings(environ []string) (backfill.Settings, error) {
	c, err := Load(append([]string{"BACKFILLER_EVENTS_TOPIC=unused"}, environ...))
	return c.Settings, err
}
