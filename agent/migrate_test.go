package agent_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/guest"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// pair plays the leader's part in one move between two hosts.
type pair struct {
	from, to *machine
	old, new protocol.AttemptID
	live     bool
}

func (l *leader) edit(id protocol.AttemptID, edit func(*wire.Assignment)) {
	l.change(func(d *wire.Desired) {
		edit(&d.Attempts[slices.IndexFunc(d.Attempts, func(a wire.Assignment) bool { return a.ID == id })])
	})
}

// newPair has a new attempt of spec on one host listen for the task of an attempt on another.
func newPair(from *machine, old protocol.AttemptID, to *machine, spec protocol.JobSpec) *pair {
	spec = spec.WithDefaults(protocol.AMD64)
	p := &pair{from: from, to: to, old: old, live: spec.Platforms[0].MigratesLive()}
	key := []byte(rand.Text())
	from.with(func() {
		reply := from.specs[old]
		reply.MoveKey = key
		from.specs[old] = reply
		from.lastAttempt++
		p.new = from.lastAttempt
	})
	to.change(func(d *wire.Desired) {
		to.lastAttempt = max(to.lastAttempt+1, p.new)
		p.new = to.lastAttempt
		to.specs[p.new] = wire.SpecReply{Spec: spec, MoveKey: key}
		d.Attempts = append(d.Attempts, wire.Assignment{
			ID: p.new, Job: protocol.JobID(100 + p.new), Spec: "hash", Platform: spec.Platforms[0],
			Move: wire.Move{Live: p.live, Receive: true}, TimeLimit: spec.TimeLimit,
		})
	})
	to.until("the new attempt listens", func() bool {
		if result := to.attempt(p.new).Result; result != nil {
			to.t.Fatalf("the new attempt ended as %+v", *result)
		}
		return to.attempt(p.new).Listening != ""
	})
	return p
}

// begin tells the old attempt to send.
func (p *pair) begin() {
	address := get(p.to.leader, func() string { return p.to.attempt(p.new).Listening })
	p.from.edit(p.old, func(a *wire.Assignment) { a.Move = wire.Move{Live: p.live, To: p.new, Address: address} })
}

// outcome waits for the end of the sending, and returns its failure.
func (p *pair) outcome() (failure string) {
	p.from.t.Helper()
	p.from.until("the sending ends", func() bool {
		report := p.from.attempt(p.old)
		if report.Result != nil {
			p.from.t.Fatalf("the old attempt ended as %+v", *report.Result)
		}
		if report.Unsent == p.new {
			failure = report.Failure
		}
		return report.Sent == p.new || report.Unsent == p.new
	})
	return failure
}

func (p *pair) sent() {
	p.from.t.Helper()
	if failure := p.outcome(); failure != "" {
		p.from.t.Fatal(failure)
	}
}

// finish lets the new attempt go on, and ends the old one.
func (p *pair) finish() finished {
	p.from.t.Helper()
	if get(p.to.leader, func() bool { return p.to.attempt(p.new).Started }) || p.to.stdout(p.new) != "" {
		p.to.t.Error("the task ran on the new host before the leader's word")
	}
	p.to.edit(p.new, func(a *wire.Assignment) { a.Move.Receive = false })
	p.to.pid(p.new)
	p.from.stop(p.old)
	return p.from.finished(p.old)
}

func (p *pair) cancelMove() {
	p.from.edit(p.old, func(a *wire.Assignment) { a.Move = wire.Move{} })
	p.from.obeyed()
	p.to.drop(p.new)
}

// counter keeps the guest busy. It counts both in memory and on the disk named by STORE, and checks that they agree,
// that what it wrote at the start is still there, and that random data in memory has not changed. It serves port 8000.
const counter = `
	mkdir /tmp/cgi-bin; printf '#!/bin/sh\necho c >/proc/sysrq-trigger' >/tmp/cgi-bin/crash; chmod +x /tmp/cgi-bin/crash
	echo hello >/tmp/index.html; httpd -p 8000 -h /tmp
	put() { printf %-512s $1 | dd of=$STORE bs=512 seek=$2 conv=notrunc,fsync 2>/dev/null; }
	at() { echo $(dd if=$STORE bs=512 skip=$1 count=1 iflag=direct 2>/dev/null); }
	put mark 3; put 0 1; n=0
	while :; do
		dd if=/dev/urandom of=$MEMORY bs=256k count=1 2>/dev/null; sum=$(md5sum <$MEMORY)
		[ "$(at 1) $(at 3)" = "$n mark" ] && [ "$(md5sum <$MEMORY)" = "$sum" ] || echo corrupt
		[ -z "$BASE" ] || [ "$(at 0)" = "$BASE" ] || echo corrupt
		n=$((n+1)); put $n 1; echo "count $n."
	done`

