package emulator

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
)

type stream struct {
	Stream
	source source
	// databaseName is the database of the SourceURL, or the absolute path of the SourceFile.
	databaseName string
	objects      []*Object
	byID         map[string]*Object
	files        files
	// reads are the times of the captures whose changes still wait, and readUpTo that of the last one before.
	reads    []time.Time
	readUpTo time.Time
	// recoveredAt is its last recovery, and dropped has the last time that it dropped an event of each table.
	recoveredAt time.Time
	dropped     map[string]time.Time
}

// AddStream adds a stream.
func (e *Emulator) AddStream(config Stream) error {
	s, err := e.newStream(config)
	if err != nil {
		return fmt.Errorf("adding stream %q to the emulator: %w", config.ID, err)
	}
	defer e.lock()()
	if e.stream(s.ID) != nil {
		return fmt.Errorf("the emulator already has a stream %q", s.ID)
	}
	e.streams = append(e.streams, s)
	return nil
}

func (e *Emulator) newStream(config Stream) (*stream, error) {
	if config.ID == "" {
		return nil, errors.New("it needs an ID")
	}
	config.Profile = cmp.Or(config.Profile, config.ID+"-source")
	config.State = cmp.Or(config.State, pb.Stream_RUNNING)
	s := &stream{Stream: config, byID: map[string]*Object{}, files: files{}, dropped: map[string]time.Time{}}
	if err := s.findSource(); err != nil {
		return nil, err
	}
	found, err := s.source.tables()
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	if len(s.Tables) == 0 {
		s.Tables = found
	}
	for _, t := range s.Tables {
		e.addTable(s, t)
	}
	return s, nil
}

// AddTable adds a table to a stream, unless it is there already.
func (e *Emulator) AddTable(streamID string, t Table) *Object {
	defer e.lock()()
	return e.addTable(e.mustStream(streamID), t)
}

// objectID is opaque, as Datastream's IDs are, and the same after a restart.
func objectID(streamID string, t Table) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", streamID, t.Schema, t.Name))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func (e *Emulator) addTable(s *stream, t Table) *Object {
	id := objectID(s.ID+s.IDSeed, t)
	if s.byID[id] == nil {
		s.byID[id] = &Object{e: e, stream: s, table: t, id: id}
		s.objects = append(s.objects, s.byID[id])
	}
	return s.byID[id]
}

// SetStreamState pauses, resumes or fails a stream.
func (e *Emulator) SetStreamState(streamID string, state pb.Stream_State) {
	defer e.lock()()
	e.mustStream(streamID).State = state
	e.notify()
}

// Recover has a stream say that it has just been recovered.
func (e *Emulator) Recover(streamID string) {
	defer e.lock()()
	e.mustStream(streamID).recoveredAt = e.now()
}

// DropEvent has a stream's metrics say that it has just dropped an event of a table.
func (e *Emulator) DropEvent(streamID, table string) {
	defer e.lock()()
	e.mustStream(streamID).dropped[table] = e.now()
}

// DeleteStream deletes a stream and drops its tables.
func (e *Emulator) DeleteStream(streamID string) {
	defer e.lock()()
	s := e.mustStream(streamID)
	for _, o := range slices.Clone(s.objects) {
		o.drop()
	}
	_ = s.close() // It has only been in use while the lock was held.
	e.streams = slices.DeleteFunc(e.streams, func(other *stream) bool { return other == s })
}

// Object returns a stream's table by its display name. Like every method that takes a stream's
// ID, it panics if there is none: that is a mistake in the calling code.
func (e *Emulator) Object(streamID, table string) *Object {
	defer e.lock()()
	for _, o := range e.mustStream(streamID).objects {
		if o.table.displayName() == table {
			return o
		}
	}
	panic(fmt.Sprintf("emulator: stream %q has no table %q", streamID, table))
}

// TableNames returns the display names of a stream's tables.
func (e *Emulator) TableNames(streamID string) []string {
	defer e.lock()()
	var names []string
	for _, o := range e.mustStream(streamID).objects {
		names = append(names, o.table.displayName())
	}
	return names
}

func (e *Emulator) stream(id string) *stream {
	for _, s := range e.streams {
		if s.ID == id {
			return s
		}
	}
	return nil
}

func (e *Emulator) mustStream(id string) *stream {
	s := e.stream(id)
	if s == nil {
		panic(fmt.Sprintf("emulator: there is no stream %q", id))
	}
	return s
}

func (s *stream) close() error { return errors.Join(s.files.close(), s.source.close()) }

func (s *stream) destinationProfile() string { return s.ID + "-destination" }

func (s *stream) takesFilters() bool {
	return !s.NoPartialBackfill && s.Database != Salesforce && s.Database != MongoDB
}
