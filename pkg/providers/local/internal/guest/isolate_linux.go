package guest

import (
	"errors"
	"slices"
	"syscall"

	"github.com/sandclock/sandclock/pkg/providers/local/internal/wire"
)

// systemPaths are what a sandbox may read, where they exist. Most of /etc is left
// out, because a job host's keys may be kept there.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts",
}

// networkPaths are added when the network is on.
var networkPaths = []string{
	"/etc/resolv.conf", "/etc/services", "/etc/ssl/certs", "/etc/ssl/cert.pem",
	"/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

func readablePaths(config wire.Config) []string {
	if config.Network {
		return slices.Concat(systemPaths, networkPaths)
	}
	return systemPaths
}

func isolate(config wire.Config) (cell, error) {
	// Commands run as the guest's user, and must not read or trace it.
	if err := prctl(syscall.PR_SET_DUMPABLE, 0); err != nil {
		return cell{}, step("forbid tracing", err)
	}
	switch config.Level {
	case wire.Namespaces:
		return namespaceCell(config)
	case wire.Landlock:
		return landlockCell(config)
	}
	return cell{}, errors.New("this system has no isolation called " + config.Level)
}

func landlockCell(config wire.Config) (cell, error) {
	if config.LandlockABI == 0 {
		return cell{}, errors.New("this kernel has no Landlock")
	}
	if err := prctl(prSetChildSubreaper, 1); err != nil {
		return cell{}, step("adopt orphans", err)
	}
	c, err := folderCell(config)
	if err != nil {
		return cell{}, err
	}
	readable := append([]string{c.workspace, c.temp, "/proc/cpuinfo", "/proc/meminfo"}, readablePaths(config)...)
	c.shell = plainShell
	c.restrict, err = restriction(config, readable, writablePaths(config, c.workspace, c.temp))
	return c, err
}

func writablePaths(config wire.Config, workspace string, others ...string) []string {
	if config.WritableDir != "" {
		return []string{workspace + "/" + config.WritableDir}
	}
	return append(others, workspace)
}

// restriction returns a function that takes from its thread, for good, every
// capability and whatever Landlock and the system call filter forbid.
func restriction(config wire.Config, readable, writable []string) (func() error, error) {
	enterLandlock, err := landlockRules(config, readable, writable)
	if err != nil {
		return nil, err
	}
	return func() error {
		// This also keeps user 0 from getting its capabilities back at exec.
		if err := prctl(prSetNoNewPrivs, 1); err != nil {
			return step("forbid new privileges", err)
		}
		if err := dropCapabilities(); err != nil {
			return step("drop capabilities", err)
		}
		if err := enterLandlock(); err != nil {
			return err
		}
		return step("filter system calls", installFilter(config.Filter))
	}, nil
}