var countLine = regexp.MustCompile(`count (\d+)\.`)

// counts waits until an attempt has counted on.
func (m *machine) counts(id protocol.AttemptID) {
	m.t.Helper()
	last := 0
	testenv.Eventually(m.t, "the guest counts", func() bool {
		if result := get(m.leader, func() *protocol.Result { return m.attempt(id).Result }); result != nil {
			m.t.Fatalf("the attempt ended as %+v: %q", *result, m.stdout(id))
		}
		seen := len(countLine.FindAllString(m.stdout(id), -1))
		if last == 0 {
			last = seen + 2
		}
		return seen >= last
	})
}

func wantUnbrokenCount(t testing.TB, output string) {
	t.Helper()
	for i, match := range countLine.FindAllStringSubmatch(output, -1) {
		if match[1] != strconv.Itoa(i+1) {
			t.Fatalf("%s stands in place of %d: %q", match[1], i+1, output)
		}
	}
	if strings.Contains(output, "corrupt") {
		t.Errorf("the guest found its memory or disk changed: %q", output)
	}
}

func freePort() uint16 {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return uint16(listener.Addr().(*net.TCPAddr).Port)
}

func wantServed(t *testing.T, port uint16) {
	t.Helper()
	testenv.Eventually(t, "the guest answers on its port", func() bool {
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return false
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		text, _ := io.ReadAll(conn)
		return strings.HasSuffix(string(text), "hello\n")
	})
}

// countingVM returns two hosts and a job whose raw disk begins with "base".
func countingVM(t testing.TB) (a, b *machine, spec protocol.JobSpec) {
	a, spec = vmUnderTest.host(t)
	b, _ = vmUnderTest.host(t)
	spec.Guest.Disk = filepath.Join(guest.OpenFolder(t), "disk")
	a.check(os.WriteFile(spec.Guest.Disk, fmt.Appendf(nil, "%-1048576s", "base"), 0o644))
	spec.Script, spec.Ports = counter, []protocol.Port{{Host: freePort(), Task: 8000}}
	spec.Env = map[string]string{"STORE": "/dev/vda", "MEMORY": "/tmp/data", "BASE": "base"}
	return a, b, spec
}

func TestABusyVMMovesWithAndWithoutSharedStorage(t *testing.T) {
	t.Parallel()
	a, b, spec := countingVM(t)
	first := a.place(spec)
	a.counts(first)
	wantServed(t, spec.Ports[0].Host)

	// Both agents die in the middle, which the move outlasts.
	there := newPair(a, first, b, spec)
	there.begin()
	a.obeyed()
	for _, m := range []*machine{a, b} {
		m.end(syscall.SIGKILL)
		m.start()
	}
	there.sent()
	output := there.finish().stdout
	b.counts(there.new)
	wantServed(t, spec.Ports[0].Host)

	base := must(os.ReadFile(spec.Guest.Disk))
	if strings.TrimSpace(string(base)) != "base" {
		t.Error("the guest wrote to the job's own disk")
	}
	a.check(os.Remove(spec.Guest.Disk))
	back := newPair(b, there.new, a, spec)
	back.begin()
	back.sent()
	output += back.finish().stdout
	a.counts(back.new)
	wantUnbrokenCount(t, output+a.stdout(back.new))

	// A crash so soon after a move is not the job's fault.
	conn := must(net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", spec.Ports[0].Host)))
	defer conn.Close()
	fmt.Fprint(conn, "GET /cgi-bin/crash HTTP/1.0\r\n\r\n")
	wantEnd(t, a.finished(back.new), protocol.Lost, 255, "did not survive its move")
}

func TestAContainerMovesWithItsVM(t *testing.T) {
	t.Parallel()
	a, spec := vmContainerUnderTest.host(t)
	b, _ := vmContainerUnderTest.host(t)
	spec.Script, spec.Ports = counter, []protocol.Port{{Host: freePort(), Task: 8000}}
	spec.Env = map[string]string{"STORE": "/tmp/store", "MEMORY": "/dev/shm/data"}
	first := a.place(spec)
	a.counts(first)
	p := newPair(a, first, b, spec)
	p.begin()
	p.sent()
	old := p.finish()
	b.counts(p.new)
	wantServed(t, spec.Ports[0].Host)
	wantUnbrokenCount(t, old.stdout+b.stdout(p.new))
	if old.Outcome != protocol.Stopped {
		t.Errorf("the old attempt ended as %+v", old.Result)
	}
}

// freezeQEMU stops the host's QEMU once it has written some memory.
func (m *machine) freezeQEMU(written protocol.Bytes) {
	anonymous := regexp.MustCompile(`(?s)^Name:\tqemu.*\nPid:\t(\d+).*RssAnon:\s*(\d+) kB`)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		for _, link := range must(filepath.Glob("/proc/[0-9]*/cwd")) {
			if dir, _ := os.Readlink(link); !strings.HasPrefix(dir, m.config.ScratchDir+"/") {
				continue
			}
			status, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "status"))
			if match := anonymous.FindSubmatch(status); match != nil &&
				protocol.Bytes(must(strconv.Atoi(string(match[2]))))*protocol.KiB > written {
				m.check(syscall.Kill(must(strconv.Atoi(string(match[1]))), syscall.SIGSTOP))
				return
			}
		}
	}
	m.t.Fatal("no QEMU received memory")
}

