package integration

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// This follows docs/admin/install.md, on four machines.
func TestThePackagesFormAClusterAndRunAJobAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	name := needDocker(t)
	testenv.Root(t)
	testenv.Program(t, "dpkg")
	testenv.Program(t, "systemd-analyze")
	room := startLab(t, name, makeDist(t, runtime.GOARCH))
	first := installControllers(room)

	node := room.boot("node01")
	node.run("root", "dpkg -i /packages/*.deb; useradd -m alice")
	if remarks := node.run("root", "systemd-analyze verify --man=no /lib/systemd/system/hepor-* 2>&1"); remarks != "" {
		t.Errorf("systemd-analyze says:\n%s", remarks)
	}
	feed(t, first.run("root", "hepor join-token --for 1h"),
		node.shell("root", "hepor-agent join ctl1:7420 --token-file /dev/stdin && systemctl start hepor-agent"))
	first.run("root", "hepor host set node01 --login; hepor user group sudo admin")

	node.await("alice", "hepor login")
	if got, want := node.run("alice", "hepor run -- id"), node.run("alice", "id"); got != want {
		t.Errorf("the task ran as %s, not %s", got, want)
	}
	const keys = "/var/lib/hepor-agent/identity.json"
	node.run("root", "test -s "+keys)
	for _, script := range []string{"cat " + keys, "hepor run -- cat " + keys} {
		output, err := node.shell("alice", script).CombinedOutput()
		if err == nil || !bytes.Contains(output, []byte("Permission denied")) {
			t.Errorf("%s: %v, want a refusal", script, err)
		}
	}
	checkTasksOutliveTheAgent(node)

	node.run("root", "dpkg --purge hepor-agent hepor; test ! -e /var/lib/hepor-agent")
	node.run("root", "! systemctl is-active hepor-agent hepor-tasks")
}

func feed(tb testing.TB, input string, command *exec.Cmd) {
	tb.Helper()
	command.Stdin = strings.NewReader(input + "\n")
	succeed(tb, command)
}

// installControllers returns the first of three, where root is the administrator.
func installControllers(room lab) labMachine {
	const configure = `dpkg -i /packages/hepor_*.deb
		printf 'join: [ctl1, ctl2, ctl3]\nlisten: 0.0.0.0:7420\n' | tee -a /etc/hepor/controller.yaml
		`
	const start = "systemctl enable --now hepor-controller"
	first := room.boot("ctl1")
	first.run("root", configure+"setpriv --reuid hepor --regid hepor --init-groups hepor controller init --no-run\n"+start)
	first.await("root", "mkdir -p .config/hepor; install -m 600 /var/lib/hepor/client.yaml .config/hepor/; hepor status")
	key := first.run("root", "cat /var/lib/hepor/seal.key")
	for _, host := range []string{"ctl2", "ctl3"} {
		feed(room, key, room.boot(host).shell("root", "cat >seal.key; "+configure+
			"install -m 600 -o hepor -g hepor seal.key /var/lib/hepor/; rm seal.key; "+start))
	}
	testenv.Eventually(room, "three controllers agree", func() bool {
		var members []protocol.Member
		listed, err := first.shell("root", "hepor controller list --json").Output()
		if err != nil {
			return false
		}
		must(room, json.Unmarshal(listed, &members))
		agreed, err := agreement(members)
		must(room, err)
		return agreed
	})
	return first
}

func checkTasksOutliveTheAgent(node labMachine) {
	id := node.run("alice", `hepor submit -- sh -c '`+heldScript+`' "$HOME"`)
	node.await("alice", "test -s starts")
	task, agent := node.run("alice", "cat starts"), "systemctl show --value -p MainPID hepor-agent"
	if groups := node.run("root", "cat /proc/"+task+"/cgroup"); !strings.Contains(groups, "/hepor-tasks.service/") {
		node.Errorf("the task is in the cgroups\n%s", groups)
	}
	for _, script := range []string{
		"systemctl stop hepor-agent", "systemctl start hepor-agent", "systemctl restart hepor-agent",
		"dpkg -i /packages/hepor-agent_*.deb",
	} {
		if before := node.run("root", agent); node.run("root", script+" >&2; "+agent) == before {
			node.Errorf("%s did nothing to the agent", script)
		}
		node.run("alice", "kill -0 "+task)
	}
	node.run("alice", "touch release; hepor wait "+id)
	if got := node.run("alice", "cat starts; hepor logs "+id); got != task+"\nbefore\nafter" {
		node.Errorf("the task's starts and output are %q", got)
	}
}
