// Package presence finds out whether anybody but Hepor is using a host: who keeps it awake, how much load is theirs,
// and whether a desktop's owner is at it. It only reads.
package presence

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// mostBlockers keeps the reports of a busy login host small.
	mostBlockers = 16
	// firstUser is the lowest user ID of a person, and nobody is the one ID above it that is none.
	firstUser, nobody = 1000, 65534
)

// Surveyor is not safe for concurrent use.
type Surveyor struct {
	root    string
	proc    procfs.FS
	ownerOf func(uid uint32) string
	load    foreignLoad
	input   input
}

// New returns a Surveyor of the system whose proc, run and dev are in root. ownerOf names a user ID.
func New(root string, cores protocol.CPU, ownerOf func(uid uint32) string) *Surveyor {
	return &Surveyor{
		root: root, proc: procfs.FS(filepath.Join(root, "proc")), ownerOf: ownerOf, load: foreignLoad{cores: cores},
	}
}

// Question is what a survey needs to know.
type Question struct {
	Now time.Duration
	// Ours are the processes that, with their descendants, are Hepor's.
	Ours []int
	// IdleAfter is set on a desktop.
	IdleAfter time.Duration
}

// stranger is a process that is neither Hepor's nor the kernel's.
type stranger struct {
	procfs.Process
	uid uint32
}

func (p stranger) ofPerson() bool { return p.uid >= firstUser && p.uid != nobody }

func (p stranger) String() string { return fmt.Sprintf("%s (pid %d)", p.Name, p.PID) }

// Survey looks at the host afresh. It leaves Conditions.Unready empty.
func (s *Surveyor) Survey(q Question) protocol.Conditions {
	table := s.proc.ScanUsers()
	ours := table.Families(q.Ours...)
	var strangers []stranger
	for _, process := range table {
		if _, mine := ours[process.PID]; !mine && !process.Kernel {
			strangers = append(strangers, stranger{process, s.proc.UID(process.PID)})
		}
	}
	sessions, seated := s.sessions()
	blockers := slices.Concat(sessions, s.inhibitors(), s.programs(strangers))
	s.load.update(q.Now, strangers)
	if s.load.rounded.CPU > 0 {
		culprit := s.load.heaviest
		blockers = append(blockers, protocol.Blocker{Cause: "load from " + culprit.Name, Owner: s.ownerOf(culprit.uid)})
	}
	return protocol.Conditions{
		Blockers: tidy(blockers), Foreign: s.load.rounded,
		OwnerActive: s.input.active(filepath.Join(s.root, "dev"), q, seated),
	}
}

// tidy sorts blockers, so that the same ones compare equal, and makes the text that users chose short and printable.
func tidy(blockers []protocol.Blocker) []protocol.Blocker {
	printable := func(text string) string {
		return fmt.Sprintf("%.120s", strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return '?'
		}, text))
	}
	for i, b := range blockers {
		blockers[i] = protocol.Blocker{Cause: printable(b.Cause), Owner: printable(b.Owner)}
	}
	slices.SortFunc(blockers, func(a, b protocol.Blocker) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Owner, b.Owner))
	})
	if blockers = slices.Compact(blockers); len(blockers) > mostBlockers {
		return append(blockers[:mostBlockers], protocol.Blocker{Cause: "further sessions and programs"})
	}
	return blockers
}
