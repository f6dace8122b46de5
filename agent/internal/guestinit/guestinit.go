// Package guestinit is the first process of the guest in which the vm-container platform runs a container, and the
// recipe for that guest. It is the agent's own program under another command.
//
// The guest has the image as its disk, and three virtio serial ports: one for the lines below, and the container's
// standard output and error.
package guestinit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/internal/initramfs"
	"github.com/heporcloud/hepor/protocol"
)

// The first word of each line that the guest sends. Ready asks for the Job, as a line of JSON. Exit, Failed and
// OutOfMemory are followed by an exit code, and Failed then by a message.
const (
	Ready       = "ready"
	Running     = "running"
	Exit        = "exit"
	Failed      = "failed"
	OutOfMemory = "out-of-memory"
	Pong        = "pong"
)

// The host's lines after the Job.
const (
	Ping = "ping"
	Stop = "stop"
)

// KernelArgs limit the slow console to errors.
const KernelArgs = "quiet"

// Job is the container to run.
type Job struct {
	Args []string `json:"args"`
	// Script, if set, is put at ScriptPath.
	Script   string            `json:"script,omitempty"`
	Env      map[string]string `json:"env"`
	Workdir  string            `json:"workdir"`
	UID      uint32            `json:"uid"`
	GID      uint32            `json:"gid"`
	Memory   protocol.Bytes    `json:"memory"`
	Hostname string            `json:"hostname"`
}

// ScriptPath is where a container finds Job.Script.
const ScriptPath = protocol.TaskFolder + "/script"

const programPath = "/init"

// Called reports whether this process is the first of a guest.
func Called() bool { return os.Getpid() == 1 && os.Args[0] == programPath }

// Run returns only if the guest cannot work. Otherwise the host ends the VM, once it has all the output.
func Run() error {
	if err := errors.Join(mountSystem(), loadModules()); err != nil {
		return err
	}
	var ports [3]*os.File
	for i := range ports {
		var err error
		ports[i], err = os.OpenFile(await(fmt.Sprintf("/dev/vport*p%d", i+1)), os.O_RDWR, 0)
		if err != nil {
			return err
		}
	}
	if err := errors.Join(unix.Mount(await("/dev/vda"), rootPath, "ext4", 0, ""), joinNetwork()); err != nil {
		return err
	}
	control := ports[0]
	fmt.Fprintln(control, Ready)
	orders := bufio.NewReader(control)
	var job Job
	line, err := orders.ReadBytes('\n')
	if err = errors.Join(err, json.Unmarshal(line, &job)); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	go func() { fmt.Fprintln(control, supervise(job, control, ports[1], ports[2])) }()
	for {
		switch order, _ := orders.ReadString('\n'); strings.TrimSpace(order) {
		case Ping:
			fmt.Fprintln(control, Pong)
		case Stop:
			_ = syscall.Kill(-1, syscall.SIGTERM) // The container may have ended.
		default:
			time.Sleep(10 * time.Millisecond) // A port can read as closed while the VM moves.
		}
	}
}

// supervise returns the line that tells the container's end, once its output has been written.
func supervise(job Job, control, stdout, stderr io.Writer) string {
	var copying sync.WaitGroup
	var pipes []*os.File
	for _, port := range []io.Writer{stdout, stderr} {
		reader, writer, err := os.Pipe()
		if err != nil {
			return fmt.Sprintln(Failed, platform.CannotRun, err)
		}
		pipes = append(pipes, writer)
		copying.Go(func() { _, _ = io.Copy(port, reader) })
	}
	pid, err := startContainer(job, pipes[0], pipes[1])
	for _, pipe := range pipes {
		_ = pipe.Close()
	}
	defer copying.Wait()
	if err != nil {
		code := platform.CannotRun
		if strings.Contains(err.Error(), "not found") || strings.Contains(err.Error(), "no such file") {
			code = platform.NotFound
		}
		return fmt.Sprint(Failed, " ", code, " ", strings.Join(strings.Fields(err.Error()), " "))
	}
	fmt.Fprintln(control, Running)
	code := reap(pid)
	if code != 0 && ranOutOfMemory() {
		return fmt.Sprint(OutOfMemory, " ", code)
	}
	return fmt.Sprint(Exit, " ", code)
}

// reap returns the exit code of the container, which runc has left to this process.
func reap(container int) int {
	for {
		var status syscall.WaitStatus
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid != container {
			continue
		}
		if status.Signaled() {
			return 128 + int(status.Signal())
		}
		return status.ExitStatus()
	}
}

func mountSystem() (err error) {
	for _, mount := range [][2]string{
		{"devtmpfs", "/dev"}, {"proc", "/proc"}, {"sysfs", "/sys"}, {"cgroup2", "/sys/fs/cgroup"},
	} {
		if failure := unix.Mount(mount[0], mount[1], mount[0], 0, ""); failure != nil {
			err = errors.Join(err, fmt.Errorf("mount %s: %w", mount[1], failure))
		}
	}
	return err
}

func loadModules() error {
	list, err := os.ReadFile(initramfs.ModuleList)
	for path := range strings.FieldsSeq(string(list)) {
		module, failure := os.ReadFile(path)
		failure = errors.Join(failure, unix.InitModule(module, ""))
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("load %s: %w", path, failure))
		}
	}
	return err
}

// await returns the device that matches a pattern, or after a minute the pattern.
func await(pattern string) string {
	for range 6000 {
		if found, _ := filepath.Glob(pattern); len(found) > 0 {
			return found[0]
		}
		time.Sleep(10 * time.Millisecond)
	}
	return pattern
}
