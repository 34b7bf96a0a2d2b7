package emulator

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// savedJobs is the state file: each table's latest job, by the object's ID.
type savedJobs map[string]*job

// save replaces the state file in one step, so that a killed process leaves a whole one.
func (e *Emulator) save() error {
	path := e.config.StateFile
	if path == "" || !e.unsaved {
		return nil
	}
	saved := savedJobs{}
	for _, s := range e.streams {
		for _, o := range s.objects {
			if o.job != nil {
				saved[o.id] = o.job
			}
		}
	}
	data, err := json.Marshal(saved)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		return fmt.Errorf("saving the emulator's jobs: %w", err)
	}
	e.unsaved = false
	return nil
}

// load restores the jobs of the tables that still exist.
func (e *Emulator) load() error {
	if e.config.StateFile == "" {
		return nil
	}
	data, err := os.ReadFile(e.config.StateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var saved savedJobs
	if err := json.Unmarshal(data, &saved); err != nil {
		return err
	}
	for _, s := range e.streams {
		for _, o := range s.objects {
			o.job = saved[o.id]
			if o.job != nil {
				e.jobs = append(e.jobs, o.job)
				e.track(o)
			}
		}
	}
	slices.SortStableFunc(e.jobs, func(a, b *job) int { return a.AcceptedAt.Compare(b.AcceptedAt) })
	return nil
}
