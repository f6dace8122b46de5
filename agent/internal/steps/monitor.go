// Package steps is the monitor of a task that has no command of its own, and runs the ranks that srun sends to it.
package steps

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/internal/peer"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// monitorMemory is what the monitor may take beside the job, whose cgroup it shares.
	monitorMemory = 16 * protocol.MiB
	// clientTimeout is how long an attended job waits for its client, which may have died while the job was queued.
	clientTimeout = 2 * time.Minute
)

// Monitor describes the monitor. The arguments must lead to Run.
func Monitor(args []string) shim.Monitor {
	return shim.Monitor{Args: args, Limits: protocol.Resources{Memory: monitorMemory}, Input: []byte("{}")}
}

// Run is the monitor's main function, and returns its exit code.
func Run() int {
	link, _, err := shim.Connect[struct{}]()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	arrived, ended := make(chan struct{}, 1), make(chan int, 1)
	server := newServer(link)
	var absent <-chan time.Time
	if link.Task.Index == 0 {
		absent = time.After(clientTimeout)
		server.Attended = func() chan<- int {
			arrived <- struct{}{}
			return ended
		}
	}
	listener, err := peer.Serve(link.Task.Address, link.Task.Allocation.Key, server.Serve)
	if err != nil {
		link.Report(shim.State{Outcome: protocol.HostFault, Message: "open a port for the job's steps: " + err.Error()})
		return 1
	}
	defer listener.Close()
	state := shim.State{PID: os.Getpid(), Steps: listener.Address()}
	link.Report(state)
	for {
		select {
		case <-arrived:
			absent = nil
		case <-absent:
			state.Outcome, state.Message = protocol.NotStarted, fmt.Sprintf("its client did not connect in %v", clientTimeout)
			link.Report(state)
			return 1
		case code := <-ended:
			stopped, expired := server.Stop(), time.After(2*time.Second)
			select {
			case <-stopped:
			case <-expired:
			}
			return code
		case <-link.Stop:
			<-server.Stop()
			return 128 + int(syscall.SIGTERM)
		}
	}
}

func newServer(link *shim.Link) *srun.Server {
	task := &link.Task
	shim.ApplyUmask(task)
	server := &srun.Server{Defaults: map[string]string{}, Fixed: map[string]string{}}
	server.Folder, _ = os.Getwd() // It is the attempt's own.
	for _, name := range []string{"PATH", "HOME", "USER", "LOGNAME"} {
		server.Defaults[name] = os.Getenv(name)
	}
	for name, value := range link.OwnEnv() {
		if strings.HasPrefix(name, "SLURM_") {
			server.Defaults[name] = value
		} else {
			server.Fixed[name] = value
		}
	}
	server.Shell = func() string { return account.Shell(context.Background(), task.Account.UID) }
	return server
}
