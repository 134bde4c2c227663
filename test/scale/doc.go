// Package scale holds the benchmarks that need whole processes: the fleet's rate,
// lane use, the default run, and memory as the data grows. They run on Linux.
// With -short they are tiny, and show only that they still work. test/perf runs
// them and prints each figure beside its goal.
package scale
