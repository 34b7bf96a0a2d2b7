package gcp

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	monitoring "google.golang.org/api/monitoring/v3"
	"google.golang.org/api/option"
	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/backfiller/backfiller/internal/datastream"
)

const (
	freshnessMetric = "datastream.googleapis.com/stream/freshness"
	latencyMetric   = "datastream.googleapis.com/stream/system_latencies"
	droppedMetric   = "datastream.googleapis.com/stream/unsupported_event_count"
	// Google's rule is to allow twice the 99th percentile of the latency, and this, for a write.
	writeMargin = 30 * time.Second
)

// Monitoring reads streams' metrics. It repeats no call, and every error is a *datastream.CallError.
type Monitoring struct {
	connect func() (*monitoring.Service, error)
	now     func() time.Time
	margin  time.Duration

	mu      sync.Mutex
	service *monitoring.Service
}

// NewMonitoring makes a client, which does nothing until it is used. The context must outlive it.
// Given an emulator's host and port, it speaks plain HTTP to that, and looks for no credentials.
func NewMonitoring(ctx context.Context, now func() time.Time, emulatorHost string) *Monitoring {
	m := &Monitoring{now: now, margin: writeMargin}
	options := []option.ClientOption{option.WithScopes(monitoring.MonitoringReadScope)}
	if emulatorHost != "" {
		m.margin = 0 // An emulator's metrics tell all of its lag.
		direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		options = []option.ClientOption{option.WithEndpoint("http://" + emulatorHost + "/"), option.WithHTTPClient(direct)}
	}
	m.connect = func() (*monitoring.Service, error) { return monitoring.NewService(ctx, options...) }
	return m
}

// api keeps no failure, since credentials that cannot be found now may be found later.
func (m *Monitoring) api() (*monitoring.Service, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.service == nil {
		service, err := m.connect()
		if err != nil {
			return nil, newCallError(datastream.Unavailable, code.Code_UNAVAILABLE, "making the Monitoring client: %v", err)
		}
		m.service = service
	}
	return m.service, nil
}

// Metrics reads a stream's recent metrics, given its full name.
func (m *Monitoring) Metrics(ctx context.Context, stream string) (metrics datastream.Metrics, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*readTimeout)
	defer cancel()
	since := m.now().Add(-datastream.MaxPointAge)
	freshness, err := m.points(ctx, stream, freshnessMetric, since)
	if err != nil {
		return metrics, err
	}
	latencies, err := m.points(ctx, stream, latencyMetric, since)
	if err != nil {
		return metrics, err
	}
	for _, p := range freshness {
		if p.at.After(metrics.MeasuredAt) || p.at.Equal(metrics.MeasuredAt) && p.value > metrics.Freshness {
			metrics.MeasuredAt, metrics.Freshness = p.at, p.value
		}
	}
	metrics.WriteTime = m.margin
	for _, p := range latencies {
		metrics.WriteTime = max(metrics.WriteTime, 2*p.value+m.margin)
	}
	return metrics, nil
}

// Dropped returns the last time since another that a stream dropped events of each object, by its name in the metric.
func (m *Monitoring) Dropped(ctx context.Context, stream string, since time.Time) (map[string]time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*readTimeout)
	defer cancel()
	points, err := m.points(ctx, stream, droppedMetric, since)
	last := map[string]time.Time{}
	for _, p := range points {
		if p.value > 0 && p.at.After(last[p.object]) {
			last[p.object] = p.at
		}
	}
	return last, err
}

type point struct {
	object string
	at     time.Time
	value  time.Duration
}

// maxPoints bounds those of one metric.
const maxPoints = 1_000_000

// points returns those of all a metric's series.
func (m *Monitoring) points(ctx context.Context, stream, metric string, since time.Time) (points []point, err error) {
	api, err := m.api()
	if err != nil {
		return nil, err
	}
	name := strings.Split(stream, "/")
	if len(name) != 6 {
		return nil, newCallError(datastream.Invalid, code.Code_INVALID_ARGUMENT, "%q is not a stream's full name", stream)
	}
	now := m.now().UTC()
	call := api.Projects.TimeSeries.List("projects/" + name[1]).
		Filter(fmt.Sprintf("metric.type = %q AND resource.labels.location = %q AND resource.labels.stream_id = %q",
			metric, name[3], name[5])).
		IntervalStartTime(since.UTC().Format(time.RFC3339Nano)).
		IntervalEndTime(now.Format(time.RFC3339Nano))
	if metric == latencyMetric { // It is a distribution.
		call.AggregationAlignmentPeriod("60s").AggregationPerSeriesAligner("ALIGN_PERCENTILE_99")
	}
	err = call.Pages(ctx, func(answer *monitoring.ListTimeSeriesResponse) error {
		for _, series := range answer.TimeSeries {
			points = append(points, readSeries(series)...)
		}
		if len(points) > maxPoints {
			return fmt.Errorf("the metric has over %d points", maxPoints)
		}
		return nil
	})
	if err != nil {
		return nil, classifyHTTP(err)
	}
	return points, nil
}

func readSeries(series *monitoring.TimeSeries) (points []point) {
	for _, p := range series.Points {
		read, ok := readPoint(p, series.Unit)
		if series.Metric != nil {
			read.object = series.Metric.Labels["object_name"]
		}
		if ok {
			points = append(points, read)
		}
	}
	return points
}

// readPoint takes a value for seconds, unless its series says otherwise.
func readPoint(p *monitoring.Point, unit string) (_ point, ok bool) {
	if p == nil || p.Interval == nil || p.Value == nil {
		return point{}, false
	}
	var seconds float64
	switch {
	case p.Value.DoubleValue != nil:
		seconds = *p.Value.DoubleValue
	case p.Value.Int64Value != nil:
		seconds = float64(*p.Value.Int64Value)
	default:
		return point{}, false
	}
	if unit == "ms" {
		seconds /= 1000
	}
	const year = 365 * 24 * 60 * 60 // Nothing longer can overflow.
	at, err := time.Parse(time.RFC3339Nano, p.Interval.EndTime)
	return point{at: at, value: time.Duration(min(max(seconds, 0), year) * float64(time.Second))}, err == nil
}
