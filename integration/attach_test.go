package integration

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
)

// pastTheLimit is more than a stream stores.
const pastTheLimit = 70_000_000

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{1}), size) }

func digest(tb testing.TB, from io.Reader) string {
	hash := sha256.New()
	size, err := io.Copy(hash, from)
	must(tb, err)
	return fmt.Sprintf("%d bytes, %x", size, hash.Sum(nil)[:8])
}

// attached is a "hepor run" whose streams the test holds.
type attached struct {
	testing.TB
	stdin  io.WriteCloser
	stdout io.Reader
	// wait must follow the end of stdout.
	wait func() outcome
}

func (t terminal) attach(args ...string) *attached {
	var stderr strings.Builder
	command := t.command(t.Context(), append([]string{"run"}, args...)...)
	command.Stderr = &stderr
	stdin, err := command.StdinPipe()
	must(t, err)
	stdout, err := command.StdoutPipe()
	must(t, errors.Join(err, command.Start()))
	return &attached{t.TB, stdin, stdout, func() outcome {
		rest, _ := io.ReadAll(stdout)
		_ = command.Wait() // the exit code says more
		return outcome{string(rest), stderr.String(), command.ProcessState.ExitCode()}
	}}
}

func (a *attached) send(from io.Reader) {
	go func() {
		_, _ = io.Copy(a.stdin, from) // what comes back shows a failure
		_ = a.stdin.Close()
	}()
}

func (t terminal) lacks(cause protocol.LossCause, args ...string) outcome {
	t.Helper()
	got := t.try(append([]string{"logs"}, args...)...)
	if got.code != 1 || !strings.Contains(got.stderr, cause.Describe()) {
		t.Errorf("logs exits %d and says %q, want the cause %s", got.code, got.stderr, cause)
	}
	return got
}

func wantLoss(tb testing.TB, api *client.Client, id protocol.JobID, cause protocol.LossCause) {
	tb.Helper()
	err := api.Output(tb.Context(), id, 0, client.OutputOptions{})
	if incomplete, is := errors.AsType[*client.IncompleteError](err); !is || incomplete.Losses[0].Cause != cause {
		tb.Errorf("the client says %v, want the cause %s", err, cause)
	}
}

func TestRunCarriesStdin(t *testing.T) {
	t.Parallel()
	l := newSlurmLab(t, wakeful)
	l.prints("3", "seq 3 | hepor run -- wc -l")
	l.prints("1\n2\n3", "seq 3 | hepor run -- cat /dev/stdin")
	l.prints("0", "true | hepor run -- wc -l")
	l.prints("y\ncode 0", "yes | hepor run -- head -1; echo code $?")
	l.prints("0\n3", "seq 3 | { hepor run --no-stdin -- wc -l; wc -l; }")
	l.prints("300000\n300000\n300000", "seq 300000 | hepor run --tasks 3 --cores 4 -- wc -l") // the third starts late
	l.prints("0", `echo 'wc -l' | hepor run -`)
	l.prints("code 1", "seq 3 | hepor run --restartable -- sleep 600 2>err; echo code $?; grep -L -e --no-stdin err")

	l.prints(`"stdout_base64": "/w=="`, `id=$(hepor submit -- printf '\377'); hepor logs -f $id --json | grep base64`)

	idle := l.attach("--", "echo", "hi")
	if got := idle.wait(); got.stdout != "hi\n" || got.code != 0 || strings.Contains(got.stderr, "stdin") {
		t.Errorf("with an idle stdin: %+v", got)
	}
	dialogue := l.attach("--", "sh", "-c", `while read -r n; do echo $((n+1)); done`)
	for n := 0; n < 6; n += 2 {
		var answer int
		fmt.Fprintln(dialogue.stdin, n)
		if _, err := fmt.Fscanln(dialogue.stdout, &answer); err != nil || answer != n+1 {
			t.Fatalf("%d is answered by %d, %v", n, answer, err)
		}
	}
	must(t, dialogue.stdin.Close())
	if got := dialogue.wait(); got.code != 0 {
		t.Errorf("the dialogue ends with %+v", got)
	}
}

