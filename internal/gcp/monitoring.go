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
	freshness, err := m.points(ctx, stream, freshnessMetric)
	if err != nil {
		return metrics, err
	}
	latencies, err := m.points(ctx, stream, latencyMetric)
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

type point struct {
	at    time.Time
	value time.Duration
}

// points returns those of all a metric's series. One page holds far more than a stream has.
func (m *Monitoring) points(ctx context.Context, stream, metric string) (points []point, err error) {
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
		IntervalStartTime(now.Add(-datastream.MaxPointAge).Format(time.RFC3339Nano)).
		IntervalEndTime(now.Format(time.RFC3339Nano))
	if metric == latencyMetric { // It is a distribution.
		call.AggregationAlignmentPeriod("60s").AggregationPerSeriesAligner("ALIGN_PERCENTILE_99")
	}
	answer, err := call.Context(ctx).Do()
	if err != nil {
		return nil, classifyHTTP(err)
	}
	for _, series := range answer.TimeSeries {
		for _, p := range series.Points {
			if read, ok := readPoint(p, series.Unit); ok {
				points = append(points, read)
			}
		}
	}
	return points, nil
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
	return point{at, time.Duration(min(max(seconds, 0), year) * float64(time.Second))}, err == nil
}
