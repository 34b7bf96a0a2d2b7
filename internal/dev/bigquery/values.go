package bigquery

import (
	"database/sql/driver"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/backfiller/backfiller/internal/dev/emulator"
)

var (
	clampedTimes = map[string]string{"-infinity": "0001-01-01 00:00:00", "infinity": "9999-12-31 23:59:59.999000"}
	// unsupported matches the types whose values Datastream leaves out. An array's is its element's and "[]".
	unsupported = regexp.MustCompile(`^(BOX|CIRCLE|LINE|LSEG|PATH|(MULTI)?(POINT|LINESTRING|POLYGON)|GEOM\w+|HSTORE|` +
		`\w+RANGE)(\[])?$|^(DATE|TIMESTAMP|TIMESTAMPTZ|ENUM)\[]$`)
)

// written returns what Datastream writes for a source's value to a column of a type, as [sqliteValue] has it.
func written(d emulator.Database, c emulator.Column, typ, text string) driver.Value {
	source := strings.ToUpper(c.Type)
	if c.Element != "" {
		source = c.Element + "[]"
	}
	switch {
	case clampedTimes[text] != "" && (typ == "DATE" || typ == "TIMESTAMP"):
		text = clampedTimes[text]
	case source == "NUMERIC" && text == "NaN", unsupported.MatchString(source):
		return nil
	case source == "BIT" && d == emulator.MySQL:
		bits, err := strconv.ParseUint(text, 10, 64)
		return unlessFailed(int64(bits), err)
	case source == "BYTEA[]", source == "BIT[]", source == "VARBIT[]":
		text = arrayElement.ReplaceAllStringFunc(text, inBase64)
	case source == "INET" && !strings.Contains(text, "/"):
		text += map[bool]string{false: "/32", true: "/128"}[strings.Contains(text, ":")]
	case source == "INTERVAL" && d == emulator.PostgreSQL:
		return postgresInterval(text)
	case source == "TIMESTAMP" && d == emulator.MySQL && sqliteValue(typ, text) == int64(0):
		return nil // A zero date. MySQL's real timestamps begin a second later.
	case isMySQLBinary(d, c):
		text = hexOf(text)
	}
	return sqliteValue(typ, text)
}

// arrayElement matches a string in the JSON of an array of bytes or bits.
var arrayElement = regexp.MustCompile(`"[^"]*"`)

func inBase64(element string) string {
	text, _ := strconv.Unquote(element) // What is malformed becomes empty, and so differs.
	raw, _ := hex.DecodeString(hexOf(text))
	return strconv.Quote(base64.StdEncoding.EncodeToString(raw))
}

// sqliteValue returns a value in a form that SQLite compares as BigQuery would, or nil if the text
// is not of the type. A timestamp is its microseconds, a decimal its shortest text, and bytes their hex.
func sqliteValue(typ, text string) driver.Value {
	switch typ {
	case "INTEGER", "INT64":
		return unlessFailed(strconv.ParseInt(text, 10, 64))
	case "FLOAT", "FLOAT64":
		return unlessFailed(strconv.ParseFloat(text, 64))
	case "BOOLEAN", "BOOL":
		return unlessFailed(strconv.ParseBool(text))
	case "NUMERIC", "BIGNUMERIC":
		number, ok := new(big.Rat).SetString(text)
		if !ok {
			return nil
		}
		digits, _ := number.FloatPrec()
		return number.FloatString(digits)
	case "DATE":
		t, err := parseTime(text)
		return unlessFailed(t.Format(time.DateOnly), err)
	case "DATETIME", "TIMESTAMP":
		t, err := parseTime(text)
		return unlessFailed(t.UnixMicro(), err)
	case "TIME":
		if rest, ok := strings.CutPrefix(text, "24:"); ok {
			text = "00:" + rest
		}
		t, err := parseTime("2000-01-01 " + text)
		return unlessFailed(withMicroseconds(t.UTC(), time.TimeOnly), err)
	case "INTERVAL":
		return interval(text)
	case "BYTES":
		return strings.ToLower(hexOf(text))
	case "JSON":
		return unlessFailed(roundedJSON(text))
	}
	return text
}

func unlessFailed[T any](value T, err error) driver.Value {
	if err != nil {
		return nil
	}
	return value
}

