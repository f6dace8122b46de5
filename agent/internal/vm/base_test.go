package vm

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
)

// replaceDisk puts another file at a path, which always has the same size and time of modification.
func replaceDisk(t *testing.T, path string, content byte) {
	t.Helper()
	err := errors.Join(os.WriteFile(path+".new", bytes.Repeat([]byte{content}, 4096), 0o600),
		os.Chtimes(path+".new", time.Time{}, time.Unix(1e9, 0)), os.Rename(path+".new", path))
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnotherDiskOfTheSameSizeAndTimeIsNoSharedBase(t *testing.T) {
	disk := filepath.Join(t.TempDir(), "disk")
	replaceDisk(t, disk, 'a')
	first := baseVersion(disk)
	if again := baseVersion(disk); first == "" || again != first {
		t.Errorf("one file has the versions %q and %q", first, again)
	}
	replaceDisk(t, disk, 'b')
	if baseVersion(disk) == first {
		t.Errorf("two files have the version %q", first)
	}
}

func TestBackingFilesArePartOfTheBase(t *testing.T) {
	dir, program := t.TempDir(), testenv.Program(t, "qemu-img")
	create := func(name string, args ...string) string {
		command := exec.Command(program, append([]string{"create", "-f", "qcow2", name}, args...)...)
		command.Dir = dir
		if text, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
		return filepath.Join(dir, name)
	}
	replaceDisk(t, filepath.Join(dir, "raw"), 'a')
	top := create("top", "-F", "qcow2", "-b", create("middle", "-F", "raw", "-b", "raw"))
	first := baseVersion(top)
	replaceDisk(t, filepath.Join(dir, "raw"), 'b')
	if second := baseVersion(top); first == "" || second == "" || second == first {
		t.Errorf("the versions over two backing files are %q and %q", first, second)
	}
	for _, disk := range []string{
		create("loop", "-u", "-F", "qcow2", "-b", "./loop", "1M"), create("orphan", "-u", "-F", "raw", "-b", "none", "1M"),
		create("external", "-o", "data_file=data", "1M"),
	} {
		if version := baseVersion(disk); version != "" {
			t.Errorf("%s has the version %q", disk, version)
		}
	}
}
