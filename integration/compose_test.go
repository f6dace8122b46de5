package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// needDocker returns a name that no other test's containers, networks or images have.
func needDocker(tb testing.TB) string {
	tb.Helper()
	if err := exec.Command(testenv.Program(tb, "docker"), "version").Run(); err != nil {
		testenv.Missing(tb, "a Docker daemon")
	}
	return "hepor-test-" + strings.ToLower(rand.Text()[:8])
}

// succeed runs a program that must succeed, and returns its output without the last newline.
func succeed(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		tb.Fatalf("%v: %v\n%s%s", command.Args, err, output, &stderr)
	}
	return strings.TrimSuffix(string(output), "\n")
}

func docker(tb testing.TB, args ...string) string {
	tb.Helper()
	return succeed(tb, exec.Command("docker", args...))
}

// cgroupParent gives each container the weight of a process. Without systemd, Docker puts all containers into one
// cgroup, in which together they weigh as much as one thread of the tests that run beside them.
func cgroupParent(tb testing.TB) string {
	tb.Helper()
	if docker(tb, "info", "--format", "{{.CgroupDriver}}") == "cgroupfs" {
		return "/"
	}
	return ""
}

var composeControllers = []string{"controller-1", "controller-2", "controller-3"}

// compose is a running cluster of deploy/compose.sh.
type compose struct {
	testing.TB
	project    string
	containers map[string]string
	apis       []endpoint
}

// startCompose runs a cluster until the test ends. If that fails, it shows the cluster's logs.
func startCompose(tb testing.TB, fleet string) *compose {
	tb.Helper()
	c := &compose{TB: tb, project: needDocker(tb), containers: map[string]string{}}
	if exec.Command("docker", "compose", "version").Run() != nil {
		testenv.Program(tb, "docker-compose")
	}
	dir, hepor, cgroup := tb.TempDir(), binary(tb, "hepor"), cgroupParent(tb)
	port := freePorts(tb, len(composeControllers))
	script := func(args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(testenv.Checkout(), "deploy", "compose.sh"), args...)
		command.Env = append(os.Environ(), "FLEET="+fleet, "HEPOR_COMPOSE_PROJECT="+c.project,
			"HEPOR_COMPOSE_PORT="+strconv.Itoa(port), "HEPOR_COMPOSE_DIR="+dir, "HEPOR_COMPOSE_BINARY="+hepor,
			"HEPOR_COMPOSE_CGROUP="+cgroup)
		return command
	}
	tb.Cleanup(func() {
		c.showLogs()
		succeed(tb, script("down"))
		for _, kind := range [][]string{{"container", "ls", "-a"}, {"network", "ls"}, {"volume", "ls"}, {"image", "ls"}} {
			if listed := docker(tb, kind...); strings.Contains(listed, c.project) {
				tb.Errorf("%s has left something behind:\n%s", c.project, listed)
			}
		}
	})
	succeed(tb, script("up"))
	for line := range strings.Lines(docker(tb, "ps", "--filter", "label=com.docker.compose.project="+c.project,
		"--format", `{{.Label "com.docker.compose.service"}} {{.ID}}`)) {
		service, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		c.containers[service] = id
	}
	c.apis = endpointsOf(tb, filepath.Join(dir, "client.yaml"))
	return c
}

// freePorts returns the first of n free ports in a row. They lie below those that the kernel hands out by itself.
func freePorts(tb testing.TB, n int) (first int) {
	tb.Helper()
	testenv.Eventually(tb, "ports are free", func() bool {
		first = 20000 + mathrand.N(10000)
		for i := range n {
			listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+i))
			if err != nil {
				return false
			}
			must(tb, listener.Close())
		}
		return true
	})
	return first
}

