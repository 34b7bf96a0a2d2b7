package compare

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// appendJSON writes a document without spaces, with sorted names, and with one spelling for each
// string and number.
func appendJSON(dst, text []byte, number func(dst, text []byte) []byte) []byte {
	var respelt bytes.Buffer
	in, out := jsontext.NewDecoder(bytes.NewBuffer(text)), jsontext.NewEncoder(&respelt)
	var err error
	for err == nil {
		err = respellToken(in, out, number)
	}
	document := jsontext.Value(respelt.Bytes())
	if !errors.Is(err, io.EOF) || document.Format(jsontext.ReorderRawObjects(true)) != nil {
		return append(dst, text...)
	}
	return append(dst, document...)
}

func respellToken(in *jsontext.Decoder, out *jsontext.Encoder, number func(dst, text []byte) []byte) error {
	if in.PeekKind() == '0' {
		digits, err := in.ReadValue()
		if err != nil {
			return err
		}
		return out.WriteValue(number(out.AvailableBuffer(), digits))
	}
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	return out.WriteToken(token)
}
