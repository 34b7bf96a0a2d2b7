package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/backfiller/backfiller/events"
)

// lenient leaves repeated names and invalid UTF-8 to the checks on keys: elsewhere they do no harm.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// jsonReader streams JSON tokens. It is several times as fast as encoding/json, and knows its line.
type jsonReader struct {
	*jsontext.Decoder
	source   io.Reader
	limit    int64 // on the bytes of one value
	read     int64
	newlines int
	text     bytes.Buffer
}

func streamJSON(source io.Reader) *jsonReader {
	r := &jsonReader{source: source, limit: maxLineBytes}
	r.Decoder = jsontext.NewDecoder(r, lenient...)
	return r
}

// Read feeds the decoder, and bounds what it buffers.
func (r *jsonReader) Read(p []byte) (int, error) {
	if r.read-r.InputOffset() > r.limit {
		return 0, tooLongError(r.limit)
	}
	n, err := r.source.Read(p[:min(len(p), bufferBytes)])
	r.read += int64(n)
	r.newlines += bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// restart turns to a piece of JSON in memory.
func (r *jsonReader) restart(text string) {
	if r.Decoder == nil {
		r.Decoder = new(jsontext.Decoder)
	}
	r.text.Reset()
	r.text.WriteString(text)
	r.Reset(&r.text, lenient...)
}

// line is that of the last token read.
func (r *jsonReader) line() int {
	return 1 + r.newlines - bytes.Count(r.UnreadBuffer(), []byte("\n"))
}

// values calls each for every value of the input. It says where an error happened.
func (r *jsonReader) values(each func() error) error {
	for r.PeekKind() != 0 {
		if err := each(); err != nil {
			return r.locate(err)
		}
	}
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return r.locate(err)
	}
	return nil
}

func (r *jsonReader) locate(err error) error {
	line := r.line()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		unread := r.UnreadBuffer()
		line += bytes.Count(unread[:max(0, min(syntax.ByteOffset-r.InputOffset(), int64(len(unread))))], []byte("\n"))
	}
	return atLine(line, explainJSON(err))
}

func explainJSON(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	tooLong, isTooLong := errors.AsType[tooLongError](err)
	switch {
	case isTooLong:
		return tooLong
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON ends early: the file may be cut short, so export it again")
	case isSyntax:
		return fmt.Errorf("this is not valid JSON (%s): correct it, or export the file again",
			strconv.Quote(syntax.Err.Error()))
	}
	return err
}

// enter reads the opening of an object or an array, or fails with otherwise.
func (r *jsonReader) enter(kind jsontext.Kind, otherwise error) error {
	token, err := r.ReadToken()
	if err == nil && token.Kind() != kind {
		return otherwise
	}
	return err
}

// items calls each, which must read one value, up to the end of the array that was entered.
func (r *jsonReader) items(each func() error) error {
	for kind := r.PeekKind(); kind != ']' && kind != '}' && kind != 0; kind = r.PeekKind() {
		if err := each(); err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

// members is items for an object. The name is valid until the next read.
func (r *jsonReader) members(each func(name []byte) error) error {
	return r.items(func() error {
		quoted, err := r.ReadValue()
		if err != nil {
			return err
		}
		if bytes.IndexByte(quoted, '\\') < 0 {
			return each(quoted[1 : len(quoted)-1])
		}
		name, _ := jsontext.AppendUnquote(nil, quoted) // it fails only on bad UTF-8, which it marks for checkEncoding
		return each(name)
	})
}

// field is a JSON value. A number is held as text, so that the column as a whole decides its type.
type field struct {
	events.Value
	nested bool // an object or an array, which was skipped
	number bool
}

func (r *jsonReader) field() (field, error) {
	if kind := r.PeekKind(); kind == '{' || kind == '[' {
		return field{nested: true}, r.SkipValue()
	}
	token, err := r.ReadToken()
	switch kind := token.Kind(); {
	case err != nil || kind == 'n':
		return field{}, err
	case kind == 't' || kind == 'f':
		return field{Value: events.Bool(token.Bool())}, nil
	default:
		return field{Value: events.Text(token.String()), number: kind == '0'}, nil
	}
}

// stringTracker follows JSON that the decoder cannot yet read, to tell which bytes are in a string.
type stringTracker struct{ inString, escaped bool }

func (t *stringTracker) pass(b byte) {
	switch {
	case t.escaped:
		t.escaped = false
	case b == '"':
		t.inString = !t.inString
	case t.inString:
		t.escaped = b == '\\'
	}
}
