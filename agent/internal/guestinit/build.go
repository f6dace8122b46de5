package guestinit

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/internal/initramfs"
)

// The files of a guest. Their number rises with any change in what the guest and the host say to each other, so that an
// upgraded agent does not take an old guest for one that it can use.
const (
	KernelFile    = "kernel-1"
	InitramfsFile = "initramfs-1"
)

// Build makes a guest in dir from Debian's packages and the running program.
func Build(ctx context.Context, dir string) error {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	if needs, err := initramfs.Needs(self); err != nil || len(needs) > 0 {
		return errors.Join(errors.New("this program is not static; build it with CGO_ENABLED=0"), err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	kernelPackage, err := initramfs.KernelPackage(ctx)
	if err != nil {
		return err
	}
	packages, err := initramfs.Fetch(ctx, kernelPackage, "runc", "libc6", "libseccomp2")
	if err != nil {
		return err
	}
	defer packages.Close()
	var archive initramfs.Archive
	archive.Folder("/dev", "/proc", "/sys", "/run", "/tmp", rootPath)
	archive.File(programPath, self)
	kernel, err := packages.Read("vmlinuz-*")
	err = errors.Join(err, packages.AddProgram(&archive, runcPath),
		packages.AddModules(ctx, &archive, "virtio_pci", "virtio_blk", "virtio_console", "virtio_net", "virtio-rng"))
	if err != nil {
		return err
	}
	readable := renameio.IgnoreUmask()
	return errors.Join(renameio.WriteFile(filepath.Join(dir, KernelFile), kernel, 0o644, readable),
		renameio.WriteFile(filepath.Join(dir, InitramfsFile), archive.Finish(), 0o644, readable))
}
