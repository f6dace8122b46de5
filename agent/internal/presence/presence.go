// Package presence finds out whether anybody but Hepor is using a host: who keeps it awake, which jobs, VMs and
// containers of others it runs, how much load is theirs, and whether a desktop's owner is at it. It only reads.
package presence

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxBlockers keeps the reports of a busy login host small.
	maxBlockers = 16
	// firstUser is the lowest user ID of a person. nobody is above it, but is no person.
	firstUser, nobody = 1000, 65534
)

// Surveyor is not safe for concurrent use.
type Surveyor struct {
	root    string
	proc    procfs.FS
	ownerOf func(uid uint32) string
	// pid is the agent's own.
	pid          int
	cache        detailCache
	nameResolver nameResolver
	// load covers all foreign processes, and blocking only those that the administrator has not said to ignore.
	load, blocking foreignLoad
	input          input
}

// New returns a Surveyor of the system whose proc, run and dev are in root. ownerOf names a user ID.
func New(root string, cores protocol.CPU, ownerOf func(uid uint32) string, containers ListContainers) *Surveyor {
	proc := procfs.FS(filepath.Join(root, "proc"))
	return &Surveyor{
		root: root, proc: proc, ownerOf: ownerOf, pid: os.Getpid(),
		nameResolver: nameResolver{root: root, proc: proc, list: containers},
		load:         foreignLoad{cores: cores}, blocking: foreignLoad{cores: cores},
	}
}

// Request holds the parameters of a survey.
type Request struct {
	Now time.Duration
	// Ours are the processes that, with their descendants, are Hepor's.
	Ours []int
	// Afresh bypasses the caches, which could hide a new blocker.
	Afresh bool
	// IdleAfter is set on a desktop.
	IdleAfter time.Duration
	// Ignore selects workloads whose processes are no blockers. Their load still counts as foreign.
	Ignore protocol.WorkloadPatterns
}

// foreignProcess is a process that is neither Hepor's nor the kernel's.
type foreignProcess struct {
	procfs.Process
	details
}

func (p foreignProcess) ofPerson() bool { return p.uid >= firstUser && p.uid != nobody }

func (p foreignProcess) String() string { return fmt.Sprintf("%s (pid %d)", p.Name, p.PID) }

// is matches the executable's name or the process's name: a distribution may link a program to a file of another name,
// and a process may rename itself.
func (p foreignProcess) is(program string) bool { return p.program == program || p.Name == program }

// label names a workload that has no name, after its first process.
func (p foreignProcess) label() string { return fmt.Sprintf("%s (pid %d)", p.program, p.PID) }

// Survey looks at the host afresh. It leaves Conditions.Unready empty.
func (s *Surveyor) Survey(q Request) protocol.Conditions {
	foreign := s.foreignProcesses(q)
	found := s.findWorkloads(foreign, q.Ignore)
	foreign = slices.DeleteFunc(foreign, func(p foreignProcess) bool { return found.own[p.PID] })
	s.load.update(q.Now, foreign)
	if len(q.Ignore) == 0 {
		s.blocking = s.load
	} else {
		foreign = slices.DeleteFunc(foreign, func(p foreignProcess) bool { return found.ignored[p.PID] })
		s.blocking.update(q.Now, foreign)
	}
	sessions, atConsole := s.sessions()
	blockers := slices.Concat(found.blockers, sessions, s.inhibitors(), s.programs(foreign))
	if s.blocking.rounded.CPU > 0 {
		heaviest := s.blocking.heaviest
		blockers = append(blockers, protocol.Blocker{Cause: "load from " + heaviest.Name, Owner: s.ownerOf(heaviest.uid)})
	}
	return protocol.Conditions{
		Blockers: normalise(blockers), Foreign: s.load.rounded,
		OwnerActive: s.input.active(filepath.Join(s.root, "dev"), q, atConsole),
	}
}

// normalise sorts blockers, so that equal lists compare equal, and makes users' text short and printable. Workloads
// come first and so survive truncation, because only they bar exclusive jobs.
func normalise(blockers []protocol.Blocker) []protocol.Blocker {
	printable := func(text string) string {
		return fmt.Sprintf("%.120s", strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return '?'
		}, text))
	}
	for i, b := range blockers {
		b.Cause, b.Owner, b.Workload.Name = printable(b.Cause), printable(b.Owner), printable(b.Workload.Name)
		blockers[i] = b
	}
	slices.SortFunc(blockers, func(a, b protocol.Blocker) int {
		return cmp.Or(cmp.Compare(b.Workload.Kind, a.Workload.Kind), cmp.Compare(a.Cause, b.Cause),
			cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Workload.Name, b.Workload.Name))
	})
	blockers = slices.Compact(blockers)
	if len(blockers) > maxBlockers {
		return append(blockers[:maxBlockers], protocol.Blocker{Cause: "further sessions and programs"})
	}
	return blockers
}
