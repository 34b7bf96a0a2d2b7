package importer

import (
	"errors"
	"regexp"
	"strings"
)

// Each of these errors stands for a kind of report, and names the flag that reads it.
var (
	errIsDVT      = errors.New("this is a DVT report, which also lists rows that passed: give it to --dvt")
	errIsReladiff = errors.New("this is reladiff's output: give it to --reladiff, with --key-columns")
	errIsDiff     = errors.New("this is the output of backfiller diff: give it to --diff")
)

var (
	reladiffStart = regexp.MustCompile(`^\s*\[\s*"[-+]"\s*,\s*\[`)
	// The output of diff has one of each, in any order: a row's key and kind, or a summary's tables and result.
	diffStructure = regexp.MustCompile(`"key"\s*:\s*\{|"tables"\s*:\s*\[`)
	diffVerdict   = regexp.MustCompile(`"kind"\s*:\s*"(changed|missing|extra)"|"result"\s*:\s*"(match|differ|unknown)"`)
)

// checkFormat refuses a file that begins like any kind of report but own, which is nil for a key file.
func (in input) checkFormat(own error) error {
	var found error
	switch folded := fold(in.head); {
	case reladiffStart.MatchString(in.head):
		found = errIsReladiff
	case in.isJSON() && diffStructure.MatchString(in.head) && diffVerdict.MatchString(in.head):
		found = errIsDiff
	case strings.Contains(folded, "validationstatus") &&
		(strings.Contains(folded, "sourcetablename") || strings.Contains(folded, "groupbycolumns")):
		found = errIsDVT
	}
	if errors.Is(found, own) {
		return nil
	}
	return found
}
