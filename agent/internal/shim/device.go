package shim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// CanGrant reports whether a monitor can be given a Device. Inside most containers even root cannot do that.
func CanGrant(device string) bool {
	outcome := make(chan error)
	onOwnThread(func() { outcome <- grant(device, 0) })
	return <-outcome == nil
}

// grant moves this thread, for good, into a mount namespace in which a character device's file belongs to uid. The
// processes that it starts inherit that. The host's own file is not changed.
func grant(device string, uid uint32) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep mounts from reaching the host: %w", err)
	}
	original, err := unix.Open(device, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("find %s: %w", device, err)
	}
	defer unix.Close(original)
	// The copy needs a file system that allows devices. One covers the original's folder until the copy is in place.
	var info unix.Stat_t
	folder := filepath.Dir(device)
	if err := unix.Fstat(original, &info); err != nil {
		return fmt.Errorf("find %s: %w", device, err)
	}
	if err := unix.Mount("tmpfs", folder, "tmpfs", unix.MS_NOSUID|unix.MS_NOEXEC, "size=4k"); err != nil {
		return fmt.Errorf("make room for a copy of %s: %w", device, err)
	}
	err = errors.Join(
		unix.Mknod(device, unix.S_IFCHR|0o600, int(info.Rdev)), os.Chown(device, int(uid), -1),
		unix.Mount(device, fmt.Sprintf("/proc/thread-self/fd/%d", original), "", unix.MS_BIND, ""),
		unix.Unmount(folder, unix.MNT_DETACH))
	if err != nil {
		return fmt.Errorf("make a copy of %s: %w", device, err)
	}
	return nil
}
