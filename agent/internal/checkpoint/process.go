package checkpoint

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// monitorMemory is what the monitor of a process may take beside the job, whose cgroup it shares.
const monitorMemory = 8 * protocol.MiB

// ProcessMonitor describes the monitor of a restartable process. The arguments must lead to RunProcess.
func ProcessMonitor(args []string, limit protocol.Bytes) shim.Monitor {
	return shim.Monitor{
		Args: args, Limits: protocol.Resources{Memory: monitorMemory},
		Input: json.RawMessage(strconv.FormatInt(int64(limit), 10)),
	}
}

// RunProcess is the main function of that monitor, and returns its exit code.
func RunProcess() int {
	link, limit, err := shim.Connect[int64]()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return platform.CannotRun
	}
	link.Env[Variable], err = filepath.Abs("checkpoint")
	if err != nil {
		return Fail(link, err)
	}
	folder, err := MakeFolder(link.Env[Variable], link.Task.Account, protocol.Bytes(*limit))
	if err != nil {
		return Fail(link, fmt.Errorf("make the checkpoint's folder: %w", err))
	}
	start, err := link.Program()
	if err != nil {
		return Fail(link, err)
	}
	return Supervise(link, folder, start)
}
