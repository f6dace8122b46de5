package presence

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/protocol"
)

const (
	ada  = 1000
	shim = 50
)

// system is a made-up proc, run and dev. It starts as an idle server that runs one task of Hepor's.
type system struct {
	*testing.T
	*Surveyor
	question Request
	// containers are those that the engine knows, and listings counts how often it was asked.
	containers map[string]Identity
	listings   int
}

type fake struct {
	pid, parent, uid  int
	name, line, opens string
	// words replace line. program is the file that it runs, and cgroup its path under cgroup v2.
	words                        []string
	program, cgroup, environment string
	ticks, pages                 int
	// waited is the ticks of the children that it has waited for.
	waited int
}

func newSystem(t *testing.T) *system {
	s := &system{T: t, question: Request{Now: time.Hour, Ours: []int{shim}}}
	names := map[uint32]string{0: "root", ada: "ada"}
	s.Surveyor = New(t.TempDir(), 8*protocol.Core, func(uid uint32) string { return names[uid] },
		func() map[string]Identity { s.listings++; return maps.Clone(s.containers) })
	s.write("dev/nvidia0", "")
	s.write("run/systemd/sessions/c1", "USER=gdm\nTYPE=wayland\nCLASS=greeter\nSTATE=active\n")
	s.write("run/systemd/sessions/2", "USER=ada\nTYPE=tty\nCLASS=user\nSTATE=closing\n")
	s.write("run/systemd/sessions/3", "USER=ada\nTYPE=unspecified\nCLASS=user\nSERVICE=cron\nSTATE=active\n")
	s.write("run/systemd/inhibit/1", "WHAT=sleep\nMODE=delay\nUID=0\nWHO=NetworkManager\n")
	s.write("run/systemd/inhibit/2", "WHAT=handle-power-key\nMODE=block\nUID=120\nWHO=gdm\n")
	s.run(fake{pid: 1, name: "systemd"},
		fake{pid: 2, parent: 1, name: "sshd", line: "sshd: /usr/sbin/sshd -D [listener] 0 of 10-100 startups"},
		fake{pid: 3, parent: 2, name: "sshd", line: "sshd: [accepted]"},
		fake{pid: 4, parent: 2, name: "sshd", line: "sshd: admin [priv]"},
		fake{pid: 5, parent: 1, name: "unattended-upgr", line: "python3 unattended-upgrade-shutdown --wait-for-signal"},
		fake{pid: 6, parent: 1, name: "nvidia-persiste", opens: "/dev/nvidia0"},
		fake{pid: 7, parent: 1, uid: 120, name: "gnome-shell", opens: "/dev/dri/renderD128"},
		fake{pid: shim, parent: 1, name: "hepor-shim"},
		fake{pid: 51, parent: shim, uid: ada, name: "tmux: server"},
		fake{pid: 52, parent: 51, uid: ada, name: "python", opens: "/dev/nvidia0"})
	return s
}

func (s *system) write(name, text string) {
	path := filepath.Join(s.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		s.Fatal(err)
	}
}

func (s *system) run(processes ...fake) {
	for _, p := range processes {
		dir := fmt.Sprintf("proc/%d/", p.pid)
		s.write(dir+"stat", fmt.Sprintf("%d (%s) S %d 0 0 0 -1 0 0 0 0 0 %d 0 %d 0 20 0 1 0 0 0 %d 0\n",
			p.pid, p.name, p.parent, p.ticks, p.waited, p.pages))
		s.write(dir+"status", fmt.Sprintf("Name:\tx\nUid:\t%d\t0\t0\t0\n", p.uid))
		s.write(dir+"cmdline", p.line+strings.Join(p.words, "\x00")+"\x00\x00")
		s.write(dir+"cgroup", "0::"+cmp.Or(p.cgroup, "/")+"\n")
		s.write(dir+"environ", "HOME=/\x00"+p.environment+"\x00")
		if p.program != "" {
			if err := os.Symlink(p.program, filepath.Join(s.root, dir, "exe")); err != nil {
				s.Fatal(err)
			}
		}
		if p.opens != "" {
			s.write(dir+"fd/0", "")
			if err := os.Symlink(p.opens, filepath.Join(s.root, dir, "fd/9")); err != nil {
				s.Fatal(err)
			}
		}
	}
}

func (s *system) after(pause time.Duration) protocol.Conditions {
	s.question.Now += pause
	return s.Survey(s.question)
}

