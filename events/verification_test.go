package events_test

import (
	"encoding/json"
	"testing"

	"github.com/backfiller/backfiller/events"
)

func TestAVerificationHasCountsUnlessNothingWasCounted(t *testing.T) {
	for want, v := range map[string]events.Verification{
		`{"result":"empty","rows":0,"refreshed":0,"missingKeys":0,"bytesBilled":0}`: {Result: events.VerificationEmpty},
		`{"result":"unchecked","reason":"NO_KEY","message":"m"}`: {
			Result: events.VerificationUnchecked, Reason: events.ReasonNoKey, Message: "m",
		},
		`{"result":"unchecked","bytesBilled":9}`: {Result: events.VerificationUnchecked, BytesBilled: 9},
		`{"result":"unchecked","rows":2,"refreshed":0,"missingKeys":0,"bytesBilled":9}`: {
			Result: events.VerificationUnchecked, Rows: 2, BytesBilled: 9,
		},
	} {
		got, err := json.Marshal(v)
		var back events.Verification
		if err != nil || string(got) != want || json.Unmarshal(got, &back) != nil || back != v {
			t.Errorf("got %s (%v), which reads as %+v; want %s", got, err, back, want)
		}
	}
}
