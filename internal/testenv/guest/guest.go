// Package guest gives tests something to run in containers and VMs. Each is built from Debian's packages on first use,
// and kept in the user's cache folder for other packages and later runs. Only tests may import it.
package guest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/heporcloud/hepor/internal/initramfs"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

//go:embed init.sh
var initScript []byte

// Image returns the name of an image in Docker that holds BusyBox in /bin, and a /tmp that anyone may write.
func Image(tb testing.TB) string {
	tb.Helper()
	const name = "hepor-test-busybox:1"
	docker := testenv.Program(tb, "docker")
	if text, err := exec.Command(docker, "version").CombinedOutput(); err != nil {
		testenv.Missing(tb, "a Docker daemon (%s)", bytes.TrimSpace(text))
	}
	program := busybox(tb)
	defer lock(tb, "image")()
	if exec.Command(docker, "image", "inspect", name).Run() == nil {
		return name
	}
	content, err := os.ReadFile(program)
	check(tb, err)
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	check(tb, files.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}))
	check(tb, files.WriteHeader(&tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755}))
	check(tb, files.WriteHeader(&tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(content))}))
	_, err = files.Write(content)
	check(tb, err)
	for applet := range strings.FieldsSeq(run(tb, exec.Command(program, "--list"))) {
		if applet != "busybox" {
			check(tb, files.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}))
		}
	}
	check(tb, files.Close())
	command := exec.Command(docker, "import", "--change", "ENV PATH=/bin", "-", name)
	command.Stdin = &layer
	run(tb, command)
	return name
}

func busybox(tb testing.TB) string {
	tb.Helper()
	return filepath.Join(cached(tb, "busybox", func(dir string) {
		packages := fetch(tb, "busybox-static")
		content, err := packages.Read("busybox")
		check(tb, cmp.Or(err, os.WriteFile(filepath.Join(dir, "busybox"), content, 0o755)))
	}), "busybox")
}

// Linux returns a kernel and an initramfs of BusyBox, which any account can read. Like a cloud image, the guest runs
// the job's command, or else its cloud-init data as a shell script, and then powers off. The power button sends
// SIGTERM. A disk, if the caller adds one, is /dev/vda.
func Linux(tb testing.TB) *protocol.Guest {
	tb.Helper()
	needQEMU(tb)
	program := busybox(tb)
	built := cached(tb, fmt.Sprintf("linux-%.6x", sha256.Sum256(initScript)), func(dir string) {
		packages := fetch(tb, kernelPackage(tb))
		shell, err := os.ReadFile(program)
		check(tb, err)
		var archive initramfs.Archive
		archive.Folder("dev", "proc", "sys", "seed", "tmp")
		archive.File("init", initScript)
		archive.File("bin/busybox", shell)
		archive.File("sbin/poweroff", []byte("#!/bin/sh\nexec /bin/busybox poweroff -f\n"))
		check(tb, packages.AddModules(tb.Context(), &archive,
			"virtio_pci", "virtio_blk", "virtio_net", "vfat", "nls_cp437", "nls_ascii", "button", "evdev"))
		kernel, err := packages.Read("vmlinuz-*")
		check(tb, cmp.Or(err, os.WriteFile(filepath.Join(dir, "kernel"), kernel, 0o644),
			os.WriteFile(filepath.Join(dir, "initramfs"), archive.Finish(), 0o644)))
	})
	// The cache may lie in a home folder that other accounts cannot enter.
	dir := OpenFolder(tb)
	check(tb, os.CopyFS(dir, os.DirFS(built)))
	return &protocol.Guest{
		Kernel: filepath.Join(dir, "kernel"), Initramfs: filepath.Join(dir, "initramfs"), Append: "quiet loglevel=0",
	}
}

// ContainerHost returns a folder that "hepor-agent build-guest" has filled, for an agent's guest_dir.
func ContainerHost(tb testing.TB) string {
	tb.Helper()
	needQEMU(tb)
	testenv.Program(tb, "mke2fs")
	sum := sha256.New()
	for _, source := range []string{"agent/internal/guestinit/*.go", "internal/initramfs/*.go"} {
		files, _ := filepath.Glob(filepath.Join(testenv.Checkout(), source))
		for _, file := range files {
			text, err := os.ReadFile(file)
			check(tb, err)
			sum.Write(text)
		}
	}
	return cached(tb, fmt.Sprintf("container-host-%.6x", sum.Sum(nil)), func(dir string) {
		kernelPackage(tb)
		command := exec.Command("go", "run", "-ldflags=-s", "./cmd/hepor-agent", "build-guest", "--guest-dir", dir)
		command.Dir, command.Env = testenv.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
		run(tb, command)
	})
}

// OpenFolder is like TempDir, but any account can read the folder. Its name has a comma, which QEMU's options dislike.
func OpenFolder(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "guest,")
	check(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(tb, os.Chmod(dir, 0o755))
	return dir
}

func needQEMU(tb testing.TB) {
	tb.Helper()
	testenv.Program(tb, map[string]string{"amd64": "qemu-system-x86_64", "arm64": "qemu-system-aarch64"}[runtime.GOARCH])
}

func kernelPackage(tb testing.TB) string {
	tb.Helper()
	name, err := initramfs.KernelPackage(tb.Context())
	if err != nil {
		testenv.Missing(tb, "Debian's packages (%v)", err)
	}
	return name
}

func fetch(tb testing.TB, name string) *initramfs.Packages {
	tb.Helper()
	packages, err := initramfs.Fetch(tb.Context(), name)
	if err != nil {
		testenv.Missing(tb, "the Debian package %s (%v)", name, err)
	}
	tb.Cleanup(packages.Close)
	return packages
}

func cachePath(tb testing.TB, name string) string {
	tb.Helper()
	base, err := os.UserCacheDir()
	check(tb, err)
	base = filepath.Join(base, "hepor-test-guests")
	check(tb, os.MkdirAll(base, 0o755))
	return filepath.Join(base, name)
}

func lock(tb testing.TB, name string) (unlock func()) {
	tb.Helper()
	file := flock.New(cachePath(tb, name+".lock"))
	check(tb, file.Lock())
	return func() { _ = file.Close() }
}

// cached returns a folder that build has filled, in this run or an earlier one.
func cached(tb testing.TB, name string, build func(dir string)) string {
	tb.Helper()
	defer lock(tb, name)()
	dir := cachePath(tb, name)
	if _, err := os.Stat(dir); err != nil {
		check(tb, cmp.Or(os.RemoveAll(dir+".new"), os.Mkdir(dir+".new", 0o755)))
		build(dir + ".new")
		check(tb, os.Rename(dir+".new", dir))
	}
	return dir
}

func run(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	text, err := command.CombinedOutput()
	if err != nil {
		tb.Fatalf("run %v: %v\n%s", command.Args, err, text)
	}
	return string(text)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
