package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	binDir, err = os.MkdirTemp("", "hepor-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build compiles the commands as they are shipped.
var build = sync.OnceValue(func() error {
	// Looking at each source makes "go test" drop its cached result when one changes.
	err := filepath.WalkDir(testenv.Checkout(), func(path string, _ fs.DirEntry, _ error) error {
		if ext := filepath.Ext(path); ext == ".go" || ext == ".yaml" {
			_, _ = os.Stat(path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	compile := exec.Command("go", "build", "-ldflags=-s -w", "-o", binDir, "./cmd/hepor", "./cmd/hepor-agent")
	compile.Dir, compile.Env = testenv.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("build the commands: %w\n%s", err, output)
	}
	return os.Chmod(binDir, 0o755)
})

// binary returns the path of hepor or hepor-agent.
func binary(tb testing.TB, name string) string {
	tb.Helper()
	must(tb, build())
	return filepath.Join(binDir, name)
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// terminal runs hepor commands against the cluster of one client file.
type terminal struct {
	testing.TB
	clientFile string
}

type outcome struct {
	stdout, stderr string
	code           int
}

// commandPatience bounds only a failure.
const commandPatience = 2 * time.Minute

func (t terminal) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, binary(t, "hepor"), args...)
	command.Dir = os.TempDir()
	command.Env = append(os.Environ(), client.ConfigVariable+"="+t.clientFile, "XDG_CACHE_HOME="+binDir+"/cache")
	return command
}

// try runs a command that may fail.
func (t terminal) try(args ...string) outcome {
	t.Helper()
	binary(t, "hepor")
	ctx, cancel := context.WithTimeout(t.Context(), commandPatience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := t.command(ctx, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		t.Fatalf("hepor %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// hepor runs a command that must succeed, and returns its output without the last newline.
func (t terminal) hepor(args ...string) string {
	t.Helper()
	got := t.try(args...)
	if got.code != 0 {
		t.Fatalf("hepor %s: exit code %d\n%s%s", strings.Join(args, " "), got.code, got.stdout, got.stderr)
	}
	return strings.TrimSuffix(got.stdout, "\n")
}

// refuses runs a command that must fail and name the cause.
func (t terminal) refuses(cause string, args ...string) {
	t.Helper()
	if got := t.try(args...); got.code == 0 || !strings.Contains(got.stderr, cause) {
		t.Errorf("hepor %s: got %+v, want a failure that says %q", strings.Join(args, " "), got, cause)
	}
}

// ask runs a command with --json.
func ask[T any](t terminal, args ...string) (answer T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(t.hepor(append(args, "--json")...)), &answer))
	return answer
}
