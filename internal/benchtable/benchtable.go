// Package benchtable lists every benchmark.
package benchtable

import (
	"github.com/sandclock/sandclock/internal/bench"
	"github.com/sandclock/sandclock/internal/bench/files"
)

// All has one line for each benchmark.
var All = []bench.Kind{
	files.Kind,
}
