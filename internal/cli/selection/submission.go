package selection

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/client"
)

// Unnamed stands for any name that was not given, where none is needed.
const Unnamed = "unnamed"

// Input is all that a submission is made from.
type Input struct {
	Flags    Flags
	Defaults Defaults
	Stdin    io.Reader
	Now      time.Time
	// MaxFilterBytes is the deployment's setting.
	MaxFilterBytes int
	// Offline lets a message lack its stream and its table, since nothing will be sent or looked up.
	Offline bool
}

// Submission is all that one command line asks for.
type Submission struct {
	client.Submission
	Flags      Flags
	TargetOnly []TargetOnly
	// Warnings are about the file, and UnusedFlags about the command line.
	Warnings, UnusedFlags []string

	defaults Defaults
}

// Read reads and checks the input, and writes any script of deletes.
func Read(in Input) (*Submission, error) {
	f := &in.Flags
	if err := errors.Join(f.Tidy(), f.checkDeletes()); err != nil {
		return nil, err
	}
	file, err := f.read(in.Stdin)
	if err != nil {
		return nil, err
	}
	s := &Submission{Flags: *f, TargetOnly: file.targetOnly, Warnings: file.warnings, defaults: in.Defaults}
	s.Submission = client.Submission{
		ID: cmp.Or(f.ID, client.NewID(in.Now)), Batch: f.Batch, Now: in.Now, MaxFilterBytes: in.MaxFilterBytes,
	}
	unused := overruled{}
	for i, m := range file.messages {
		err := s.add(m, in.Offline, unused)
		switch {
		case err != nil && f.Format == Messages:
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		case err != nil && len(file.messages) > 1:
			return nil, fmt.Errorf("%s: %w", m.Table, err)
		case err != nil:
			return nil, err
		}
	}
	if err := s.Name(); err != nil {
		return nil, err
	}
	s.UnusedFlags = unused.warnings()
	if f.ID != "" && f.Format == Messages && !slices.ContainsFunc(s.Requests, s.namedAfter) {
		s.UnusedFlags = append(s.UnusedFlags, "--id has no effect: every message of the file has its own.")
	}
	return s, s.writeDeletes()
}

func (s *Submission) add(m events.Message, offline bool, unused overruled) error {
	if err := s.Flags.fill(&m, unused); err != nil {
		return err
	}
	m = s.defaults.Complete(m)
	if offline {
		m = standIn(m)
	}
	if !namesTable(m) {
		return errors.New("table is missing: give --table, or an object")
	}
	return s.Add(m)
}

func standIn(m events.Message) events.Message {
	if !namesTable(m) {
		m.Table = Unnamed
	}
	return Defaults{Project: Unnamed, Stream: Unnamed, Location: Unnamed}.Complete(m)
}

// namedAfter reports whether the submission's ID shows in a request's ID or batch.
func (s *Submission) namedAfter(r client.Request) bool {
	return r.Message.ID == s.ID || r.Message.Batch == s.ID || strings.HasPrefix(r.Message.ID, s.ID+"/")
}
