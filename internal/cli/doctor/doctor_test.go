package doctor_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/datastream/apiv1/datastreampb"
	"cloud.google.com/go/firestore/apiv1/admin/adminpb"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/backfiller/backfiller/internal/backfill"
	"github.com/backfiller/backfiller/internal/cli/doctor"
	"github.com/backfiller/backfiller/internal/dev/emulator"
	"github.com/backfiller/backfiller/internal/store"
	"github.com/backfiller/backfiller/internal/store/records"
)

// wantFlaws holds the findings that are not ok against patterns, in which * matches any text.
func wantFlaws(t *testing.T, r doctor.Report, patterns ...string) {
	t.Helper()
	var got []string
	for _, f := range r.Findings {
		if f.Level != doctor.OK {
			got = append(got, fmt.Sprintf("%s %s: %s", f.Check, f.Level, f.Summary))
		}
	}
	matches := func(line, pattern string) bool {
		head, tail, _ := strings.Cut(pattern, "*")
		return strings.HasPrefix(line, head) && strings.Contains(line, tail)
	}
	if !slices.EqualFunc(got, patterns, matches) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
}

func TestAHealthyDeploymentPassesEveryCheck(t *testing.T) {
	report := setUp(t).examine()
	wantFlaws(t, report)
	if !report.Passed() || report.Count(doctor.OK) != 11 {
		t.Errorf("want four topics and seven other checks to be ok, got %+v", report)
	}
}

func TestEachFlawGivesOneFinding(t *testing.T) {
	add := func(s emulator.Stream) func(*fixture) {
		return func(f *fixture) { s.ID = "other"; must(f.t, f.streams.AddStream(s)) }
	}
	for want, spoil := range map[string]func(*fixture){
		"topics problem*Cannot find the topic": func(f *fixture) { f.EventsTopic = topic("typo") },
		"topics problem*requests has no push":  func(f *fixture) { f.subs["requests"].PushConfig = nil },
		"topics problem*control has no push":   func(f *fixture) { delete(f.subs, "control") },
		"topics problem*pauses are refused":    func(f *fixture) { f.subs["control"] = pushTo("/") },
		"topics problem*may also lift a pause": func(f *fixture) { f.subs["requests"] = pushTo("/control") },
		"topics problem*without a token": func(f *fixture) {
			f.subs["control"].PushConfig.AuthenticationMethod = nil
		},
		"topics problem*ack deadline":                 func(f *fixture) { f.subs["control"].AckDeadlineSeconds = 120 },
		"topics problem*dead letters are dropped":     func(f *fixture) { delete(f.subs, "dead") },
		"topics warning*events are dropped":           func(f *fixture) { delete(f.subs, "events") },
		"topics warning*Every subscription of events": func(f *fixture) { f.subs["events"].ExpirationPolicy = nil },
		"topics warning*control is deleted": func(f *fixture) {
			f.subs["control"].ExpirationPolicy.Ttl = durationpb.New(48 * time.Hour)
		},
		"topics warning*no dead-letter topic": func(f *fixture) { f.subs["control"].DeadLetterPolicy = nil },
		"topics warning*no back-off":          func(f *fixture) { f.subs["control"].RetryPolicy = nil },
		"topics warning*has a filter":         func(f *fixture) { f.subs["control"].Filter = `attributes.a = "b"` },
		"topics problem*unwrapped": func(f *fixture) {
			f.subs["control"].PushConfig.Wrapper = &pb.PushConfig_NoWrapper_{NoWrapper: &pb.PushConfig_NoWrapper{}}
		},

		"indexes problem*backfiller_requests cannot be searched by tally": func(f *fixture) {
			f.storeErr = func(s store.Scan) error {
				if s.Field == store.Tally {
					return fmt.Errorf("listing: %w", status.Error(codes.FailedPrecondition, "the query requires an index"))
				}
				return nil
			}
		},
		"records problem*backfiller_requests/a": func(f *fixture) { f.damage(records.RequestKey("a")) },
		"records problem*backfiller_tables/a":   func(f *fixture) { f.damage(records.TableKey("a")) },
		"records problem*backfiller_shared/budget": func(f *fixture) {
			f.damage(store.Key{Kind: store.Shared, ID: "budget"})
		},
		"records warning*1 of backfiller_chores are overdue, by up to 2h": func(f *fixture) {
			f.sweepDue("late", now.Add(-2*time.Hour))
			f.sweepDue("due", now.Add(-time.Minute))
		},
		"ttl warning*no TTL policy":  func(f *fixture) { f.ttl = nil },
		"ttl warning*NEEDS_REPAIR":   func(f *fixture) { f.ttl.State = adminpb.Field_TtlConfig_NEEDS_REPAIR },
		"ttl could not check*denied": func(f *fixture) { f.ttlErr = status.Error(codes.PermissionDenied, "denied") },
		"ticks problem*No tick":      func(f *fixture) { f.tickAt(time.Time{}) },
		"ticks problem*1h0m0s ago":   func(f *fixture) { f.tickAt(now.Add(-time.Hour)) },
		"pauses problem*shared/gate": func(f *fixture) { f.damage(records.PausesKey()) },
		`pauses warning*"night" has held everything`: func(f *fixture) {
			f.edit(func(tx *records.Tx) {
				tx.Pauses().All = []backfill.Pause{
					{ID: "night", Asker: backfill.Asker{Note: "a\n\x1b[2Jb"}}, {ID: "old", Lifted: true},
				}
			})
		},

		"permissions problem*" + worker + " lacks datastream.objects.stopBackfillJob in acme": func(f *fixture) {
			f.held["Bearer worker"] = append(doctor.WorkerPermissions()[:4], doctor.DiscoverPermission)
		},
		"permissions warning*" + worker + " lacks datastream.connectionProfiles.discover in acme": func(f *fixture) {
			f.held["Bearer worker"] = doctor.WorkerPermissions()
		},
		"permissions could not check*acting as other": func(f *fixture) { f.Account = "other" },

		"streams warning*from MySQL, is PAUSED": add(emulator.Stream{
			Database: emulator.MySQL, State: datastreampb.Stream_PAUSED,
		}),
		"streams warning*from Oracle, has failed": add(emulator.Stream{
			Database: emulator.Oracle, State: datastreampb.Stream_FAILED_PERMANENTLY,
		}),
		"streams warning*Salesforce, which takes": add(emulator.Stream{Database: emulator.Salesforce}),
		"streams warning*Spanner, has an append": add(emulator.Stream{
			Database: emulator.Spanner, Destination: emulator.AppendOnly,
		}),
		"streams warning*Server, has an append": add(emulator.Stream{
			Database: emulator.SQLServer, Destination: emulator.CloudStorage,
		}),
		"streams warning*has no stream": func(f *fixture) { f.streams.DeleteStream("shop") },
		"streams could not check*PermissionDenied": func(f *fixture) {
			f.streams.Inject(emulator.Fault{Code: codes.PermissionDenied})
		},
		"streams could not check*more than 100": func(f *fixture) {
			for i := range 100 {
				must(f.t, f.streams.AddStream(emulator.Stream{ID: fmt.Sprint("s", i)}))
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			f := setUp(t)
			spoil(f)
			report := f.examine()
			wantFlaws(t, report, want)
			if report.Passed() == strings.Contains(want, " problem*") {
				t.Errorf("passed = %v", report.Passed())
			}
		})
	}
}

