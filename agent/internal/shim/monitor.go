package shim

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

// Monitor is a part of the agent's program that a shim runs in place of the job's command, to look after something that
// is no plain process, such as a VM. It runs as the Task's Account, in the attempt's cgroup and an empty folder. Its
// output and exit code are the task's. It alone gets the SIGTERM of a graceful end; SIGKILL reaches its children too.
type Monitor struct {
	// Args, from the program's name on, make the running program call the monitor, which begins with Connect.
	Args []string `json:"args"`
	// Limits are those of the cgroup.
	Limits protocol.Resources `json:"limits"`
	// Files are opened for reading with the agent's rights. The monitor gets them as Link.Files.
	Files []string `json:"files,omitempty"`
	// Device, if set, is one that the monitor and its children may open though their account may not.
	Device string `json:"device,omitempty"`
	// Container is one that the monitor makes. It is removed however the attempt ends.
	Container *Container `json:"container,omitempty"`
	// Input is for the monitor alone.
	Input json.RawMessage `json:"input,omitempty"`
}

// State is what a monitor tells its shim. Each replaces the last.
type State struct {
	// PID is set once the task runs. The time limit counts from then, less Earlier, the task's time on other hosts.
	PID     int           `json:"pid,omitempty"`
	Earlier time.Duration `json:"earlier_ns,omitempty"`
	// Halted is set while the task may have resumed on another host. The time limit is not enforced then.
	Halted   bool              `json:"halted,omitempty"`
	Progress platform.Progress `json:"progress,omitzero"`
	Steps    string            `json:"steps,omitempty"`
	// Outside is trusted only from a monitor that has a Container.
	Outside platform.Outside `json:"outside,omitzero"`
	// Outcome and Message, if set, replace those that the shim would find for a task that ended by itself.
	Outcome protocol.Outcome `json:"outcome,omitempty"`
	Message string           `json:"message,omitempty"`
}

// monitorInit is the first thing that a monitor reads. Values of platform.Move follow.
type monitorInit struct {
	Task    platform.Task `json:"task"`
	Monitor Monitor       `json:"monitor"`
	Mark    string        `json:"mark"`
}

// linkFD is a monitor's socket to its shim. Monitor.Files follow it.
const linkFD = 3

// maxMonitorBytes bounds the memory that a monitor's account can make a shim use. It is enough for some 100,000 moves.
const maxMonitorBytes = 16 << 20

// Link is a monitor's end of the connection to its shim.
type Link struct {
	Task platform.Task
	// Env holds the job's variables and Hepor's own.
	Env   map[string]string
	Files []*os.File
	// Moves receives the agent's orders, with repeats. Stop receives when the task is to end gracefully.
	Moves  <-chan platform.Move
	Stop   <-chan os.Signal
	socket *os.File
}

// Connect begins a monitor, and returns Monitor.Input as well.
func Connect[Input any]() (*Link, *Input, error) {
	moves, stop := make(chan platform.Move), make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	hideDescriptors()
	link := &Link{Moves: moves, Stop: stop, socket: os.NewFile(linkFD, "shim")}
	decoder := json.NewDecoder(link.socket)
	var brief monitorInit
	if err := decoder.Decode(&brief); err != nil {
		return nil, nil, fmt.Errorf("read the task, which only a shim can give: %w", err)
	}
	link.Task, link.Env = brief.Task, taskEnv(brief.Task, brief.Mark)
	for i, name := range brief.Monitor.Files {
		link.Files = append(link.Files, os.NewFile(uintptr(linkFD+1+i), name))
	}
	go relay(decoder, moves)
	input := new(Input)
	return link, input, json.Unmarshal(brief.Monitor.Input, input)
}

// Report passes on the monitor's state.
func (l *Link) Report(state State) { _ = json.NewEncoder(l.socket).Encode(state) } // A monitor dies with its shim.

// relay passes on values until one cannot be read.
func relay[T any](decoder *json.Decoder, values chan<- T) {
	for {
		var value T
		if decoder.Decode(&value) != nil {
			return
		}
		values <- value
	}
}

// monitorConn is the shim's end of a Link. It is nil for a task without a monitor.
type monitorConn struct {
	// files are what the monitor inherits.
	files  []*os.File
	states chan State
	// moves holds the newest order that the monitor has not been sent.
	moves chan platform.Move
}

func newMonitorConn(plan Plan) (*monitorConn, error) {
	if plan.Monitor == nil {
		return nil, nil
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(pair[0]), "monitor")
	t := &monitorConn{[]*os.File{os.NewFile(uintptr(pair[1]), "shim")}, make(chan State), make(chan platform.Move, 1)}
	for _, path := range plan.Monitor.Files {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		t.files = append(t.files, file)
	}
	go func() {
		defer close(t.states)
		relay(json.NewDecoder(io.LimitReader(socket, maxMonitorBytes)), t.states)
	}()
	go func() {
		encoder := json.NewEncoder(socket)
		for err := encoder.Encode(monitorInit{plan.Task, *plan.Monitor, plan.Places.Mark}); err == nil; {
			err = encoder.Encode(<-t.moves)
		}
	}()
	return t, nil
}

// order queues a move for the monitor. It never blocks, since the job's account can suspend the monitor.
func (t *monitorConn) order(move platform.Move) {
	select {
	case <-t.moves:
	default:
	}
	t.moves <- move
}

// applyState records and publishes a monitor's state.
func (s *shim) applyState(state State) {
	if s.state.PID == 0 && state.PID != 0 {
		s.began = procfs.Uptime()
	}
	s.state, s.status.PID, s.status.Progress, s.status.Steps = state, state.PID, state.Progress, state.Steps
	if s.Places.Container != nil {
		s.status.Outside = state.Outside
	}
	_ = s.publish() // The next state or the exit record says it again.
}

// drainStates applies the states that a monitor sent just before it ended.
func (s *shim) drainStates() {
	deadline := time.After(time.Second)
	for {
		select {
		case state, open := <-s.monitor.states:
			if !open {
				return
			}
			s.applyState(state)
		case <-deadline:
			return
		}
	}
}
