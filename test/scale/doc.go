// Package scale has the benchmarks of comparisons at sizes that no test should wait for, and the tests of scans that
// are killed and resumed on real servers. docs/performance.md has the commands and the figures.
package scale
