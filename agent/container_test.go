package agent_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

var containerUnderTest = platformUnderTest{
	name: protocol.Container,
	prepare: func(t testing.TB) (protocol.JobSpec, func(*machine)) {
		return protocol.JobSpec{Image: guest.Image(t), Memory: 64 * protocol.MiB}, func(m *machine) {
			m.config.ContainerMounts = []string{m.path("data"), m.path("data/reference:ro")}
			m.config.PrivateImages = map[string][]string{guest.Image(t): {"nobody"}}
		}
	},
}

// containers counts those that Docker has for the host, running or not.
func (m *machine) containers() int {
	return len(must(docker.Engine{}.Labelled(context.Background(), "hepor.state", m.config.StateDir)))
}

func (m *machine) wantNothingLeft() {
	m.t.Helper()
	scratch, pins := must(os.ReadDir(m.config.ScratchDir)), must(filepath.Glob(m.path("state/*.mounts")))
	if count := m.containers(); count+len(scratch)+len(pins) > 0 {
		m.t.Errorf("%d containers are left, and %v and %v", count, scratch, pins)
	}
}

func TestAContainerHasItsAccountAndNoPrivileges(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := containerUnderTest.host(t)
	spec.Script = `echo "$(id -u) $(id -g) $(id -G)"; grep -E 'CapBnd|NoNewPrivs' /proc/self/status
		touch here && pwd; touch /hepor/x /bin/x 2>/dev/null || echo refused; echo "[$HEPOR_CHECKPOINT]"`
	got := m.finished(m.placeAs(wire.SpecReply{Spec: spec, Account: "nobody"}))
	ids := must(exec.Command("sh", "-c", `echo "$(id -u nobody) $(id -g nobody) $(id -G nobody)"`).Output())
	if want := string(ids) + "CapBnd:\t0000000000000000\nNoNewPrivs:\t1\n/hepor/work\nrefused\n[]\n"; got.stdout != want {
		t.Errorf("got %+v, want %q", got, want)
	}
	m.wantNothingLeft()
}

func TestAContainerMountsOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	m, spec := containerUnderTest.host(t)
	for _, name := range []string{"data/own/a", "data/reference/b", "data/closed/inner/c", "database/d"} {
		m.write(name, filepath.Base(name))
	}
	m.check(os.Chmod(m.path("data/own"), 0o777))
	m.check(os.Chmod(m.path("data/reference"), 0o777))
	m.check(os.Chmod(m.path("data/closed"), 0o700))
	m.check(os.Symlink("../../database", m.path("data/own/out")))
	m.check(os.Symlink("../reference", m.path("data/own/in")))
	run := func(script string, mounts ...protocol.Mount) finished {
		spec.Script, spec.Mounts = script, mounts
		return m.finished(m.placeAs(wire.SpecReply{Spec: spec, Account: "nobody"}))
	}
	got := run("cat /own/a /in/b; echo new >/own/new; touch /in/new 2>/dev/null || echo .",
		protocol.Mount{Source: m.path("data/own"), Target: "/own"},
		protocol.Mount{Source: m.path("data/own/in"), Target: "/in", ReadOnly: true})
	if got.stdout != "ab.\n" || m.read("data/own/new") != "new\n" {
		t.Errorf("got %+v", got)
	}
	for source, why := range map[string]string{
		"database": "does not allow", "data/own/out": "does not allow", "data/../database": "does not allow",
		"data/own/in": "only for reading", "data": "only for reading", "data/closed/inner": "permission denied",
		"data/none": "no such file", "data/own/a": "not a directory",
	} {
		wantEnd(t, run("true", protocol.Mount{Source: m.dir + "/" + source, Target: "/x"}), protocol.NotStarted, 126, why)
	}
	m.wantNothingLeft()
}

func TestALinkMadeAfterTheCheckIsNotMounted(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	b, spec := containerUnderTest.host(t)
	b.write("data/own/name", "allowed")
	b.write("database/name", "forbidden")
	spec.Script, spec.Restartable = "cat /own/name", &protocol.Restart{}
	spec.Mounts = []protocol.Mount{{Source: b.path("data/own"), Target: "/own"}}
	// A container that waits for a move has had its mounts checked, and has not been made.
	a := running(t)
	id := a.place(restartable("exec sleep 600"))
	a.pid(id)
	p := newPair(a, id, b, spec)
	b.check(os.Rename(b.path("data/own"), b.path("data/moved")))
	b.check(os.Symlink("../database", b.path("data/own")))
	p.begin()
	p.sent()
	p.finish()
	if got := b.finished(p.new); got.stdout != "allowed" {
		t.Errorf("got %+v", got)
	}
}

