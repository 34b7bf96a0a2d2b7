package emulator

import (
	"net/http"
	"regexp"
	"time"

	monitoring "google.golang.org/api/monitoring/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// filterTerm matches one equality in the filter of a request for time series.
var filterTerm = regexp.MustCompile(`([\w.]+) ?= ?"([^"]*)"`)

// listTimeSeries is Cloud Monitoring's method, for one metric of one stream. It gives one point, for the present.
func (e *Emulator) listTimeSeries(w http.ResponseWriter, r *http.Request) {
	terms := map[string]string{}
	for _, term := range filterTerm.FindAllStringSubmatch(r.FormValue("filter"), -1) {
		terms[term[1]] = term[2]
	}
	name := "projects/" + r.PathValue("project") +
		"/locations/" + terms["resource.labels.location"] + "/streams/" + terms["resource.labels.stream_id"]
	answer, err := call(e, ListTimeSeries, name, func(view) (*monitoring.ListTimeSeriesResponse, error) {
		answer := &monitoring.ListTimeSeriesResponse{}
		s, _ := e.findStream(name) // A stream that does not exist has no points.
		if s == nil || s.NoMetrics {
			return answer, nil
		}
		if terms["metric.type"] == "datastream.googleapis.com/stream/unsupported_event_count" {
			since, err := time.Parse(time.RFC3339Nano, r.FormValue("interval.startTime"))
			answer.TimeSeries = s.droppedSince(since)
			return answer, err
		}
		value, err := s.metric(terms["metric.type"], r.FormValue("aggregation.perSeriesAligner"), e.now())
		point := &monitoring.Point{
			Interval: &monitoring.TimeInterval{EndTime: e.now().Format(time.RFC3339Nano)}, Value: value,
		}
		answer.TimeSeries = []*monitoring.TimeSeries{{Points: []*monitoring.Point{point}}}
		return answer, err
	})
	if err != nil {
		writeError(w, status.Convert(err))
		return
	}
	writeJSON(w, http.StatusOK, answer)
}

func (s *stream) metric(name, aligner string, now time.Time) (*monitoring.TypedValue, error) {
	switch {
	case name == "datastream.googleapis.com/stream/freshness":
		return &monitoring.TypedValue{DoubleValue: new(s.freshness(now).Seconds())}, nil
	case name == "datastream.googleapis.com/stream/system_latencies" && aligner == "ALIGN_PERCENTILE_99":
		return &monitoring.TypedValue{DoubleValue: new(s.Lag.Seconds())}, nil
	}
	return nil, status.Errorf(codes.InvalidArgument, "the emulator has no metric %q with the aligner %q", name, aligner)
}

func (s *stream) droppedSince(since time.Time) (all []*monitoring.TimeSeries) {
	for table, at := range s.dropped {
		point := &monitoring.Point{
			Interval: &monitoring.TimeInterval{EndTime: at.Format(time.RFC3339Nano)},
			Value:    &monitoring.TypedValue{Int64Value: new(int64(1))},
		}
		if at.After(since) {
			metric := &monitoring.Metric{Labels: map[string]string{"object_name": table}}
			all = append(all, &monitoring.TimeSeries{Metric: metric, Points: []*monitoring.Point{point}})
		}
	}
	return all
}

// freshness is the age of what the stream is reading.
func (s *stream) freshness(now time.Time) time.Duration {
	if s.readUpTo.IsZero() {
		return s.ReadLag
	}
	return now.Sub(s.readUpTo)
}
