package shim

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/internal/testenv"
)

func TestAGrantOpensADeviceAndNoOtherFileOfItsGroup(t *testing.T) {
	testenv.Root(t)
	const nobody, group = 65534, 4242
	dir, err := os.MkdirTemp("", "grant")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	device, image := filepath.Join(dir, "null"), filepath.Join(dir, "image")
	if err := unix.Mknod(device, unix.S_IFCHR|0o660, int(unix.Mkdev(1, 3))); err != nil || !CanGrant(device) {
		testenv.Missing(t, "the right to make devices and mount namespaces")
	}
	err = errors.Join(os.Chmod(dir, 0o755), os.WriteFile(image, nil, 0o640), os.Chown(device, 0, group),
		os.Chown(image, 0, group))
	if err != nil {
		t.Fatal(err)
	}
	readable := func() string {
		command := exec.Command("sh", "-c", `for f in image null; do cat $f 2>/dev/null && echo $f; done; ls`)
		command.Dir = dir
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		text, _ := command.CombinedOutput()
		return string(text)
	}
	const listing = "image\nnull\n"
	granted := make(chan string)
	onOwnThread(func() {
		if err := grant(device, nobody); err != nil {
			t.Error(err)
		}
		granted <- readable()
	})
	if got := <-granted; got != "null\n"+listing {
		t.Errorf("with the grant the account printed %q", got)
	}
	if got := readable(); got != listing {
		t.Errorf("without the grant the account printed %q", got)
	}
}
