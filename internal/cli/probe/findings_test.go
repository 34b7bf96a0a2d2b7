package probe_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

type answers map[probe.Question]string

// wantAnswers holds every finding against the emulator's defaults, but for those that differ.
func wantAnswers(t *testing.T, r probe.Report, differing answers) {
	t.Helper()
	defaults := answers{
		probe.ProjectForm: "ID", probe.LookUpCase: "heeded", probe.PartialBackfill: "accepted",
		probe.DoubledQuote: "accepted", probe.Backslash: "text", probe.FilterSize: "at least 131072 bytes",
		probe.Alias: "accepted", probe.AngleBrackets: "refused INVALID_ARGUMENT", probe.PrefixNot: "refused INVALID_ARGUMENT",
		probe.LowerCase: "refused INVALID_ARGUMENT", probe.UnknownColumn: "refused INVALID_ARGUMENT",
		probe.BadFilter: "refused INVALID_ARGUMENT", probe.BusyTable: "refused FAILED_PRECONDITION",
		probe.Echo: "verbatim", probe.StartTime: "at PENDING", probe.StaleReads: "not seen",
		probe.Types: "all recognised", probe.TableColumn: "accepted", probe.DoubleQuotes: "a column", probe.ReadEcho: "shown",
		probe.WithOffset: "unchecked", probe.WithoutOffset: "unchecked", // SQLite compares a timestamp with any string.
	}
	for _, f := range r.Findings {
		equal(t, string(f.Question), strings.TrimSpace(string(f.Answer)+" "+f.Code),
			cmp.Or(differing[f.Question], defaults[f.Question]))
	}
}

func TestEachUnknownIsReportedOnEitherSide(t *testing.T) {
	const outOfRange = "refused OUT_OF_RANGE"
	for name, c := range map[string]struct {
		unknowns emulator.Unknowns
		want     answers
	}{
		"no doubled quotes": {emulator.Unknowns{NoDoubledQuotes: true},
			answers{probe.DoubledQuote: "refused INVALID_ARGUMENT"}},
		"backslash escapes": {emulator.Unknowns{Backslash: emulator.BackslashEscapes},
			answers{probe.Backslash: "an escape"}},
		"no alias":            {emulator.Unknowns{NoAlias: true}, answers{probe.Alias: "refused INVALID_ARGUMENT"}},
		"no table's name":     {emulator.Unknowns{NoTableName: true}, answers{probe.TableColumn: "refused INVALID_ARGUMENT"}},
		"quotes make strings": {emulator.Unknowns{QuotesMakeStrings: true}, answers{probe.DoubleQuotes: "not a column"}},
		"angle brackets":      {emulator.Unknowns{AcceptAngleBrackets: true}, answers{probe.AngleBrackets: "accepted"}},
		"prefix NOT":          {emulator.Unknowns{AcceptPrefixNot: true}, answers{probe.PrefixNot: "accepted"}},
		"lower case":          {emulator.Unknowns{AcceptLowerCase: true}, answers{probe.LowerCase: "accepted"}},
		"column fails job": {emulator.Unknowns{UnknownColumnFailsJob: true},
			answers{probe.UnknownColumn: "fails the job"}},
		"busy code": {emulator.Unknowns{BusyCode: codes.AlreadyExists},
			answers{probe.BusyTable: "refused ALREADY_EXISTS"}},
		"busy like quota":  {emulator.Unknowns{BusyCode: codes.ResourceExhausted}, answers{probe.BusyTable: "not seen"}},
		"reformatted echo": {emulator.Unknowns{ReformatEcho: true}, answers{probe.Echo: "reformatted"}},
		"time left over": {emulator.Unknowns{StartTime: emulator.StartTimeAtActiveLeftOver},
			answers{probe.StartTime: "after PENDING"}},
		"time cleared": {emulator.Unknowns{StartTime: emulator.StartTimeAtActiveCleared},
			answers{probe.StartTime: "after PENDING"}},
		"stale reads":         {emulator.Unknowns{StaleReads: 2}, answers{probe.StaleReads: "seen"}},
		"look-up in any case": {emulator.Unknowns{LookupIgnoresCase: true}, answers{probe.LookUpCase: "ignored"}},
		"names by number":     {emulator.Unknowns{Names: emulator.NamesByNumber}, answers{probe.ProjectForm: "number"}},
		"bad filter code": {emulator.Unknowns{BadFilterCode: codes.OutOfRange}, answers{
			probe.BadFilter: outOfRange, probe.UnknownColumn: outOfRange, probe.AngleBrackets: outOfRange,
			probe.PrefixNot: outOfRange, probe.LowerCase: outOfRange, probe.FilterSize: "at least 1024 bytes OUT_OF_RANGE",
		}},
		"hard to follow": {
			emulator.Unknowns{
				StaleReads: 5, ReformatEcho: true, StartTime: emulator.StartTimeAtActiveLeftOver, UnknownColumnFailsJob: true,
			},
			answers{
				probe.StaleReads: "seen", probe.Echo: "reformatted", probe.StartTime: "after PENDING",
				probe.UnknownColumn: "fails the job",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.unknowns.MaxFilterBytes = 1024 // Long filters are slow.
			c.want[probe.FilterSize] = cmp.Or(c.want[probe.FilterSize], "at least 1024 bytes INVALID_ARGUMENT")
			wantAnswers(t, setUp(t, emulator.Stream{}, c.unknowns).finish(), c.want)
		})
	}
}

