package integration

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
)

func TestComposeRejoinsAFirstControllerThatLostItsVolume(t *testing.T) {
	t.Parallel()
	c := startCompose(t, fleetOf(t, "name: a, count: 2"))
	const first = "controller-1"
	admin := c.inside("hosts-1", "cat", "/admin/client.yaml")
	c.do("stop", first)
	docker(t, "run", "--rm", "--network", "none", "--volumes-from", c.containers[first], "--entrypoint", "/bin/sh",
		c.project+"-compose", "-c", "rm -rf /data/*")
	c.awaitLeader(first)

	c.do("start", first)
	testenv.Eventually(t, "it asks for its name to be freed", func() bool {
		log, _ := exec.Command("docker", "logs", c.containers[first]).CombinedOutput()
		return strings.Contains(string(log), "hepor controller remove "+first)
	})
	docker(t, "wait", c.containers[first])
	c.inside("controller-2", "hepor", "controller", "client-file", "/data/new.yaml",
		"--config", "/etc/hepor/controller.yaml")
	c.inside("controller-2", "env", "HEPOR_CONFIG=/data/new.yaml", "hepor", "controller", "remove", first)
	c.do("start", first)
	c.awaitAgreement()
	if c.inside("hosts-1", "cat", "/admin/client.yaml") != admin {
		t.Error("the administrator's client file was replaced")
	}
}

func TestDevFoundsNoSecondClusterInItsFolder(t *testing.T) {
	t.Parallel()
	c := startDev(t, "--fleet", fleetOf(t, "name: a, count: 1"))
	c.dev.stop(syscall.SIGTERM)
	must(t, os.RemoveAll(c.dir+"/controller-1/data"))
	c.refuses("belongs to a cluster", "dev", "--dir", c.dir, "--listen", "127.0.0.1:0")
}