func (c *compose) showLogs() {
	if !c.Failed() {
		return
	}
	show := func(title string, args ...string) {
		output, _ := exec.Command("docker", args...).CombinedOutput()
		c.Logf("%s:\n%s", title, output)
	}
	for service, id := range c.containers {
		_ = exec.Command("docker", "unpause", id).Run() // As a rule it is not paused.
		show(service, "logs", "--tail", "40", id)
	}
	show("the cluster", "exec", c.containers["hosts-1"], "sh", "-c",
		"hepor hosts; hepor jobs | tail -n 30; hepor events | tail -n 60")
}

// inside runs a program in a service's container.
func (c *compose) inside(service string, args ...string) string {
	c.Helper()
	return docker(c, append([]string{"exec", c.containers[service]}, args...)...)
}

func (c *compose) do(verb, service string) {
	c.Helper()
	docker(c, verb, c.containers[service])
}

func (c *compose) disconnect(service string) {
	c.Helper()
	docker(c, "network", "disconnect", c.project+"_default", c.containers[service])
}

func (c *compose) connect(service string) {
	c.Helper()
	docker(c, "network", "connect", "--alias", service, c.project+"_default", c.containers[service])
}

// awaitAnswer returns the first answer to a GET that is as wanted, asking the controllers in turn.
func awaitAnswer[T any](c *compose, what, path string, wanted func(T) bool) (answer T) {
	c.Helper()
	turn := 0
	testenv.Eventually(c, what, func() bool {
		turn++
		answer = *new(T)
		return c.apis[turn%len(c.apis)].call(http.MethodGet, path, "", nil, &answer) == nil && wanted(answer)
	})
	return answer
}

// awaitLeader returns the leader, once it is not the controller given.
func (c *compose) awaitLeader(not string) string {
	c.Helper()
	return awaitAnswer(c, "a controller leads, and not "+strconv.Quote(not), "/v1/status",
		func(s protocol.Status) bool { return s.Leader != not }).Leader
}

// awaitAgreement waits until all replicas are at one index. Any that share an index on the way must share their hash.
func (c *compose) awaitAgreement() {
	c.Helper()
	awaitAnswer(c, "all replicas are at one index", membersPath, func(members []protocol.Member) bool {
		agreed, err := agreement(members)
		must(c, err)
		return agreed
	})
}

const membersPath = "/v1/controllers"

func agreement(members []protocol.Member) (all bool, err error) {
	hashes := map[uint64]string{}
	for _, member := range members {
		if member.Failure != "" {
			continue
		}
		if hash, shared := hashes[member.Applied]; member.Hash == "" || shared && hash != member.Hash {
			return false, fmt.Errorf("the replicas differ: %+v", members)
		}
		hashes[member.Applied] = member.Hash
	}
	absent := slices.ContainsFunc(members, func(m protocol.Member) bool { return m.Failure != "" || !m.Voter })
	return len(members) == len(composeControllers) && len(hashes) == 1 && !absent, nil
}

// endpoint is the API of one controller. Unlike package client it neither retries nor fails over, so that requests
// keep arriving at a controller that is deposed, and some are left without an answer.
type endpoint struct {
	address, token string
	transport      *http.Transport
}

func endpointsOf(tb testing.TB, clientFile string) (all []endpoint) {
	tb.Helper()
	config, err := client.Load(clientFile)
	must(tb, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(config.CA))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: protocol.ServerName}}
	tb.Cleanup(transport.CloseIdleConnections)
	for _, address := range config.Addresses {
		all = append(all, endpoint{address, config.Token, transport})
	}
	return all
}

// call returns a refusal as a *protocol.Error.
func (e endpoint) call(method, path, key string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "https://"+e.address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.token != "" {
		request.Header.Set("Authorization", "Bearer "+e.token)
	}
	if key != "" {
		request.Header.Set(protocol.IdempotencyHeader, key)
	}
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return json.NewDecoder(response.Body).Decode(answer)
	}
	refusal := new(protocol.Error)
	if err := json.NewDecoder(response.Body).Decode(refusal); err != nil {
		return err
	}
	return refusal
}
