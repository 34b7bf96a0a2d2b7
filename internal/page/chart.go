package page

import (
	"fmt"
	"time"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/store/records"
	"github.com/backfiller/backfiller/internal/store/status"
)

// Bars are SVG, because the Content-Security-Policy allows no style attribute to give them a size.

// segment is one part of a stacked bar. Start and Length are percentages.
type segment struct {
	Tone          tone
	Count         int
	Start, Length string
}

// stack lays segments end to end on a scale, and leaves out the empty ones. Even one in thousands
// is given a length that can be seen.
func stack(scale int, segments ...segment) (laid []segment) {
	const shortest = 1.5
	length := func(s segment) float64 { return max(shortest, 100*float64(s.Count)/float64(scale)) }
	total := 0.0
	for _, s := range segments {
		if s.Count > 0 {
			laid, total = append(laid, s), total+length(s)
		}
	}
	start, shrink := 0.0, min(1, 100/total)
	for i, s := range laid {
		laid[i].Start, laid[i].Length = fmt.Sprintf("%.2f%%", start), fmt.Sprintf("%.2f%%", length(s)*shrink)
		start += length(s) * shrink
	}
	return laid
}

// chart is the outcomes of the last day.
type chart struct {
	// Total adds up the columns, and starts when the first does.
	Total   status.Hour
	Columns []column
	// Top and Middle label the scale.
	Top, Middle int
}

type column struct {
	status.Hour
	Segments []segment
	// Labelled is true for the hours that the axis names.
	Labelled bool
}

func newChart(hours []status.Hour) chart {
	c, highest := chart{Total: status.Hour{Start: hours[0].Start}}, 0
	for _, h := range hours {
		highest = max(highest, h.Completed+h.Failed+h.Cancelled)
		c.Total.Completed += h.Completed
		c.Total.Failed += h.Failed
		c.Total.Cancelled += h.Cancelled
	}
	c.Middle = roundUp((highest + 1) / 2)
	c.Top = 2 * c.Middle
	for _, h := range hours {
		segments := stack(c.Top, segment{Tone: bad, Count: h.Failed}, segment{Tone: good, Count: h.Completed}, segment{
			Tone: quiet, Count: h.Cancelled,
		})
		c.Columns = append(c.Columns, column{
			h, segments, h.Start.Hour()%4 == 0 && h.Start.Equal(h.Start.Truncate(time.Hour)),
		})
	}
	return c
}

// Empty reports whether no request ended.
func (c chart) Empty() bool { return c.Total.Completed+c.Total.Failed+c.Total.Cancelled == 0 }

// roundUp returns the least positive number that is at least n, and has one significant digit.
func roundUp(n int) int {
	unit := 1
	for n > 10*unit {
		unit *= 10
	}
	return max(1, (n+unit-1)/unit) * unit
}

// progress is a batch's bar.
type progress struct {
	Ended, Of int
	Segments  []segment
	// States has those that any request is in, in the order of the bar.
	States []stateCount
}

type stateCount struct {
	State    events.State
	Requests int
}

func progressOf(b status.Progress) progress {
	by := map[records.Outcome]int{}
	for state, n := range b.States {
		by[records.OutcomeOf(state)] += n
	}
	p := progress{Ended: b.Total - by[records.Unfinished], Of: max(b.Total, b.Size)}
	p.Segments = stack(p.Of,
		segment{Tone: good, Count: by[records.Completed]}, segment{Tone: bad, Count: by[records.Failed]},
		segment{Tone: quiet, Count: by[records.Cancelled]},
		segment{Tone: busy, Count: b.States[events.StateActive] + b.States[events.StatePending]})
	for _, outcome := range []records.Outcome{records.Completed, records.Failed, records.Cancelled, records.Unfinished} {
		for _, state := range status.StatesOf(outcome) {
			n := b.States[state]
			if state == events.StateRejected {
				n -= b.Unlisted
			}
			if n > 0 {
				p.States = append(p.States, stateCount{state, n})
			}
		}
	}
	return p
}

// slots returns, for each slot of a source, whether it is taken. It returns none if they are too many to draw.
func slots(s status.Source) (taken []bool) {
	const mostDrawn = 32
	if n := max(s.Cap, s.Taken); n <= mostDrawn {
		for i := range n {
			taken = append(taken, i < s.Taken)
		}
	}
	return taken
}
