package status

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/app/config"
	"github.com/backfiller/backfiller/internal/schema"
)

// parameters has the setter of each that a list takes.
type parameters map[string]func(value string) error

// parse takes an empty value for none, since that is how a form sends a blank field. It passes over what a mail or
// a chat adds to a link. An error names the parameter, and is fit to show to its sender.
func (p parameters) parse(given url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		set := p[name]
		switch {
		case strings.HasPrefix(name, "utm_"):
			continue
		case set == nil:
			return fmt.Errorf("parameter %.64q: it is unknown; the parameters are %s",
				name, strings.Join(slices.Sorted(maps.Keys(p)), ", "))
		case len(given[name]) > 1 && name != "state" && name != "label":
			return fmt.Errorf("parameter %q: give it once; only state and label may repeat", name)
		}
		for _, value := range given[name] {
			if err := setValue(set, value); err != nil {
				return ParameterError{name, err}
			}
		}
	}
	return nil
}

// ParameterError is a value that a parameter does not take.
type ParameterError struct {
	Name string
	Err  error
}

func (e ParameterError) Error() string { return fmt.Sprintf("parameter %q: %v", e.Name, e.Err) }

func setValue(set func(string) error, value string) error {
	if !utf8.ValidString(value) {
		return errors.New("it is not UTF-8")
	} else if strings.TrimSpace(value) == "" {
		return nil
	}
	return set(value)
}

func exactly(into *string) func(string) error {
	return func(value string) error {
		*into = value
		return nil
	}
}

// trimmed is for names that have no space at their ends, but may gain one when they are pasted.
func trimmed(into *string) func(string) error {
	return func(value string) error { return exactly(into)(strings.TrimSpace(value)) }
}

func oneOf[Word ~string](into *Word, all []Word) func(string) error {
	return func(value string) error {
		at := slices.IndexFunc(all, func(w Word) bool { return strings.EqualFold(string(w), strings.TrimSpace(value)) })
		if at < 0 {
			return fmt.Errorf("%.64q is not one of %v", value, all)
		}
		*into = all[at]
		return nil
	}
}

func size(into *int) func(string) error {
	return func(value string) (err error) {
		*into, err = strconv.Atoi(value)
		if err != nil || *into < 0 {
			return fmt.Errorf("%.64q is not a whole number from 1 to %d", value, MaxListSize)
		}
		return nil
	}
}

func moment(into *time.Time, now time.Time) func(string) error {
	return func(value string) (err error) {
		*into, err = ParseMoment(value, now)
		return err
	}
}

// ParseQuery reads the parameters of GET /requests.
func ParseQuery(given url.Values, now time.Time) (q Query, _ error) {
	var uses string
	err := parameters{
		"state": q.addStates, "since": moment(&q.Since, now), "stream": trimmed(&q.Stream), "table": trimmed(&q.Table),
		"batch": exactly(&q.Batch), "label": q.addLabel, "verification": oneOf(&q.Verification, Verifications()),
		"uses": oneOf(&uses, []string{"all"}), "waiting": q.setWaiting, "pageSize": size(&q.PageSize),
		"pageToken": func(value string) error {
			q.PageToken = value
			_, err := readToken(value)
			return err
		},
	}.parse(given)
	q.AllUses = uses != ""
	return q, err
}

// ParseTableQuery reads the parameters of GET /tables.
func ParseTableQuery(given url.Values, _ time.Time) (q TableQuery, _ error) {
	var overdue string
	err := parameters{
		"stream": trimmed(&q.Stream), "table": trimmed(&q.Search), "standing": oneOf(&q.Standing, events.Standings()),
		"overdue": oneOf(&overdue, []string{"true"}), "pageSize": size(&q.PageSize), "pageToken": exactly(&q.PageToken),
	}.parse(given)
	q.Overdue = overdue != ""
	return q, err
}

// ParseComparisonQuery reads the parameters of GET /comparisons.
func ParseComparisonQuery(given url.Values, now time.Time) (q ComparisonQuery, _ error) {
	err := parameters{
		"stream": trimmed(&q.Stream), "table": trimmed(&q.Table), "since": moment(&q.Since, now),
		"until": moment(&q.Until, now), "pageSize": size(&q.PageSize), "pageToken": exactly(&q.PageToken),
	}.parse(given)
	return q, err
}

// Verifications lists the results that a verification can have.
func Verifications() []events.VerificationResult {
	return []events.VerificationResult{
		events.VerificationConfirmed, events.VerificationPartial, events.VerificationEmpty, events.VerificationUnchecked,
	}
}

func (q *Query) addStates(list string) error {
	for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		var state events.State
		if err := oneOf(&state, States())(name); err != nil {
			return err
		}
		if !slices.Contains(q.States, state) {
			q.States = append(q.States, state)
		}
	}
	return nil
}

func (q *Query) setWaiting(reason string) error {
	return oneOf(&q.Waiting, append(WaitReasons(), AnyReason))(reason)
}

func (q *Query) addLabel(label string) error {
	key, value, ok := strings.Cut(label, "=")
	if !ok || key == "" {
		return fmt.Errorf("%.64q is not of the form key=value", label)
	}
	if other, given := q.Labels[key]; given && other != value {
		return fmt.Errorf("%.64q is given two values, and no request has both", key)
	}
	if q.Labels == nil {
		q.Labels = map[string]string{}
	}
	q.Labels[key] = value
	return nil
}

// ParseMoment reads a past time: as a duration before now, in ISO 8601, or as the page shows one. It is in UTC unless
// it has an offset.
func ParseMoment(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if d, ok := config.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", ""))); ok && d > 0 {
		return now.Add(-d), nil
	}
	// An offset's "+" arrives as a space, unless its sender escaped it.
	for _, iso := range []string{text, strings.Replace(text, " ", "+", 1)} {
		if t, _, ok := schema.ParseTime(iso); ok {
			return t, nil
		}
	}
	if t, ok := parseAsShown(strings.TrimSuffix(text, " UTC"), now.UTC()); ok {
		return t, nil
	}
	return time.Time{}, fmt.Errorf("%.64q is neither a time, such as 2026-03-01 or 2026-03-01 22:00 in UTC, "+
		"nor a duration, such as 90m, 12h or 7d", text)
}

// parseAsShown takes a time without a year for the latest that has passed.
func parseAsShown(text string, now time.Time) (time.Time, bool) {
	for _, clock := range []string{"", " 15:04", " 15:04:05"} {
		if t, err := time.Parse("2 Jan 2006"+clock, text); err == nil {
			return t, true
		}
		for year := now.Year(); year >= now.Year()-1; year-- {
			if t, err := time.Parse("2006 2 Jan"+clock, fmt.Sprint(year, " ", text)); err == nil && !t.After(now) {
				return t, true
			}
		}
	}
	return time.Time{}, false
}
