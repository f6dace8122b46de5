package shim

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/platform"
)

// Container is an attempt's Docker container. It does not descend from the shim, so it does not die with its monitor.
type Container struct {
	docker.Container
	// Pins is a folder of mount points, which exists only while the container starts.
	Pins string `json:"pins"`
}

// Remove kills and deletes the container, if there is one.
func (c *Container) Remove() error {
	if c == nil {
		return nil
	}
	return errors.Join(c.Unpin(), c.Container.Remove(context.Background()))
}

// Unpin removes Pins. It never descends into them, for they show users' files.
func (c *Container) Unpin() error {
	pins, err := os.ReadDir(c.Pins)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, pin := range pins {
		path := filepath.Join(c.Pins, pin.Name())
		_ = unix.Unmount(path, unix.MNT_DETACH) // One that stays cannot be removed.
		err = errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, os.Remove(c.Pins))
}

// endContainer kills what a monitor that was itself killed has left running. It goes by the cgroup first, so that a
// lease holds even while Docker does not answer.
func (s *shim) endContainer() {
	outside := s.status.Outside
	s.status.Outside = platform.Outside{
		CPUTime: outside.CPUTime + outside.Group.CPUTime(), PeakMemory: max(outside.PeakMemory, outside.Group.PeakMemory()),
	}
	cgroup.KillBackoff.Until(context.Background(), func() bool { return !outside.Group.Kill() })
	_ = s.Places.Container.Remove() // The agent tries again and logs what stays.
}
