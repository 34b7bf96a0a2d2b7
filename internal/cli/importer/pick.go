package importer

import (
	"fmt"
	"slices"
	"strings"
)

// wantsTable also holds for a custom query's rows, which name no table and so may be the wanted one's.
func (c *collector) wantsTable(name string) bool {
	if c.Table == "" || name == "" {
		return true
	}
	written, wanted := "."+strings.ToLower(name), "."+strings.ToLower(c.Table)
	return strings.HasSuffix(written, wanted) || strings.HasSuffix(wanted, written)
}

// pickTable makes sure that --table never gives one table's keys to another.
func (c *collector) pickTable() error {
	if c.Table == "" || len(c.failedTables) == 0 {
		return nil
	}
	c.tables = slices.DeleteFunc(c.tables, func(set *keySet) bool { return !set.anyFailed })
	if i := slices.Index(c.tables, c.byName[""]); i >= 0 && len(c.tables) > 1 {
		c.tables = slices.Delete(c.tables, i, i+1)
		c.warn(noLine, "left out the failed rows that name no table: give them in a report of their own")
	}
	if set := c.byName[c.Table]; slices.Contains(c.tables, set) { // Others may differ only in case.
		c.tables = []*keySet{set}
	}
	if len(c.tables) != 1 {
		return fmt.Errorf("--table %s must match one table with failed rows, and the report has %s", quote(c.Table),
			quoteAll(c.failedTables))
	}
	return nil
}
