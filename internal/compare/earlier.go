package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

var errEnoughControls = errors.New("there are enough controls")

// suspectEarlier makes suspects of the rows that an earlier comparison left wrong.
func (c *Comparison) suspectEarlier(ctx context.Context, o *Observation) (err error) {
	w := c.newRecordWriter()
	taken := map[string]bool{}
	write := func(key cells, r record) {
		if !taken[string(key)] {
			err = cmp.Or(err, w.write(key, &r))
		}
		taken[string(key)] = true
	}
	for _, id := range c.options.Earlier.IDs {
		write(id, record{flags: copyUnseen})
	}
	o.Scan.Rows = int64(len(taken))
	if c.state.Rules.Repair && c.state.Subject.Stamped {
		e := c.newEncoder(&c.source)
		unread := c.source.Read(ctx, c.query(&c.source, nil), func(row Row) error {
			if key, hasNull := e.canonicalKey(row); !hasNull {
				write(key, record{status: right, flags: control | copyUnseen | seenInSource})
			}
			if int64(len(taken)) == o.Scan.Rows+maxControls {
				return errEnoughControls
			}
			return nil
		})
		if unread != nil && !errors.Is(unread, errEnoughControls) {
			err = fmt.Errorf("reading the source's first rows: %w", unread)
		}
	}
	o.Tally, err = c.replaceRecords(w, err)
	return err
}
