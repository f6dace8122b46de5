package presence

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	webID   = "4f1c9a7be2d04c6f8a35b1e09d7c2f6a4f1c9a7be2d04c6f8a35b1e09d7c2f6a"
	otherID = "77aa9a7be2d04c6f8a35b1e09d7c2f6a4f1c9a7be2d04c6f8a35b1e09d7c0000"
	podUID  = "83b090de-9676-407c-99aa-d33dc6aa0c0d"
)

// The daemons of newServer.
const (
	pbsMom = 100 + iota
	sgeExecd
	condorStartd
	containerdShim
	conmon
)

// newServer is a host on which every other manager is installed, and idle.
func newServer(t *testing.T) *system {
	s := newSystem(t)
	s.containers = map[string]Identity{webID: {Name: "web"}}
	s.write("var/log/pods/lab_train-0_"+podUID+"/main/0.log", "")
	s.run(fake{pid: pbsMom, parent: 1, name: "pbs_mom"}, fake{pid: 110, parent: pbsMom, name: "pbs_python"},
		fake{pid: sgeExecd, parent: 1, name: "sge_execd"}, fake{pid: condorStartd, parent: 1, name: "condor_startd"},
		fake{pid: 111, parent: condorStartd, name: "condor_starter", words: []string{"condor_starter", "-classad"}},
		fake{pid: containerdShim, parent: 1, name: "containerd-shim", words: []string{"shim", "-id", "by-ctr"}},
		fake{
			pid: conmon, parent: 1, name: "conmon", words: []string{"conmon", "-c", otherID, "-n", "db"},
			cgroup: "/machine.slice/libpod-conmon-" + otherID + ".scope",
		},
		fake{pid: 112, parent: 1, name: "slurmd", cgroup: "/system.slice/slurmd.service"},
		fake{
			pid: 113, parent: 1, name: "slurmstepd", line: "/usr/sbin/slurmstepd infinity",
			cgroup: "/system.slice/slurmstepd.scope/system",
		},
		fake{pid: 114, parent: 1, name: "dockerd", cgroup: "/system.slice/docker.service"},
		fake{pid: 115, parent: 1, name: "libvirtd"}, fake{pid: 116, parent: 1, name: "kubelet", cgroup: "/kubelet.slice"},
		fake{pid: 117, parent: 1, name: "qemu-ga"}, fake{pid: 118, parent: 1, name: "lxc-start", cgroup: "/lxc.monitor.x"},
		fake{pid: 119, parent: 1, name: "podman", cgroup: "/system.slice/podman.service"},
		fake{pid: 120, parent: shim, uid: ada, name: "qemu-system-x86"})
	return s
}

func (s *system) blockers() string {
	var names []string
	for _, blocker := range s.after(10 * time.Second).Blockers {
		names = append(names, blocker.String())
	}
	return strings.Join(names, "; ")
}

