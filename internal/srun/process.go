package srun

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var errEnding = errors.New("the job is ending")

// failureCode is the exit code of a rank that did not start: as in Slurm, the number of the error.
func failureCode(err error) int {
	if number, is := errors.AsType[syscall.Errno](err); is {
		return int(number)
	}
	return 1
}

// process is a rank, and the leader of a session of its own.
type process struct {
	*os.Process
	terminal bool
	// in and outs are the server's ends. With a terminal, in is also the only one of outs.
	in   *os.File
	outs []*os.File

	// mu guards reaped, after which the process's ID may be another's.
	mu     sync.Mutex
	reaped bool
}

func spawn(l *launch, warn func(string, ...any)) (p *process, err error) {
	if len(l.Command) == 0 {
		return nil, errors.New("there is no command to run")
	}
	for _, dir := range []string{l.Dir, l.Env["HOME"], os.TempDir()} {
		if unix.Access(dir+"/.", unix.X_OK) == nil && dir != "" {
			if dir != l.Dir && l.Dir != "" {
				warn("cannot enter %s on this host; going to %s instead", l.Dir, dir)
			}
			l.Dir, l.Env["PWD"] = dir, dir
			break
		}
	}
	p = &process{terminal: l.Terminal != nil}
	attr := &os.ProcAttr{
		Dir: l.Dir, Env: []string{}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: p.terminal, Pdeathsig: syscall.SIGKILL},
	}
	for _, name := range slices.Sorted(maps.Keys(l.Env)) {
		attr.Env = append(attr.Env, name+"="+l.Env[name])
	}
	attr.Files, err = p.connect(l.Terminal)
	if err == nil {
		p.Process, err = os.StartProcess(findProgram(l), l.Command, attr)
		if err != nil {
			err = fmt.Errorf("start %s: %w", l.Command[0], cmp.Or(errors.Unwrap(err), err))
		}
	}
	closeAll(attr.Files...)
	if err != nil {
		closeAll(append(p.outs, p.in)...)
	}
	return p, err
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // It may be nil, or closed already.
	}
}

// findProgram looks in the rank's folder after its PATH, as Slurm does.
func findProgram(l *launch) string {
	name := l.Command[0]
	for _, folder := range filepath.SplitList(l.Env["PATH"]) {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(l.Dir, path)
		}
		if info, err := os.Stat(path); !strings.Contains(name, "/") && err == nil && !info.IsDir() &&
			unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return name
}

// connect returns the rank's three streams.
func (p *process) connect(size *window) (theirs []*os.File, err error) {
	if size != nil {
		var device *os.File
		p.in, device, err = openTerminal(*size)
		p.outs = []*os.File{p.in}
		return []*os.File{device, device, device}, err
	}
	for i := range 3 {
		reader, writer, err := os.Pipe()
		if err != nil {
			return theirs, err
		}
		if i == 0 {
			p.in, theirs = writer, append(theirs, reader)
		} else {
			p.outs, theirs = append(p.outs, reader), append(theirs, writer)
		}
	}
	return theirs, nil
}

func (p *process) signal(signal syscall.Signal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		_ = syscall.Kill(-p.Pid, signal) // It may have ended.
	}
}

// serveClient handles the client's input, signals and resizes, and kills the rank when the client disconnects.
func (p *process) serveClient(w *frameConn) {
	inputs := make(chan []byte, 1)
	defer close(inputs)
	go func() {
		for data := range inputs {
			switch {
			case len(data) > 0:
				_, _ = p.in.Write(data) // A rank need not read.
			case p.terminal:
				const endOfFile = 4
				_, _ = p.in.Write([]byte{endOfFile})
			default:
				closeAll(p.in)
			}
			_ = w.send(taken, nil)
		}
	}()
	for {
		switch k, data, err := w.receive(); {
		case err != nil && p.terminal:
			closeAll(p.in) // This hangs up, which lets a shell end its jobs and save its history.
			time.AfterFunc(2*time.Second, func() { p.signal(syscall.SIGKILL) })
			return
		case err != nil:
			p.signal(syscall.SIGKILL)
			return
		case k == input:
			inputs <- data
		case k == signaled:
			p.signal(decoded[syscall.Signal](data))
		case k == resized && p.terminal:
			_ = resize(p.in, decoded[window](data)) // The terminal may have been closed.
		}
	}
}

// await passes on the output, and returns once the rank has ended and taken its process group with it.
func (p *process) await(w *frameConn) exit {
	var copying sync.WaitGroup
	ended := make(chan struct{})
	for i, out := range p.outs {
		copying.Go(func() { relay(w, []kind{stdout, stderr}[i], out, ended) })
	}
	for errors.Is(unix.Waitid(unix.P_PID, p.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	close(ended)
	for _, out := range p.outs {
		_ = out.SetReadDeadline(time.Now().Add(linger))
	}
	// What the rank has left behind, such as a tee, may write its last lines, but not for ever.
	killTimer := time.AfterFunc(10*linger, func() { p.signal(syscall.SIGKILL) })
	copying.Wait()
	killTimer.Stop()
	p.signal(syscall.SIGKILL)
	closeAll(append(p.outs, p.in)...)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.reaped = true
	state, err := p.Wait()
	if err != nil {
		return exit{Code: 1}
	}
	if status, _ := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return exit{Code: state.ExitCode()}
}

const linger = 100 * time.Millisecond

// relay copies a stream to its end. Once the rank has ended it goes on only while there is more, and for a bounded
// amount, since a process that has left the rank's group may hold the stream open.
func relay(w *frameConn, k kind, from *os.File, ended <-chan struct{}) {
	const maxLate = 4 << 20
	chunk, timedOutBefore := make([]byte, chunkBytes), false
	for late := 0; late < maxLate; {
		n, err := from.Read(chunk)
		if n > 0 {
			_ = w.send(k, chunk[:n]) // If the client has gone, the rank is being killed.
		}
		// A deadline can pass before a read is even tried, so only the second in a row proves that nothing is left.
		if timedOut := errors.Is(err, os.ErrDeadlineExceeded); err != nil && (!timedOut || timedOutBefore) {
			return
		}
		timedOutBefore = err != nil
		select {
		case <-ended:
			late += max(n, 1024)
			_ = from.SetReadDeadline(time.Now().Add(linger))
		default:
		}
	}
}
