package schema

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// appendJSON writes a document without spaces, with each name once and in the order of its bytes,
// and with one form for each string and number.
func appendJSON(dst, text []byte, kind Kind) []byte {
	d := jsonDocument{jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)), kind}
	canonical, err := d.appendValue(dst)
	_, after := d.ReadToken()
	if err != nil || !errors.Is(after, io.EOF) {
		return append(dst, text...)
	}
	return canonical
}

// jsonDocument recurses no deeper than its decoder allows.
type jsonDocument struct {
	*jsontext.Decoder
	kind Kind
}

func (d jsonDocument) appendValue(dst []byte) ([]byte, error) {
	token, err := d.ReadToken()
	if err != nil {
		return dst, err
	}
	switch token.Kind() {
	case '{':
		return d.appendObject(dst)
	case '[':
		return d.appendArray(dst)
	case '"':
		return jsontext.AppendQuote(dst, d.element(token.String()))
	case '0':
		if d.kind == JSON {
			return appendNumber(dst, []byte(token.String())), nil
		}
		return appendRounded(dst, []byte(token.String())), nil
	}
	return append(dst, token.String()...), nil
}

// element puts a string of an array of bytes or bits into base64, unless it is in that already.
func (d jsonDocument) element(text string) string {
	raw := []byte(text)
	if digits, marked := bytes.CutPrefix(raw, []byte(`\x`)); marked && d.kind == BinaryArray {
		if decoded, err := hex.AppendDecode(nil, digits); err == nil {
			return base64.StdEncoding.EncodeToString(decoded)
		}
	}
	if d.kind == BitArray && isBits(raw) {
		return base64.StdEncoding.EncodeToString(raw)
	}
	return text
}

func (d jsonDocument) appendArray(dst []byte) (_ []byte, err error) {
	dst = append(dst, '[')
	for n := 0; d.PeekKind() != ']'; n++ {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst, err = d.appendValue(dst)
		if err != nil {
			return dst, err
		}
	}
	_, err = d.ReadToken()
	return append(dst, ']'), err
}

func (d jsonDocument) appendObject(dst []byte) ([]byte, error) {
	members := map[string][]byte{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return dst, err
		}
		name := token.String()
		value, err := d.appendValue(nil)
		if err != nil {
			return dst, err
		}
		if members[name] == nil || d.kind != BigQueryJSON {
			members[name] = value
		}
	}
	dst = append(dst, '{')
	for n, name := range slices.Sorted(maps.Keys(members)) {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst, _ = jsontext.AppendQuote(dst, name) // The decoder has checked that it is UTF-8.
		dst = append(dst, ':')
		dst = append(dst, members[name]...)
	}
	_, err := d.ReadToken()
	return append(dst, '}'), err
}