func TestTheCallersPermissionsAreNotTakenForTheWorkers(t *testing.T) {
	f := setUp(t)
	f.Account = ""
	wantFlaws(t, f.examine(), "permissions warning: The caller lacks", "permissions could not check*not the worker's")
}

func TestTheSampleAndItsFindingsAreBounded(t *testing.T) {
	f := setUp(t)
	for i := range 200 {
		f.damage(records.RequestKey(fmt.Sprint(i)))
	}
	wantFlaws(t, f.examine(), "records problem", "records problem", "records problem", "records problem: At least 47 more")
}

func TestAStoreThatTheCallerMayNotReadIsNoProblem(t *testing.T) {
	f := setUp(t)
	f.storeErr = func(store.Scan) error { return status.Error(codes.PermissionDenied, "denied") }
	wantFlaws(t, f.examine(), "indexes could not check", "records could not check")
}

func TestEmulatorsAreExcusedWhatOnlyGoogleCloudNeeds(t *testing.T) {
	f := setUp(t)
	f.Services = f.emulators(f.pubSub.Addr, f.streams.Addr())
	f.subs = nil
	wantFlaws(t, f.examine(), "ttl could not check", "permissions could not check")
}

func TestAReportThatCheckedNothingDoesNotPass(t *testing.T) {
	f := setUp(t)
	f.Services, f.Store = f.emulators("", ""), nil
	if report := f.examine(); report.Passed() || report.Count(doctor.Unchecked) != len(report.Findings) {
		t.Errorf("got %+v", report)
	}
}

func TestThePermissionsAreThoseThatTheModuleGrants(t *testing.T) {
	module, err := os.ReadFile("../../../deploy/iam.tf")
	must(t, err)
	for _, permission := range append(doctor.WorkerPermissions(), doctor.DiscoverPermission) {
		if !strings.Contains(string(module), `"`+permission+`"`) {
			t.Errorf("the module does not grant %s", permission)
		}
	}
}
