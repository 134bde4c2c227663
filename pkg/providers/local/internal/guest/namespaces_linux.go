package guest

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandclock/sandclock/pkg/providers/local/internal/wire"
)

const (
	// staging is covered by the new root while that is built, in the guest's view alone.
	staging   = "/tmp"
	sharedDir = "/dev/shm"
	// rootOptions bound what a sandbox's files may take of the machine's memory.
	rootOptions = "mode=755,size=2g,nr_inodes=1m"
	folderMode  = 0o755
)

var deviceLinks = [][2]string{
	{"/dev/fd", "/proc/self/fd"}, {"/dev/stdin", "fd/0"}, {"/dev/stdout", "fd/1"}, {"/dev/stderr", "fd/2"},
}

// namespaceCell furnishes the namespaces that the guest was started in.
func namespaceCell(config wire.Config) (cell, error) {
	if os.Getpid() != 1 {
		return cell{}, errors.New("the guest is not in namespaces of its own")
	}
	if err := buildRoot(config); err != nil {
		return cell{}, err
	}
	if err := enterRoot(); err != nil {
		return cell{}, err
	}
	if err := writableOnly(workspaceDir, tempDir, sharedDir); err != nil {
		return cell{}, err
	}
	if !config.Network {
		if err := raiseLoopback(); err != nil {
			return cell{}, step("bring up the loopback interface", err)
		}
	}
	writable := writablePaths(config, workspaceDir, tempDir, sharedDir)
	restrict, err := restriction(config, []string{"/"}, writable)
	c := cell{workspace: workspaceDir, temp: tempDir, open: openInRoot, shell: plainShell, restrict: restrict}
	if config.WritableDir != "" {
		// Landlock does not govern modes and times, so the command gets read-only mounts too.
		c.restrict = func() error {
			if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
				return step("copy the mounts", err)
			}
			return errors.Join(writableOnly(writable...), restrict())
		}
	}
	return c, err
}

func buildRoot(config wire.Config) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return step("make the mounts private", err)
	}
	if err := unix.Mount("sandbox", staging, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, rootOptions); err != nil {
		return step("mount the root", err)
	}
	err := errors.Join(makeWorkspace(staging, config), os.MkdirAll(staging+sharedDir, folderMode), os.Mkdir(staging+"/proc", folderMode))
	for _, path := range slices.Concat(readablePaths(config), devices) {
		err = errors.Join(err, expose(path))
	}
	for _, link := range deviceLinks {
		err = errors.Join(err, os.Symlink(link[1], staging+link[0]))
	}
	if err != nil {
		return err
	}
	return step("mount /proc", unix.Mount("proc", staging+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
}

// expose shows one of the machine's paths in the new root, if there is such a path.
func expose(path string) error {
	target := staging + path
	// Links such as /bin cost less than mounts, and lead to the same place.
	if link, err := os.Readlink(path); err == nil && strings.HasPrefix(link, "usr/") {
		return os.Symlink(link, target)
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, folderMode)
	} else if err = os.MkdirAll(target[:strings.LastIndexByte(target, '/')], folderMode); err == nil {
		err = unix.Mknod(target, unix.S_IFREG|fileMode, 0)
	}
	if err == nil {
		err = unix.Mount(path, target, "", unix.MS_BIND|unix.MS_REC, "")
	}
	return step("mount "+path, err)
}

func enterRoot() error {
	if err := os.Chdir(staging); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return step("change the root", err)
	}
	return step("detach the old root", unix.Unmount(".", unix.MNT_DETACH))
}

// writableOnly makes every mount read-only, but for dirs.
func writableOnly(dirs ...string) error {
	readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &readOnly); err != nil {
		return step("make the mounts read-only", err)
	}
	for _, dir := range dirs {
		err := unix.Mount(dir, dir, "", unix.MS_BIND, "")
		if err == nil {
			err = unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})
		}
		if err != nil {
			return step("mount "+dir, err)
		}
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer descriptor(socket).Close()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// openInRoot refuses the links in /proc that lead to the guest's own open files.
func openInRoot(path string, flags int) (descriptor, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if flags&unix.O_CREAT != 0 {
		how.Mode = fileMode
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	return descriptor(fd), err
}
