package probe_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastream/apiv1/datastreampb"
	"google.golang.org/grpc/codes"

	"github.com/backfiller/backfiller/internal/cli/probe"
	"github.com/backfiller/backfiller/internal/dev/emulator"
)

// quick keeps the search for the longest filter short.
var quick = emulator.Unknowns{MaxFilterBytes: 256}

// withCatalog describes a table that has no data, and the given columns beside note.
func withCatalog(database emulator.Database, name string, columns ...emulator.Column) emulator.Stream {
	catalog := append([]emulator.Column{{Name: "note", Type: "VARCHAR"}}, columns...)
	return emulator.Stream{Database: database, Tables: []emulator.Table{{Schema: "public", Name: name, Catalog: catalog}}}
}

// rejecting turns down each filter that holds one of these texts.
func rejecting(texts ...string) func(emulator.Job) error {
	return func(j emulator.Job) error {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(j.Filter, text) }) {
			return errors.New("no")
		}
		return nil
	}
}

func (f *fixture) sent(text string) bool {
	return slices.ContainsFunc(f.Jobs(), func(j emulator.Job) bool { return strings.Contains(j.Filter, text) })
}

func TestEachTypeSpellingIsListedOnceWithWhatItIsTakenFor(t *testing.T) {
	f := setUp(t, withCatalog(emulator.Oracle, "ORDERS",
		emulator.Column{Name: "ID", Type: "NUMBER", Precision: 10}, emulator.Column{
			Name: "PRICE", Type: "NUMBER", Precision: 10, Scale: 2,
		},
		emulator.Column{Name: "MADE", Type: "DATE"}, emulator.Column{Name: "SEEN", Type: "DATE"},
		emulator.Column{Name: "PAID", Type: "TIMESTAMP_WITH_TIME_ZONE"}, emulator.Column{Name: "PLACE", Type: "SDO_GEOMETRY"},
	), quick)
	types := finding(f.finish(), probe.Types)
	equal(t, "answer", types.Answer, probe.SomeUnrecognised)
	equal(t, "advised", types.Advice != "", true)
	equal(t, "types", fmt.Sprint(types.Types),
		"[{VARCHAR text} {NUMBER integer} {NUMBER decimal} {DATE timestamp without a zone} "+
			"{TIMESTAMP_WITH_TIME_ZONE timestamp with a zone} {SDO_GEOMETRY }]")
	equal(t, "discoveries", f.Count(emulator.DiscoverConnectionProfile), 1)
}

func TestTheProbeGoesOnWithoutDiscovery(t *testing.T) {
	for why, arrange := range map[string]func(*fixture){
		"PERMISSION_DENIED": func(f *fixture) {
			f.Inject(emulator.Fault{Method: emulator.DiscoverConnectionProfile, Code: codes.PermissionDenied})
		},
		"without this table's columns": func(f *fixture) {
			f.editReplies(func(reply any) {
				if discovered, ok := reply.(*pb.DiscoverConnectionProfileResponse); ok {
					discovered.Reset()
				}
			})
		},
	} {
		t.Run(why, func(t *testing.T) {
			f := setUp(t, emulator.Stream{}, quick)
			f.config.Column = "Note"
			arrange(f)
			report := f.finish()
			wantAnswers(t, report, answers{
				probe.Types: "not seen", probe.WithOffset: "not seen", probe.WithoutOffset: "not seen",
				probe.FilterSize: "at least 256 bytes INVALID_ARGUMENT",
			})
			equal(t, "says why", strings.Contains(finding(report, probe.Types).Detail, why), true)
			equal(t, "quoted the name as PostgreSQL folds it", f.sent(`AND "note" IS NULL`), true)
		})
	}
}

func TestDoubleQuotesAreSaidToNameAColumnOnlyOnProof(t *testing.T) {
	quotesMakeStrings := emulator.Unknowns{QuotesMakeStrings: true}
	for name, c := range map[string]struct {
		stream         emulator.Stream
		unknowns       emulator.Unknowns
		column         string
		refuses, fails []string
		want           probe.Answer
		advised        bool
	}{
		"strings where the worker sends them": {unknowns: quotesMakeStrings, want: probe.NamesNoColumn, advised: true},
		"strings where it does not": {
			stream: emulator.Stream{Database: emulator.MySQL}, unknowns: quotesMakeStrings, want: probe.NamesNoColumn,
		},
		"strings in the contradiction too": {
			unknowns: quotesMakeStrings, column: `"note"`, want: probe.NamesNoColumn, advised: true,
		},
		"strings behind a check of names": {
			unknowns: quotesMakeStrings, refuses: []string{"no_such"}, want: probe.NotSeen,
		},
		"refused":         {refuses: []string{`"`}, want: probe.Refused, advised: true},
		"failing the job": {fails: []string{`"`}, want: probe.FailsJob, advised: true},
		"any name is accepted": {
			stream: emulator.Stream{Tables: emulator.Tables("public.no_data")}, want: probe.NotSeen,
		},
		"nothing may stand before a dot": {
			unknowns: emulator.Unknowns{NoAlias: true, NoTableName: true}, want: probe.NotSeen,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.unknowns.MaxFilterBytes = quick.MaxFilterBytes
			f := setUp(t, c.stream, c.unknowns)
			f.config.Column = cmp.Or(c.column, f.config.Column)
			f.RefuseStarts(rejecting(c.refuses...))
			f.FailJobs(rejecting(c.fails...))
			got := finding(f.finish(), probe.DoubleQuotes)
			equal(t, "answer", got.Answer, c.want)
			equal(t, "advised", got.Advice != "", c.advised)
		})
	}
}

