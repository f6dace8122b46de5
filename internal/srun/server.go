package srun

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Server starts the ranks of one job on one host.
type Server struct {
	// Defaults are the variables that a rank has unless its client sets them, and Fixed those that it has in any case.
	Defaults, Fixed map[string]string
	// Folder, if set, is an empty one, which PrepareFolder fills before the first rank.
	Folder string
	// Shell returns the account's login shell.
	Shell func() string
	// Attended, if set, is called when the client of an attended job arrives. What it returns gets the job's exit code.
	Attended func() chan<- int

	preparing sync.Once
	mu        sync.Mutex
	ranks     map[*process]bool
	// idle, once set, refuses new ranks, and is closed when the last has ended.
	idle chan struct{}
}

// hungUp is the exit code of an attended job whose client has vanished.
const hungUp = 128 + int(syscall.SIGHUP)

// Serve handles one connection until it ends. The caller closes it.
func (s *Server) Serve(conn net.Conn) {
	w := &frameConn{Conn: conn}
	switch first, data, err := w.receive(); {
	case err != nil:
	case first == attend && s.Attended != nil:
		ended, code := s.Attended(), hungUp
		if last, data, err := w.receive(); err == nil && last == exited {
			code = decoded[exit](data).Code
		}
		ended <- code
	case first == start:
		var l launch
		if json.Unmarshal(data, &l) == nil {
			s.run(w, &l)
		}
	}
}

func (s *Server) run(w *frameConn, l *launch) {
	warn := func(format string, args ...any) {
		_ = w.send(stderr, fmt.Appendf(nil, "hepor: error: "+format+"\n", args...)) // The client may have gone.
	}
	s.complete(l, warn)
	p, err := s.start(l, warn)
	if err != nil {
		warn("%v", err)
		_ = sendValue(w, exited, exit{Code: failureCode(err), Stopped: s.stopping()})
		return
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		p.serveClient(w)
	}()
	end := p.await(w)
	if end.Signal == syscall.SIGTERM || end.Signal == syscall.SIGKILL {
		time.Sleep(linger) // A host's shutdown may reach a rank before its server.
	}
	end.Stopped = s.stopping()
	_ = sendValue(w, exited, end)
	s.forget(p)
	<-gone // Closing first could reset the connection, and lose the end of the output.
}

func (s *Server) complete(l *launch, warn func(string, ...any)) {
	env := map[string]string{}
	maps.Copy(env, s.Defaults)
	maps.Copy(env, l.Env)
	maps.Copy(env, s.Fixed)
	if s.Folder != "" && l.Job != nil {
		s.preparing.Do(func() {
			if _, err := PrepareFolder(s.Folder, *l.Job); err != nil {
				warn("set up srun on this host: %v", err)
			}
		})
		Enter(env, s.Folder)
	}
	const visible = "CUDA_VISIBLE_DEVICES"
	if all := strings.Split(env[visible], ","); len(l.GPUs) > 0 && env[visible] != "" &&
		slices.Min(l.GPUs) >= 0 && slices.Max(l.GPUs) < len(all) {
		var own []string
		for _, place := range l.GPUs {
			own = append(own, all[place])
		}
		env[visible] = strings.Join(own, ",")
	}
	l.Env = env
	if len(l.Command) == 0 && s.Shell != nil {
		l.Command = []string{s.Shell()}
	}
}

func (s *Server) start(l *launch, warn func(string, ...any)) (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil {
		return nil, errEnding
	}
	p, err := spawn(l, warn)
	if err == nil {
		if s.ranks == nil {
			s.ranks = map[*process]bool{}
		}
		s.ranks[p] = true
	}
	return p, err
}

func (s *Server) stopping() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idle != nil
}

func (s *Server) forget(p *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.ranks, p)
	if len(s.ranks) == 0 && s.idle != nil {
		close(s.idle)
	}
}

// Stop asks the ranks to end, and returns a channel that is closed once they have. It may be called once.
func (s *Server) Stop() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = make(chan struct{})
	if len(s.ranks) == 0 {
		close(s.idle)
	}
	for p := range s.ranks {
		p.signal(syscall.SIGTERM)
		if p.terminal {
			p.signal(syscall.SIGHUP) // An interactive shell ignores SIGTERM.
		}
	}
	return s.idle
}