func TestEachUseIsNamedWithItsOwner(t *testing.T) {
	process := func(p fake) func(*system) { p.pid = 812; return func(s *system) { s.run(p) } }
	file := func(name, text string) func(*system) { return func(s *system) { s.write("run/systemd/"+name, text) } }
	for want, use := range map[string]func(*system){
		"":                          func(*system) {},
		"an ssh session of ada":     process(fake{uid: ada, name: "sshd", line: "sshd: ada@notty"}),
		"an ssh session of bob":     process(fake{name: "sshd-session", line: "sshd-session: bob@pts/0,pts/1"}),
		"an ssh session of eve@lab": process(fake{name: "sshd", line: "sshd: eve@lab"}),
		"tmux (pid 812) of ada":     process(fake{uid: ada, name: "tmux: server"}),
		"screen (pid 812) of root":  process(fake{name: "screen", line: "SCREEN -d -m"}),

		"GPU use by a) ?b (pid 812) of ada":           process(fake{uid: ada, name: "a) \x1bb", opens: "/dev/nvidia0"}),
		"a package upgrade by dpkg (pid 812) of root": process(fake{name: "dpkg"}),
		"a package upgrade by unattended-upgr (pid 812) of root": process(
			fake{name: "unattended-upgr", line: "python3 /usr/bin/unattended-upgrade"}),

		"a desktop session of ada": file("sessions/5", "USER=ada\nTYPE=x11\nCLASS=user\nSTATE=online\n"),
		"a console session of ada": file("sessions/5", "USER=ada\nTYPE=tty\nCLASS=user\nSTATE=active\n"),
		"a shutdown inhibitor (borg: backup) of ada": file("inhibit/5",
			"WHAT=shutdown:idle\nMODE=block\nUID=1000\nWHO=borg\nWHY=backup\n"),
	} {
		s := newSystem(t)
		use(s)
		var got []string
		for _, blocker := range s.after(0).Blockers {
			got = append(got, blocker.String())
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestForeignLoadIsSmoothedRoundedAndNeverHepors(t *testing.T) {
	s := newSystem(t)
	foreignProcess := fake{pid: 90, parent: 1, uid: ada, name: "matlab"}
	task := fake{pid: 53, parent: shim, uid: ada, name: "sim"}
	// work lets ten seconds pass a number of times, and returns the last conditions and the loads on the way.
	work := func(times int, ticks ...int) (last protocol.Conditions, loads []protocol.CPU) {
		for i := range times {
			foreignProcess.ticks += ticks[i%len(ticks)]
			task.ticks, task.pages = task.ticks+4000, 1<<20
			s.run(foreignProcess, task)
			last = s.after(10 * time.Second)
			loads = append(loads, last.Foreign.CPU)
		}
		return last, slices.Compact(loads)
	}
	if last, loads := work(10, 50, 600, 0, 0, 0); len(loads) != 1 || len(last.Blockers) > 0 || last.Foreign.Memory > 0 {
		t.Errorf("a task and a short burst gave %v and %+v", loads, last)
	}
	foreignProcess.pages = int(protocol.GiB) / os.Getpagesize()
	work(20, 2000)
	last, loads := work(20, 1700, 2400)
	if len(loads) != 1 || last.Foreign != (protocol.Resources{CPU: 2 * protocol.Core, Memory: protocol.GiB}) ||
		!slices.Equal(last.Blockers, []protocol.Blocker{{Cause: "load from matlab", Owner: "ada"}}) {
		t.Errorf("two wavering cores gave %v and %+v", loads, last)
	}
	if last, _ := work(15, 0); last.Foreign.CPU != 0 || len(last.Blockers) > 0 {
		t.Errorf("after the load: %+v", last)
	}
}

func TestAProgramThatEndsIsNotCountedAgainInItsParent(t *testing.T) {
	const hour = 360_000
	s := newSystem(t)
	shell := fake{pid: 90, parent: 1, uid: ada, name: "bash"}
	s.run(shell, fake{pid: 91, parent: 90, name: "sudo"}, fake{pid: 92, parent: 91, name: "vim", ticks: hour})
	s.after(0)
	for _, ended := range []string{"proc/91", "proc/92"} {
		if err := os.RemoveAll(filepath.Join(s.root, ended)); err != nil {
			t.Fatal(err)
		}
	}
	shell.waited = hour
	s.run(shell)
	if got := s.after(10 * time.Second); got.Foreign.CPU != 0 || len(got.Blockers) > 0 {
		t.Errorf("its end gave %+v", got)
	}
	shell.waited += 8000
	s.run(shell)
	if got := s.after(10 * time.Second); got.Foreign.CPU == 0 {
		t.Error("children too short to be seen gave no load")
	}
}

func TestADesktopsOwnerComesAndGoes(t *testing.T) {
	s := newSystem(t)
	s.question.IdleAfter = 10 * time.Minute
	expect := func(pause time.Duration, want bool, when string) {
		if got := s.after(pause).OwnerActive; got != want {
			t.Errorf("%s the owner is active: %v", when, got)
		}
	}
	expect(0, false, "with nobody logged in")
	s.write("run/systemd/sessions/5", "USER=ada\nTYPE=x11\nCLASS=user\nSTATE=active\n")
	expect(time.Hour, true, "with a session and no input device to watch")

	var events []byte
	event := func(kind uint16) {
		events = append(events, make([]byte, eventSize)...)
		binary.NativeEndian.PutUint16(events[len(events)-eventSize+typeOffset:], kind)
		s.write("dev/input/event0", string(events))
	}
	event(unix.EV_SYN)
	expect(time.Hour, true, "when the watch begins")
	event(unix.EV_ABS)
	expect(11*time.Minute, false, "after only a sensor's reading")
	event(unix.EV_KEY)
	expect(time.Second, true, "after a key")
	expect(9*time.Minute, true, "during a short break")
	expect(2*time.Minute, false, "after a long one")
}
