// Package srun starts programs inside a running job: it is srun, and what srun talks to on each host. A Server runs as
// the job's account and in its cgroup, so that what it starts is limited, accounted and ended as the job is. Each rank
// has a connection of its own, and dies with it. The package asks no controller for anything.
package srun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/internal/peer"
	"github.com/heporcloud/hepor/internal/slurm"
)

// Step is one call of srun.
type Step struct {
	// Command is empty for the account's login shell.
	Command        []string
	Env            map[string]string
	Stdin          *os.File
	Stdout, Stderr io.Writer
	// Shell makes the single rank act as the job itself, like a script: it gets no step variables.
	Shell bool
	// Raw, if set, is called before a rank gets a terminal, and what it returns afterwards.
	Raw func() (restore func())

	asked   *slurm.Request
	job     slurm.Job
	dir     string
	outside bool
	number  int
	outputs outputs
}

// Inside runs the step in the job of which this process is a part, and returns its exit code.
func (s *Step) Inside(asked *slurm.Request) (code int, err error) {
	folder := s.Env[FolderVariable]
	s.job, err = readJob(folder)
	if err != nil {
		return 0, err
	}
	if id := asked.Given["jobid"]; id != "" && id != s.job.ID.String() {
		return 0, fmt.Errorf("--jobid: a step runs in the job that starts it, which is %d", s.job.ID)
	}
	d, err := s.prepare(asked)
	if err != nil {
		return 0, err
	}
	slots, err := openSlots(folder)
	if err != nil {
		return 0, err
	}
	defer slots.file.Close()
	// A rank that starts a step would otherwise wait for its own cores.
	overlap := asked.Has("overlap") || s.Env["SLURM_OVERLAP"] != "" || s.Env["SLURM_STEP_ID"] != ""
	const quietTries = 5
	policy := backoff.Policy{First: 10 * time.Millisecond, Max: 500 * time.Millisecond}
	for try := 0; ; try++ {
		var placements []placement
		s.number, placements, err = slots.take(&s.job, &d, overlap, s.cyclic())
		if err != nil {
			return 0, err
		} else if placements != nil {
			return s.run(placements)
		}
		if try == quietTries && !asked.Has("quiet") {
			fmt.Fprintf(s.Stderr, "srun: waiting for the other steps of job %d to free its CPUs or GPUs\n", s.job.ID)
		}
		time.Sleep(policy.Delay(try))
	}
}

// Attend runs the step in an attended job, which ends with it and with its exit code.
func (s *Step) Attend(asked *slurm.Request, job slurm.Job) (code int, err error) {
	s.job, s.outside = job, true
	host, err := s.dial(0)
	if err != nil {
		return 0, err
	}
	defer host.Close()
	if err := host.send(attend, nil); err != nil {
		return 0, err
	}
	placements := []placement{{}}
	d, err := s.prepare(asked)
	if err == nil && !s.Shell {
		placements = d.placeAlone(&job, s.cyclic())
	}
	if err == nil {
		code, err = s.run(placements)
	}
	if err == nil {
		_ = sendValue(host, exited, exit{Code: code}) // The job may have been ended meanwhile.
	}
	return code, err
}

func (s *Step) cyclic() bool { return strings.HasPrefix(s.asked.Given["distribution"], "cyclic") }

func (s *Step) prepare(asked *slurm.Request) (d demand, err error) {
	s.asked = asked
	s.dir, err = filepath.Abs(asked.File.Workdir)
	if err != nil {
		return d, fmt.Errorf("find the current folder: %w", err)
	}
	if s.Shell {
		return d, nil
	}
	return newDemand(asked, &s.job, s.Env)
}

