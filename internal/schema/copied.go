package schema

// Common returns the kind that a source's value and its copy are compared as, if there is one.
func Common(source, copied Type) (as Kind, ok bool) {
	both := func(kinds ...Kind) bool { return source.Kind.in(kinds...) && copied.Kind.in(kinds...) }
	switch {
	case source == copied && both(Unknown, NotCopied, ZonedTime, Interval):
		return Text, true // One database prints each value in one way, and loses nothing by it.
	case source.Kind.in(Unknown, NotCopied), copied.Kind.in(Unknown, NotCopied):
		return Unknown, false
	case copied.Dialect == BigQuery && changedByDatastream(source, copied.Kind) != Unknown:
		return changedByDatastream(source, copied.Kind), true
	case source.Kind == copied.Kind, copied.Kind.in(Text, Label, Printed): // Datastream writes many types as STRING.
		return source.Kind, true
	case source.Kind.in(Text, Label, Printed) && (copied.Kind.in(Padded, UUID) || copied.Kind.isJSON()):
		return copied.Kind, true
	case source.Kind.in(Text, Label, Printed):
		return Text, true
	case both(Padded, UUID):
		return UUID, true
	case source.Kind.in(BinaryArray, BitArray):
		return source.Kind, copied.Kind.isJSON()
	case both(JSON, RoundedJSON, BigQueryJSON):
		return max(source.Kind, copied.Kind), true // They are in the order of what they lose.
	case both(Integer, Decimal, Money):
		return Decimal, true
	case source.Kind == Money && copied.Kind == Float64: // It is the only exact type that Datastream rounds.
		return Float64, true
	case both(Integer, Decimal, Bool):
		return Bool, true
	case both(Date, Timestamp, ZonedTimestamp):
		return Timestamp, true
	case both(Time, Interval):
		return Interval, true
	}
	return source.Kind, both(Integer, Decimal, Money, Float32, Float64)
}

// changedByDatastream returns the kind for a type whose values BigQuery holds in a form of its own,
// and Unknown for any other.
func changedByDatastream(source Type, copied Kind) Kind {
	switch {
	case source.Kind.in(Time, ZonedTime) && copied == Time: // BigQuery has no 24:00:00, and no offset.
		return ZonedTime
	case source.Kind == BitString && copied == Binary:
		return BitString
	case source.Dialect == MySQL && source.Name == "bit" && copied == Integer:
		return Bits
	}
	return Unknown
}

// The first and last moments, which Datastream writes for PostgreSQL's infinities.
const (
	firstDate      = "0001-01-01"
	lastDate       = "9999-12-31"
	firstTimestamp = firstDate + " 00:00:00"
	lastTimestamp  = lastDate + " 23:59:59.999"
)

var postgresAliases = map[string]string{
	firstDate: "-infinity", firstTimestamp: "-infinity",
	lastDate: "infinity", lastTimestamp: "infinity",
	"00:00:00": "24:00:00",
}

// Alias returns the other value of a type that Datastream writes as it does this canonical one, if
// there is one. A search for a key must ask for both.
func (t Type) Alias(canonical string) (alias string, ok bool) {
	alias, ok = postgresAliases[canonical]
	return alias, ok && t.Dialect == PostgreSQL && (t.Kind.IsTime() || t.Kind == Time)
}