func parseTime(text string) (t time.Time, err error) {
	for _, layout := range []string{time.DateTime, time.DateTime + "Z07:00", time.DateTime + "Z07",
		time.DateTime + "Z07:00:00", time.DateOnly} {
		t, err = time.Parse(layout, strings.Replace(text, "T", " ", 1))
		if err == nil {
			break
		}
	}
	return t, err
}

// withMicroseconds adds six digits of a second to a layout, unless they are all zero.
func withMicroseconds(t time.Time, layout string) string {
	return strings.TrimSuffix(t.Format(layout+".000000"), ".000000")
}

var hoursForm = regexp.MustCompile(`^(-?)0?(\d+):0?(\d+):0?(\d+)(\.\d*[1-9])?[.0]*$`)

// interval formats a MySQL TIME as BigQuery does an INTERVAL.
func interval(text string) driver.Value {
	if !hoursForm.MatchString(text) {
		return nil
	}
	return hoursForm.ReplaceAllString(text, "0-0 0 $1$2:$3:$4$5")
}

var hoursOfInterval = regexp.MustCompile(`^(\S+) 0 (-?)(\d+)(:.*)$`)

// justified turns every 24 hours of an interval into a day.
func justified(text string) driver.Value {
	parts := hoursOfInterval.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	days, _ := strconv.Atoi(parts[2] + parts[3])
	rest := fmt.Sprint(parts[2], max(days, -days)%24, parts[4])
	if rest == "-0:0:0" {
		rest = rest[1:]
	}
	return fmt.Sprint(parts[1], " ", days/24, " ", rest)
}

var intervalParts = regexp.MustCompile(
	`^(?:(\S+) years? ?)?(?:(\S+) mons? ?)?(?:(\S+) days? ?)?(?:([-+]?)(\d+):(\d+):([\d.]+))?$`)

// postgresInterval formats an interval as BigQuery does. Its days become hours.
func postgresInterval(text string) driver.Value {
	parts := intervalParts.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // A part that is left out is 0.
		return n
	}
	span, err := time.ParseDuration(fmt.Sprintf("%s0%sh0%sm0%ss", parts[4], parts[5], parts[6], parts[7]))
	span += time.Duration(number(3)) * 24 * time.Hour
	months := 12*number(1) + number(2)
	sign := map[bool]string{true: "-"}
	yearsAndMonths := fmt.Sprintf("%s%d-%d", sign[months < 0], max(months, -months)/12, max(months, -months)%12)
	hours := fmt.Sprintf("%s%d:%d:", sign[span < 0], span.Abs()/time.Hour, span.Abs()/time.Minute%60)
	seconds := strconv.FormatFloat(float64(span.Abs()%time.Minute)/1e9, 'f', -1, 64)
	return unlessFailed(yearsAndMonths+" 0 "+hours+seconds, err)
}

// hexOf takes text that is not marked as hexadecimal for the bytes themselves.
func hexOf(text string) string {
	if strings.HasPrefix(text, `\x`) || strings.HasPrefix(text, "0x") {
		return text[2:]
	}
	return hex.EncodeToString([]byte(text))
}

// roundedJSON rewrites a document without spaces and with its names in order. It keeps the first of a
// repeated name, and every digit only of numbers that are 64-bit integers.
func roundedJSON(text string) (string, error) {
	if !json.Valid([]byte(text)) {
		return "", errors.New("not JSON")
	}
	var rewritten strings.Builder
	in, out := json.NewDecoder(strings.NewReader(text)), json.NewEncoder(&rewritten)
	in.UseNumber()
	out.SetEscapeHTML(false)
	err := out.Encode(nextValue(in))
	return strings.TrimSpace(rewritten.String()), err
}

// nextValue reads from a document that is known to be valid.
func nextValue(in *json.Decoder) any {
	token, _ := in.Token()
	switch token {
	case json.Delim('['):
		array := []any{}
		for in.More() {
			array = append(array, nextValue(in))
		}
		_, _ = in.Token()
		return array
	case json.Delim('{'):
		object := map[string]any{}
		for in.More() {
			name := fmt.Sprint(nextValue(in))
			value := nextValue(in)
			if _, repeated := object[name]; !repeated {
				object[name] = value
			}
		}
		_, _ = in.Token()
		return object
	}
	if number, ok := token.(json.Number); ok {
		if n, ok := new(big.Int).SetString(number.String(), 10); !ok || !n.IsInt64() && !n.IsUint64() {
			f, _ := number.Float64() // An infinity then fails to be encoded.
			return f
		}
	}
	return token
}