func TestAContainerServesItsPort(t *testing.T) {
	t.Parallel()
	m, spec := containerUnderTest.host(t)
	spec.Script = "echo hello >index.html; exec httpd -f -p 8000"
	spec.Ports = []protocol.Port{{Host: freePort(), Task: 8000}}
	id := m.place(spec)
	wantServed(t, spec.Ports[0].Host)
	wantEnd(t, m.finished(m.place(spec)), protocol.NotStarted, 126, "already")
	m.stop(id)
	wantEnd(t, m.finished(id), protocol.Stopped, 143, "")
	m.wantNothingLeft()
}

const stubborn = `trap '' TERM; echo ready; while :; do sleep 1; done`

func TestAContainerEndsOnTimeWithoutItsAgent(t *testing.T) {
	t.Parallel()
	m, spec := containerUnderTest.host(t)
	m.end(syscall.SIGTERM)
	m.config.StopGrace = protocol.Duration(100 * time.Millisecond)
	m.start()
	leased, limited := withScript(spec, stubborn), withScript(spec, stubborn)
	leased.Lease, limited.TimeLimit = protocol.Duration(6*time.Second), protocol.Duration(3*time.Second)
	first := m.place(leased)
	pid := m.pid(first)
	second := m.place(limited)
	m.pid(second)
	m.end(syscall.SIGKILL)
	testenv.Eventually(t, "both containers are gone", func() bool { return !alive(pid) && m.containers() == 0 })
	m.start()
	wantEnd(t, m.finished(first), protocol.Lost, 137, "lease")
	wantEnd(t, m.finished(second), protocol.TimedOut, 137, "time limit")
	m.wantNothingLeft()
}

func TestAPowerCutEndsOnlyThatHostsContainers(t *testing.T) {
	t.Parallel()
	a, spec := containerUnderTest.host(t)
	b, _ := containerUnderTest.host(t)
	spec.Script = stubborn
	cut, spared := a.place(spec), b.place(spec)
	cutPID, sparedPID := a.pid(cut), b.pid(spared)
	a.powerOff()
	if alive(cutPID) || !alive(sparedPID) {
		t.Errorf("alive on the host that is off: %v; on the other: %v", alive(cutPID), alive(sparedPID))
	}
	a.wantNothingLeft()

	t.Log("a container does not outlive its shim either")
	var status struct{ Ancestor int }
	b.check(json.Unmarshal([]byte(b.read(fmt.Sprintf("state/attempts/%d/status.json", spared))), &status))
	b.check(syscall.Kill(status.Ancestor, syscall.SIGKILL))
	if got := b.finished(spared); got.Outcome != protocol.Lost || alive(sparedPID) || b.containers() != 0 {
		t.Errorf("got %+v; alive: %v", got.Result, alive(sparedPID))
	}

	t.Log("an agent removes a container of its own that it does not remember")
	stray := docker.Container{Name: "hepor-test-" + rand.Text()}
	t.Cleanup(func() { a.check(stray.Remove(context.Background())) })
	a.check(stray.Create(t.Context(), docker.Config{
		Image: spec.Image, Entrypoint: []string{"true"},
		Labels: map[string]string{"hepor.state": a.config.StateDir, "hepor.attempt": "999"},
	}))
	a.start()
	testenv.Eventually(t, "the stray container is gone", func() bool { return a.containers() == 0 })
}

func TestAContainerDiesThoughDockerIsOutOfReach(t *testing.T) {
	t.Parallel()
	m, spec := containerUnderTest.host(t)
	// The agent reaches Docker through a proxy that the test can close.
	m.end(syscall.SIGTERM)
	m.config.DockerSocket = m.path("docker.sock")
	serve := func() *http.Server {
		server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: "docker"}) },
			Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
				return net.Dial("unix", "/var/run/docker.sock")
			}},
			FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		}}
		listener := must(net.Listen("unix", m.config.DockerSocket))
		go func() { _ = server.Serve(listener) }()
		return server
	}
	proxy := serve()
	m.start()
	id := m.place(withScript(spec, stubborn))
	pid := m.pid(id)
	m.check(proxy.Close())
	if got := m.finished(id); got.Outcome != protocol.Lost || alive(pid) {
		t.Errorf("got %+v; alive: %v", got.Result, alive(pid))
	}
	defer serve().Close()
	m.drop(id)
	// A leftover record would make the test's clean-up use the proxy, which is closed by then.
	testenv.Eventually(t, "the container and its record are removed", func() bool {
		return m.containers() == 0 && len(must(os.ReadDir(m.path("state/attempts")))) == 0
	})
	m.powerOff()
}

