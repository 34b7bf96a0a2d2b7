package schema

import "slices"

// Kind is a group of types whose values are written alike and compared alike.
type Kind uint8

// The kinds that a column can have, with the text that a reader may give for a value.
const (
	// Unknown is compared as text, and only with the very same type.
	Unknown Kind = iota
	// NotCopied is like Unknown, but Datastream documents that it leaves such values out.
	NotCopied
	// Text is compared byte for byte.
	Text
	// Padded is text without the spaces at its end, as in char(n).
	Padded
	// Label is text for which the source has operators of its own: an enum, a set, or a large object.
	Label
	// Printed is copied as the source prints it, though the source reads other forms too: xml, macaddr.
	Printed
	// UUID is in either letter case.
	UUID
	// Integer and Decimal may have an exponent.
	Integer
	Decimal
	// Money is a decimal that Datastream rounds to a float, and that no filter can name.
	Money
	// Float32 and Float64 have enough digits to tell neighbours apart, or are NaN or an infinity.
	Float32
	Float64
	// Bool is true, t or 1, or else false, f or 0.
	Bool
	// Date is YYYY-MM-DD.
	Date
	// Timestamp and ZonedTimestamp are a date, a space or a T, and hh:mm:ss with any fraction.
	// Without an offset they count as UTC.
	Timestamp
	ZonedTimestamp
	// Time is hh:mm:ss with any fraction, up to 24:00:00.
	Time
	// ZonedTime is a time of day, perhaps with an offset. It is compared in UTC.
	ZonedTime
	// Interval is as PostgreSQL or BigQuery prints one, or a span of hours. A day is 24 hours.
	Interval
	// Binary is hexadecimal digits in either case, perhaps after \x or 0x.
	Binary
	// BitString is the digits 0 and 1, or the hexadecimal form of those digits' bytes.
	BitString
	// Network is an IP address, perhaps with the length of its prefix.
	Network
	// JSON keeps every digit of its numbers, and the last of a repeated name. An array is JSON too.
	JSON
	// RoundedJSON keeps 64-bit integers, and rounds other numbers to a Float64.
	RoundedJSON
	// BigQueryJSON is rounded too, and keeps the first of a repeated name.
	BigQueryJSON
	// BinaryArray and BitArray are JSON whose strings may be in base64, as Datastream writes them.
	BinaryArray
	BitArray
	// Bits is an unsigned 64-bit integer, which BigQuery can hold only as a signed one. No column has
	// this kind: it is what MySQL's BIT is compared as.
	Bits
)

// IsText reports whether a filter takes a column's values as strings, whatever they look like.
func (k Kind) IsText() bool { return k.in(Text, Padded, Label, BitString) }

// IsNumber reports whether a column takes arithmetic.
func (k Kind) IsNumber() bool { return k.in(Integer, Decimal, Float32, Float64) }

// IsTime reports whether a column holds dates or timestamps, and so takes a range of time.
func (k Kind) IsTime() bool { return k.in(Date, Timestamp, ZonedTimestamp) }

// IsTyped reports whether a filter checks a column's values. Any other value is sent as it was written.
func (k Kind) IsTyped() bool {
	return k.IsText() || k.IsNumber() || k.IsTime() || k.in(UUID, Bool, Binary)
}

// IsExact reports whether a value can name a row.
func (k Kind) IsExact() bool { return !k.in(Float32, Float64) && !k.isJSON() }

// Like reports whether two kinds take the same literals, and order them alike.
func (k Kind) Like(other Kind) bool {
	both := func(kinds ...Kind) bool { return k.in(kinds...) && other.in(kinds...) }
	return k == other || both(Text, Label) || both(Integer, Decimal, Money, Bits) ||
		both(Timestamp, ZonedTimestamp) || both(Time, Interval)
}

func (k Kind) isJSON() bool { return k.in(JSON, RoundedJSON, BigQueryJSON, BinaryArray, BitArray) }

func (k Kind) in(kinds ...Kind) bool { return slices.Contains(kinds, k) }

var kindNames = map[Kind]string{
	Text: "text", Padded: "text", Label: "text", BitString: "text", UUID: "UUID",
	Integer: "integer", Decimal: "decimal", Float32: "float", Float64: "float", Bool: "boolean", Binary: "binary",
	Date: "date", Timestamp: "timestamp without a zone", ZonedTimestamp: "timestamp with a zone",
}

// FilterName says what a filter takes a column for, in words for a person. It is empty unless the kind IsTyped.
func (k Kind) FilterName() string { return kindNames[k] }
