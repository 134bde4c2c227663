package guest

import (
	"errors"
	"math"

	"golang.org/x/sys/unix"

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
		return append(networkPaths[:len(networkPaths):len(networkPaths)], systemPaths...)
	}
	return systemPaths
}

func isolate(config wire.Config) (cell, error) {
	// Commands run as the guest's user, and must not read or trace it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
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
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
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
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return step("forbid new privileges", err)
		}
		var none [2]unix.CapUserData
		if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
			return step("drop capabilities", err)
		}
		if err := enterLandlock(); err != nil {
			return err
		}
		return install(systemCallRules(config, uint32(unix.Gettid())))
	}, nil
}

func closeInheritedOnExec() error {
	return unix.CloseRange(uint(execPipe), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
}
