package filter

import "strings"

const (
	refuseFunction = "a function is not supported; send its result as a literal, " +
		"or use range.last for a time relative to now"
	refuseCast     = "this cast is not supported; compare the bare column with a literal"
	refuseArray    = "of arrays, only = ANY(ARRAY[…]) and <> ALL(ARRAY[…]) are supported; write IN or NOT IN"
	refuseSubquery = "a subquery or statement is not supported; send only the condition, " +
		"or run the query and send its result as keys"
	refuseNull    = "a comparison with NULL is never true; write IS NULL or IS NOT NULL"
	refuseColumns = `a column is compared with a column; compare it with a literal. Text takes single quotes: ` +
		`"paid" is an identifier, 'paid' is text`
)

// refusals explains the words and symbols that start something Datastream has no form for.
var refusals = byToken(map[string]string{
	"LIKE ILIKE RLIKE REGEXP SIMILAR GLOB ~ !~": "LIKE with a wildcard or a backslash, and other pattern matches, " +
		"are not supported; list the values with IN or keys, or bound a prefix with >= and <",

	"CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP SYSDATE SYSTIMESTAMP UTC_DATE UTC_TIME " +
		"UTC_TIMESTAMP": refuseFunction,

	"INTERVAL": "INTERVAL is not supported; use range.last for a time relative to now. " +
		"If it is a column, put it in double quotes",

	"USER CURRENT_USER SESSION_USER SYSTEM_USER CURRENT_ROLE CURRENT_SCHEMA CURRENT_CATALOG ROWNUM": "some databases " +
		"read this word as a function; if it is a column, put it in double quotes",

	"SELECT EXISTS": refuseSubquery,
	"::":            refuseCast,
	"CASE":          "CASE is not supported; write its branches with AND and OR",
	"COLLATE":       "COLLATE is not supported; list the spellings with IN",
	"DISTINCT <=>":  "a NULL-safe comparison is not supported; write it with = or !=, and IS NULL",
	"XOR":           "XOR is not supported; write it with AND, OR and NOT",
	"+ - * / % ^ & | DIV": "arithmetic is not supported, except for +, - and * between plain numbers; " +
		"compare the bare column with the result as a literal",
	"-> @> <@":    "array and JSON operators are not supported; select the rows by their keys",
	"||":          "|| means OR in MySQL and joins text elsewhere; write OR, or the joined text",
	"&&":          "&& differs between databases; write AND",
	"!":           "! differs between databases; write NOT or !=",
	"==":          "== is not SQL; write =",
	"#":           "# starts a comment only in MySQL; write /* */, or put the name in double quotes",
	"? : @ $ {":   "a parameter or placeholder has no value here; write the value as a literal",
	"‘ ’ “ ” „ ‚": "curly quotes are not SQL; write ' around text and \" around a name",
})

func byToken(groups map[string]string) map[string]string {
	messages := map[string]string{}
	for tokens, message := range groups {
		for token := range strings.FieldsSeq(tokens) {
			messages[token] = message
		}
	}
	return messages
}
