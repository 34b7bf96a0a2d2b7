package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/message"
	"github.com/backfiller/backfiller/internal/store/status"
)

// roomForNames is kept free in a message, for the ID and the batch that it gets once it is cut.
const roomForNames = 6*(events.MaxIDBytes+events.MaxBatchBytes) + 100

// Submission is requests that are sent together. Add its messages, Name them, Attach it if its ID may
// have been used before, and Send it.
type Submission struct {
	// ID names a lone request, and otherwise the batch that the requests make.
	ID string
	// Batch is a batch to join, which other submissions may add to. Without one, Name may make one.
	Batch string
	// Now is the moment from which a range's last is counted back.
	Now time.Time
	// MaxFilterBytes is the deployment's setting, or zero for the default.
	MaxFilterBytes int
	Requests       []Request

	// ownBatch is true if the batch holds this submission alone.
	ownBatch bool
	// stored is what Attach found under the requests' IDs.
	stored map[string]status.Detail
}

// Add checks a message, and gives its range the bounds that it has now. If the message is over a limit
// and has no ID of its own, its keys are cut into several.
func (s *Submission) Add(m events.Message) error {
	first := len(s.Requests)
	if err := s.add(pin(m, s.Now)); err != nil {
		return err
	}
	if slides(m.Range) {
		for i := first; i < len(s.Requests); i++ {
			s.Requests[i].sliding = m.Range
		}
	}
	return nil
}

func (s *Submission) add(m events.Message) error {
	cuttable := m.ID == "" && m.Keys != nil && len(m.Keys.Values) > 1
	if cuttable && len(m.Keys.Values) > events.MaxKeys {
		return s.addCut(m, events.MaxKeys)
	}
	r, size, err := read(m, s.Now, s.MaxFilterBytes)
	refusal, refused := errors.AsType[*backfill.Refusal](err)
	tooLarge := size > events.MaxDataBytes-roomForNames || refused && refusal.Reason == events.ReasonLimitExceeded
	if cuttable && tooLarge {
		return s.addCut(m, (len(m.Keys.Values)+1)/2)
	}
	if err != nil {
		return err
	}
	s.Requests = append(s.Requests, r)
	return nil
}

func (s *Submission) addCut(m events.Message, size int) error {
	columns := m.Keys.Columns
	for values := range slices.Chunk(m.Keys.Values, size) {
		m.Keys = &events.Keys{Columns: columns, Values: values}
		if err := s.add(m); err != nil {
			return err
		}
	}
	return nil
}

// Name gives the requests IDs that depend only on the submission's ID and its messages, so that a
// rerun attaches. It drops a request that repeats another.
func (s *Submission) Name() error {
	// A message with tables is a batch itself, and joins none.
	joins := func(r Request) bool { return len(r.Message.Tables) == 0 }
	if s.Batch == "" && len(s.Requests) > 1 && slices.ContainsFunc(s.Requests, joins) {
		s.makeBatch()
	}
	var named []Request
	digests := map[string]string{}
	for i, r := range s.Requests {
		m := &r.Message
		if len(s.Requests) == 1 {
			m.ID = cmp.Or(m.ID, s.ID)
		}
		m.ID = cmp.Or(m.ID, memberID(s.ID, i+1))
		if joins(r) {
			m.Batch = cmp.Or(m.Batch, s.Batch)
		}
		if err := checkNames(*m); err != nil {
			return err
		}
		digest, seen := digests[m.ID]
		switch {
		case !seen:
			digests[m.ID] = r.digest
			named = append(named, r)
		case digest != r.digest:
			return fmt.Errorf("two messages have the ID %q, but other tables or rows", m.ID)
		}
	}
	s.Requests = named
	return nil
}

// makeBatch makes a batch of the submission alone.
func (s *Submission) makeBatch() {
	s.Batch = s.ID
	s.ownBatch = true
}

func checkNames(m events.Message) error {
	names, _ := json.Marshal(events.Message{ID: m.ID, Batch: m.Batch}) // It holds only strings.
	_, err := message.Decode(names)
	return err
}

// IDs returns those of the requests.
func (s *Submission) IDs() (ids []string) {
	for _, r := range s.Requests {
		ids = append(ids, r.Message.ID)
	}
	return ids
}

func memberID(id string, n int) string { return id + "/" + strconv.Itoa(n) }
