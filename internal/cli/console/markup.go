package console

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Markup is printed as it is. Its line ends and colours are our own, and the rest has been escaped.
type Markup string

// argument escapes what a verb makes of a value.
type argument struct{ value any }

func (a argument) Format(f fmt.State, verb rune) {
	text := fmt.Sprintf(fmt.FormatString(f, verb), a.value)
	if _, escaped := a.value.(Markup); !escaped {
		text = Safe(text)
	}
	_, _ = io.WriteString(f, text)
}

// escape encodes whatever a terminal would act on or hide: controls, line ends and direction marks.
func escape(text string, encode func(rune) string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text { // An invalid byte comes as U+FFFD.
		if unicode.IsGraphic(r) {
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

// Safe makes any text fit to stand within one line of a terminal.
func Safe(text string) string { return escape(text, goEscape) }

// Lines keeps a text's line ends, and indents the later lines so that none can pass for a line of ours.
func Lines(text string) Markup {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		lines[i] = Safe(line)
	}
	return Markup(strings.Join(lines, "\n  "))
}

// Style is a terminal's code for a weight or a colour.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint gives one line a style, if the console has colours.
func (c *Console) Paint(s Style, text string) Markup { return c.paint(s, Markup(Safe(text))) }

// PaintLines is Paint for a message that may have several [Lines].
func (c *Console) PaintLines(s Style, text string) Markup { return c.paint(s, Lines(text)) }

func (c *Console) paint(s Style, text Markup) Markup {
	if !c.Colour {
		return text
	}
	return "\x1b[" + Markup(s) + "m" + text + "\x1b[0m"
}
