package runner

import (
	"context"
	"time"

	"github.com/googleapis/gax-go/v2"
	"golang.org/x/time/rate"
)

const (
	// For many tables at once, a shared answer is fetched once a second at most, after a burst.
	fetchInterval = time.Second
	fetchBurst    = 20
)

// shared is an answer that all the tables can use, if it is new enough for them. Those that need a
// newer one wait for the same call.
type shared[T any] struct {
	turn slots
	pace *rate.Limiter
	now  func() time.Time

	askedAt time.Time
	value   T
	err     error
}

func newShared[T any](now func() time.Time) shared[T] {
	return shared[T]{turn: make(slots, 1), pace: rate.NewLimiter(rate.Inf, fetchBurst), now: now}
}

// get returns an answer that was asked for at or after since. After an error, that is the last good one.
func (s *shared[T]) get(
	ctx context.Context, since time.Time, fetch func(context.Context) (T, error),
) (value T, err error) {
	if err := s.turn.take(ctx); err != nil {
		return value, err
	}
	defer s.turn.free()
	isNew := !s.askedAt.IsZero() && !s.askedAt.Before(since)
	if isNew && (s.err == nil || s.now().Sub(s.askedAt) < fetchInterval) {
		return s.value, s.err
	}
	now := s.now()
	if err := gax.Sleep(ctx, s.pace.ReserveN(now, 1).DelayFrom(now)); err != nil {
		return s.value, err
	}
	s.askedAt = s.now()
	value, s.err = fetch(ctx)
	if s.err == nil {
		s.value = value
	}
	return s.value, s.err
}
