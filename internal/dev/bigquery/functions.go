package bigquery

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dgryski/go-farm"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"modernc.org/sqlite"
)

const numericOrder = "as_numbers"

// functions are those of GoogleSQL that SQLite lacks. Each gives NULL if its first argument is NULL.
var functions = map[string]func(first driver.Value, rest []string) driver.Value{
	"UNIX_MICROS": func(v driver.Value, _ []string) driver.Value { return v },
	"TIMESTAMP":   func(v driver.Value, _ []string) driver.Value { return v },
	"TO_HEX":      func(v driver.Value, _ []string) driver.Value { return v },
	"AS_NUMERIC":  func(v driver.Value, _ []string) driver.Value { return sqliteValue("NUMERIC", fmt.Sprint(v)) },
	"NORMALIZE_AND_CASEFOLD": func(v driver.Value, _ []string) driver.Value {
		return cases.Fold().String(norm.NFKD.String(fmt.Sprint(v)))
	},
	"LPAD": func(v driver.Value, rest []string) driver.Value {
		width, _ := strconv.Atoi(rest[0])
		return strings.Repeat(rest[1], max(0, width-len(fmt.Sprint(v)))) + fmt.Sprint(v)
	},
	"REGEXP_CONTAINS": func(v driver.Value, rest []string) driver.Value {
		return compiled(rest[0]).MatchString(fmt.Sprint(v))
	},
	"REGEXP_REPLACE": func(v driver.Value, rest []string) driver.Value {
		return compiled(rest[0]).ReplaceAllString(fmt.Sprint(v), groups.Replace(rest[1]))
	},
	"FARM_FINGERPRINT": func(v driver.Value, _ []string) driver.Value {
		return int64(farm.Fingerprint64([]byte(textOf(v))))
	},
	"TO_JSON_STRING": func(v driver.Value, _ []string) driver.Value { return v },
	"RPAD": func(v driver.Value, rest []string) driver.Value {
		width, _ := strconv.Atoi(rest[0])
		return textOf(v) + strings.Repeat(rest[1], max(0, width-len(textOf(v))))
	},
	"FROM_HEX_DIGITS": func(v driver.Value, _ []string) driver.Value {
		return unlessFailed(strconv.ParseInt(textOf(v), 16, 64))
	},
	"SAFE_CONVERT_BYTES_TO_STRING": func(v driver.Value, _ []string) driver.Value {
		raw, err := hex.DecodeString(textOf(v))
		return unlessFailed(strings.ToValidUTF8(string(raw), "\uFFFD"), err)
	},
	"WITH_MICROSECONDS": func(v driver.Value, _ []string) driver.Value {
		return time.UnixMicro(v.(int64)).UTC().Format(time.DateTime + ".000000")
	},
	"WITH_EVERY_DIGIT": func(v driver.Value, _ []string) driver.Value {
		f, _ := strconv.ParseFloat(textOf(v), 64)
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(f+0, 'e', 16, 64)), "+")
	},
	"JUSTIFY_HOURS": func(v driver.Value, _ []string) driver.Value { return justified(textOf(v)) },
}

func textOf(v driver.Value) string {
	if text, ok := v.(string); ok {
		return text
	}
	return fmt.Sprint(v)
}

// bitXOR is the aggregate BIT_XOR.
type bitXOR struct{ sum int64 }

func (x *bitXOR) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	word, _ := args[0].(int64)
	x.sum ^= word
	return nil
}

func (x *bitXOR) WindowInverse(c *sqlite.FunctionContext, args []driver.Value) error {
	return x.Step(c, args)
}
func (x *bitXOR) WindowValue(*sqlite.FunctionContext) (driver.Value, error) { return x.sum, nil }
func (*bitXOR) Final(*sqlite.FunctionContext)                               {}

var groups = strings.NewReplacer(`\1`, "${1}", `\2`, "${2}")

// patterns holds the few regular expressions that queries have.
var patterns sync.Map

func compiled(pattern string) *regexp.Regexp {
	known, ok := patterns.Load(pattern)
	if !ok {
		known, _ = patterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return known.(*regexp.Regexp)
}

// The driver's functions are global, and must be there before any connection is opened.
func init() {
	for name, function := range functions {
		sqlite.MustRegisterDeterministicScalarFunction(name, -1,
			func(_ *sqlite.FunctionContext, args []driver.Value) (result driver.Value, err error) {
				// A panic would leave the server locked.
				defer func() {
					if cause := recover(); cause != nil {
						err = fmt.Errorf("%s has wrong arguments: %v", name, cause)
					}
				}()
				var rest []string
				for _, arg := range args[1:] {
					rest = append(rest, textOf(arg))
				}
				if args[0] != nil {
					result = function(args[0], rest)
				}
				return result, nil
			})
	}
	sqlite.MustRegisterFunction("BIT_XOR", &sqlite.FunctionImpl{
		NArgs: 1, Deterministic: true,
		MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &bitXOR{}, nil },
	})
	sqlite.MustRegisterCollationUtf8(numericOrder, func(a, b string) int {
		var x, y big.Rat
		x.SetString(a)
		y.SetString(b)
		return x.Cmp(&y)
	})
}
