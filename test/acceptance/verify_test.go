package acceptance

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/events"
	"github.com/backfiller/backfiller/internal/dev/bigquery"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
)

const thousandOrders = `CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT);
	WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
	INSERT INTO orders SELECT i, iif(i <= 20, 'paid', 'open') FROM n;`

// withCopy starts a world whose copy of orders is old. The source has since lost every hundredth
// row, and the copy never had the odd ones of those.
func withCopy(t *testing.T, env string, s emulator.Stream) *world {
	t.Helper()
	s.ID = "shop"
	copied := thousandOrders + "DELETE FROM orders WHERE id % 200 = 100"
	if s.Destination != emulator.Merge {
		copied = strings.Replace(copied, " PRIMARY KEY", "", 1)
	}
	s, err := s.WithData(t.TempDir(), thousandOrders+"DELETE FROM orders WHERE id % 100 = 0", copied)
	if err != nil {
		t.Fatal(err)
	}
	return start(t, setup{env: env, streams: []emulator.Stream{s}})
}

func verifyWhere(id, where string) events.Message {
	return events.Message{ID: id, Stream: shop, Table: orders, Where: where, Verify: new(true)}
}

func verifyKeys(id string, ids ...int64) events.Message {
	m := verifyWhere(id, "")
	m.Keys = keys("id")
	for _, id := range ids {
		m.Keys.Values = append(m.Keys.Values, []events.Value{events.Int(id)})
	}
	return m
}

// wantVerified checks a result, such as "partial 2/3 -1": refreshed rows of all, and missing keys.
func (w *world) wantVerified(id, want string) {
	w.Helper()
	r, got := w.latest(id), "none"
	if v := r.Verification; v != nil && v.Result == events.VerificationUnchecked {
		got = fmt.Sprint(v.Result, " ", v.Reason)
	} else if v != nil {
		got = fmt.Sprintf("%s %d/%d -%d", v.Result, v.Refreshed, v.Rows, v.MissingKeys)
	}
	equal(w, "the end of "+id, word(r)+" "+got, "completed "+want)
}

func TestPromise9AVerificationTellsWhatTheDestinationHolds(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{})
	w.send(verifyWhere("true", "status = 'paid'"), verifyWhere("misspelt", "status = 'piad'"),
		verifyWhere("lingering", "id BETWEEN 199 AND 201"),
		verifyKeys("keys", 31, 32), verifyKeys("deleted", 33, 400), verifyKeys("absent", 34, 300))
	w.settle()
	for id, want := range map[string]string{
		"true": "confirmed 20/20 -0", "misspelt": "empty 0/0 -0", "lingering": "partial 2/3 -0",
		"keys": "confirmed 2/2 -0", "deleted": "partial 1/2 -0", "absent": "partial 1/1 -1",
	} {
		w.wantVerified(id, want)
	}
	w.wantStory("true", "queued pending active(VERIFYING) completed")
	equal(w, "the bytes billed for two looks", w.latest("true").Verification.BytesBilled, 20<<20)
	equal(w, "lines for the alert", len(w.logged("unconfirmed")), 4)
	atMost(w, "the longest wait", w.latestEvent("absent").Time.Sub(epoch), w.cfg.VerifyWait+10*time.Minute)
}

func TestAnAppendOnlyDestinationIsJudgedByEachKeysNewestVersion(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{Destination: emulator.AppendOnly})
	w.send(verifyKeys("a", 1, 2, 3))
	w.settle()
	w.wantVerified("a", "confirmed 3/3 -0")
}

func TestRowsThatArriveLateAreConfirmedOnALaterLook(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{Lag: 15 * time.Minute})
	w.send(verifyKeys("a", 1))
	w.settle()
	w.wantVerified("a", "confirmed 1/1 -0")
	equal(w, "queries", w.bigQuery.Queries(), 3)
}

