// Package container is the platform that runs a task in a Docker container. A monitor under an ordinary shim makes the
// container and stays with it, so that output, time limit and lease need no live agent. It touches only containers that
// carry its state folder's label.
package container

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/images"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// The labels of a container. Hosts that share an engine differ in their state folders.
const (
	stateLabel   = "hepor.state"
	hostLabel    = "hepor.host"
	jobLabel     = "hepor.job"
	attemptLabel = "hepor.attempt"
)

// Options configure the platform.
type Options struct {
	Engine   docker.Engine
	Images   images.Store `json:"-"`
	StateDir string
	// Allowed are the folders within which jobs may mount, as CheckAllowed takes them.
	Allowed         []string
	CheckpointLimit protocol.Bytes
	// MonitorArgs make the running program call RunMonitor.
	MonitorArgs []string
	Log         *slog.Logger `json:"-"`
}

// Platform implements platform.Platform. The process platform keeps its attempts, and removes their containers.
type Platform struct {
	*process.Platform
	options Options
}

// New does no I/O.
func New(shims *process.Platform, options Options) *Platform { return &Platform{shims, options} }

// input is what a monitor is told beside its task.
type input struct {
	Options   Options
	Container shim.Container
	Image     docker.Image
	// Owner is the job's account. The monitor has the agent's, which may use Docker.
	Owner account.Account
	// NVIDIAHook is set if NVIDIA's container toolkit is installed.
	NVIDIAHook bool
}

// Detect asks the engine for this host's containers. On the way it removes those whose attempts are gone, as when
// Docker was down at their end.
func (p *Platform) Detect() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	listed, err := p.options.Engine.Labelled(ctx, stateLabel, p.options.StateDir)
	// An attempt's folder is older than its container, so the folders must be read second.
	known := p.List()
	for _, c := range listed {
		if id, _ := strconv.ParseUint(c.Labels[attemptLabel], 10, 64); !slices.Contains(known, protocol.AttemptID(id)) {
			if err := (docker.Container{Engine: p.options.Engine, Name: c.ID}).Remove(ctx); err != nil {
				p.options.Log.Warn("could not remove a stray container", "container", c.ID, "error", err)
			}
		}
	}
	return "", err
}

// Start pulls the image if need be, and leaves the rest to a monitor.
func (p *Platform) Start(ctx context.Context, task platform.Task) (platform.Attempt, error) {
	image, err := p.options.Images.Get(ctx, task.Spec.Image, task.Account)
	if err != nil {
		return nil, err
	}
	if task.Spec.Script == "" && len(image.Command(task.Spec.Command)) == 0 {
		return nil, platform.JobError{Cause: errors.New("the image has no command of its own; give the job one")}
	}
	name := fmt.Sprintf("hepor-%d-%s", task.Attempt, strings.ToLower(rand.Text()[:12]))
	container := shim.Container{
		Container: docker.Container{Engine: p.options.Engine, Name: name},
		Pins:      filepath.Join(p.options.StateDir, name+".mounts"),
	}
	_, noHook := exec.LookPath("nvidia-container-runtime-hook")
	text, err := json.Marshal(input{p.options, container, image, task.Account, noHook == nil})
	if err != nil {
		return nil, err
	}
	task.Account = account.Own()
	return p.StartMonitor(task, &shim.Monitor{
		Args: p.options.MonitorArgs, Limits: protocol.Resources{CPU: protocol.Core}, Container: &container, Input: text,
	})
}