func TestIdleWorkloadsOfOthersAreNamed(t *testing.T) {
	under := func(parent int, p fake) []fake {
		p.pid, p.parent = 800, parent
		return []fake{p, {pid: 801, parent: 800, uid: ada, name: "sleep", cgroup: p.cgroup}}
	}
	in := func(cgroup string) []fake { return under(1, fake{name: "sh", cgroup: cgroup}) }
	systemdPod := "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + strings.ReplaceAll(podUID, "-", "_")
	for _, test := range []struct {
		want      string
		processes []fake
	}{
		{"", nil},
		{"Slurm job 42 of ada", under(1,
			fake{name: "slurmstepd", program: "/usr/sbin/slurmstepd-wlm", line: "slurmstepd: [42.batch]"})},
		{"Slurm job 42 of ada", in("/slurm/uid_1000/job_42/step_0")},
		{"Slurm job 42 of ada", in("/system.slice/n1_slurmstepd.scope/job_42/step_batch/user/task_0")},
		{"PBS job 17 of ada", under(pbsMom, fake{name: "bash", environment: "PBS_JOBID=17.head"})},
		{"PBS job bash (pid 800) of ada", under(pbsMom, fake{uid: ada, name: "bash"})},
		{"PBS job 17 of ada", in("/pbs_jobs.service/jobid/17.head")},
		{"PBS job 17 of ada", in("/torque/17.head")},
		{"Grid Engine job 9 of ada", under(sgeExecd, fake{name: "sge_shepherd", line: "sge_shepherd-9 -bg"})},
		{"HTCondor job slot1_2 of ada", under(condorStartd,
			fake{name: "condor_starter", words: []string{"condor_starter", "-f", "-a", "slot1_2", "submit"}})},

		{"VM win10 of ada", under(1, fake{
			name: "qemu-system-x86", words: []string{"qemu", "-name", "guest=win10,debug-threads=on"},
			cgroup: `/machine.slice/machine-qemu\x2d1\x2dwin10.scope/libvirt/emulator`,
		})},
		{"VM qemu-system-aarch64 (pid 800) of ada", under(1,
			fake{name: "renamed", program: "/usr/bin/qemu-system-aarch64 (deleted)"})},
		{"VM dev box of ada", under(1, fake{name: "VBoxHeadless", words: []string{"VBoxHeadless", "--comment", "dev box"}})},
		{"VM firecracker (pid 800) of ada", under(1, fake{name: "firecracker"})},

		{"container web", in("/docker/" + webID)},
		{"container web", in("/system.slice/docker-" + webID + ".scope")},
		{"container web", in("/docker/" + webID + "/kubepods/pod" + podUID + "/" + otherID)},
		{"container web", under(1, fake{name: "qemu-system-x86", cgroup: "/docker/" + webID})},
		{"container db", in("/machine.slice/libpod-" + otherID + ".scope/container")},
		{"container db", under(conmon, fake{name: "postgres"})},
		{"container 000000000000", in("/default/" + strings.Repeat("0", 64))},
		{"container by-ctr", under(containerdShim, fake{name: "sh"})},
		{"container build", in("/lxc.payload.build/init.scope")},
		{"container 101", in("/lxc/101/ns")},
		{"container my-box", in(`/machine.slice/machine-my\x2dbox.scope/payload`)},
		{"container box", in("/machine.slice/systemd-nspawn@box.service/payload")},
		{"container r.sif", under(1, fake{name: "starter", line: "Apptainer runtime parent: r.sif"})},

		{"pod lab/train-0", in("/kubepods/besteffort/pod" + podUID + "/" + otherID)},
		{"pod lab/train-0", in(systemdPod + ".slice/cri-containerd-" + otherID + ".scope")},
		{"pod 1234", in("/kubepods/pod1234/" + otherID)},
	} {
		s := newServer(t)
		s.run(test.processes...)
		if got := s.blockers(); got != test.want {
			t.Errorf("%+v\ngives %q, want %q", test.processes, got, test.want)
		}
	}
}

func TestAPBSJobWithoutAProcessIsFoundInTheSpool(t *testing.T) {
	s := newServer(t)
	s.write("var/spool/pbs/mom_priv/jobs/17.head.JB", "")
	if got := s.blockers(); got != "PBS job 17" {
		t.Errorf("got %q", got)
	}
	s.run(fake{pid: 800, parent: pbsMom, uid: ada, name: "bash", environment: "PBS_JOBID=17.head"})
	if got := s.blockers(); got != "PBS job 17 of ada" {
		t.Errorf("with its process: %q", got)
	}
}

func TestAnyHierarchyOfCgroupV1NamesAWorkload(t *testing.T) {
	s := newServer(t)
	s.run(fake{pid: 800, parent: 1, uid: ada, name: "sleep"})
	s.write("proc/800/cgroup", "5:pids:/system.slice/slurmd.service\n4:freezer:/slurm/uid_1000/job_7/step_0\n0::/\n")
	if got := s.blockers(); got != "Slurm job 7 of ada" {
		t.Errorf("got %q", got)
	}
}

