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
	"github.com/backfiller/backfiller/internal/schema"
)

// inText holds the kinds that a STRING can be searched as.
var inText = map[schema.Kind]destination.Equality{
	schema.Text: destination.SameValue, schema.Label: destination.SameValue, schema.Printed: destination.SameValue,
	schema.Padded: destination.SamePadded, schema.UUID: destination.SameUUID, schema.Binary: destination.SameHex,
	schema.Integer: destination.SameNumber, schema.Decimal: destination.SameNumber,
}

// equality says how BigQuery finds a key whose column is compared as a kind.
func equality(f compare.Field) destination.Equality {
	switch own := f.Type.Kind; {
	case own == schema.Text:
		return inText[f.As]
	case f.As == schema.Bits: // The largest are negative here.
	case f.As.Like(own), own == schema.Integer && f.As == schema.Bool:
		return destination.SameValue
	}
	return destination.Unsearchable
}

// decoder turns the API's cells into a row's values. Each row reuses the memory of the last.
type decoder struct {
	columns         []destination.Column
	buffers, values [][]byte
}

func newDecoder(columns []destination.Column) *decoder {
	d := &decoder{columns: columns, buffers: make([][]byte, len(columns)), values: make([][]byte, len(columns))}
	for i := range d.buffers {
		d.buffers[i] = []byte{} // An empty value must not pass for NULL.
	}
	return d
}

func (d *decoder) decode(cells []gcp.Cell) ([][]byte, error) {
	if len(cells) != len(d.columns) {
		return nil, fmt.Errorf("BigQuery sent a row of %d values, where %d were asked for", len(cells), len(d.columns))
	}
	for i, cell := range cells {
		d.values[i] = nil
		if cell.Null {
			continue
		}
		var ok bool
		d.buffers[i], ok = appendValue(d.buffers[i][:0], d.columns[i].Type, cell.Text)
		if !ok {
			return nil, fmt.Errorf("BigQuery sent a value of %q that is no %s. If the column has just changed, compare again",
				d.columns[i].Name, d.columns[i].Type)
		}
		d.values[i] = d.buffers[i]
	}
	return d.values, nil
}

// appendValue converts the two types that the API does not write as their kinds do.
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
