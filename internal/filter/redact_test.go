package filter_test

import (
	"testing"

	"github.com/backfiller/backfiller/internal/filter"
)

func TestRedactKeepsTheCauseAndNoValue(t *testing.T) {
	const where = `email = 'pat@example.com' OR name IN ('O''Neil', 'Łukasz', 'Li') OR id IN (7, ` +
		`1234567) OR at > '2026-03-01 10:00:00'`
	for text, want := range map[string]string{
		"could not write block 77: disk full":        "could not write block 77: disk full",
		`column "email" does not exist`:              `column "email" does not exist`,
		`invalid input syntax: "pat@example.com"`:    `invalid input syntax: "[value]"`,
		"Key (email)=(PAT@EXAMPLE.COM) is locked":    "Key (email)=([value]) is locked",
		"LINE 3: ...mple.com' OR name IN ('O''Ne...": "LINE 3: ...[value]' OR name IN ('[value]...",
		"near 'O'Neil', 'ŁUKASZ', 'Li') at Line 2":   "near '[value]', '[value]', '[value]') at Line 2",
		"id IN (7, 1234567) gave ORA-01757":          "id IN ([value], [value]) gave ORA-01757",
		"2026-03-01T10:00:00Z is out of range":       "[value] is out of range",
	} {
		if got := filter.Redact(text, where); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
