package page

import (
	"github.com/backfiller/backfiller/events"
)

func toneOfResult(result events.VerificationResult) tone {
	switch result {
	case events.VerificationConfirmed:
		return good
	case events.VerificationPartial, events.VerificationEmpty:
		return held
	default:
		return quiet
	}
}

// counted reports whether a verification has counts. Zeros that nobody counted would read as an empty table.
func counted(v events.Verification) bool {
	return v.Result != events.VerificationUnchecked || v.Rows > 0 || v.MissingKeys > 0
}