// dial serves the host of the job's script, which has no server, from this process.
func (s *Step) dial(host int) (*frameConn, error) {
	name, address := s.job.Hosts[host].Name, s.job.Hosts[host].Steps
	if address != "" {
		conn, err := peer.Dial(context.Background(), address, s.job.Key)
		if err != nil {
			return nil, fmt.Errorf("reach %s: %w", name, err)
		}
		return &frameConn{Conn: conn}, nil
	}
	if name != s.Env["HEPOR_HOST"] {
		return nil, fmt.Errorf("only the job's script can start a step on its host, %s", name)
	}
	server := &Server{Defaults: map[string]string{"PATH": s.Env["PATH"]}, Fixed: map[string]string{}}
	for name, value := range s.Env {
		if strings.HasPrefix(name, "HEPOR_") || strings.HasSuffix(name, "_VISIBLE_DEVICES") {
			server.Fixed[name] = value
		}
	}
	ours, theirs := net.Pipe()
	go func() {
		defer theirs.Close()
		server.Serve(theirs)
	}()
	return &frameConn{Conn: ours}, nil
}

func (s *Step) run(placements []placement) (code int, err error) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH)
	defer signal.Stop(signals)
	defer func() { err = cmp.Or(err, s.outputs.close()) }()

	source, readers, err := s.input(len(placements))
	if err != nil {
		return 0, err
	}
	ranks := make([]*rank, len(placements))
	for i, place := range placements {
		ranks[i] = newRank(slurm.Rank{Step: s.number, Number: i, Host: place.host})
		ranks[i].outputs, err = s.outputsOf(ranks[i].Rank, len(placements))
		if err != nil {
			return 0, err
		}
	}
	defer func() {
		for _, r := range ranks {
			r.disconnect()
		}
	}()
	if err := s.connect(ranks); errors.As(err, new(*net.OpError)) && !s.outside {
		s.printError("%v; if that host has failed, the job is about to be ended or run again", err)
		s.awaitJobEnd(signals)
		return 1, nil
	} else if err != nil {
		return 0, err
	}
	if s.asked.Has("pty") && s.Raw != nil {
		defer s.Raw()()
	}
	ended, variables := make(chan *rank, len(ranks)), s.variables(placements)
	for i, r := range ranks {
		go func() {
			r.run(s.launch(placements[i], variables(i), i), readers(i))
			ended <- r
		}()
	}
	go feed(source, slices.DeleteFunc(slices.Clone(ranks), func(r *rank) bool { return !readers(r.Number) }))
	return s.supervise(ranks, ended, signals), nil
}

// connect reaches all hosts before any rank starts.
func (s *Step) connect(ranks []*rank) error {
	const maxAtOnce = 32
	limit, failures := make(chan struct{}, maxAtOnce), make(chan error, len(ranks))
	for _, r := range ranks {
		go func() {
			var err error
			limit <- struct{}{}
			r.conn, err = s.dial(r.Host)
			<-limit
			failures <- err
		}()
	}
	var first error
	for range ranks {
		first = cmp.Or(first, <-failures)
	}
	return first
}

func (s *Step) launch(place placement, env map[string]string, rank int) launch {
	l := launch{Command: s.Command, Env: env, Dir: s.dir, GPUs: place.gpus}
	if s.job.Hosts[place.host].Steps != "" {
		l.Job = &s.job
	}
	if rank == 0 && s.asked.Has("pty") {
		l.Terminal = new(sizeOf(s.Stdin))
	}
	return l
}

// input returns what the ranks read, and which of them do.
func (s *Step) input(ranks int) (source io.Reader, reads func(rank int) bool, err error) {
	choice := cmp.Or(s.asked.Slurm.Input, "all")
	if s.asked.Has("pty") {
		choice = "0"
	}
	if only, err := strconv.Atoi(choice); err == nil && only >= 0 && only < ranks {
		return s.Stdin, func(rank int) bool { return rank == only }, nil
	}
	source = s.Stdin
	if choice != "all" {
		source, err = os.Open(s.job.FileName(choice, slurm.Rank{Step: s.number}))
	}
	return source, func(int) bool { return choice != "none" }, err
}
