package datastream

import "time"

// MetricsPermission is what it takes to read a stream's metrics.
const MetricsPermission = "monitoring.timeSeries.list"

// MaxPointAge is the age beyond which a point of a metric says nothing of the present.
const MaxPointAge = 10 * time.Minute

// Metrics say how far behind a stream is. None of them is for one table.
type Metrics struct {
	// Freshness is how old the changes were that the stream was reading at MeasuredAt. That time is
	// zero if there is no recent point, as may be while the source is idle.
	MeasuredAt time.Time     `json:"measuredAt,omitzero"`
	Freshness  time.Duration `json:"freshness,omitzero"`
	// WriteTime is how long to allow for a change that has been read to be written.
	WriteTime time.Duration `json:"writeTime,omitzero"`
}

// HasRead reports whether the stream had read all that its source committed before a moment.
func (m Metrics) HasRead(moment time.Time) bool {
	return !m.MeasuredAt.IsZero() && !m.MeasuredAt.Add(-m.Freshness).Before(moment)
}
