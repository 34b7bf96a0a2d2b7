package cli

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/cli/selection"
	"github.com/backfiller/backfiller/internal/prose"
)

// duration makes one of pflag's durations read as the settings do, with days, and never negative.
type duration struct{ pflag.Value }

func (d duration) Set(text string) error {
	length, ok := config.ParseDuration(text)
	if !ok || length < 0 {
		return errors.New("give a duration such as 90s, 30m, 2h or 1d")
	}
	return d.Value.Set(length.String())
}

// optionalBool is a flag whose absence differs from false. Its value is then nil.
type optionalBool struct{ value *bool }

func (b *optionalBool) Type() string   { return "bool" }
func (b *optionalBool) String() string { return strconv.FormatBool(b.isTrue()) }
func (b *optionalBool) isTrue() bool   { return b.value != nil && *b.value }

func (b *optionalBool) Set(text string) error {
	value, err := strconv.ParseBool(text)
	b.value = &value
	return err
}

// byteSize is a flag that takes a number of bytes, with a unit.
type byteSize int64

func (b *byteSize) Type() string   { return "size" }
func (b *byteSize) String() string { return prose.Size(int64(*b)) }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	*b = byteSize(n)
	if err != nil || *b <= 0 {
		return errors.New("give a size such as 500GB or 1TiB")
	}
	return nil
}

// instant is a flag that takes a time, written as in a message. Given a clock, it also takes a duration from now.
type instant struct {
	at  *time.Time
	now func() time.Time
}

func (i instant) Type() string   { return "time" }
func (i instant) String() string { return prose.Time(*i.at) }

func (i instant) Set(text string) error {
	if away, ok := config.ParseDuration(text); ok && away > 0 && i.now != nil {
		*i.at = i.now().Add(away).UTC()
		return nil
	}
	at, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	switch {
	case err != nil && i.now != nil:
		return errors.New("give a duration such as 2h or 1d, or a time with its offset, such as 2026-12-24T18:00:00Z")
	case err != nil:
		return errors.New("give a time with its offset, such as 2026-12-24T18:00:00Z or 2026-12-24T19:00:00+01:00")
	}
	*i.at = at.UTC()
	return nil
}

// bound is a flag that takes a number, or else text.
type bound events.Value

func (b *bound) Type() string   { return "string" }
func (b *bound) String() string { return events.Value(*b).String() }

func (b *bound) Set(text string) error {
	*b = bound(events.Text(text))
	var number json.Number
	if json.Unmarshal([]byte(text), &number) == nil && number.String() == text {
		*b = bound(events.Number(number))
	}
	return nil
}

// inputFile is a flag whose name gives its file's format.
type inputFile struct {
	into   *selection.Flags
	format selection.Format
}

func (f inputFile) Type() string   { return "string" }
func (f inputFile) String() string { return "" }

func (f inputFile) Set(path string) error {
	f.into.File, f.into.Format = path, f.format
	return nil
}

// labels gathers KEY=VALUE pairs. It reads what pflag's own map does, but that would let a second
// value for a key replace the first.
type labels map[string]string

func (l *labels) Type() string   { return "pairs" }
func (l *labels) String() string { return "" }

func (l *labels) Set(text string) (err error) {
	errForm := errors.New("write KEY=VALUE, or several with commas between them")
	pairs := []string{strings.Trim(text, `"`)} // The value of a lone pair may hold commas.
	if strings.Count(text, "=") > 1 {
		pairs, err = csv.NewReader(strings.NewReader(text)).Read()
		if err != nil {
			return errForm
		}
	}
	if *l == nil {
		*l = labels{}
	}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return errForm
		}
		if first, repeated := (*l)[key]; repeated && first != value {
			return fmt.Errorf("the label %q is given twice, but it takes one value", key)
		}
		(*l)[key] = value
	}
	return nil
}
