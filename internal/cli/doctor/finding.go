package doctor

import (
	"fmt"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Check names a group of findings.
type Check string

// The checks.
const (
	Topics      Check = "topics"
	Indexes     Check = "indexes"
	Records     Check = "records"
	TTL         Check = "ttl"
	Ticks       Check = "ticks"
	Pauses      Check = "pauses"
	Permissions Check = "permissions"
	Streams     Check = "streams"
	// Audit has findings only where an audit has run or is deployed.
	Audit Check = "audit"
	// Destinations has findings only if streams were named for it.
	Destinations Check = "destinations"
)

// Level says how much a finding matters.
type Level string

// The levels. A Problem keeps requests from being served, or loses something.
const (
	OK        Level = "ok"
	Warning   Level = "warning"
	Problem   Level = "problem"
	Unchecked Level = "could not check"
)

// Finding is one thing that a check saw. Its texts are single lines that are safe to print.
type Finding struct {
	Check   Check  `json:"check"`
	Level   Level  `json:"level"`
	Summary string `json:"summary"`
	// Fix is empty only if the level is OK.
	Fix string `json:"fix,omitempty"`
}

// Report holds the findings, check by check.
type Report struct {
	Findings []Finding `json:"findings"`
}

// Count returns the number of findings at a level.
func (r Report) Count(level Level) (n int) {
	for _, f := range r.Findings {
		if f.Level == level {
			n++
		}
	}
	return n
}

// Passed reports whether there is no problem. A report in which nothing is ok does not pass either.
func (r Report) Passed() bool { return r.Count(Problem) == 0 && r.Count(OK) > 0 }

const applyModule = "Apply the Terraform module in deploy/."

func (l Level) say(format string, args ...any) Finding {
	return Finding{Level: l, Summary: fmt.Sprintf(format, args...)}
}

func (f Finding) fix(format string, args ...any) Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// orOK returns the findings, or says that all is well if there are none.
func orOK(found []Finding, format string, args ...any) []Finding {
	if len(found) == 0 {
		return []Finding{OK.say(format, args...)}
	}
	return found
}

// failed explains a read that failed. Only a missing resource says something of the deployment:
// any other error may be the caller's alone.
func failed(what, role string, err error) Finding {
	f := Unchecked.say("Reading %s failed: %v", what, err)
	switch status.Code(err) {
	case codes.NotFound:
		return Problem.say("Cannot find %s: %v", what,
			err).fix("Check the project and the names. If they are right, apply the Terraform module in deploy/.")
	case codes.PermissionDenied:
		return f.fix("Check that the API is enabled, and run doctor as someone with %s.", role)
	case codes.Unauthenticated:
		return f.fix("Log in: gcloud auth application-default login")
	default:
		return f.fix("Check the network, or that the emulator is running, and try again.")
	}
}

func noEmulator(what, variable string) []Finding {
	return []Finding{Unchecked.say("There is no emulator for %s, and emulators are never mixed with Google Cloud.",
		what).fix("Set %s.", variable)}
}

func notEmulated(what string) []Finding {
	return []Finding{Unchecked.say("Emulators have no %s.",
		what).fix("Nothing to fix here. This is checked on Google Cloud.")}
}

// printable keeps other people's text from moving the cursor or starting a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