func TestAFailedMoveLeavesTheVMRunning(t *testing.T) {
	t.Parallel()
	a, b, spec := countingVM(t)
	id := a.place(spec)
	a.counts(id)
	failed := func(p *pair, why string) {
		t.Helper()
		if failure := p.outcome(); failure == "" || !strings.Contains(failure, why) {
			t.Errorf("the failure is %q, want one with %q", failure, why)
		}
		a.counts(id)
	}

	t.Log("the hosts have different keys")
	p := newPair(a, id, b, spec)
	a.with(func() { a.specs[id] = wire.SpecReply{Spec: spec, MoveKey: []byte("another")} })
	p.begin()
	failed(p, "does not have the key")
	b.edit(p.new, func(a *wire.Assignment) { a.Move.Receive = false })
	wantEnd(t, b.finished(p.new), protocol.HostFault, 126, "has not arrived")
	p.cancelMove()

	t.Log("the new host cannot load the memory, after the disk has been mirrored")
	smaller := spec
	smaller.Memory -= protocol.MiB
	p = newPair(a, id, b, smaller)
	p.begin()
	failed(p, "copy the memory")
	if got := b.finished(p.new); got.Outcome != protocol.HostFault {
		t.Errorf("the new attempt ended as %+v", got.Result)
	}
	p.cancelMove()

	t.Log("the new host hangs in the middle, and the move is called off")
	slow := spec
	slow.Cores = protocol.Core / 4
	p = newPair(a, id, b, slow)
	p.begin()
	b.freezeQEMU(32 * protocol.MiB)
	p.cancelMove()
	a.counts(id)

	t.Log("the move is called off after the VM was sent")
	p = newPair(a, id, b, spec)
	p.begin()
	p.sent()
	p.cancelMove()
	a.counts(id)
	wantServed(t, spec.Ports[0].Host)

	t.Log("a later move works, and the time on the first host counts against the limit")
	spec.TimeLimit = protocol.Duration(time.Second)
	p = newPair(a, id, b, spec)
	p.begin()
	p.sent()
	wantUnbrokenCount(t, p.finish().stdout)
	if got := b.finished(p.new); got.Outcome != protocol.TimedOut {
		t.Errorf("the new attempt ended as %+v", got.Result)
	}
}

// BenchmarkLiveMigration moves one busy VM to and fro, and fails if that ever breaks it.
func BenchmarkLiveMigration(b *testing.B) {
	from, to, spec := countingVM(b)
	id := from.place(spec)
	from.counts(id)
	var output string
	var times []time.Duration
	for b.Loop() {
		p := newPair(from, id, to, spec)
		began := time.Now()
		p.begin()
		p.sent()
		output += p.finish().stdout
		times = append(times, time.Since(began))
		from.drop(id)
		from, to, id = to, from, p.new
		from.counts(id)
	}
	wantUnbrokenCount(b, output+from.stdout(id))
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds(), "s/move")
}