func TestHeporsContainersAndTheOneAroundTheAgentAreNoWorkloads(t *testing.T) {
	s := newServer(t)
	s.containers[webID] = Identity{Name: "hepor-1-x", Own: true}
	s.run(fake{pid: 800, parent: 1, name: "tmux: server", cgroup: "/docker/" + webID},
		fake{pid: os.Getpid(), parent: 1, name: "hepor-agent", cgroup: "/lxc.payload.node/system.slice/agent.service"},
		fake{pid: 801, parent: 1, name: "cron", cgroup: "/lxc.payload.node/system.slice/cron.service"})
	if got := s.blockers(); got != "" {
		t.Errorf("got %q", got)
	}
	s.run(fake{pid: 802, parent: 1, name: "postgres", cgroup: "/lxc.payload.node/libpod-" + otherID + ".scope"})
	if got := s.blockers(); got != "container db" {
		t.Errorf("beside the agent, in its container: %q", got)
	}
}

func TestAnIgnoredWorkloadBlocksNothingAndItsLoadStillCounts(t *testing.T) {
	s := newServer(t)
	s.question.Ignore = protocol.WorkloadPatterns{"container:w*"}
	monitor := fake{pid: 800, parent: 1, name: "exporter", cgroup: "/docker/" + webID}
	s.run(fake{pid: 801, parent: 1, name: "smi", opens: "/dev/nvidia0", cgroup: monitor.cgroup})
	for range 20 {
		monitor.ticks += 1000
		s.run(monitor)
		if got := s.blockers(); got != "" {
			t.Fatalf("got %q", got)
		}
	}
	if got := s.after(0).Foreign.CPU; got != protocol.Core {
		t.Errorf("the foreign load is %v", got)
	}
	s.run(fake{pid: 802, parent: conmon, name: "postgres"})
	if got := s.blockers(); got != "container db" {
		t.Errorf("beside another container: %q", got)
	}
}

func TestTheEngineIsAskedOnlyAboutNewContainers(t *testing.T) {
	s := newServer(t)
	s.blockers()
	engine := s.containers
	s.containers = nil
	s.run(fake{pid: 800, parent: 1, name: "nginx", cgroup: "/docker/" + webID})
	if got := s.blockers(); got != "container "+webID[:12] {
		t.Errorf("while the engine is down: %q", got)
	}
	s.containers = engine
	for range 3 {
		if got := s.blockers(); got != "container web" || s.listings != 2 {
			t.Errorf("got %q after %d listings", got, s.listings)
		}
	}
	if err := os.RemoveAll(filepath.Join(s.root, "proc/800")); err != nil {
		t.Fatal(err)
	}
	if got := s.blockers(); got != "" || len(s.nameResolver.known) > 0 {
		t.Errorf("after its end: %q, and %v", got, s.nameResolver.known)
	}
}

func TestAWorkloadIsReportedAmongManyOtherBlockers(t *testing.T) {
	s := newServer(t)
	for i := range 2 * maxBlockers {
		s.run(fake{pid: 900 + i, parent: 2, name: "sshd", line: fmt.Sprintf("sshd: user%d@notty", i)})
	}
	s.run(fake{pid: 800, parent: 1, name: "nginx", cgroup: "/docker/" + webID})
	if first := s.after(0).Blockers[0]; first.Workload != (workload{Kind: protocol.WorkloadContainer, Name: "web"}) {
		t.Errorf("the first blocker is %+v", first)
	}
}

func TestAProcessThatIsMovedIntoAJobIsSeenBeforeASleepAndWithinAMinute(t *testing.T) {
	for _, afresh := range []bool{true, false} {
		s, p := newServer(t), fake{pid: 800, parent: 1, uid: ada, name: "sleep"}
		s.run(p)
		s.blockers()
		p.cgroup = "/pbs_jobs.service/jobid/17.head"
		s.run(p)
		s.question.Afresh = afresh
		if !afresh {
			s.question.Now += detailsTTL
		}
		if got := s.blockers(); got != "PBS job 17 of ada" {
			t.Errorf("afresh %t: got %q", afresh, got)
		}
	}
}
