package spanner

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/backfiller/backfiller/internal/compare/dialect"
	"github.com/backfiller/backfiller/internal/destination"
	"github.com/backfiller/backfiller/internal/schema"
)

// textOf returns a value in the form that its column's kind describes.
func textOf(typ *spannerpb.Type, value *structpb.Value) []byte {
	switch v := value.GetKind().(type) {
	case *structpb.Value_BoolValue:
		return strconv.AppendBool(nil, v.BoolValue)
	case *structpb.Value_NumberValue:
		return strconv.AppendFloat(nil, v.NumberValue, 'g', -1, 64)
	case *structpb.Value_ListValue:
		return appendArray(nil, typ.GetArrayElementType(), v.ListValue.GetValues())
	case *structpb.Value_StringValue:
		if typ.GetCode() != spannerpb.TypeCode_BYTES {
			return append([]byte{}, v.StringValue...)
		}
		raw, _ := base64.StdEncoding.DecodeString(v.StringValue) // That is how the API sends them.
		return hex.AppendEncode([]byte{}, raw)
	}
	return nil
}

// appendArray writes JSON. Bytes stay in base64 there.
func appendArray(dst []byte, element *spannerpb.Type, values []*structpb.Value) []byte {
	isBare := element.GetCode() == spannerpb.TypeCode_INT64 || element.GetCode() == spannerpb.TypeCode_JSON
	dst = append(dst, '[')
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		text := textOf(element, value)
		if s, isString := value.GetKind().(*structpb.Value_StringValue); isString && !isBare {
			text, _ = json.Marshal(s.StringValue) // A string always has a form.
		} else if text == nil {
			text = []byte("null")
		}
		dst = append(dst, text...)
	}
	return append(dst, ']')
}

// literalOf returns how a kind's values are written. None of them calls a function, of which a statement may have few.
func literalOf(kind schema.Kind) dialect.Literal {
	typed := func(prefix string) dialect.Literal {
		return func(text string) (string, bool) { return prefix + destination.QuoteText(text), utf8.ValidString(text) }
	}
	switch kind {
	case schema.Integer, schema.Float32, schema.Float64:
		return dialect.NumberLiteral
	case schema.Decimal:
		return typed("NUMERIC ")
	case schema.Date:
		return typed("DATE ")
	case schema.ZonedTimestamp:
		return timestampLiteral
	case schema.Bool:
		return func(text string) (string, bool) {
			value, err := strconv.ParseBool(text)
			return strconv.FormatBool(value), err == nil
		}
	case schema.Binary:
		return bytesLiteral
	}
	return typed("")
}

// timestampLiteral always gives an offset. Without one, Spanner would take the time for Los Angeles'.
func timestampLiteral(text string) (string, bool) {
	t, _, ok := schema.ParseTime(text)
	return "TIMESTAMP " + destination.QuoteText(t.UTC().Format("2006-01-02T15:04:05.999999999Z")), ok
}

func bytesLiteral(text string) (string, bool) {
	digits, ok := schema.HexDigits(text)
	var escaped strings.Builder
	for i := 0; ok && i < len(digits); i += 2 {
		escaped.WriteString(`\x` + digits[i:i+2])
	}
	return `b"` + escaped.String() + `"`, ok
}
