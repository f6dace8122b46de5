package integration

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// sizes returns that of each file below a folder whose name ends so.
func sizes(dir, ending string) (all []protocol.Bytes) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error { // files come and go
		if err == nil && strings.HasSuffix(path, ending) {
			all = append(all, protocol.Bytes(info.Size()))
		}
		return nil
	})
	return all
}

// heldMemory returns what a process has that no file backs.
func heldMemory(tb testing.TB, pid int) (kib protocol.Bytes) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(tb, err)
	_, line, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(line, (*int64)(&kib))
	must(tb, err)
	return kib * protocol.KiB
}

func TestFloodsOfOutputAndAStalledReaderHoldUpNobody(t *testing.T) {
	t.Parallel()
	l := newSlurmLab(t, wakeful)
	// Each prints more than any process may hold, says so, and stays.
	const flood = 200 * protocol.MiB
	script := fmt.Sprintf(`yes | head -c %d; echo $PPID >%s/$0; exec sleep 600`, flood, l.home)
	task := l.hepor("submit", "--", "sh", "-c", script, "task")
	l.hepor("submit", writeFile(t, "web.yaml", fmt.Sprintf("kind: service\nhealth: none\ncommand: [sh, -c, %q, service]",
		script)))
	l.prints("", fmt.Sprintf(`sbatch -Q -o out --wrap 'yes | head -c %d; echo $$ >batch; exec sleep 600'`, flood))

	stalled, stdout, err := os.Pipe()
	must(t, err)
	defer stalled.Close()
	reader := l.command(t.Context(), "logs", "--follow", task)
	reader.Stdout = stdout
	must(t, reader.Start())
	must(t, stdout.Close())
	_, err = stalled.Read(make([]byte, 1))
	must(t, err)
	if said := l.hepor("run", "--", "echo", "meanwhile"); said != "meanwhile" {
		t.Errorf("another job printed %q", said)
	}

	shim := readPID(t, l.home, "task")
	readPID(t, l.home, "service")
	readPID(t, l.home, "batch")
	testenv.Eventually(t, "all three streams are stored up to the cap, and the Slurm job's file is whole", func() bool {
		full := 0
		for _, size := range sizes(l.dir, "stdout") {
			if size > protocol.MaxOutput {
				t.Fatalf("a stream has %v", size)
			} else if size == protocol.MaxOutput {
				full++
			}
		}
		return full == 2*3 && sizes(l.home, "out")[0] == flood
	})
	for name, pid := range map[string]int{
		"shim": shim, "reader": reader.Process.Pid, "controller": readPID(t, l.dir, "controller-1", "pid"),
		"agent": readPID(t, l.dir, "hosts", string(l.explain(task).Hosts[0]), "pid"),
	} {
		if held := heldMemory(t, pid); held >= protocol.MaxOutput {
			t.Errorf("the %s holds %v", name, held)
		} else {
			t.Logf("the %s holds %v", name, held)
		}
	}

	rest, err := io.ReadAll(io.LimitReader(stalled, int64(protocol.MaxOutput-1)))
	must(t, err)
	if string(rest) != strings.Repeat("y\n", int(protocol.MaxOutput)/2)[1:] {
		t.Errorf("the reader got %d bytes, which end in %q", len(rest), rest[max(len(rest)-100, 0):])
	}
	must(t, reader.Process.Signal(syscall.SIGTERM))
	_ = reader.Wait() // it was killed
}
