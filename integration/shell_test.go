package integration

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/peer"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// console is a terminal at which a command runs.
type console struct {
	*testing.T
	keyboard, device *os.File
	command          *exec.Cmd

	mu     sync.Mutex
	screen []byte
}

func openConsole(t *testing.T, command *exec.Cmd) *console {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	c := &console{T: t, keyboard: keyboard, command: command}
	c.device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() {
		_, _ = c.device.Close(), keyboard.Close()
		if t.Failed() {
			t.Log(c.shown())
		}
	})
	c.resize(31, 99)
	command.Stdin, command.Stdout, command.Stderr = c.device, c.device, c.device
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(t, command.Start())
	go func() {
		chunk := make([]byte, 4096)
		for n, err := keyboard.Read(chunk); err == nil; n, err = keyboard.Read(chunk) {
			c.mu.Lock()
			c.screen = append(c.screen, chunk[:n]...)
			c.mu.Unlock()
		}
	}()
	return c
}

func (c *console) shown() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.screen)
}

func (c *console) resize(rows, columns uint16) {
	must(c, unix.IoctlSetWinsize(int(c.device.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
}

// enter types keys, and waits for a text that is not their echo.
func (c *console) enter(keys, want string) {
	c.Helper()
	_, err := c.keyboard.WriteString(keys)
	must(c, err)
	testenv.Eventually(c, "the screen shows "+want, func() bool { return strings.Contains(c.shown(), want) })
}

func (c *console) isRaw() bool {
	modes, err := unix.IoctlGetTermios(int(c.device.Fd()), unix.TCGETS)
	must(c, err)
	return modes.Lflag&unix.ICANON == 0
}

func TestAShellWakesAHostAndIsATerminal(t *testing.T) {
	t.Parallel()
	l := newSlurmLab(t, sleepy)
	l.awaitAllAsleep()

	c := openConsole(t, l.sh("PS1='ready> ' ENV= exec hepor shell --nodes 2 -- sh"))
	c.enter("", "ready> ")
	if !c.isRaw() || !strings.Contains(c.shown(), "job 1 waits") {
		t.Error("the terminal is not raw, or there was no word of the wait")
	}
	c.enter("echo $(stty size) in $PWD\r", "31 99 in "+l.home)
	c.resize(40, 120)
	c.enter(`until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done; echo re''sized`+"\r", "resized")
	c.enter("sh -c 'echo sle\"\"eping; exec sleep 600'\r", "sleeping")
	c.enter("\x03", "^C")
	c.enter("echo code $?\r", "code 130")
	c.enter("srun sh -c 'echo $HEPOR_HOST' </dev/null | sort | xargs\r", "n-1 n-2")
	c.enter("exit 7\r", "")
	_ = c.command.Wait()
	if c.command.ProcessState.ExitCode() != 7 || c.isRaw() {
		t.Errorf("the shell has left %v, and the terminal raw: %v", c.command.ProcessState, c.isRaw())
	}
	l.prints("1", "hepor wait 1; echo $?")
	if job := l.explain("1"); *job.ExitCode != 7 {
		t.Errorf("the job is %+v", job)
	}

	// The job ends with a client that is killed, and the client with a job that is cancelled.
	c = openConsole(t, l.sh("exec hepor shell"))
	c.enter("echo u''p\r", "up\r")
	must(t, c.command.Process.Kill())
	_ = c.command.Wait()
	if job, err := l.api.Wait(t.Context(), 2, nil); err != nil || *job.ExitCode != 129 {
		t.Errorf("the job of a killed client is %+v, %v", job, err)
	}
	c = openConsole(t, l.sh("exec srun --pty sh"))
	c.enter("echo u''p\r", "up\r")
	l.onlyItsOwnerEnters(3)
	l.prints("", "scancel 3")
	if c.command.Wait() == nil || c.isRaw() {
		t.Error("a cancelled job's client succeeds, or leaves the terminal raw")
	}
}

func (l *slurmLab) onlyItsOwnerEnters(id protocol.JobID) {
	must(l, l.api.AddUser(l.Context(), protocol.User{Name: "eve", Role: protocol.RoleAdmin}))
	token, err := l.api.CreateToken(l.Context(), protocol.TokenRequest{User: "eve"})
	must(l, err)
	config, err := client.Load(l.clientFile)
	must(l, err)
	config.Token = token.Secret
	other, err := client.New(config)
	must(l, err)
	defer other.Close()
	if _, err := other.Allocation(l.Context(), id, nil); err == nil || !strings.Contains(err.Error(), "only they") {
		l.Errorf("another user's request for the allocation gives %v", err)
	}

	allocation, err := l.api.Allocation(l.Context(), id, nil)
	must(l, err)
	if conn, err := peer.Dial(l.Context(), allocation.Hosts[0].Steps, []byte("another job's key")); err == nil {
		_ = conn.Close()
		l.Error("the job's host takes another key")
	}
}
