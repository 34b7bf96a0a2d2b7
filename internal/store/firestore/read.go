package firestore

import (
	"context"
	"errors"
	"io"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// stream is the answer to a read, which Firestore sends in pieces.
type stream[Answer any] interface{ Recv() (Answer, error) }

// read makes a streaming call and returns all of its answers.
//
// The client retries the opening of a stream, but not a stream that breaks afterwards, as happens
// when the connection has died while the instance was idle. So read starts once more from the
// beginning, and drops what it had: all the answers then come from one moment.
func read[Request, Answer any, Stream stream[Answer]](
	ctx context.Context, open func(context.Context, Request, ...gax.CallOption) (Stream, error), request Request,
) (answers []Answer, err error) {
	for range 2 {
		var opened Stream
		opened, err = open(ctx, request)
		if err != nil {
			return nil, err
		}
		answers, err = drain(opened)
		if !broken(err) {
			break
		}
	}
	return answers, err
}

// broken reports whether the connection or the stream failed, as opposed to Firestore refusing the call.
func broken(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Internal
}

func drain[Answer any](s stream[Answer]) ([]Answer, error) {
	var answers []Answer
	for {
		answer, err := s.Recv()
		if errors.Is(err, io.EOF) {
			return answers, nil
		} else if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
}
