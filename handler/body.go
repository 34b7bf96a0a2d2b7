package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxBodyBytes fits Pub/Sub's 10 MB in base64, even twice over as a structured event can have it.
	maxBodyBytes = 20 << 20
	// smallBodyBytes is the size up to which a body never waits, so that a flood of large
	// deliveries holds up no tick, pause or ordinary request.
	smallBodyBytes = 64 << 10
	// roomBytes is what the larger bodies share. It is small because a message takes up to 25 times
	// the size of its body: a key's value of 2 bytes decodes into 24, and may be decoded twice.
	roomBytes = 3 << 20
)

var errTooLarge = strayError{http.StatusRequestEntityTooLarge, "the body is larger than any that Pub/Sub sends"}

// bodies reads request bodies, and lets the large ones hold only roomBytes between them.
// A body that exceeds the room, or whose length is not announced, takes all of it.
type bodies struct{ room *semaphore.Weighted }

func newBodies() bodies { return bodies{semaphore.NewWeighted(roomBytes)} }

// read waits for room, and returns the body with the function that gives the room back, which
// may be called more than once.
func (b bodies) read(
	ctx context.Context, w http.ResponseWriter, r *http.Request,
) (body []byte, release func(), err error) {
	if r.ContentLength > maxBodyBytes {
		return nil, nil, errTooLarge
	}
	// A stalled sender must not keep its room. Not every ResponseWriter has deadlines.
	deadline, _ := ctx.Deadline()
	_ = http.NewResponseController(w).SetReadDeadline(deadline)

	source := http.MaxBytesReader(w, r.Body, maxBodyBytes)
	var buffer bytes.Buffer
	if _, err := buffer.ReadFrom(io.LimitReader(source, smallBodyBytes+1)); err != nil {
		return nil, nil, readError(err)
	}
	release = func() {}
	if buffer.Len() > smallBodyBytes {
		release, err = b.readRest(ctx, &buffer, source, r.ContentLength)
		if err != nil {
			return nil, nil, err
		}
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	return buffer.Bytes(), release, nil
}

func (b bodies) readRest(
	ctx context.Context, buffer *bytes.Buffer, source io.Reader, length int64,
) (release func(), err error) {
	size := length
	if size < 0 || size > roomBytes {
		size = roomBytes
	}
	if err := b.room.Acquire(ctx, size); err != nil {
		return nil, fmt.Errorf("waiting for other large deliveries to finish: %w", err)
	}
	buffer.Grow(int(max(length, 0)))
	if _, err := buffer.ReadFrom(source); err != nil {
		b.room.Release(size)
		return nil, readError(err)
	}
	return sync.OnceFunc(func() { b.room.Release(size) }), nil
}

func readError(err error) error {
	if errors.As(err, new(*http.MaxBytesError)) {
		return errTooLarge
	}
	return fmt.Errorf("reading the body: %w", err)
}
