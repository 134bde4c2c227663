// Package benchtable lists every benchmark.
package benchtable

import (
	"github.com/sandclock/sandclock/internal/bench"
	"github.com/sandclock/sandclock/internal/bench/agent"
	"github.com/sandclock/sandclock/internal/bench/exec"
	"github.com/sandclock/sandclock/internal/bench/files"
	"github.com/sandclock/sandclock/internal/bench/lifecycle"
	"github.com/sandclock/sandclock/internal/bench/prewarm"
	"github.com/sandclock/sandclock/internal/bench/script"
	"github.com/sandclock/sandclock/internal/bench/startup"
)

// All has one line for each benchmark.
var All = []bench.Kind{
	files.Kind,
	agent.Kind,
	exec.Kind,
	lifecycle.Kind,
	prewarm.Kind,
	script.Kind,
	startup.Kind,
}
