package emulator

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Fault is something that goes wrong with API calls.
type Fault struct {
	// Method and Resource choose the calls. Resource is a full name, and covers what lies under
	// it. Empty means all.
	Method   Method
	Resource string
	// Times is how many calls it strikes. Zero means every call until it is lifted.
	Times int

	// Hang holds a call until the fault is lifted. The call then goes on, even if its caller has
	// given up: that is a call that lands late. To lose it instead, also set Code.
	Hang bool
	// Code, unless it is OK, fails the call with Message.
	Code    codes.Code
	Message string
	// AfterEffect lets the call do its work before it hangs or fails.
	AfterEffect bool
	// Stale makes a read show the job before the latest.
	Stale bool
}

type injected struct {
	Fault
	struck int
	lifted chan struct{}
}

// Inject adds a fault, and returns the function that lifts it and releases the calls that hang.
// A call meets only the oldest fault that applies to it.
func (e *Emulator) Inject(f Fault) (lift func()) {
	defer e.lock()()
	fault := &injected{Fault: f, lifted: make(chan struct{})}
	e.faults = append(e.faults, fault)
	return sync.OnceFunc(func() {
		defer e.lock()()
		e.faults = slices.DeleteFunc(e.faults, func(other *injected) bool { return other == fault })
		close(fault.lifted)
	})
}

// RefuseStarts refuses each otherwise valid start for which judge returns an error: with its
// status if it has one, else as a bad filter. The judge must not call the emulator; nil removes it.
func (e *Emulator) RefuseStarts(judge func(Job) error) {
	defer e.lock()()
	e.refuse = judge
}

// FailJobs fails each job for which judge returns an error, when it would have completed.
// The judge must not call the emulator; nil removes it.
func (e *Emulator) FailJobs(judge func(Job) error) {
	defer e.lock()()
	e.fail = judge
}

// arrive logs a call, and returns the fault that it meets, which may be a harmless one.
func (e *Emulator) arrive(m Method, resource string) *injected {
	defer e.lock()()
	e.record(Call{Method: m, Resource: resource, At: e.now()})
	for _, f := range e.faults {
		covers := f.Resource == "" || strings.HasPrefix(e.byID(resource)+"/", e.byID(f.Resource)+"/")
		if covers && cmp.Or(f.Method, m) == m && (f.Times == 0 || f.struck < f.Times) {
			f.struck++
			return f
		}
	}
	return &injected{}
}

// strike must be called without the lock.
func (f *injected) strike(closed <-chan struct{}) error {
	if f.Hang {
		select {
		case <-f.lifted:
		case <-closed:
			return status.Error(codes.Unavailable, "the emulator is closing")
		}
	}
	return status.Error(f.Code, cmp.Or(f.Message, "injected fault")) // Nil for OK.
}

// call runs an API call's work under the lock, among the faults that apply to it.
func call[T any](e *Emulator, m Method, resource string, work func(view) (*T, error)) (*T, error) {
	fault := e.arrive(m, resource)
	if !fault.AfterEffect {
		if err := fault.strike(e.closed); err != nil {
			return nil, err
		}
	}
	answer, err := func() (*T, error) {
		defer e.lock()()
		answer, err := work(view{e: e, project: e.projectIn(resource), stale: fault.Stale})
		if unsaved := e.save(); unsaved != nil {
			return nil, status.Error(codes.Internal, unsaved.Error())
		}
		return answer, err
	}()
	if fault.AfterEffect {
		err = cmp.Or(fault.strike(e.closed), err)
	}
	return answer, err
}
