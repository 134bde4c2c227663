// Package buildinfo says which build of sandclock this is.
package buildinfo

import (
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/sandclock/sandclock/pkg/protocol"
)

// Get returns what the Go toolchain recorded in the binary.
var Get = sync.OnceValue(func() protocol.Build {
	build := protocol.Build{Version: "(devel)", Go: runtime.Version()}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return build
	}
	if info.Main.Version != "" {
		build.Version = info.Main.Version
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			build.Revision = setting.Value
		case "vcs.modified":
			build.Dirty = setting.Value == "true"
		}
	}
	return build
})
