package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/backfiller/backfiller/internal/schema"
)

// verdict returns the fate of a trial's filter.
func (t *trial) verdict() Answer {
	switch {
	case t.refused():
		return Refused
	case t.completed():
		return Accepted
	default:
		return FailsJob
	}
}

// tried returns the finding that a trial makes by itself.
func tried(q Question, what string, t *trial) Finding {
	f := Finding{Question: q, Answer: t.verdict(), Detail: fmt.Sprintf("With %s, %s.", what, t.outcome())}
	if t.refused() {
		f.Code = t.callErr.Code
	}
	return f
}

func (p *Probe) partialBackfill(ctx context.Context) error {
	t, err := p.run(ctx, tail{})
	if err != nil {
		return err
	}
	f := tried(PartialBackfill, "the plainest filter", t)
	switch f.Answer {
	case Refused: // No documented code tells the two causes apart.
		f.Advice = "Either the stream lacks partial backfill, or this is no text column of the table. Check the column; " +
			"if it is right, ask Google to enable the feature."
	case FailsJob:
		f.Answer, f.Advice = NotSeen, "Check that this is a text column of the table, and that the source is healthy."
	}
	p.add(f)
	if !t.completed() {
		return errors.New("the plainest filter did not work, so no other was tried")
	}
	return nil
}

func (p *Probe) quotes(ctx context.Context) error {
	t, err := p.try(ctx, usual(`AND # != 'a''b'`))
	if err != nil {
		return err
	}
	f := tried(DoubledQuote, `'a''b'`, t)
	if !t.completed() {
		f.Advice = "The worker writes a quote this way, so a request with one in a value will fail. " +
			"Select such rows by another column."
		control, err := p.try(ctx, usual(`AND # != 'ab'`))
		if err != nil {
			return err
		}
		if !control.completed() {
			f = Finding{
				Question: DoubledQuote, Answer: NotSeen, Detail: "Text without a quote did not work either.",
				Advice: "Probe a text column.",
			}
		}
	}
	p.add(f)
	return nil
}

func (p *Probe) backslash(ctx context.Context) error {
	t, err := p.try(ctx, unusual(`AND # != 'a\'b\'c'`))
	if err != nil {
		return err
	}
	f := Finding{Question: Backslash, Answer: Escapes, Detail: `'a\'b\'c' was read as one string.`}
	if db := p.target.Stream.Database; db != schema.MySQL && db != schema.Spanner {
		f.Advice = "The worker takes a backslash for text on this kind of source. Send no value that holds one: " +
			"it could select other rows."
	}
	if !t.completed() {
		t, err = p.try(ctx, unusual(`AND # != 'a\b'`))
		if err != nil {
			return err
		}
		f = Finding{Question: Backslash, Answer: IsText, Detail: `'a\b' worked, and 'a\'b\'c' did not.`}
		if !t.completed() {
			f = Finding{Question: Backslash, Answer: NotSeen, Detail: "No string with a backslash worked."}
		}
	}
	p.add(f)
	return nil
}

// size searches the powers of two that the setting allows, beginning with its default.
func (p *Probe) size(ctx context.Context) error {
	sizes := []int{256, 512, 1 << 10, 2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10}
	var tooLong *trial
	for i := slices.Index(sizes, 32<<10); len(sizes) > 0; i = len(sizes) / 2 {
		t, err := p.try(ctx, tail{size: sizes[i]})
		if err != nil {
			return err
		}
		if t.completed() {
			p.maxBytes, sizes = sizes[i], sizes[i+1:]
		} else {
			tooLong, sizes = t, sizes[:i]
		}
	}
	p.add(sizeFinding(p.maxBytes, tooLong))
	return nil
}

func sizeFinding(worked int, tooLong *trial) Finding {
	if tooLong == nil {
		return Finding{
			Question: FilterSize, Answer: bytesAtLeast(worked), Detail: "That is the most that the worker can be set to send.",
		}
	}
	f := tried(FilterSize, fmt.Sprint(len(tooLong.filter), " bytes"), tooLong)
	f.Answer = bytesAtLeast(worked)
	if worked == 0 {
		f.Answer, f.Advice = NotSeen, "No filter with an IN list worked, so requests with keys may fail."
	}
	return f
}

type form struct {
	question Question
	what     string
	tail     tail
}

// otherForms tries those that the worker never sends, but that a person with gcloud might.
func (p *Probe) otherForms(ctx context.Context) error {
	return p.tryEach(ctx,
		form{Alias, "t. before the column", unusual("AND t.# IS NULL")},
		form{AngleBrackets, "<>", unusual("AND # <> '1'")},
		form{PrefixNot, "NOT before a condition", unusual("AND NOT (# IS NULL)")},
		form{LowerCase, "keywords in lower case", unusual("and # is null")},
	)
}

// mistakes tries what Datastream should refuse. Both are valid SQL, in case it passes them on to the source.
func (p *Probe) mistakes(ctx context.Context) error {
	return p.tryEach(ctx,
		form{UnknownColumn, "a column that does not exist", isNull(noSuchColumn, false)},
		form{BadFilter, "LIKE, which is documented as unsupported", unusual("AND # LIKE '1'")},
	)
}

func (p *Probe) tryEach(ctx context.Context, all ...form) error {
	for _, s := range all {
		t, err := p.try(ctx, s.tail)
		if err != nil {
			return err
		}
		p.add(tried(s.question, s.what, t))
	}
	return nil
}

// busy starts a second job on the heels of a first.
func (p *Probe) busy(ctx context.Context) error {
	baseline, err := p.free(ctx)
	if err != nil {
		return err
	}
	first, err := p.start(ctx, baseline, tail{})
	if err != nil {
		return err
	}
	if first.refused() {
		return fmt.Errorf("starting a job: %w", first.callErr)
	}
	if !running(first.answer) {
		return p.await(ctx, first)
	}
	second, err := p.start(ctx, baseline, tail{})
	if err != nil {
		return err
	}
	if !second.refused() {
		p.add(Finding{
			Question: BusyTable, Answer: NotSeen,
			Detail: "The second start was not refused. The first job may have ended before it.",
		})
		return p.await(ctx, second)
	}
	if err := p.await(ctx, first); err != nil {
		return err
	}
	if second.objected() {
		p.add(tried(BusyTable, "a job running", second))
	}
	return nil
}
