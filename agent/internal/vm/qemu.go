package vm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-qemu/qmp"
	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/internal/lazy"
)

// qmpSocket is in the monitor's folder, which only its account can enter, and only until the monitor has connected.
const qmpSocket = "qmp"

// qemu is a running QEMU.
type qemu struct {
	process *os.Process
	qmp     *qmp.SocketMonitor
	ports   [portCount]*os.File
	// log holds the end of QEMU's stderr, and of the console of Hepor's own guest.
	log tail
	// copied counts the guest's output.
	copied atomic.Int64
	// lines receives what the guest says on its control port, and resets when it reboots.
	lines  chan string
	resets chan struct{}
	// gone closes once QEMU has ended and all that it said has been passed on. Then shutdown is the reason it gave.
	gone     chan struct{}
	shutdown string
}

// startQEMU returns a machine that is paused.
func startQEMU(m *machine, args []string) (*qemu, error) {
	q := &qemu{lines: make(chan string), resets: make(chan struct{}, 1), gone: make(chan struct{})}
	command := exec.Command(m.Hypervisor.Program, args...)
	command.Env, command.Stderr = append(os.Environ(), "TMPDIR=."), &q.log
	// A VM must not outlive its monitor, for then nothing would end its lease. No thread of a monitor ends before it.
	command.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	for i := range q.ports {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		q.ports[i] = os.NewFile(uintptr(pair[0]), "port")
		command.ExtraFiles = append(command.ExtraFiles, os.NewFile(uintptr(pair[1]), "port"))
	}
	guestEnd, networkEnd, err := filteredLink(m.LoopbackPorts)
	if err != nil {
		return nil, err
	}
	command.ExtraFiles = append(command.ExtraFiles, guestEnd, networkEnd)
	err = command.Start()
	for _, file := range command.ExtraFiles {
		_ = file.Close()
	}
	if err != nil {
		return nil, err
	}
	q.process = command.Process
	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // QEMU's exit code says nothing of the guest.
		close(ended)
	}()
	events, err := q.connect(ended)
	if err != nil {
		_ = q.process.Kill()
		<-ended
		return nil, fmt.Errorf("start QEMU: %s", cmp.Or(q.log.String(), err.Error()))
	}
	var reading sync.WaitGroup
	q.readPorts(&reading, m.Container != nil)
	reading.Go(func() { q.readEvents(events) })
	go func() {
		reading.Wait()
		<-ended
		close(q.gone)
	}()
	return q, nil
}

func (q *qemu) connect(ended <-chan struct{}) (_ <-chan qmp.Event, err error) {
	for {
		q.qmp, err = qmp.NewSocketMonitor("unix", qmpSocket, time.Second)
		if err == nil {
			break
		}
		retry := time.After(5 * time.Millisecond)
		select {
		case <-ended:
			return nil, err
		case <-retry:
		}
	}
	if err := cmp.Or(os.Remove(qmpSocket), q.qmp.Connect()); err != nil {
		return nil, err
	}
	return q.qmp.Events(context.Background())
}

func (q *qemu) readEvents(events <-chan qmp.Event) {
	for event := range events {
		switch event.Event {
		case "SHUTDOWN":
			q.shutdown, _ = event.Data["reason"].(string)
		case "RESET":
			select {
			case q.resets <- struct{}{}:
			default:
			}
		}
	}
}

func (q *qemu) readPorts(reading *sync.WaitGroup, ownGuest bool) {
	outputs := map[int]io.Writer{consolePort: os.Stdout}
	if ownGuest {
		outputs = map[int]io.Writer{consolePort: &q.log, stdoutPort: os.Stdout, stderrPort: os.Stderr}
	}
	for port, output := range outputs {
		reading.Go(func() { _, _ = io.Copy(counting{output, &q.copied}, q.ports[port]) })
	}
	reading.Go(func() { readLines(q.ports[controlPort], q.lines) })
}

// drain returns once the guest's output has stopped coming. QEMU holds output back only while a port's socket is full,
// and passes more on before it answers a command.
func (q *qemu) drain() {
	for before, waiting := int64(-1), 0; before != q.copied.Load() || waiting > 0; {
		before, waiting = q.copied.Load(), 0
		if _, err := q.status(); err != nil {
			return
		}
		time.Sleep(20 * time.Millisecond)
		for _, port := range q.ports[stdoutPort:] {
			if raw, err := port.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) {
					count, _ := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
					waiting += count
				})
			}
		}
	}
}

// arguments are those of a QMP command.
type arguments map[string]any

// query runs a command and returns its answer.
func query[T any](q *qemu, name string, args arguments, file *os.File) (T, error) {
	var answer struct{ Return T }
	command := qmp.Command{Execute: name}
	if args != nil {
		command.Args = args
	}
	text, err := json.Marshal(command)
	if err == nil {
		text, err = q.qmp.RunWithFile(text, file)
	}
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if err != nil {
		return answer.Return, fmt.Errorf("QEMU's %s: %w", name, err)
	}
	return answer.Return, nil
}

func (q *qemu) do(name string, args arguments) error {
	_, err := query[json.RawMessage](q, name, args, nil)
	return err
}

// passSocket gives QEMU a socket under a name.
func (q *qemu) passSocket(name string, socket *os.File) error {
	_, err := query[json.RawMessage](q, "getfd", arguments{"fdname": name}, socket)
	return err
}

// humanCommand runs a command that QMP lacks. Such a one prints nothing unless it fails.
func (q *qemu) humanCommand(format string, args ...any) error {
	text, err := query[string](q, "human-monitor-command", arguments{"command-line": fmt.Sprintf(format, args...)}, nil)
	if err == nil && text != "" {
		return errors.New(strings.TrimSpace(text))
	}
	return err
}

func (q *qemu) status() (string, error) {
	answer, err := query[struct{ Status string }](q, "query-status", nil, nil)
	return answer.Status, err
}

func (q *qemu) kill() { _ = q.process.Kill() } // It may have ended.

type counting struct {
	io.Writer
	count *atomic.Int64
}

func (c counting) Write(data []byte) (int, error) {
	c.count.Add(int64(len(data)))
	return c.Writer.Write(data)
}

// hubWarning is what QEMU says at every start, since the guest's card is not on the hub itself.
var hubWarning = lazy.Regexp(`\S+ warning: hub 0 with no nics\n`)

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 400
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = hubWarning().ReplaceAll(append(t.text, data...), nil)
	t.text = t.text[max(len(t.text)-kept, 0):]
	return len(data), nil
}

// String returns it as one line.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(bytes.Join(bytes.Fields(t.text), []byte(" ")))
}
