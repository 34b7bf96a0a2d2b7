package importer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferBytes = 64 << 10

// binaryFormats are files that people hand over in place of text.
var binaryFormats = []struct {
	magic *regexp.Regexp // matches the first bytes, in hex
	err   error
}{
	{regexp.MustCompile(`^504b0304`),
		errors.New("this is an .xlsx workbook or a zip archive: save the sheet as CSV UTF-8, or unpack it")},
	{regexp.MustCompile(`^d0cf11e0`), errors.New("this is an .xls workbook: save the sheet as CSV UTF-8")},
	{regexp.MustCompile(`^(1f8b|28b52ffd|fd377a58|425a683.3141)`),
		errors.New("the file is compressed: unpack it first, as with gunzip")},
	{regexp.MustCompile(`^(5041523115|4f626a01)`),
		errors.New("this is a Parquet or Avro file: export it as CSV or JSON Lines")},
	{regexp.MustCompile(`^(fffe0000|0000feff)`), errors.New("the file is in UTF-32: save it as UTF-8")},
	{regexp.MustCompile(`^(([0-7].00){2}|(00[0-7].){2})`),
		errors.New("the file seems to be in UTF-16 without a byte-order mark: save it as UTF-8")},
}

// jsonStart tells JSON from a key such as {7C9E-...} and from a header such as [id].
var jsonStart = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*([-{\["\]0-9])|[{\[]\s*$)`)

// input is a file as UTF-8. Invalid bytes pass, because they do no harm outside the keys.
type input struct {
	*bufio.Reader
	head string // how the file begins
}

func open(r io.Reader) (input, error) {
	raw, err := peek(r)
	if err != nil {
		return input{}, err
	}
	magic := fmt.Sprintf("%.8x", raw.head)
	for _, format := range binaryFormats {
		if format.magic.MatchString(magic) {
			return input{}, format.err
		}
	}
	return peek(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)))
}

func peek(r io.Reader) (input, error) {
	buffered := bufio.NewReaderSize(r, bufferBytes)
	head, err := buffered.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return input{}, fmt.Errorf("reading the file: %w", err)
	}
	return input{buffered, string(head)}, nil
}

func (in input) isEmpty() bool { return len(in.head) < bufferBytes && trim(in.head) == "" }

func (in input) isJSON() bool { return jsonStart.MatchString(in.head) }

// tooLongError is the number of bytes that a line or a value has exceeded.
type tooLongError int64

func (limit tooLongError) Error() string {
	return fmt.Sprintf("a line or a value is over %d MiB: check for an unclosed quote, or leave out the large columns",
		int64(limit)>>20)
}

const errLongLine = tooLongError(maxLineBytes)

// line is one line of text. Its end is kept, because inside quotes that is data.
type line struct {
	number    int
	text, end string
}

// lineReader cuts text at LF, CRLF and CR, and can look ahead.
type lineReader struct {
	scanner *bufio.Scanner
	count   int
	ahead   []line
}

func newLineReader(r io.Reader) *lineReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, bufferBytes), maxLineBytes)
	scanner.Split(splitLine)
	return &lineReader{scanner: scanner}
}

func splitLine(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexByte(data, '\n')
	first := data
	if end >= 0 {
		first = data[:end+1]
	}
	// A CR that comes last may be half of a CRLF.
	if cr := bytes.IndexByte(first, '\r'); cr >= 0 && cr+1 < len(first) && first[cr+1] != '\n' {
		return cr + 1, data[:cr+1], nil
	}
	if end >= 0 || atEOF && len(data) > 0 {
		return len(first), first, nil
	}
	return 0, nil, nil
}

// next returns false at the end, and after a failure, which err tells.
func (r *lineReader) next() (line, bool) {
	if len(r.ahead) == 0 {
		return r.scan()
	}
	l := r.ahead[0]
	r.ahead = r.ahead[1:]
	return l, true
}

// peek returns up to n of the coming lines.
func (r *lineReader) peek(n int) []line {
	for len(r.ahead) < n {
		l, ok := r.scan()
		if !ok {
			break
		}
		r.ahead = append(r.ahead, l)
	}
	return r.ahead
}

func (r *lineReader) scan() (line, bool) {
	// After a failure the scanner hands out what it holds, which may be half a line.
	if !r.scanner.Scan() || r.scanner.Err() != nil {
		return line{}, false
	}
	r.count++
	whole := r.scanner.Text()
	text := strings.TrimRight(whole, "\r\n")
	return line{r.count, text, whole[len(text):]}, true
}

func (r *lineReader) err() error {
	err := r.scanner.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = errLongLine
	}
	return atLine(r.count+1, err)
}
