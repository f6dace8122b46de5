package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

const readOnly = ":ro"

// CheckAllowed checks an allow-list, whose entries are absolute folders, each with :ro if it is only to be read.
func CheckAllowed(allowed []string) error {
	for _, entry := range allowed {
		if folder := strings.TrimSuffix(entry, readOnly); !filepath.IsAbs(folder) || strings.Contains(folder, ":") {
			return fmt.Errorf("%q is not a folder such as /data or /data:ro", entry)
		}
	}
	return nil
}

// source is a mount whose folder is held open, so that what was checked is what gets mounted.
type source struct {
	protocol.Mount
	folder *os.File
}

func (s source) handle() string { return fmt.Sprintf("/proc/self/fd/%d", s.folder.Fd()) }

// maxSources bounds a container's mounts, with the file systems below them.
const maxSources = 1000

// openSources opens the job's mounts and the file systems that are mounted below them. Each of those is a mount of its
// own, since Docker would not extend read-only to it.
func openSources(mounts []protocol.Mount, allowed []string, owner account.Account) ([]source, error) {
	var sources []source
	points := mountPoints()
	for _, mount := range mounts {
		refusal := func(err error) error {
			return platform.JobError{Cause: fmt.Errorf("mount the folder %q: %w", mount.Source, err)}
		}
		top, err := openSource(mount, allowed, owner)
		if err != nil {
			return nil, refusal(err)
		}
		sources = append(sources, top)
		nested := nestedMounts(top.Mount, points, mounts)
		if len(sources)+len(nested) > maxSources {
			return nil, refusal(fmt.Errorf("the job would have over %d file systems; mount a folder further down", maxSources))
		}
		for _, inner := range nested {
			switch s, err := openSource(inner, allowed, owner); {
			case err == nil:
				sources = append(sources, s)
			case errors.Is(err, unix.EACCES), errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
				// The account cannot reach it on the host either, another mount hides it, or it is a single file.
			default:
				return nil, refusal(fmt.Errorf("the file system at %q: %w", inner.Source, err))
			}
		}
	}
	return sources, nil
}

// openSource finds a folder with the job's own rights, and checks where it really is.
func openSource(mount protocol.Mount, allowed []string, owner account.Account) (source, error) {
	s := source{Mount: mount}
	err := shim.As(owner, func() (err error) {
		s.folder, err = os.OpenFile(mount.Source, unix.O_PATH|unix.O_DIRECTORY, 0)
		return errors.Unwrap(err)
	})
	if err == nil {
		s.Source, err = os.Readlink(s.handle())
	}
	if err == nil {
		err = permit(s.Mount, allowed)
	}
	return s, err
}

// mountPoints leaves out a user's private FUSE mounts, which are closed to Docker.
func mountPoints() []string {
	var points []string
	for _, mount := range procfs.Real.Mounts() {
		if !strings.HasPrefix(mount.Type, "fuse") || slices.Contains(mount.Options, "allow_other") {
			points = append(points, mount.Point)
		}
	}
	slices.Sort(points)
	return slices.Compact(points)
}

// nestedMounts returns a mount for each of the points below top, unless another of the job's own covers its place.
func nestedMounts(top protocol.Mount, points []string, own []protocol.Mount) []protocol.Mount {
	var nested []protocol.Mount
	for _, point := range points {
		if point == top.Source || !within(point, top.Source) {
			continue
		}
		target := filepath.Join(top.Target, strings.TrimPrefix(point, top.Source))
		if !slices.ContainsFunc(own, func(other protocol.Mount) bool {
			return len(other.Target) > len(top.Target) && within(target, other.Target)
		}) {
			nested = append(nested, protocol.Mount{Source: point, Target: target, ReadOnly: top.ReadOnly})
		}
	}
	return nested
}

func within(inner, outer string) bool {
	path, err := filepath.Rel(outer, inner)
	return err == nil && filepath.IsLocal(path)
}

// permit checks a mount, whose source has its links resolved, against the allow-list. The deepest entry that contains
// it decides, and a writable mount must not contain a read-only entry.
func permit(mount protocol.Mount, allowed []string) error {
	deepest, writable := "", false
	guarded := false
	for _, entry := range allowed {
		folder, onlyRead := strings.CutSuffix(entry, readOnly)
		folder, err := filepath.EvalSymlinks(folder)
		if err != nil {
			continue
		}
		if within(mount.Source, folder) && len(folder) > len(deepest) {
			deepest, writable = folder, !onlyRead
		}
		guarded = guarded || onlyRead && within(folder, mount.Source)
	}
	switch {
	case deepest == "":
		return errors.New("this host does not allow it; an administrator can add it to container_mounts")
	case !mount.ReadOnly && (!writable || guarded):
		return errors.New("this host allows it only for reading; add :ro")
	}
	return nil
}

// pin bind-mounts each checked source in a folder that only the agent can change, and gives Docker those paths.
// Otherwise the owner could replace part of the path with a link after the check. An agent that is not root cannot
// mount, and need not: its jobs run as its own account.
func pin(sources []source, pins string) ([]docker.Mount, error) {
	var mounts []docker.Mount
	for i, s := range sources {
		if os.Geteuid() == 0 {
			s.Source = filepath.Join(pins, strconv.Itoa(i))
			err := os.MkdirAll(s.Source, 0o700)
			if err == nil {
				err = unix.Mount(s.handle(), s.Source, "", unix.MS_BIND, "")
			}
			if err == nil {
				err = unix.Mount("", s.Source, "", unix.MS_PRIVATE, "")
			}
			if err != nil {
				return nil, fmt.Errorf("hold a folder for the container: %w", err)
			}
		}
		mounts = append(mounts, bind(s.Mount))
	}
	return mounts, nil
}

// bind leaves out file systems that are mounted within the source: each is a source of its own.
func bind(m protocol.Mount) docker.Mount {
	mount := docker.Mount{Type: "bind", Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
	mount.BindOptions.NonRecursive = true
	return mount
}
