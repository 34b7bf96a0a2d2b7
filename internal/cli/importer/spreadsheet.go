package importer

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/backfiller/backfiller/events"
)

const (
	month = `(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]{0,6})\.?`
	// spreadsheetDigits is how many digits of a number a spreadsheet keeps.
	spreadsheetDigits = 15
)

var (
	reformattedDate = regexp.MustCompile(`^(\d\d?/\d\d?/\d\d(\d\d)?|\d\d?[.-]\d\d?[.-]\d{4}|\d{4}[/.]\d\d?[/.]\d\d?|` +
		`\d\d?[ -]` + month + `([ -]\d\d(\d\d)?)?|` + month + `( \d\d?,? \d{4}|-\d\d))(,? \d\d?:\d\d.*)?$`)
	placeholder = regexp.MustCompile(
		`^(None|NaN|nan|NaT|<NA>|[Nn]/[Aa]|[(<\[](?i:null)[)>\]]|#N/A|#NAME\?|#[A-Z/0]+!|##+)$`)
	dateColumn = regexp.MustCompile(`(?i)(^|_)(date|day|dt)($|_)|_(at|on)$`)
)

// cellCheck reads one column's cells, and watches for what spreadsheets and exports do to keys.
type cellCheck struct {
	*column
	null, rounded   observation
	exact           bool // a long integer kept its last digits, so the column was not rounded
	serial, trimmed observation
}

func (c *cellCheck) value(line int, from cell) (events.Value, error) {
	if from.untrimmed != "" {
		c.trimmed.see(line, from.untrimmed)
	}
	switch text := from.text; {
	case isInteger(text):
		c.watchInteger(line, strings.TrimPrefix(text, "-"))
	case !from.quoted && text == "":
		return events.Value{},
			fmt.Errorf(
				`column %s is empty: fill it in, write NULL or "" for those values, or choose other columns with --key-columns`,
				quote(c.name))
	case !from.quoted && (text == `\N` || strings.EqualFold(text, "null")):
		c.null.see(line, text)
		return events.Value{}, nil
	case c.keyType != Auto:
	case placeholder.MatchString(text):
		return events.Value{}, c.refuse(text, "stands for a missing value: write the key, or NULL; "+c.unlessText())
	case reformattedDate.MatchString(text):
		return events.Value{},
			c.refuse(text, "looks like a date that a spreadsheet reformatted: write dates as 2026-12-24; "+c.unlessText())
	}
	return events.Text(from.text), nil
}

func (c *cellCheck) watchInteger(line int, digits string) {
	switch {
	case len(digits) == 5: // the days from 1900 to any date of our time
		c.serial.see(line, digits)
	case len(digits) <= spreadsheetDigits:
	case strings.Trim(digits[spreadsheetDigits:], "0") == "":
		c.rounded.see(line, digits)
	default:
		c.exact = true
	}
}

func (c *cellCheck) conclude(warn func(line int, text string)) {
	c.note(warn, c.null, "is read as NULL: put it in quotes if it is text")
	if !c.exact {
		c.note(warn, c.rounded, "has only zeros after its 15th digit: if a spreadsheet rounded it, "+
			"the wrong row is repaired, so export it again, as text")
	}
	if c.keyType == Auto && dateColumn.MatchString(unquoteName(c.name)) {
		c.note(warn, c.serial, "may be a spreadsheet's serial number for a date: write dates as 2026-12-24")
	}
	c.note(warn, c.trimmed, "is read without the spaces around it: if they belong to the key, give --keep-spaces")
}
