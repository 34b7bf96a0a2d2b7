package memory_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/backfiller/backfiller/internal/memory"
)

// claim is a call of Acquire that may still be waiting.
type claim struct {
	release func()
	err     error
	done    chan struct{}
}

// start returns once the claim is granted or waits.
func start(ctx context.Context, b *memory.Budget, bytes int64) *claim {
	c := &claim{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.release, c.err = b.Acquire(ctx, bytes)
	}()
	synctest.Wait()
	return c
}

func (c *claim) granted() bool {
	synctest.Wait()
	select {
	case <-c.done:
		return c.err == nil
	default:
		return false
	}
}

func TestLargeClaimsAreGrantedInOrderOfArrival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := memory.NewBudget()
		first := start(t.Context(), b, memory.LargePool/2)
		oversized := start(t.Context(), b, 10*memory.LargePool)
		last := start(t.Context(), b, memory.MediumPool+1)
		if !first.granted() || oversized.granted() || last.granted() {
			t.Fatal("only the first claim should be granted, though the last would fit")
		}
		first.release()
		first.release() // A second call gives nothing back.
		if !oversized.granted() || last.granted() {
			t.Fatal("the oversized claim should have the pool to itself")
		}
		oversized.release()
		if !last.granted() {
			t.Fatal("the last claim still waits")
		}
	})
}

func TestAClaimWaitsOnlyForThoseOfItsOwnClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := memory.NewBudget()
		// Each class in turn is filled and given a queue, the largest first.
		for _, bytes := range []int64{memory.LargePool, memory.MediumPool, memory.SmallPool} {
			if !start(t.Context(), b, bytes).granted() {
				t.Errorf("a claim of %d bytes waits behind larger ones", bytes)
			}
			if start(t.Context(), b, bytes/2).granted() {
				t.Errorf("the pool of %d bytes is overdrawn", bytes)
			}
		}
		if !start(t.Context(), b, 0).granted() {
			t.Error("a claim of nothing waits")
		}
	})
}

func TestACancelledClaimLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := memory.NewBudget()
		ctx, cancel := context.WithCancel(t.Context())
		start(t.Context(), b, memory.LargePool/2)
		cancelled := start(ctx, b, memory.LargePool)
		next := start(t.Context(), b, memory.LargePool/2)
		cancel()
		<-cancelled.done
		if !errors.Is(cancelled.err, context.Canceled) || !next.granted() {
			t.Errorf("the cancelled claim got %v, and the next is granted: %v", cancelled.err, next.granted())
		}
	})
}