func TestTheAssumedSideNeedsNoAdvice(t *testing.T) {
	report := usualSetUp(t).finish()
	wantAnswers(t, report, nil)
	for _, f := range report.Findings {
		equal(t, "advice on "+string(f.Question), f.Advice, "")
	}
	equal(t, "settings", fmt.Sprint(report.Settings), "[{BACKFILLER_MAX_FILTER_BYTES 131072}]")
}

func TestTheSizeSettingIsTheLargestPowerOfTwoThatFits(t *testing.T) {
	for limit, want := range map[int]string{255: "[]", 256: "256", 4000: "2048", 32767: "16384",
		32768: "32768", 100000: "65536"} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			report := setUp(t, emulator.Stream{}, emulator.Unknowns{MaxFilterBytes: limit}).finish()
			if want != "[]" {
				want = "[{BACKFILLER_MAX_FILTER_BYTES " + want + "}]"
			}
			equal(t, "settings", fmt.Sprint(report.Settings), want)
		})
	}
}

func TestASizeLimitIsFoundWhenItFailsTheJob(t *testing.T) {
	f := usualSetUp(t)
	f.FailJobs(func(j emulator.Job) error {
		if len(j.Filter) > 5000 {
			return errors.New("statement too long")
		}
		return nil
	})
	report := f.finish()
	wantAnswers(t, report, answers{probe.FilterSize: "at least 4096 bytes"})
	equal(t, "detail", finding(report, probe.FilterSize).Detail,
		`With 8192 bytes, the job ended as failed: "statement too long".`)
}

func TestTheProbeFinishesWithinItsStartsEvenIfEveryExperimentFailsItsJob(t *testing.T) {
	f := setUp(t, emulator.Stream{}, emulator.Unknowns{
		AcceptAngleBrackets: true, AcceptPrefixNot: true, AcceptLowerCase: true, UnknownColumnFailsJob: true,
		Backslash: emulator.BackslashEscapes,
	})
	f.FailJobs(func(j emulator.Job) error {
		if strings.Count(j.Filter, "note") > 4 || strings.Contains(j.Filter, "no_such") || strings.Contains(j.Filter, ">=") {
			return errors.New("no")
		}
		return nil
	})
	report := f.finish()
	equal(t, "quotes, where no text works", finding(report, probe.DoubledQuote).Answer, probe.NotSeen)
	equal(t, "backslash, where no text works", finding(report, probe.Backslash).Answer, probe.NotSeen)
	equal(t, "size, where no list works", finding(report, probe.FilterSize).Answer, probe.NotSeen)
	equal(t, "a timestamp, for which no start was left", finding(report, probe.WithoutOffset).Answer, probe.NotSeen)
	equal(t, "the last experiment", finding(report, probe.BusyTable).Answer, probe.Refused)
	equal(t, "starts within the limit", report.Starts <= probe.MaxStarts, true)
}

func TestAnEscapingBackslashIsAdvisedOnOnlyWhereTheWorkerAllowsIt(t *testing.T) {
	for database, advised := range map[emulator.Database]bool{emulator.PostgreSQL: true, emulator.MySQL: false} {
		t.Run(fmt.Sprint(database), func(t *testing.T) {
			f := setUp(t, emulator.Stream{Database: database}, emulator.Unknowns{
				Backslash: emulator.BackslashEscapes, MaxFilterBytes: 256,
			})
			equal(t, "advised", finding(f.finish(), probe.Backslash).Advice != "", advised)
		})
	}
}

func TestAnEchoThatTheWorkerCannotMatchIsUnrecognisable(t *testing.T) {
	for name, rewrite := range map[string]func(string) string{
		"cut short": func(filter string) string { return filter[:min(len(filter), 200)] },
		"hidden":    func(string) string { return "<redacted>" },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, emulator.Stream{}, emulator.Unknowns{MaxFilterBytes: 1024})
			f.rewriteEcho(rewrite)
			equal(t, "echo", finding(f.finish(), probe.Echo).Answer, probe.Unrecognisable)
		})
	}
}

// The 14th read comes 36.35 s after a start, and the lease is three times that.
func TestSlowReadsCallForALongerLease(t *testing.T) {
	report := setUp(t, emulator.Stream{}, emulator.Unknowns{StaleReads: 14, MaxFilterBytes: 256}).finish()
	equal(t, "settings", fmt.Sprint(report.Settings), "[{BACKFILLER_MAX_FILTER_BYTES 256} {BACKFILLER_LEASE 1m49s}]")
}

func TestAStreamWithoutPartialBackfillGetsOneStart(t *testing.T) {
	f := setUp(t, emulator.Stream{NoPartialBackfill: true}, emulator.Unknowns{NoPartialBackfillCode: codes.Unimplemented})
	report := f.halt("plainest filter")
	equal(t, "answer", finding(report, probe.PartialBackfill).Answer, probe.Refused)
	equal(t, "code", finding(report, probe.PartialBackfill).Code, "UNIMPLEMENTED")
	equal(t, "size", finding(report, probe.FilterSize).Answer, probe.NotSeen)
	equal(t, "starts", f.Count(emulator.StartBackfillJob), 1)
}

func TestAMisspeltColumnIsNoVerdictOnTheStream(t *testing.T) {
	f := setUp(t, emulator.Stream{}, emulator.Unknowns{UnknownColumnFailsJob: true})
	f.config.Column = "nose"
	equal(t, "answer", finding(f.halt("plainest filter"), probe.PartialBackfill).Answer, probe.NotSeen)
}
