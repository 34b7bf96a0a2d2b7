package bqreader

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/backfiller/backfiller/internal/compare"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/gcp"
)

// kinds leaves out the types that are [compare.Other], such as ARRAY, RECORD and GEOGRAPHY.
var kinds = map[destination.Type]compare.Kind{
	destination.String: compare.Text, destination.Bytes: compare.Bytes, destination.JSON: compare.RoundedJSON, destination.Bool: compare.Bool,
	destination.Int64: compare.Number, destination.Numeric: compare.Number, destination.BigNumeric: compare.Number, destination.Float64: compare.Float64,
	destination.Date: compare.Date, destination.DateTime: compare.Timestamp, destination.Timestamp: compare.Timestamp,
	destination.Time: compare.Time, destination.Interval: compare.Time,
}

// inText holds the kinds that a STRING can be searched as.
var inText = map[compare.Kind]destination.Equality{
	compare.Text: destination.SameValue, compare.Padded: destination.SamePadded, compare.UUID: destination.SameUUID,
	compare.Number: destination.SameNumber, compare.Bytes: destination.SameHex,
}

// equality says how BigQuery finds a key whose column is compared as a kind.
func equality(typ destination.Type, as compare.Kind) destination.Equality {
	switch {
	case typ == destination.String:
		return inText[as]
	case as == kinds[typ], typ == destination.Int64 && as == compare.Bool:
		return destination.SameValue
	}
	return destination.Unsearchable
}

// speller turns the API's cells into a row's values. Each row reuses the memory of the last.
type speller struct {
	columns         []destination.Column
	buffers, values [][]byte
}

func newSpeller(columns []destination.Column) *speller {
	s := &speller{columns: columns, buffers: make([][]byte, len(columns)), values: make([][]byte, len(columns))}
	for i := range s.buffers {
		s.buffers[i] = []byte{} // An empty value must not pass for NULL.
	}
	return s
}

func (s *speller) spell(cells []gcp.Cell) ([][]byte, error) {
	if len(cells) != len(s.columns) {
		return nil, fmt.Errorf("BigQuery sent a row of %d values, where %d were asked for", len(cells), len(s.columns))
	}
	for i, cell := range cells {
		if s.values[i] = nil; cell.Null {
			continue
		}
		var ok bool
		if s.buffers[i], ok = appendValue(s.buffers[i][:0], s.columns[i].Type, cell.Text); !ok {
			return nil, fmt.Errorf("BigQuery sent a value of %q that is no %s. If the column has just changed, run the command again", s.columns[i].Name, s.columns[i].Type)
		}
		s.values[i] = s.buffers[i]
	}
	return s.values, nil
}

// appendValue respells the two types that the API does not spell as their kinds do.
func appendValue(dst []byte, typ destination.Type, text string) (_ []byte, ok bool) {
	switch typ {
	case destination.Timestamp:
		micros, err := strconv.ParseInt(text, 10, 64)
		return time.UnixMicro(micros).UTC().AppendFormat(dst, "2006-01-02 15:04:05.999999-07:00"), err == nil
	case destination.Bytes:
		raw, err := base64.StdEncoding.DecodeString(text)
		return hex.AppendEncode(dst, raw), err == nil
	default:
		return append(dst, text...), true
	}
}
