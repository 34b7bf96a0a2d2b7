package gcp

import (
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/backfiller/backfiller/internal/datastream"
)

// maxMessageBytes bounds an error's text, which is stored and published.
const maxMessageBytes = 1000

// refusals are the codes that say that a call had no effect. Any other is datastream.Unavailable.
var refusals = map[codes.Code]datastream.ErrorKind{
	codes.ResourceExhausted:  datastream.Throttled,
	codes.Unauthenticated:    datastream.Throttled,
	codes.PermissionDenied:   datastream.Denied,
	codes.NotFound:           datastream.NotFound,
	codes.InvalidArgument:    datastream.Invalid,
	codes.OutOfRange:         datastream.Invalid,
	codes.FailedPrecondition: datastream.Refused,
	codes.AlreadyExists:      datastream.Refused,
	codes.Aborted:            datastream.Refused,
	codes.Unimplemented:      datastream.Refused,
}

// asCallError is classify for an error that may be nil.
func asCallError(err error) error {
	if err == nil {
		return nil
	}
	return classify(err)
}

func classify(err error) *datastream.CallError {
	s, ok := status.FromError(err)
	if !ok {
		s = status.FromContextError(err)
	}
	kind, refused := refusals[s.Code()]
	if !refused {
		kind = datastream.Unavailable
	}
	return newCallError(kind, code.Code(s.Proto().GetCode()), "%s", s.Message())
}

func newCallError(kind datastream.ErrorKind, c code.Code, format string, args ...any) *datastream.CallError {
	return &datastream.CallError{
		Kind: kind, Code: c.String(), Message: clip(fmt.Sprintf(format, args...), maxMessageBytes),
	}
}

// clip returns valid UTF-8 of at most limit bytes. It is a copy, so a long text is not kept alive.
func clip(text string, limit int) string {
	const cut = "…"
	if len(text) > limit {
		text = text[:limit-len(cut)] + cut
	}
	return strings.ToValidUTF8(text, "")
}
