// Package audit runs the real audit, as four tasks on one store, for weeks of a simulated clock. The streams lose
// changes, with and without a signal. Tasks are killed, triggers doubled, services down, and the clocks go forward.
//
// A seed fixes what happens, but not the order in which tasks that wake together run.
//
//	go test ./test/simulation/audit -tables 900 -days 30 -v
//	go test ./test/simulation/audit -first 7 -seeds 20
package audit
