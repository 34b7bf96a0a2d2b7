package client

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/filter"
)

const (
	// windowEndLabel holds the moment from which --last was counted back, if that was not aligned.
	// With it, a rerun can make the same bounds, and so the same digest.
	windowEndLabel = "backfiller.windowEnd"
	// maxRerunAge keeps tomorrow's run of a daily job from passing for a rerun, even if it is early
	// and its window is longer than a day.
	maxRerunAge = 20 * time.Hour
)

// Pinned replaces a range's last by the bounds that it has now, so that the rows, and their digest,
// do not depend on the publish time. A bad range stays as it is, to be refused with its message.
func Pinned(r *events.Range, now time.Time) *events.Range {
	if r == nil || r.Last == "" {
		return r
	}
	whole := *r
	whole.Column = "c"
	whole.Step = events.Value{}
	plan, err := filter.Compile(filter.Spec{Range: &whole, Now: now, MaxBytes: config.Defaults().MaxFilterBytes})
	if err != nil {
		return r
	}
	pieces := strings.Split(plan.Part(0), "'") // c >= 'FROM' AND c < 'TO'
	from, to := events.Text(pieces[1]), events.Text(pieces[3])
	return &events.Range{Column: r.Column, From: from, To: to, Step: r.Step, TimeZone: r.TimeZone}
}

// slides reports whether a range has other bounds at every moment.
func slides(r *events.Range) bool { return r != nil && r.Last != "" && r.Align == "" }

// pin returns a message with the bounds that its range has at a moment.
func pin(m events.Message, now time.Time) events.Message {
	if slides(m.Range) && len(m.Labels) < events.MaxLabels {
		own := m.Labels
		m.Labels = map[string]string{windowEndLabel: now.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)}
		maps.Copy(m.Labels, own)
	}
	m.Range = Pinned(m.Range, now)
	return m
}

// keepEarlierWindow gives the sliding ranges the bounds that an earlier run gave them, if the two
// windows overlap. It returns one of those ranges, or else nil.
func (s *Submission) keepEarlierWindow() (kept *events.Range, err error) {
	first := slices.IndexFunc(s.Requests, func(r Request) bool {
		_, held := s.Stored(r.Message.ID)
		return held && r.sliding != nil
	})
	if first < 0 {
		return nil, nil
	}
	label := s.stored[s.Requests[first].Message.ID].Labels[windowEndLabel]
	end, _ := time.Parse(time.RFC3339, label) // Without the label it is zero, and overlaps nothing.
	for i, r := range s.Requests {
		if r.sliding == nil {
			continue
		}
		length, _ := config.ParseDuration(r.sliding.Last) // Add has checked it.
		if s.Now.Sub(end).Abs() >= min(length, maxRerunAge) {
			continue
		}
		m := r.Message
		m.Range = Pinned(r.sliding, end)
		if m.Labels[windowEndLabel] != "" {
			m.Labels[windowEndLabel] = label
		}
		s.Requests[i], err = Read(m, s.Now, s.MaxFilterBytes)
		if err != nil {
			return nil, err
		}
		kept = m.Range
	}
	return kept, nil
}
