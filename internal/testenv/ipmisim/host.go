package ipmisim

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// chassisScript is ipmi_sim's chassis_control. It passes each request to the test, which so stays the parent of the
// host's process and can reap it.
const chassisScript = `#!/bin/sh
shift
echo "$*" >requests
read -r answer <answers
[ -z "$answer" ] || echo "$answer"
`

// host is the process that the simulator switches.
type host struct {
	boot    func() *exec.Cmd
	running atomic.Pointer[os.Process]
	exits   sync.WaitGroup
}

func serveHost(tb testing.TB, dir string, boot func() *exec.Cmd) *host {
	tb.Helper()
	write(tb, dir, "chassis", chassisScript)
	requests, answers := openPipe(tb, dir, "requests"), openPipe(tb, dir, "answers")
	h := &host{boot: boot}
	var serving sync.WaitGroup
	serving.Go(func() {
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			answer, err := h.obey(strings.TrimSpace(lines.Text()))
			if err != nil {
				tb.Errorf("ipmi_sim asked to %s: %v", lines.Text(), err)
			}
			fmt.Fprintln(answers, answer)
		}
	})
	tb.Cleanup(func() {
		requests.Close()
		serving.Wait()
		answers.Close()
		h.cutPower()
	})
	return h
}

// openPipe opens both ends, so that the pipe outlasts each run of the script.
func openPipe(tb testing.TB, dir, name string) *os.File {
	tb.Helper()
	path := filepath.Join(dir, name)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		tb.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		tb.Fatal(err)
	}
	return pipe
}

func (h *host) obey(request string) (string, error) {
	process := h.running.Load()
	switch {
	case request == "get power":
		return fmt.Sprintf("power:%d", min(h.pid(), 1)), nil
	case request == "set power 1" && process == nil:
		return "", h.start()
	case request == "set power 0":
		h.cutPower()
	case request == "set shutdown 1" && process != nil:
		_ = process.Signal(syscall.SIGTERM) // It may just have ended.
	}
	return "", nil
}

func (h *host) start() error {
	command := h.boot()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := command.Start(); err != nil {
		return err
	}
	h.running.Store(command.Process)
	h.exits.Go(func() {
		_ = command.Wait() // However it ends, the host is off.
		h.running.Store(nil)
	})
	return nil
}

func (h *host) cutPower() {
	if pid := h.pid(); pid != 0 {
		_ = syscall.Kill(-pid, syscall.SIGKILL) // It may just have ended.
	}
	h.exits.Wait()
}

func (h *host) pid() int {
	if process := h.running.Load(); process != nil {
		return process.Pid
	}
	return 0
}
