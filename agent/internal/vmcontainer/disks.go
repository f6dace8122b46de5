package vmcontainer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// mke2fs is not on the path of most accounts.
	mke2fs = "/sbin/mke2fs"
	// room is what a container may write. The disk is sparse.
	room = 8 * protocol.GiB
	// diskTTL is how long a disk is kept after its last use. A VM that still runs on it has it open.
	diskTTL = 7 * 24 * time.Hour
)

// disks keeps one ext4 disk for each image.
type disks struct {
	dir string
	// lock is held by whoever makes a disk.
	lock chan struct{}
}

// of returns the path of an image's disk.
func (d disks) of(ctx context.Context, engine docker.Engine, imageID string) (string, error) {
	path := filepath.Join(d.dir, fmt.Sprintf("%.16x.ext4", sha256.Sum256([]byte(imageID))))
	use := func() error { return os.Chtimes(path, time.Now(), time.Now()) }
	if use() == nil {
		return path, nil
	}
	select {
	case d.lock <- struct{}{}:
		defer func() { <-d.lock }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if use() == nil {
		return path, nil
	}
	d.prune()
	work := filepath.Join(d.dir, "new")
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(filepath.Join(work, "root"), 0o700)); err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	if err := build(ctx, engine, imageID, work); err != nil {
		return "", err
	}
	return path, os.Rename(filepath.Join(work, "disk"), path)
}

func (d disks) prune() {
	entries, _ := os.ReadDir(d.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > diskTTL {
			_ = os.Remove(filepath.Join(d.dir, entry.Name())) // The next new image tries again.
		}
	}
}

// build leaves the file "disk" in work. The archive is of a real tree, so no name in it leads through a link.
func build(ctx context.Context, engine docker.Engine, imageID, work string) error {
	archive, err := os.Create(filepath.Join(work, "image.tar"))
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := engine.Export(ctx, imageID, archive); err != nil {
		return err
	}
	info, err := archive.Stat()
	if err != nil {
		return err
	}
	size := fmt.Sprintf("%dk", (2*protocol.Bytes(info.Size())+room)/protocol.KiB)
	for _, line := range [][]string{
		{"tar", "-xpf", "image.tar", "--numeric-owner", "--anchored", "--exclude=dev/?*", "-C", "root"},
		{mke2fs, "-q", "-t", "ext4", "-m", "0", "-O", "^has_journal,^resize_inode", "-d", "root", "disk", size},
	} {
		command := exec.CommandContext(ctx, line[0], line[1:]...)
		command.Dir = work
		if text, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("run %s: %w: %.300s", line[0], err, bytes.TrimSpace(text))
		}
	}
	disk, err := os.Open(filepath.Join(work, "disk"))
	if err != nil {
		return err
	}
	defer disk.Close()
	return errors.Join(disk.Chmod(0o644), disk.Sync())
}
