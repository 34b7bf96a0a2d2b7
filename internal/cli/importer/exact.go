package importer

import (
	"math"
	"math/big"
	"strconv"

	"github.com/backfiller/backfiller/events"
)

// admitExact is admit for a value whose type the file has given.
func (c *column) admitExact(line int, v events.Value) error {
	if v.Kind() != events.KindNumber {
		return checkEncoding(v.String())
	}
	// A tool that holds numbers as floats rounds every large key. One that no float prints clears the column.
	if f, err := strconv.ParseFloat(v.String(), 64); err == nil && math.Abs(f) >= 1<<53 && !c.hasUnrounded {
		written, _ := new(big.Rat).SetString(v.String())
		if written != nil && written.RatString() == strconv.FormatFloat(f, 'f', -1, 64) {
			c.rounded.see(line, v.String())
		} else {
			c.rounded, c.hasUnrounded = observation{}, true
		}
	}
	return nil
}
