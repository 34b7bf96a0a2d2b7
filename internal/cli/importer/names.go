package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/backfiller/backfiller/internal/filter"
)

// trim drops the spaces around a cell, non-breaking and zero-width ones included.
func trim(s string) string {
	if s == "" || isVisibleASCII(s[0]) && isVisibleASCII(s[len(s)-1]) {
		return s
	}
	return strings.TrimFunc(s, isSpace)
}

func isVisibleASCII(b byte) bool { return '!' <= b && b <= '~' }

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

// fold makes "Order ID", "orderId" and "order_id" the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// ParseKeyColumns reads the values of --key-columns, each a list of names with commas between them.
// A name in double quotes keeps them, as in SQL.
func ParseKeyColumns(flags ...string) (names []string, err error) {
	for _, flag := range flags {
		if flag == "" {
			continue
		}
		cells, err := splitRow(nil, line{text: flag}, ',', noMoreLines)
		if err != nil {
			return nil,
				fmt.Errorf(
					`--key-columns %s: write names with commas between them, and quotes around a whole name, as in shop,"orderId"`,
					quote(flag))
		}
		for _, c := range cells {
			// """orderId""" is CSV's way to write a name with its quotes, and means the same.
			if c.quoted && filter.ReadName(c.text) == c.text {
				c.text = `"` + strings.ReplaceAll(c.text, `"`, `""`) + `"`
			}
			names = append(names, c.text)
		}
	}
	return names, nil
}

// unquoteName returns a name as a file's header has it.
func unquoteName(name string) string { return filter.ReadName(trim(name)) }

// findName returns the position of the name that is written as wanted, or else of the one that folds to it.
func findName(names []string, wanted string) (int, error) {
	for _, encode := range []func(string) string{unquoteName, fold} {
		same := func(name string) bool { return name != "" && encode(name) == encode(wanted) }
		i := slices.IndexFunc(names, same)
		if i < 0 {
			continue
		}
		if slices.ContainsFunc(names[i+1:], same) {
			return 0, fmt.Errorf("more than one column is named %s: rename or remove the others", quote(wanted))
		}
		return i, nil
	}
	return 0, fmt.Errorf("there is no column %s, only %s: add it, or choose from those with --key-columns",
		quote(wanted), quoteAll(names))
}

// findNames fills positions with the place of each wanted name.
func findNames(positions []int, names, wanted []string) (err error) {
	for i, name := range wanted {
		positions[i], err = findName(names, name)
		if err != nil {
			return err
		}
		if slices.Contains(positions[:i], positions[i]) {
			return fmt.Errorf("column %s is named twice: check --key-columns", quote(name))
		}
	}
	return nil
}

func checkNames(names []string) error {
	for i, name := range names {
		switch {
		case name == "":
			return errors.New("a column's name is empty")
		case slices.Contains(names[:i], name):
			return fmt.Errorf("column %s is named twice", quote(name))
		}
		if err := checkEncoding(name); err != nil {
			return err
		}
	}
	return nil
}