func TestAContainerIsNoStranger(t *testing.T) {
	t.Parallel()
	spec, _ := containerUnderTest.prepare(t)
	m := running(t, fakeSystem)
	// The host's made-up process table shows the container's first process, and one that is really foreign, as tmux.
	asTmux := func(pid int) {
		m.write(fmt.Sprintf("root/proc/%d/stat", pid), fmt.Sprintf("%d (tmux) S 1%s", pid, strings.Repeat(" 0", 48)))
	}
	spec.Script = stubborn
	own := must(user.Current())
	asTmux(m.pid(m.placeAs(wire.SpecReply{Spec: spec, Account: own.Username, Root: true})))
	asTmux(os.Getpid())
	var blockers []protocol.Blocker
	m.until("the foreign process blocks sleep", func() bool {
		blockers = m.report.Conditions.Blockers
		return strings.Contains(fmt.Sprint(blockers), fmt.Sprintf("tmux (pid %d)", os.Getpid()))
	})
	if len(blockers) != 1 {
		t.Errorf("the blockers are %v", blockers)
	}
}

// serveImage runs a registry that has one image, tool:latest, and wants the password if there is one. It returns the
// registry and its count of requests.
func serveImage(t *testing.T, password string) (address string, requests *atomic.Int32) {
	program := must(os.ReadFile(testenv.Program(t, "busybox")))
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	_ = archive.WriteHeader(&tar.Header{Name: "busybox", Mode: 0o755, Size: int64(len(program)), ModTime: time.Now()})
	must(archive.Write(program))
	_ = archive.Close()
	digest := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":[%q]},"config":{
		"Entrypoint":["/busybox","sh","-c"],"Cmd":["echo $FROM_IMAGE $BOTH $PWD"],"WorkingDir":"/srv","User":"root",
		"Env":["FROM_IMAGE=image","BOTH=image","UNIQUE=%s"],"Volumes":{"/volume":{}}}}`,
		runtime.GOARCH, digest(layer.Bytes()), rand.Text())
	const kind = "application/vnd.docker."
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":{"mediaType":%q,"size":%d,"digest":%q},
		"layers":[{"mediaType":%q,"size":%d,"digest":%q}]}`, kind+"distribution.manifest.v2+json",
		kind+"container.image.v1+json", len(config), digest(config), kind+"image.rootfs.diff.tar.gzip", layer.Len(),
		digest(layer.Bytes()))
	files := map[string][]byte{
		"/v2/": nil, "/v2/tool/manifests/latest": manifest, "/v2/tool/manifests/" + digest(manifest): manifest,
		"/v2/tool/blobs/" + digest(config): config, "/v2/tool/blobs/" + digest(layer.Bytes()): layer.Bytes(),
	}
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, `{"errors":[{"code":"UNAUTHORIZED","message":"log in"}]}`, http.StatusUnauthorized)
			return
		}
		file, found := files[r.URL.Path]
		if !found {
			http.Error(w, `{"errors":[{"code":"MANIFEST_UNKNOWN","message":"manifest unknown"}]}`, http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", kind+"distribution.manifest.v2+json")
		w.Header().Set("Docker-Content-Digest", digest(file))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).String(), requests
}

func TestAnImageIsPulledOnce(t *testing.T) {
	t.Parallel()
	m, spec := containerUnderTest.host(t)
	registry, requests := serveImage(t, "")
	spec.Image, spec.Env = registry+"/tool", map[string]string{"BOTH": "job"}
	t.Cleanup(func() { _ = exec.Command("docker", "rmi", registry+"/tool").Run() })
	if got := m.finished(m.place(spec)); got.stdout != "image job /srv\n" {
		t.Fatalf("got %+v", got)
	}
	pulled := requests.Load()
	spec.Command = []string{"/busybox", "echo", "own"}
	if got := m.finished(m.place(spec)); got.stdout != "own\n" || requests.Load() != pulled {
		t.Errorf("got %+v after %d more requests", got, requests.Load()-pulled)
	}
	spec.Command = []string{"no-such-program"}
	if got := m.finished(m.place(spec)); got.ExitCode != 127 || !strings.Contains(got.stderr, "no-such-program") {
		t.Errorf("got %+v", got)
	}
	spec.Image += ":missing"
	wantEnd(t, m.finished(m.place(spec)), protocol.NotStarted, 126, "pull the image "+spec.Image)
	m.wantNothingLeft()
}

func TestAHostWithoutDockerOffersNoContainers(t *testing.T) {
	t.Parallel()
	m := running(t, func(m *machine) { m.config.DockerSocket = m.path("no.sock") })
	if get(m.leader, func() bool { return m.report.Facts.Platforms.Has(protocol.Container) }) {
		t.Error("it offers them")
	}
	wantEnd(t, m.finished(m.place(protocol.JobSpec{Image: "tool"})), protocol.HostFault, 126, "reach Docker")
}
