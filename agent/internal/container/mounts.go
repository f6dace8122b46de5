package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/platform"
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

// openSources finds the folders with the job's own rights, and checks where they really are.
func openSources(mounts []protocol.Mount, allowed []string, owner account.Account) ([]source, error) {
	sources := make([]source, len(mounts))
	for i, mount := range mounts {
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
		if err != nil {
			return nil, platform.JobError{Cause: fmt.Errorf("mount the folder %q: %w", mount.Source, err)}
		}
		sources[i] = s
	}
	return sources, nil
}

// permit takes a source without links. The deepest entry that holds it decides, and a mount that may be written must
// not hold an entry that may not.
func permit(mount protocol.Mount, allowed []string) error {
	deepest, writable := "", false
	within := func(inner, outer string) bool {
		path, err := filepath.Rel(outer, inner)
		return err == nil && filepath.IsLocal(path)
	}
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

// pin mounts each source in a folder that only the agent can change. Docker takes paths, and along a source's own path
// its owner could put a link once it has been checked. An agent that is not root cannot mount and need not: its jobs
// run as its own account.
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

// bind leaves out file systems that are mounted within the source, to which read-only would not extend.
func bind(m protocol.Mount) docker.Mount {
	mount := docker.Mount{Type: "bind", Source: m.Source, Target: m.Target, ReadOnly: m.ReadOnly}
	mount.BindOptions.NonRecursive = true
	return mount
}
