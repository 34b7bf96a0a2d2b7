package filter

import (
	"strings"
	"unicode"
)

// telltale is how many characters a text must share with a value to be taken for a quotation of it. Databases cut long
// quotations short at either end, and write times in their own way, so a whole value is too much to ask for.
const telltale = 6

// Redact replaces each word of a text that quotes a value of the filters, which this package has printed.
func Redact(text string, filters ...string) string {
	stretches := stretchesOf(filters)
	runes, lower := []rune(text), []rune(strings.Map(unicode.ToLower, text))
	inWord := func(i int) bool { return i >= 0 && i < len(runes) && isAlphanumeric(runes[i]) }
	hidden := make([]bool, len(runes))
	for from := range runes {
		for to := from + 1; to <= min(from+telltale, len(runes)); to++ {
			cutsWord := inWord(from-1) && inWord(from) || inWord(to-1) && inWord(to)
			if stretches[string(lower[from:to])] && (to-from == telltale || !cutsWord) {
				hideWords(hidden, from, to, inWord)
			}
		}
	}
	var b strings.Builder
	for i, r := range runes {
		begins := i == 0 || !hidden[i-1]
		if begins && r == '\'' {
			hidden[i] = false
		}
		if !hidden[i] {
			b.WriteRune(r)
		} else if begins {
			b.WriteString("[value]")
		}
	}
	return b.String()
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// hideWords hides a stretch, and the rest of any word that it cuts.
func hideWords(hidden []bool, from, to int, inWord func(int) bool) {
	for inWord(from) && inWord(from-1) && !hidden[from-1] {
		from--
	}
	for inWord(to-1) && inWord(to) && !hidden[to] {
		to++
	}
	for i := from; i < to; i++ {
		hidden[i] = true
	}
}

// stretchesOf returns, in lower case, each short value of the filters, and each telltale stretch of a longer one.
func stretchesOf(filters []string) map[string]bool {
	stretches := map[string]bool{}
	for _, text := range filters {
		l := lexer{src: text, printed: true}
		for l.next(); l.tok.kind != tokenEnd; l.next() {
			if l.tok.text == "" || l.tok.kind != tokenText && l.tok.kind != tokenNumber {
				continue
			}
			for _, value := range []string{l.tok.text, "'" + strings.ReplaceAll(l.tok.text, "'", "''")} {
				runes := []rune(strings.Map(unicode.ToLower, strings.TrimSpace(value)))
				n := min(telltale, len(runes))
				for i := range len(runes) - n + 1 {
					stretches[string(runes[i:i+n])] = true
				}
			}
		}
	}
	return stretches
}