func TestNoQueryIsPaidForWhileTheTableMayBeStale(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{MaxStaleness: 15 * time.Minute})
	w.send(verifyKeys("a", 1))
	w.during(15 * time.Minute)
	w.wantStatus("a", "active(VERIFYING)")
	w.settle()
	w.wantVerified("a", "confirmed 1/1 -0")
	equal(w, "queries", w.bigQuery.Queries(), 1)
}

func TestAVerificationOutwaitsACopyThatIsBehind(t *testing.T) {
	for name, c := range map[string]struct {
		stream emulator.Stream
		want   string
	}{
		"stale":         {emulator.Stream{MaxStaleness: time.Hour}, "confirmed 1/1 -0"},
		"slow to write": {emulator.Stream{Lag: 40 * time.Minute}, "confirmed 1/1 -0"},
		"hours behind":  {emulator.Stream{Lag: 5 * time.Hour}, "unchecked COPY_BEHIND"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withCopy(t, "VERIFY_WAIT=10m", c.stream)
			w.send(verifyKeys("a", 1))
			w.settle()
			w.wantVerified("a", c.want)
		})
	}
}

func TestWithoutTheMetricsAPartialResultSaysThatTheLagIsUnknown(t *testing.T) {
	w := withCopy(t, "VERIFY_WAIT=10m", emulator.Stream{MaxStaleness: time.Hour})
	w.datastream.Inject(emulator.Fault{Method: emulator.ListTimeSeries, Code: codes.PermissionDenied})
	w.send(verifyKeys("a", 1))
	w.settle()
	w.wantVerified("a", "partial 0/1 -0")
	message := w.latest("a").Verification.Message
	for _, want := range []string{"lag is unknown", "monitoring.timeSeries.list", "max_staleness"} {
		w.check(strings.Contains(message, want), "the message lacks %q: %s", want, message)
	}
}

func TestRowsThatAPolicyMayHideAreNotConfirmed(t *testing.T) {
	for name, behaviour := range map[string]bigquery.Behaviour{"rows": {RowPolicy: true}, "values": {Masking: true}} {
		t.Run(name, func(t *testing.T) {
			w := withCopy(t, "", emulator.Stream{})
			w.bigQuery.Set(behaviour)
			w.send(verifyKeys("a", 1))
			w.settle()
			w.wantVerified("a", "unchecked ROWS_HIDDEN")
		})
	}
}

func TestWhatCannotBeAskedIsUncheckedWithItsCause(t *testing.T) {
	for want, c := range map[events.Reason]struct {
		env       string
		stream    emulator.Stream
		behaviour bigquery.Behaviour
	}{
		events.ReasonNotBigQuery:            {stream: emulator.Stream{Destination: emulator.CloudStorage}},
		events.ReasonDestinationNotFound:    {env: "VERIFY_TABLES=public.orders=acme.shop.nothing"},
		events.ReasonPermissionDenied:       {behaviour: bigquery.Behaviour{Denied: true}},
		events.ReasonOverMaxBytes:           {env: "VERIFY_MAX_BYTES=1GB", behaviour: bigquery.Behaviour{TableBytes: 2e9}},
		events.ReasonQueryRefused:           {behaviour: bigquery.Behaviour{FailJobs: "invalidQuery"}},
		events.ReasonDestinationUnavailable: {behaviour: bigquery.Behaviour{Refuse: "backendError"}},
	} {
		t.Run(string(want), func(t *testing.T) {
			w := withCopy(t, c.env, c.stream)
			w.bigQuery.Set(c.behaviour)
			w.queue(verifyKeys("a", 1), verifyKeys("b", 2))
			w.settle()
			w.wantVerified("a", "unchecked "+string(want))
			w.wantVerified("b", "unchecked "+string(want))
		})
	}
}

