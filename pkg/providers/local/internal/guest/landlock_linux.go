package guest

import (
	"errors"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandclock/sandclock/pkg/providers/local/internal/wire"
)

// This file makes Landlock's three system calls itself. go-landlock restricts
// every thread of a process, whereas the guest restricts one thread for each
// command, and its imports would delay the guest's start.

// The versions of Landlock that added something that the guest uses.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiScopes   = 6
)

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileAccess is what can be granted on a file, as opposed to a folder.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE
	// firstAccess is every right of version 1.
	firstAccess = unix.LANDLOCK_ACCESS_FS_REFER - 1
)

// LandlockABI returns the version of Landlock that this kernel enforces, or 0.
func LandlockABI() int {
	query := func(what uintptr) int {
		answer, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, what)
		if errno != 0 {
			return 0
		}
		return int(answer)
	}
	const errata, signalScopeFixed = 1 << 1, 1 << 1
	abi := query(unix.LANDLOCK_CREATE_RULESET_VERSION)
	if abi >= abiScopes && query(errata)&signalScopeFixed == 0 {
		return abiScopes - 1
	}
	return abi
}

func rulesetAttributes(config wire.Config) unix.LandlockRulesetAttr {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: firstAccess}
	if config.LandlockABI >= abiRefer {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if config.LandlockABI >= abiTruncate {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if config.LandlockABI >= abiScopes {
		// A scope also parts one command from the next, so it is set only where it is needed.
		if config.Network {
			attr.Scoped |= unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
		}
		if config.Level == wire.Landlock || config.WritableDir != "" {
			attr.Scoped |= unix.LANDLOCK_SCOPE_SIGNAL
		}
	}
	return attr
}

// landlockRules returns a function that puts its thread under the rules.
func landlockRules(config wire.Config, readable, writable []string) (func() error, error) {
	if config.Level == wire.Namespaces && config.LandlockABI < ABIWithNamespaces {
		return func() error { return nil }, nil
	}
	attr := rulesetAttributes(config)
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, step("make a Landlock ruleset", errno)
	}
	err := errors.Join(
		allow(ruleset, readAccess, readable),
		allow(ruleset, unix.LANDLOCK_ACCESS_FS_READ_FILE|unix.LANDLOCK_ACCESS_FS_WRITE_FILE, devices),
		allow(ruleset, attr.Handled_access_fs, writable),
	)
	return func() error {
		if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
			return step("enter Landlock", errno)
		}
		return nil
	}, err
}

func allow(ruleset uintptr, access uint64, paths []string) error {
	for _, path := range paths {
		err := allowPath(ruleset, access, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return step("allow "+path, err)
		}
	}
	return nil
}

func allowPath(ruleset uintptr, access uint64, path string) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer descriptor(fd).Close()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
