package integration

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
)

// rootScript lays out, in the current folder, as much of this machine's Debian as it takes to boot systemd and install
// a package. Of the units it takes only targets, so that nothing starts that would configure a kernel or a device.
const rootScript = `set -eu
PATH=/usr/sbin:/usr/bin
mkdir -p usr/bin usr/sbin usr/lib/systemd/system usr/lib64 etc/systemd/system/service.d home root run tmp var/tmp \
	var/log var/lib/dpkg/info var/lib/dpkg/updates
chmod 1777 tmp var/tmp
for folder in bin sbin lib lib64; do ln -s "usr/$folder" "$folder"; done
for tool in sh cat chgrp diff dpkg dpkg-deb dpkg-split getent id install ldconfig ls mkdir mount rm rmdir setpriv \
	sleep start-stop-daemon systemctl systemd-analyze tar tee touch useradd; do
	path=$(command -v "$tool")
	install "$path" ".$path"
done
install /usr/lib/systemd/systemd usr/lib/systemd/
ldd usr/bin/* usr/sbin/* usr/lib/systemd/systemd | grep -o '/[^ ]* (' | tr -d ' (' | sort -u | while read -r library; do
	install -D "$library" ".$library"
done
cp -P /usr/lib/systemd/system/*.target usr/lib/systemd/system/
cp -RL --parents /usr/share/dpkg/*table /etc/os-release /etc/login.defs .
dpkg-query -s passwd >var/lib/dpkg/status
touch var/lib/dpkg/info/passwd.list etc/machine-id
echo root:x:0:0::/root:/bin/sh >etc/passwd
printf 'root:x:0:\nsudo:x:27:\n' >etc/group
printf '[Service]\nStandardOutput=append:/var/log/units\n' >etc/systemd/system/service.d/log.conf
`

// bootScript opens the container's own cgroups to systemd.
const bootScript = `while read -r _ folder kind _; do
	case $kind in cgroup | cgroup2) mount -o remount,bind,rw "$folder" ;; esac
done </proc/mounts
exec /usr/lib/systemd/systemd --unit=multi-user.target --log-target=console`

// lab is a network of containers that each run systemd, have the packages in /packages, and reach nothing else.
type lab struct {
	testing.TB
	name string
}

func startLab(tb testing.TB, name, packages string) lab {
	tb.Helper()
	root := tb.TempDir()
	assemble := exec.Command("sh", "-c", rootScript+`mkdir packages; cp "$1"/*.deb packages; chmod -R a+rX .
		tar -c --owner=0 --group=0 . | docker import - "$0"`, name, packages)
	assemble.Dir = root
	succeed(tb, assemble)
	tb.Cleanup(func() { docker(tb, "rmi", name) })
	docker(tb, "network", "create", "--internal", name)
	tb.Cleanup(func() { docker(tb, "network", "rm", name) })
	return lab{tb, name}
}

// labMachine is one of a lab's containers.
type labMachine struct {
	testing.TB
	container string
}

func (l lab) boot(host string) labMachine {
	l.Helper()
	m := labMachine{l.TB, l.name + "-" + host}
	docker(l, "create", "--tty", "--name", m.container, "--hostname", host, "--network", l.name, "--network-alias", host,
		"--dns", "127.0.0.1", "--cgroupns", "private", "--cap-add", "SYS_ADMIN", "--security-opt", "apparmor=unconfined",
		"--tmpfs", "/run", "--env", "container=docker", "--cgroup-parent", cgroupParent(l),
		l.name, "sh", "-c", bootScript)
	l.Cleanup(func() {
		if l.Failed() {
			console, _ := exec.Command("docker", "logs", "--tail", "30", m.container).CombinedOutput()
			units, _ := m.shell("root", "cat /var/log/units").CombinedOutput()
			l.Logf("%s:\n%s\n%s", host, console, units)
		}
		docker(l, "rm", "--force", m.container)
	})
	docker(l, "start", m.container)
	m.await("root", "systemctl is-active multi-user.target")
	return m
}

func (m labMachine) shell(account, script string) *exec.Cmd {
	return exec.Command("docker", "exec", "--interactive", "--user", account, m.container, "sh", "-ec", "cd; "+script)
}

// run runs a script that must succeed, in the account's home.
func (m labMachine) run(account, script string) string {
	m.Helper()
	return succeed(m, m.shell(account, script))
}

func (m labMachine) await(account, script string) {
	m.Helper()
	testenv.Eventually(m, m.container+" succeeds in "+script, func() bool { return m.shell(account, script).Run() == nil })
}

// makeDist returns a folder with the packages for this machine's architecture.
func makeDist(tb testing.TB, arch string) string {
	tb.Helper()
	binary(tb, "hepor") // It fills the build cache, which "make dist" shares if it is given no other flags.
	dist := filepath.Join(tb.TempDir(), "dist")
	build := exec.Command(testenv.Program(tb, "make"), "dist", "ARCHES="+arch, "DISTFLAGS=", "DIST="+dist)
	build.Dir = testenv.Checkout()
	succeed(tb, build)
	return dist
}
