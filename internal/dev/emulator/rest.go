package emulator

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxBodyBytes is the same as gRPC's limit on a message.
const maxBodyBytes = 4 << 20

// restHandler maps Datastream's REST routes onto the methods that gRPC serves.
func restHandler(s *service) http.Handler {
	const (
		location = "/v1/projects/{project}/locations/{location}"
		objects  = location + "/streams/{stream}/objects"
	)
	start := route(s.StartBackfillJob, "object", ":startBackfillJob")
	stop := route(s.StopBackfillJob, "object", ":stopBackfillJob")
	mux := http.NewServeMux()
	mux.Handle("GET "+location+"/connectionProfiles/{profile}", route(s.GetConnectionProfile, "name", ""))
	mux.Handle("POST "+location+"/connectionProfiles:discover",
		route(s.DiscoverConnectionProfile, "parent", "/connectionProfiles:discover"))
	mux.Handle("GET "+location+"/streams", route(s.ListStreams, "parent", "/streams"))
	mux.Handle("GET "+location+"/streams/{stream}", route(s.GetStream, "name", ""))
	mux.Handle("GET "+objects, route(s.ListStreamObjects, "parent", "/objects"))
	mux.Handle("GET "+objects+"/{object}", route(s.GetStreamObject, "name", ""))
	mux.Handle("POST "+objects+":lookup", route(s.LookupStreamObject, "parent", "/objects:lookup"))
	// A pattern cannot match the verb after a wildcard.
	mux.HandleFunc("POST "+objects+"/{object}", func(w http.ResponseWriter, r *http.Request) {
		switch _, verb, _ := strings.Cut(r.PathValue("object"), ":"); verb {
		case "startBackfillJob":
			start(w, r)
		case "stopBackfillJob":
			stop(w, r)
		default:
			unserved(w, r)
		}
	})
	mux.HandleFunc("GET /v3/projects/{project}/timeSeries", s.e.listTimeSeries)
	mux.HandleFunc("/", unserved)
	// Without this, any web page open on the same machine could start a job.
	return http.NewCrossOriginProtection().Handler(mux)
}

func unserved(w http.ResponseWriter, r *http.Request) {
	writeError(w, status.Newf(codes.Unimplemented, "the emulator does not serve %s %q", r.Method, r.URL.Path))
}

// route serves one method. The path, less the suffix, goes into the request's named field.
func route[Request, Response proto.Message](
	method func(context.Context, Request) (Response, error), field protoreflect.Name, suffix string,
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var none Request
		message := none.ProtoReflect().New()
		req, _ := message.Interface().(Request)
		if err := decode(w, r, req); err != nil {
			writeError(w, status.Newf(codes.InvalidArgument, "reading the request: %v", err))
			return
		}
		resource := strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/v1/"), suffix)
		message.Set(message.Descriptor().Fields().ByName(field), protoreflect.ValueOfString(resource))
		answer, err := method(r.Context(), req)
		var body []byte
		if err == nil {
			body, err = protojson.Marshal(answer)
		}
		if err != nil {
			writeError(w, status.Convert(err))
			return
		}
		writeJSON(w, http.StatusOK, json.RawMessage(body))
	}
}

// decode reads a request's fields: from the body of a POST, and from the query of a GET.
func decode(w http.ResponseWriter, r *http.Request, req proto.Message) error {
	if r.Method == http.MethodPost {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil || len(body) == 0 {
			return err
		}
		return protojson.Unmarshal(body, req)
	}
	fields := map[string]string{}
	for name, values := range r.URL.Query() {
		fields[name] = values[0]
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	// Clients add parameters of their own, such as alt=json.
	return protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(body, req)
}

// httpStatus is Google's mapping of status codes. The rest are 500.
var httpStatus = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.OutOfRange:         http.StatusBadRequest,
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.AlreadyExists:      http.StatusConflict,
	codes.Aborted:            http.StatusConflict,
	codes.ResourceExhausted:  http.StatusTooManyRequests,
	codes.Unimplemented:      http.StatusNotImplemented,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
}

func writeError(w http.ResponseWriter, s *status.Status) {
	type restError struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
		Status  string `json:"status"`
	}
	number, ok := httpStatus[s.Code()]
	if !ok {
		number = http.StatusInternalServerError
	}
	writeJSON(w, number, map[string]restError{"error": {number, s.Message(), code.Code_name[s.Proto().GetCode()]}})
}

func writeJSON[T any](w http.ResponseWriter, number int, body T) {
	w.Header().Set("Content-Type", "application/json; charset=UTF-8")
	w.WriteHeader(number)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}