func TestARefusedTableNameIsAdvisedOnOnlyWhereTheWorkerSendsIt(t *testing.T) {
	for database, advised := range map[emulator.Database]bool{emulator.PostgreSQL: false, emulator.MySQL: true,
		emulator.Spanner: true} {
		t.Run(fmt.Sprint(database), func(t *testing.T) {
			f := setUp(t, withCatalog(database, "orders", emulator.Column{Name: "key", Type: "BOOL"}), emulator.Unknowns{
				NoTableName: true, MaxFilterBytes: 256,
			})
			got := finding(f.finish(), probe.TableColumn)
			equal(t, "answer", got.Answer, probe.Refused)
			equal(t, "advised", got.Advice != "", advised)
			equal(t, "tried the reserved name", strings.Contains(got.Detail, "orders.key"), advised)
		})
	}
}

func TestATimestampCountsAsAcceptedOnlyIfAnImpossibleOneIsNot(t *testing.T) {
	const impossible, withOffset, withoutOffset = "2026-13", ":05+00:00'", ":05'"
	for name, c := range map[string]struct {
		refuses, fails []string
		with, without  probe.Answer
	}{
		"both":       {fails: []string{impossible}, with: probe.Accepted, without: probe.Accepted},
		"no offsets": {refuses: []string{impossible, withOffset}, with: probe.Refused, without: probe.Accepted},
		"only offsets": {
			refuses: []string{impossible}, fails: []string{withoutOffset}, with: probe.Accepted, without: probe.FailsJob,
		},
		"nothing reads": {with: probe.Unchecked, without: probe.Unchecked},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, emulator.Stream{}, quick)
			f.RefuseStarts(rejecting(c.refuses...))
			f.FailJobs(rejecting(c.fails...))
			report := f.finish()
			for q, want := range map[probe.Question]probe.Answer{probe.WithOffset: c.with, probe.WithoutOffset: c.without} {
				equal(t, string(q), finding(report, q).Answer, want)
				equal(t, "advice on "+string(q), finding(report, q).Advice != "", want == probe.Refused || want == probe.FailsJob)
			}
		})
	}
}

func TestATimestampIsNotBlamedForItsColumnsName(t *testing.T) {
	f := setUp(t, withCatalog(emulator.PostgreSQL, "orders", emulator.Column{Name: "paidAt", Type: "timestamptz"}), quick)
	f.RefuseStarts(rejecting(`"`))
	equal(t, "answer", finding(f.finish(), probe.WithOffset).Answer, probe.NotSeen)
}

func TestANameFromDatastreamThatIsMoreThanAWordReachesNoFilter(t *testing.T) {
	const awkward = `x" OR "y`
	f := setUp(t, withCatalog(emulator.PostgreSQL, awkward, emulator.Column{Name: awkward, Type: "timestamptz"}), quick)
	f.RefuseStarts(func(j emulator.Job) error {
		equal(t, "the name is in a filter", strings.Contains(j.Filter, `x"`), false)
		return nil
	})
	wantAnswers(t, f.finish(), answers{
		probe.TableColumn: "not seen", probe.WithOffset: "not seen", probe.WithoutOffset: "not seen",
		probe.FilterSize: "at least 256 bytes INVALID_ARGUMENT",
	})
}

func TestAFilterThatOnlyTheStartsAnswerShowsIsMissingFromReads(t *testing.T) {
	f := usualSetUp(t)
	f.editReplies(func(reply any) {
		if object, ok := reply.(*pb.StreamObject); ok && object.GetBackfillJob() != nil {
			object.BackfillJob.EventFilter = nil
		}
	})
	report := f.halt("may be reading the whole table")
	equal(t, "in reads", finding(report, probe.ReadEcho).Answer, probe.Missing)
	equal(t, "tells of the answer", strings.Contains(finding(report, probe.ReadEcho).Detail, "although"), true)
	equal(t, "echo", finding(report, probe.Echo).Answer, probe.NotSeen)
}

func TestAFilterThatNothingShowsIsMissingFromReads(t *testing.T) {
	report := setUp(t, emulator.Stream{}, emulator.Unknowns{NoEcho: true}).halt("may be reading the whole table")
	equal(t, "in reads", finding(report, probe.ReadEcho).Answer, probe.Missing)
}
