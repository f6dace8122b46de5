// Package shim is the small process that supervises one attempt. It owns the child, its output, its time limit, its
// lease and its exit record, so that none of them needs a live agent. It never uses the network.
//
// A shim starts in its attempt's folder, with a Plan on its standard input and two named pipes as descriptors 3 and 4.
// It reads platform.Order values from the first, and writes a byte to the second whenever its status or output changes.
// The second closes when the shim dies, which lets any later agent detect that.
package shim

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/platform"
)

// Files in an attempt's folder, beside the spools, which are named for their streams.
const (
	OrdersPipe = "orders"
	EventsPipe = "news"
	// statusFile exists before the task's program can run.
	statusFile = "status.json"
)

// The bytes on the event pipe.
const (
	NewStatus byte = 's'
	NewOutput byte = 'o'
)

// MarkVariable is in the environment of a task's processes, with Places.Mark as its value.
const MarkVariable = "HEPOR_ATTEMPT"

// Places are an attempt's resources outside its folder. The agent records them, to clean up after a dead shim.
type Places struct {
	Group   cgroup.Group `json:"group"`
	Scratch string       `json:"scratch"`
	// Mark is unique to the attempt.
	Mark string `json:"mark"`
	// Container is set only where the monitor runs as the agent's own account.
	Container *Container `json:"container,omitempty"`
}

// Release removes the places, in which no process may be left.
func (p Places) Release() error { return errors.Join(p.Group.Remove(), os.RemoveAll(p.Scratch)) }

// Plan is all that a shim needs. It is never stored, since it holds the job's environment.
type Plan struct {
	Task   platform.Task `json:"task"`
	Places Places        `json:"places"`
	// Monitor, if set, is run in place of the job's command.
	Monitor *Monitor `json:"monitor,omitempty"`
	// Home is the cgroup of the shims.
	Home cgroup.Group `json:"home"`
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration `json:"grace_ns"`
}

// ReadStatus returns what the shim of the attempt in dir last recorded. If the error is fs.ErrNotExist, the task's
// program has not run in this boot.
func ReadStatus(dir string) (platform.Status, error) {
	var status platform.Status
	text, err := os.ReadFile(filepath.Join(dir, statusFile))
	if err != nil {
		return status, err
	}
	return status, json.Unmarshal(text, &status)
}

// writeStatus does not wait for the disk: the record must outlast the agent, and what a power cut takes is Lost anyway.
func writeStatus(status platform.Status) error {
	text, err := json.Marshal(status)
	if err != nil {
		return err
	}
	if err := os.WriteFile(statusFile+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(statusFile+".new", statusFile)
}
