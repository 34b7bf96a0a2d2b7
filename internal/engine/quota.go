package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/datastream"
	"github.com/backfiller/backfiller/internal/store/records"
)

// maxShares is how many allowances are kept before the lapsed ones are dropped. Each stream has one.
const maxShares = 256

var errOverQuota = &datastream.CallError{
	Kind: datastream.Throttled, Code: "RESOURCE_EXHAUSTED", Message: "BACKFILLER_API_QUOTA is spent for now",
}

// allowances holds the Datastream calls that this instance has been granted from the shared quota.
type allowances struct {
	mu     sync.Mutex
	shares map[backfill.Share]*allowance
}

type allowance struct {
	grants []*heldGrant
	// usedUp holds the numbers of the grants to report as having no call left.
	usedUp []int
	// size is that of the next grant to ask for. It doubles while grants are used up, and falls back
	// to what was used when one lapses. So a busy instance seldom writes the quota's record, and an
	// idle one holds few calls.
	size int
	// awaited counts the calls that tasks are waiting for.
	awaited int
	// refusedUntil is how long to believe that the share has nothing left.
	refusedUntil time.Time
}

type heldGrant struct {
	backfill.Grant
	left int
}

// with calls use on a share's allowance, under the lock.
func (all *allowances) with(share backfill.Share, now time.Time, use func(*allowance)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	a := all.shares[share]
	if a == nil {
		if len(all.shares) >= maxShares {
			maps.DeleteFunc(all.shares, func(_ backfill.Share, a *allowance) bool {
				a.dropLapsed(now)
				return len(a.grants) == 0 && a.awaited == 0
			})
		}
		a = new(allowance)
		if all.shares == nil {
			all.shares = map[backfill.Share]*allowance{}
		}
		all.shares[share] = a
	}
	a.dropLapsed(now)
	use(a)
}

func (all *allowances) refused(share backfill.Share, now time.Time) (refused bool) {
	all.with(share, now, func(a *allowance) { refused = now.Before(a.refusedUntil) })
	return refused
}

func (a *allowance) dropLapsed(now time.Time) {
	a.grants = slices.DeleteFunc(a.grants, func(g *heldGrant) bool {
		if now.After(g.Until) {
			a.size = g.Calls - g.left
		}
		return now.After(g.Until)
	})
}

// take returns the grant that it took the calls from, or nil if none has enough left.
func (a *allowance) take(calls int) *heldGrant {
	for _, g := range a.grants {
		if g.left >= calls {
			g.left -= calls
			return g
		}
	}
	for _, g := range a.grants {
		a.usedUp, a.size = append(a.usedUp, g.Number), 2*g.Calls
	}
	a.grants, a.usedUp = nil, a.usedUp[max(0, len(a.usedUp)-laneWidth):]
	return nil
}

// pay takes calls from a share of the quota, or returns errOverQuota. The function gives them back
// if they are not made after all.
func (e *Engine) pay(ctx context.Context, share backfill.Share, calls int) (refund func(), err error) {
	if calls == 0 {
		return func() {}, nil
	}
	with := func(use func(*allowance)) { e.allowances.with(share, e.now(), use) }
	with(func(a *allowance) { a.awaited += calls })
	defer with(func(a *allowance) { a.awaited -= calls })

	var from *heldGrant
	err = e.retry(ctx, func() error {
		draw, refused := backfill.DrawQuota{Share: share, Needed: calls}, false
		with(func(a *allowance) { // Another task may have drawn enough since the last try.
			from, refused = a.take(calls), e.now().Before(a.refusedUntil)
			draw.Wanted, draw.UsedUp = max(a.size, a.awaited), slices.Clone(a.usedUp)
		})
		if from != nil || refused {
			return nil
		}
		grant, err := e.draw(ctx, draw)
		with(func(a *allowance) {
			if grant.Calls > 0 {
				from = &heldGrant{grant, grant.Calls - calls}
				a.grants = append(a.grants, from)
				a.usedUp = slices.DeleteFunc(a.usedUp, func(n int) bool { return slices.Contains(draw.UsedUp, n) })
			} else if err == nil {
				a.refusedUntil = e.now().Add(e.refusalLife(share))
			}
		})
		return err
	})
	e.logFailure(ctx, "drawing on the API quota", err)
	switch {
	case from != nil:
		return func() { with(func(*allowance) { from.left += calls }) }, nil
	case share.Purpose == backfill.ForUrgent:
		return func() {}, nil
	default:
		return nil, errOverQuota
	}
}

// refusalLife is longer for look-ups. Each stream has a share of them on each instance, and all
// those would otherwise keep reading the quota's record.
func (e *Engine) refusalLife(share backfill.Share) time.Duration {
	if share.Purpose == backfill.ForLookingUp {
		return slowPolls * e.Settings.Poll
	}
	return e.Settings.Poll
}

func (e *Engine) draw(ctx context.Context, task backfill.DrawQuota) (backfill.Grant, error) {
	tx := records.Begin(ctx, e.timedStore(), new(records.Cache), e.Log)
	result, err := backfill.Decide(backfill.Rules{Settings: e.Settings, Now: e.now()}, tx, task)
	err = errors.Join(err, tx.Commit())
	if err != nil {
		return backfill.Grant{}, err
	}
	return result.Grant, nil
}

// meter returns the function that pays for each further call of a look-up.
func (e *Engine) meter(share backfill.Share) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := e.pay(ctx, share, 1)
		return err
	}
}
