package filter

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenName // in quotes, backticks or brackets
	tokenText
	tokenNumber
	tokenSymbol
)

type token struct {
	kind tokenKind
	// text is a word or a number as written, a name as printed, or the content of a string.
	text string
	// key is a symbol, or a word in upper case.
	key string
	at  int
}

// lexer reads one token ahead. After its first error it gives only tokenEnd, so callers
// need not check for errors to terminate.
type lexer struct {
	src string
	// printed is true for text that this package wrote, where a backslash is never an escape.
	printed bool
	pos     int
	tok     token
	err     *Error
}

func (l *lexer) fail(at int, err *Error) {
	if l.err == nil && err != nil {
		before := l.src[:at]
		line := strings.Count(before, "\n") + 1
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
		err.Message = fmt.Sprintf("line %d, column %d: %s", line, column, err.Message)
		l.err, l.pos, l.tok = err, len(l.src), token{at: len(l.src)}
	}
}

func (l *lexer) refuse(at int, message string) { l.fail(at, invalid("%s", message)) }

// next returns the current token and reads the following one.
func (l *lexer) next() token {
	current := l.tok
	l.skipBlanks()
	at := l.pos
	l.tok = l.scan()
	l.tok.at = at
	if l.err != nil {
		l.pos, l.tok = len(l.src), token{at: len(l.src)}
	}
	return current
}

func (l *lexer) skipBlanks() {
	for l.err == nil {
		rest := strings.TrimLeftFunc(l.src[l.pos:], func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		l.pos = len(l.src) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--"):
			l.skipLineComment(rest[2:])
		case strings.HasPrefix(rest, "/*"):
			l.skipBlockComment(rest[2:])
		default:
			return
		}
	}
}

func (l *lexer) skipLineComment(rest string) {
	body, _, _ := strings.Cut(rest, "\n")
	switch {
	case strings.IndexAny(strings.TrimLeft(body, "+-(."), "0123456789") == 0:
		l.refuse(l.pos, "-- right before a number is arithmetic in MySQL and a comment elsewhere; put a space after it")
	case strings.Contains(strings.TrimRight(body, "\r"), "\r"):
		l.refuse(l.pos, "a lone carriage return ends a comment only in some databases; end the line with a line feed")
	default:
		l.pos += len("--") + len(body)
	}
}

func (l *lexer) skipBlockComment(rest string) {
	body, _, closed := strings.Cut(rest, "*/")
	switch {
	case !closed:
		l.refuse(l.pos, "a comment is not closed; end it with */")
	case strings.HasPrefix(body, "!") || strings.HasPrefix(body, "M!"):
		l.refuse(l.pos, "MySQL runs what is inside /*! */ and others skip it; remove the comment")
	case strings.Contains(rest[:len(body)+1], "/*"):
		l.refuse(l.pos, "a nested comment ends at different places in different databases; remove the inner one")
	default:
		l.pos += len("/**/") + len(body)
	}
}

func (l *lexer) scan() token {
	rest := l.src[l.pos:]
	if rest == "" {
		return token{}
	}
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case first == '\'':
		return token{kind: tokenText, text: l.quoted("'")}
	case first == '"':
		return l.name(`"`, quotedName)
	case first == '`':
		return l.backticked()
	case first == '[' && l.tok.key == "ARRAY":
		return token{kind: tokenSymbol, key: l.take(1)}
	case strings.HasPrefix(rest, "[]") && !strings.HasPrefix(rest, "[]]"):
		return token{kind: tokenSymbol, key: l.take(2)}
	case first == '[':
		return l.name("]", plainestName)
	case strings.HasPrefix(rest, "N'") || strings.HasPrefix(rest, "n'"):
		l.pos++
		return token{kind: tokenText, text: l.quoted("'")}
	case isDigit(rest[0]) || first == '.' && len(rest) > 1 && isDigit(rest[1]):
		return token{kind: tokenNumber, text: l.take(numberLength(rest))}
	case startsWord(first):
		word := l.take(len(rest) - len(strings.TrimLeftFunc(rest, isWordRune)))
		// Neither kind is a keyword, though ToUpper would turn some words that are not plain into one.
		if !isPlain(word) || l.besideDot() {
			return token{kind: tokenWord, text: word}
		}
		return token{kind: tokenWord, text: word, key: strings.ToUpper(word)}
	}
	return token{kind: tokenSymbol, key: l.take(symbolLength(rest))}
}

// besideDot reports whether what has just been scanned is one part of a longer name.
func (l *lexer) besideDot() bool {
	rest, dotted := strings.CutPrefix(l.src[l.pos:], ".")
	return l.tok.key == "." || dotted && rest != "" && !isDigit(rest[0])
}

// backticked reads a name in MySQL's and Spanner's quotes. In an echo of a printed filter, it
// returns to the bare form in which this package sends such names.
func (l *lexer) backticked() token {
	return l.name("`", func(name string) (string, *Error) {
		if l.printed && isWord(name) && (l.besideDot() || !isPlain(name)) {
			return name, checkName(name)
		}
		return plainestName(name)
	})
}

func (l *lexer) take(n int) string {
	l.pos += n
	return l.src[l.pos-n : l.pos]
}

func (l *lexer) name(closer string, encode func(string) (string, *Error)) token {
	at := l.pos
	name, err := encode(l.quoted(closer))
	l.fail(at, err)
	return token{kind: tokenName, text: name}
}

// quoted reads from an opening mark to its closer. A doubled closer stands for itself.
func (l *lexer) quoted(closer string) string {
	start := l.pos + 1
	for end := start; ; end += 2 {
		n := strings.Index(l.src[end:], closer)
		if n < 0 {
			l.refuse(l.pos, "a quote is not closed; close it, and double any quote inside")
			return ""
		}
		end += n
		body := l.src[start:end]
		if backslashes := len(body) - len(strings.TrimRight(body, `\`)); backslashes%2 == 1 && !l.printed {
			l.refuse(end-1, "a backslash before a quote is an escape only in some databases; "+
				"double the quote instead, or send the value in keys")
			return ""
		}
		if !strings.HasPrefix(l.src[end+1:], closer) {
			l.pos = end + 1
			return strings.ReplaceAll(body, closer+closer, closer)
		}
	}
}

func startsWord(r rune) bool { return r == '_' || unicode.IsLetter(r) }

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// numberLength takes in adjoining letters too, so that 0x1F and 1OR are refused whole.
func numberLength(s string) int {
	for i := 1; i < len(s); i++ {
		c := s[i]
		exponentSign := (c == '+' || c == '-') && (s[i-1] == 'e' || s[i-1] == 'E')
		if !isDigit(c) && !isLetter(c) && c != '.' && !exponentSign {
			return i
		}
	}
	return len(s)
}

var longSymbols = []string{"<=>", "<=", ">=", "<>", "!=", "==", "||", "&&", "::", "->", "@>", "<@", "!~"}

func symbolLength(s string) int {
	for _, symbol := range longSymbols {
		if strings.HasPrefix(s, symbol) {
			return len(symbol)
		}
	}
	_, n := utf8.DecodeRuneInString(s)
	return n
}
