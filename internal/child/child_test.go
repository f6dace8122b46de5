package child_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/child"
	"github.com/heporcloud/hepor/internal/testenv"
)

func start(t *testing.T, script string, exited func(int) bool) (*child.Child, string) {
	t.Helper()
	dir := t.TempDir()
	c := child.Start(child.Service{
		Command: []string{"sh", "-c", script}, Dir: dir, Exited: exited, Log: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(func() { c.Stop(0) })
	return c, dir
}

func awaitPID(t *testing.T, dir string, other int) (pid int) {
	t.Helper()
	testenv.Eventually(t, "a new pid is written", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, child.PIDFile))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0 && pid != other
	})
	return pid
}

func TestAKilledProcessIsStartedAgain(t *testing.T) {
	_, dir := start(t, "exec sleep 600", func(int) bool { return true })
	first := awaitPID(t, dir, 0)
	if err := syscall.Kill(first, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitPID(t, dir, first)
}

func TestStopKillsAProcessThatIgnoresSIGTERM(t *testing.T) {
	c, dir := start(t, "trap '' TERM; echo deaf; exec sleep 600", func(int) bool {
		t.Error("a stop was reported as an exit")
		return false
	})
	pid := awaitPID(t, dir, 0)
	testenv.Eventually(t, "the signal is ignored", func() bool { return child.LastWords(dir) == "deaf" })
	c.Stop(10 * time.Millisecond)
	if _, err := os.Stat(filepath.Join(dir, child.PIDFile)); err == nil || syscall.Kill(pid, 0) == nil {
		t.Error("the process or its pid file is left")
	}
}

func TestTheCodeAndLastWordsOfAnExitAreKept(t *testing.T) {
	codes := make(chan int, 1)
	_, dir := start(t, "echo one; echo two >&2; exit 7", func(code int) bool { codes <- code; return false })
	if code := <-codes; code != 7 || child.LastWords(dir) != "two" {
		t.Errorf("got code %d and %q", code, child.LastWords(dir))
	}
}
