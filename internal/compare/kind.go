package compare

// Kind is a group of column types whose values are spelt alike, and compared alike.
type Kind uint8

// The kinds, with the spellings that a reader may use.
const (
	// Other is a type of which it is unknown how Datastream writes it. Its values are compared as
	// text, and only with those of the very same type.
	Other Kind = iota
	// Text is compared byte for byte.
	Text
	// Padded is text without the spaces at its end, as in char(n).
	Padded
	// UUID is in either letter case.
	UUID
	// Number is an integer or a decimal, with or without an exponent.
	Number
	// Float32 and Float64 are numbers with enough digits to tell neighbours apart, NaN, or an infinity.
	Float32
	Float64
	// Bool is true, t or 1, or else false, f or 0.
	Bool
	// Date is YYYY-MM-DD.
	Date
	// Timestamp is a date, a space or a T, and hh:mm:ss with any fraction. Without an offset it counts as UTC.
	Timestamp
	// Time is a time of day or a span of hours: [-]h:mm:ss with any fraction, or BigQuery's INTERVAL.
	Time
	// Bytes are hexadecimal digits in either case, perhaps after \x or 0x.
	Bytes
	// JSON keeps every digit of its numbers.
	JSON
	// RoundedJSON keeps 64-bit integers, and rounds other numbers to a Float64.
	RoundedJSON
)