func TestRunCarriesEveryByteThroughTheDeathOfALeaderAndOfAnAgent(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--controllers", "3", "--fleet", fleetOf(t, "name: a"))
	leader := c.awaitFullStrength()
	const size = 110_000_000
	run := c.attach("--", "cat")
	run.send(noise(size))
	want := noise(size)
	compare := func(count int64) {
		t.Helper()
		if got, want := digest(t, io.LimitReader(run.stdout, count)), digest(t, io.LimitReader(want, count)); got != want {
			t.Fatalf("got %s, want %s: %+v", got, want, run.wait().stderr)
		}
	}
	compare(pastTheLimit)
	c.signal(leader, syscall.SIGKILL)
	compare(10_000_000)
	c.signal("hosts/a-1", syscall.SIGKILL)
	compare(size)
	if got := run.wait(); got.code != 0 || strings.Contains(got.stderr, "incomplete") {
		t.Errorf("run ends with %+v", got)
	}
	stored := c.lacks(protocol.LossLimit, "1")
	if digest(t, strings.NewReader(stored.stdout)) != digest(t, noise(int64(protocol.MaxOutput))) ||
		!strings.Contains(stored.stderr, fmt.Sprintf("%d bytes are missing", size-int(protocol.MaxOutput))) {
		t.Errorf("logs gives %d bytes, and says %q", len(stored.stdout), stored.stderr)
	}
	wantLoss(t, c.api, 1, protocol.LossLimit)
}

// smallStore returns a site whose controller stores so little that a quick test can pass that.
func smallStore(t *testing.T) (*site, *cluster) {
	s := newSite(t)
	config := s.configure("c1", "init: true")
	text, err := os.ReadFile(config)
	must(t, err)
	small := strings.Replace(string(text), "retention: {", "retention: {output: 1MiB, ", 1)
	must(t, os.WriteFile(config, []byte(small), 0o600))
	startDaemon(t, s.command(t.Context(), "controller", "run", "--config", config)).awaitFile(s.clientFile)
	s.startAgent("first")
	return s, &cluster{terminal: s.terminal, api: s.api()}
}

func (c *cluster) awaitBlocked(id protocol.JobID, agentDir string) {
	testenv.Eventually(c, "the task's spool is full", func() bool {
		var spooled int64
		_ = filepath.Walk(agentDir, func(path string, info fs.FileInfo, err error) error { // files come and go
			if err == nil && strings.HasPrefix(filepath.Base(path), "stdout") {
				spooled += info.Size()
			}
			return nil
		})
		if spooled > 9<<20 {
			c.Fatalf("the host holds %d bytes of job %d", spooled, id)
		}
		return spooled >= 8<<20
	})
}

func TestASlowReaderSlowsItsTaskAndDelaysNoCancel(t *testing.T) {
	t.Parallel()
	s, c := smallStore(t)
	done := s.path("done")
	slow := s.attach("--", "sh", "-c", `head -c 30000000 /dev/zero; touch "$0"`, done)
	c.awaitBlocked(1, s.path("agent"))
	s.hepor("run", "--", "true")
	if _, err := os.Stat(done); err == nil {
		t.Error("the task has not waited for its reader")
	}
	if got := slow.wait(); got.stdout != strings.Repeat("\x00", 30_000_000) || got.code != 0 {
		t.Errorf("the reader gets %d bytes, the code %d and %q", len(got.stdout), got.code, got.stderr)
	}
	s.lacks(protocol.LossRetention, "1")
	testenv.Eventually(t, "the agent clears up", func() bool { return len(sizes(s.path("agent"), "status.json")) == 0 })

	stalled := s.attach("--", "yes")
	c.awaitBlocked(3, s.path("agent"))
	s.hepor("cancel", "3")
	s.refuses("cancelled", "wait", "3")
	if got := stalled.wait(); got.code == 0 || !strings.Contains(got.stderr, "incomplete") {
		t.Errorf("the reader gets the code %d and %q", got.code, got.stderr)
	}
	s.lacks(protocol.LossExpired, "1")
	wantLoss(t, c.api, 1, protocol.LossExpired)
}