func TestPromise8AnOutageOfBigQueryDelaysNoBackfillAndEndsNoVerification(t *testing.T) {
	w := withCopy(t, "MAX_RUNNING=1", emulator.Stream{})
	w.bigQuery.Set(bigquery.Behaviour{Refuse: "backendError"})
	w.send(verifyKeys("a", 1))
	w.during(3 * time.Minute)
	plain := verifyKeys("b", 2)
	plain.Verify = nil
	w.send(plain)
	w.wantLatest("pending", "b")
	w.during(20 * time.Minute)
	w.wantVerified("b", "none")
	w.bigQuery.Set(bigquery.Behaviour{})
	w.during(2 * time.Minute)
	w.wantVerified("a", "confirmed 1/1 -0")
}

func TestASlowQueryWhoseAnswersAreLostIsPaidForOnce(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{})
	w.send(verifyKeys("a", 1))
	w.after(time.Minute)
	w.bigQuery.Set(bigquery.Behaviour{QueryTime: 10 * time.Minute})
	for w.bigQuery.Queries() == 0 {
		w.after(time.Minute)
	}
	w.bigQuery.Set(bigquery.Behaviour{QueryTime: 10 * time.Minute, LoseAnswers: true})
	w.during(3 * time.Minute)
	w.bigQuery.Set(bigquery.Behaviour{QueryTime: 10 * time.Minute})
	w.restart("")
	w.settle()
	w.wantVerified("a", "confirmed 1/1 -0")
	equal(w, "queries", w.bigQuery.Queries(), 1)
}

func TestACancelOrTheExpiryCompletesAVerifyingRequestAtOnce(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{MaxStaleness: 30 * time.Minute})
	expiring := verifyKeys("expiring", 2)
	expiring.ExpiresAt = w.Now().Add(5 * time.Minute)
	w.queue(verifyKeys("a", 1), expiring)
	w.during(2 * time.Minute)
	w.send(cancel("a"))
	w.wantVerified("a", "unchecked CANCELLED")
	w.during(4 * time.Minute)
	w.wantVerified("expiring", "unchecked CANCELLED")
}

func TestARequestThatSharesAJobHasItsOwnVerificationAndWaitsForNoOther(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{MaxStaleness: 10 * time.Minute})
	plain := verifyKeys("plain", 1)
	plain.Verify = nil
	w.queue(verifyKeys("leader", 1), plain, verifyKeys("follower", 1))
	w.during(2 * time.Minute)
	w.wantVerified("plain", "none")
	w.settle()
	w.wantVerified("follower", "confirmed 1/1 -0")
	w.wantJobs(1)
}

func TestTheVerificationOfARetryCoversTheWholeOfTheOriginal(t *testing.T) {
	w := withCopy(t, "MAX_ATTEMPTS=1", emulator.Stream{})
	w.datastream.FailJobs(failPart(3))
	m := verifyWhere("a", "")
	m.Range = askInParts("", 4).Range
	w.send(m)
	w.settle()
	w.datastream.FailJobs(nil)
	w.send(retry("again", "a"))
	w.settle()
	w.wantVerified("again", "confirmed 39/39 -0")
}

func TestTheOperatorsDefaultHoldsUnlessAMessageSaysOtherwise(t *testing.T) {
	w := withCopy(t, "VERIFY=true", emulator.Stream{})
	silent, declined := verifyKeys("silent", 1), verifyKeys("declined", 2)
	silent.Verify, declined.Verify = nil, new(false)
	silent.Table, silent.Tables = "", []string{"public.*"}
	w.send(silent, declined)
	w.settle()
	w.wantVerified("silent/public.orders", "confirmed 1/1 -0")
	w.wantVerified("declined", "none")
	equal(w, "the batch's results", fmt.Sprint(w.topic.batches["silent"][0].Batch.Verifications), "map[confirmed:1]")
}

func TestARequestWithoutVerifyMakesNoCallToBigQuery(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{})
	m := verifyKeys("a", 1)
	m.Verify = nil
	w.send(m)
	w.during(10 * time.Minute)
	w.wantStory("a", "queued pending completed")
	equal(w, "calls", w.bigQuery.Calls(), 0)
}

