package message

import (
	"cmp"
	"errors"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/filter"
)

func rowRange(into **events.Range) reader {
	return func(path string, v value) *refusal {
		r := new(events.Range)
		present, refused := readObject(path, v, []field{
			{name: "column", read: word(&r.Column, maxWordBytes)},
			{name: "from", read: scalar(&r.From)},
			{name: "to", read: scalar(&r.To)},
			{name: "step", read: scalar(&r.Step)},
			{name: "last", read: word(&r.Last, maxWordBytes)},
			{name: "align", read: word(&r.Align, maxWordBytes)},
			{name: "timeZone", read: word(&r.TimeZone, maxWordBytes)},
		})
		switch {
		case refused != nil:
			return refused
		case len(present) == 0:
			return emptyFilter(path)
		}
		*into = r
		return nil
	}
}

func keys(into **events.Keys) reader {
	return func(path string, v value) *refusal {
		// The values are read last, because the columns say how long each entry is.
		var columns, values value
		if _, r := readObject(path, v,
			[]field{{name: "columns", read: list(&columns)}, {name: "values", read: list(&values)}}); r != nil {
			return r
		}
		k := new(events.Keys)
		r := cmp.Or(checkKeyCount(values), readColumns(k, columns))
		if r == nil {
			r = readKeys(k, values)
		}
		if r == nil {
			*into = k
		}
		return r
	}
}

func list(into *value) reader {
	return func(path string, v value) *refusal {
		if !v.startsWith('[') {
			return invalid("%s must be a list", path)
		}
		*into = v
		return nil
	}
}

func checkKeyCount(values value) *refusal {
	count := 0
	for range values.items() {
		count++
		if count > events.MaxKeys {
			return overLimit("keys.values has more than %d keys: send them as several requests in one batch", events.MaxKeys)
		}
	}
	if count == 0 {
		return emptyFilter("keys.values")
	}
	return nil
}

func readColumns(k *events.Keys, columns value) *refusal {
	if columns == nil {
		return invalid("keys.columns is missing: name the key's columns")
	}
	return words(&k.Columns, filter.MaxKeyColumns, maxWordBytes)("keys.columns", columns)
}

func readKeys(k *events.Keys, values value) *refusal {
	for entry := range values.items() {
		key := make([]events.Value, len(k.Columns))
		if r := readKey(key, entry); r != nil {
			return invalid("keys.values[%d]: %s", len(k.Values), r.Message)
		}
		k.Values = append(k.Values, key)
	}
	return nil
}

func readKey(key []events.Value, entry value) *refusal {
	if len(key) == 1 && !entry.startsWith('[') {
		return scalar(&key[0])("a value", entry)
	}
	count := 0
	for item := range entry.items() {
		count++
		if count > len(key) {
			break
		}
		if r := scalar(&key[count-1])("a value", item); r != nil {
			return r
		}
	}
	if count != len(key) || !entry.startsWith('[') {
		return invalid("a key must be a list with one value for each of keys.columns, which has %d", len(key))
	}
	return nil
}

// rows returns a backfill's filter. It is zero for a full reload.
func rows(m events.Message, d Delivery, opts Options) (filter.Spec, *refusal) {
	filtered := m.Where != "" || m.Keys != nil || m.Range != nil
	switch {
	case m.Full && filtered:
		return filter.Spec{}, invalid("full stands alone: leave it out, or leave out where, keys and range")
	case m.Full:
		return filter.Spec{}, nil
	case !filtered:
		return filter.Spec{},
			refuse(events.ReasonFilterRequired, "where, keys or range is needed, to say which rows to read again")
	}
	return filter.Spec{Where: m.Where, Keys: m.Keys, Range: m.Range, RangeColumns: m.RangeColumns, Now: d.PublishedAt,
		MaxBytes: opts.MaxFilterBytes}, nil
}

func badFilter(err error) *refusal {
	reason := events.ReasonInvalidFilter
	if e, ok := errors.AsType[*filter.Error](err); ok {
		reason = e.Reason
	}
	return refuse(reason, "%v", err)
}
