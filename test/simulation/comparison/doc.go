// Package comparison runs the real comparison against a source under writes, and a copy that lags for up to hours,
// stalls, reorders and drops changes. Calls fail, and the process is killed and resumed. Each seed checks
// promises 11 to 13, and that every lasting fault is found.
//
//	go test ./test/simulation/comparison -seeds 50000
//	go test ./test/simulation/comparison -first 123 -seeds 1 -v
//
// No writer here sets a column back to an earlier value. docs/assumptions.md says what that could do.
package comparison