func TestALargeFilterIsVerifiedAndThenDropped(t *testing.T) {
	atScale(t)
	w := withCopy(t, "", emulator.Stream{})
	var ids []int64
	for id := range int64(5000) {
		ids = append(ids, 2*id+1)
	}
	w.send(verifyKeys("a", ids...))
	w.settle()
	w.wantVerified("a", "partial 500/500 -4500")
	w.after(time.Minute)
	equal(w, "chunks left", len(w.store.records(store.Chunks)), 0)
}

func TestAThousandRepairsOnOneTableShareTheirQueries(t *testing.T) {
	atScale(t)
	w := withCopy(t, "", emulator.Stream{})
	var messages []events.Message
	for id := int64(1); id <= 1000; id++ {
		messages = append(messages, verifyKeys(fmt.Sprint(id), id))
	}
	w.sendAtOnce(messages...)
	w.settle()
	for id := 1; id <= 1000; id++ {
		want := "confirmed 1/1 -0"
		if id%200 == 0 {
			want = "partial 0/1 -0"
		} else if id%100 == 0 {
			want = "partial 0/0 -1"
		}
		w.wantVerified(fmt.Sprint(id), want)
	}
	atMost(w, "queries", w.bigQuery.Queries(), 10)
}

func TestAQueryThatKeepsFailingIsRunNoMoreOftenThanOneThatAnswers(t *testing.T) {
	w := withCopy(t, "", emulator.Stream{})
	w.bigQuery.Set(bigquery.Behaviour{FailJobs: "stopped"})
	w.send(verifyKeys("a", 1))
	w.settle()
	w.wantVerified("a", "unchecked DESTINATION_UNAVAILABLE")
	equal(w, "queries", w.bigQuery.Queries(), 4)
}

func TestAFullReloadOfAnAppendOnlyTableIsVerified(t *testing.T) {
	w := withCopy(t, "ALLOW_FULL=true", emulator.Stream{Destination: emulator.AppendOnly})
	m := verifyWhere("a", "")
	m.Full, w.fullAskedFor = true, true
	w.send(m)
	w.settle()
	w.wantVerified("a", "partial 990/995 -0")
}

func TestPromise9ARowFromTheFutureConfirmsNothing(t *testing.T) {
	s, err := emulator.Stream{ID: "shop"}.WithData(t.TempDir(), thousandOrders+"DELETE FROM orders WHERE id = 1",
		thousandOrders+fmt.Sprintf(
			`ALTER TABLE orders ADD datastream_metadata TEXT; UPDATE orders SET datastream_metadata = `+
				`'{"source_timestamp": %d}'`, epoch.Add(8*time.Hour).UnixMilli()))
	w := start(t, setup{streams: []emulator.Stream{s}})
	w.must(err)
	w.send(verifyKeys("a", 1))
	w.settle()
	w.wantVerified("a", "partial 0/1 -0")
}

// The filter fits a commit once, but not both as it was written and as parts.
func TestAFilterTooLargeToKeepTwiceIsRepairedUnchecked(t *testing.T) {
	atScale(t)
	w := withCopy(t, "MAX_ATTEMPTS=1 MAX_FILTER_BYTES=131072", emulator.Stream{})
	m, random := verifyWhere("a", ""), rand.NewChaCha8([32]byte{})
	m.Keys = keys("status")
	for range 23_000 {
		value := make([]byte, 129)
		_, _ = random.Read(value) // It never fails.
		m.Keys.Values = append(m.Keys.Values, []events.Value{events.Text(base64.StdEncoding.EncodeToString(value))})
	}
	w.send(m, cancel("a"))
	w.settle()
	w.send(retry("again", "a"))
	w.settle()
	w.wantVerified("again", "unchecked FILTER_NOT_KEPT")
}
