package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escape spells out whatever a terminal would act on or hide: controls, line ends and direction
// marks. It asks keep about each one, giving it the text from there on.
func escape(text string, encode func(rune) string, keep func(rest string) bool) string {
	var b strings.Builder
	b.Grow(len(text))
	for i, r := range text { // An invalid byte comes as U+FFFD.
		if unicode.IsGraphic(r) || keep(text[i:]) {
			b.WriteRune(r)
		} else {
			b.WriteString(encode(r))
		}
	}
	return b.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func jsonEscape(r rune) (text string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}

// safe makes any text fit to stand within one line of a terminal.
func safe(text string) string { return escape(text, goEscape, func(string) bool { return false }) }

// safeLines keeps line ends, and indents the later lines so that none can pass for a line of ours.
func safeLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = safe(line)
	}
	return strings.Join(lines, "\n  ")
}