func TestATaskThatPrintsMuchDoesNotHoldUpAnEarlierOneThatWaitsForIt(t *testing.T) {
	t.Parallel()
	s, _ := smallStore(t)
	got := s.try("run", "--tasks", "2", "--gang", "--", "sh", "-c", `if [ $HEPOR_TASK = 1 ]
		then seq 2000000; touch "$0"; else until [ -e "$0" ]; do sleep 0.1; done; echo 0; fi`, s.path("done"))
	var want strings.Builder
	for n := range 2_000_001 {
		fmt.Fprintln(&want, n)
	}
	if got.stdout != want.String() || got.code != 0 {
		t.Errorf("got %d bytes of %d, the code %d and %q", len(got.stdout), want.Len(), got.code, got.stderr)
	}
}

func TestATaskThatIsRunAgainGetsAllOfStdinOrRunFails(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.startController("c1", "init: true")
	s.startAgent("first")
	// The first run reads all, and then kills its own shim.
	const once = `n=$(wc -c); [ -e "$0" ] || { touch "$0"; printf "$1"; kill -9 $PPID; sleep 600; }; echo $n`
	for i, c := range []struct {
		size       int64
		said, want string
	}{{1000, "", ""}, {1000, "early", "also holds output"}, {20_000_000, "", "needs more than the last"}} {
		script := once
		if c.said != "" { // its end waits for the test, so that what it has said is read
			script = strings.Replace(once, "kill", `until [ -e "$0.read" ]; do sleep 0.1; done; kill`, 1)
		}
		mark := s.path(fmt.Sprint("ran-", i))
		run := s.attach("--", "sh", "-c", script, mark, c.said)
		run.send(noise(c.size))
		_, err := io.ReadFull(run.stdout, make([]byte, len(c.said)))
		must(t, errors.Join(err, os.WriteFile(mark+".read", nil, 0o600)))
		got := run.wait()
		if (got.code == 0) != (c.want == "") || !strings.Contains(got.stderr, c.want) ||
			got.stdout != map[int64]string{1000: "1000\n"}[c.size] {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	if got := s.try("run", "--retries", "0", "--", "sh", "-c", "kill -9 $PPID; sleep 600"); got.code == 0 {
		t.Errorf("a lost task gives %+v", got)
	}
	s.lacks(protocol.LossHost, "4")
}

func TestRunCarriesAContainersStreamsWhole(t *testing.T) {
	t.Parallel()
	image := guest.Image(t)
	testenv.Root(t)
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	c.awaitPlatform(protocol.Container, "a-1")
	run := c.attach("--image", image, "--", "cat")
	run.send(noise(pastTheLimit))
	if got, want := digest(t, run.stdout), digest(t, noise(pastTheLimit)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := run.wait(); got.code != 0 {
		t.Errorf("run ends with %+v", got)
	}
	if got := c.attach("--image", image, "--", "echo", "hi").wait(); got.stdout != "hi\n" || got.code != 0 {
		t.Errorf("with an idle stdin: %+v", got)
	}
}

func TestChangedOutputIsMendedFromAnotherControllerOrReported(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--controllers", "3", "--fleet", fleetOf(t, "name: a"))
	leader := c.awaitFullStrength()
	c.hepor("run", "--", "echo", "marker")
	var copies []string
	testenv.Eventually(t, "all have the output", func() bool {
		copies, _ = filepath.Glob(filepath.Join(c.dir, "controller-*", "data", "output", "1", "*.stdout"))
		stored := sizes(c.dir, ".stdout.sums")
		return len(stored) == 3 && min(stored[0], stored[1], stored[2]) > 0
	})
	own := filepath.Join(c.dir, leader, "data", "output", "1", "*.stdout")
	for how := range damages {
		damage(t, how, own, "marker")
		if output := c.hepor("logs", "1"); output != "marker" {
			t.Errorf("with the leader's copy %s, the output is %q", how, output)
		}
	}
	for _, path := range copies {
		damage(t, "one bit off", path, "marker")
	}
	if got := c.lacks(protocol.LossDamaged, "1"); got.stdout != "" {
		t.Errorf("it serves %q", got.stdout)
	}
	wantLoss(t, c.api, 1, protocol.LossDamaged)
	for _, path := range copies {
		must(t, os.Remove(path))
	}
	if got := c.lacks(protocol.LossMissing, "1", "--json"); !strings.Contains(got.stdout, `"missing_bytes": 7`) {
		t.Errorf("the JSON is %s", got.stdout)
	}
}
