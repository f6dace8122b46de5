package checkpoint

import (
	"archive/tar"
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func newFolder(t *testing.T, owner account.Account) *Folder {
	folder, err := MakeFolder(filepath.Join(t.TempDir(), "checkpoint"), owner, protocol.KiB)
	check(t, err)
	return folder
}

func move(from, to *Folder) (ran time.Duration, reportUnsent, unreceived error) {
	near, far := net.Pipe()
	sent := make(chan error)
	go func() { sent <- from.send(near, time.Hour) }()
	ran, unreceived = to.receive(far)
	return ran, <-sent, unreceived
}

func TestAFolderArrivesAsItWas(t *testing.T) {
	from, to, written := newFolder(t, account.Own()), newFolder(t, account.Own()), time.Unix(1e9, 123)
	outside := filepath.Join(t.TempDir(), "outside")
	check(t, from.root.MkdirAll("a/empty", 0o700), from.root.WriteFile("a/zoë\n.bin", []byte("state"), 0o700),
		from.root.Chtimes("a/zoë\n.bin", written, written), os.WriteFile(outside, nil, 0o600),
		from.root.Symlink(outside, "link"), syscall.Mkfifo(filepath.Join(from.root.Name(), "pipe"), 0o600))
	ran, reportUnsent, unreceived := move(from, to)
	text, unread := to.root.ReadFile("a/zoë\n.bin")
	info, _ := to.root.Stat("a/zoë\n.bin")
	link, noLink := to.root.Readlink("link")
	_, noFolder := to.root.Stat("a/empty")
	check(t, reportUnsent, unreceived, unread, noLink, noFolder)
	if ran != time.Hour || string(text) != "state" || info.Mode() != 0o700 || !info.ModTime().Equal(written) ||
		link != outside {
		t.Errorf("got %v, %q, %v, %v and %q", ran, text, info.Mode(), info.ModTime(), link)
	}
}

func TestPermissionsArriveWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	from, to := newFolder(t, account.Own()), newFolder(t, account.Own())
	check(t, from.root.Mkdir("folder", 0o700), from.root.Chmod("folder", 0o775),
		from.root.WriteFile("file", nil, 0o600), from.root.Chmod("file", 0o775))
	_, reportUnsent, unreceived := move(from, to)
	for _, name := range []string{"folder", "file"} {
		info, err := to.root.Stat(name)
		check(t, reportUnsent, unreceived, err)
		if info.Mode().Perm() != 0o775 {
			t.Errorf("the %s has the mode %v", name, info.Mode())
		}
	}
}

func TestACheckpointIsReadAndWrittenAsItsOwner(t *testing.T) {
	testenv.Root(t)
	nobody := account.Account{UID: 65534, GID: 65534}
	from, to := newFolder(t, nobody), newFolder(t, nobody)
	check(t, from.root.WriteFile("state", nil, 0o644), from.root.Chmod("state", 0o644))
	_, reportUnsent, unreceived := move(from, to)
	info, err := to.root.Stat("state")
	check(t, reportUnsent, unreceived, err)
	if info.Sys().(*syscall.Stat_t).Uid != nobody.UID {
		t.Error("the file belongs to another account")
	}
	check(t, from.root.WriteFile("unreadable", nil, 0o600))
	_, reportUnsent, unreceived = move(from, newFolder(t, nobody))
	if reportUnsent == nil || unreceived == nil || !strings.HasSuffix(reportUnsent.Error(), "a file: permission denied") {
		t.Errorf("a file of root's gave %v and %v", reportUnsent, unreceived)
	}
}

func TestATooLargeCheckpointIsNotSent(t *testing.T) {
	from := newFolder(t, account.Own())
	check(t, from.root.WriteFile("a", make([]byte, 600), 0o600), from.root.WriteFile("b", make([]byte, 600), 0o600))
	_, reportUnsent, unreceived := move(from, newFolder(t, account.Own()))
	if reportUnsent == nil || unreceived == nil || !strings.Contains(reportUnsent.Error(), "over the limit of 1.0 KiB") {
		t.Errorf("got %v and %v", reportUnsent, unreceived)
	}
}

func TestABadArchiveIsRefused(t *testing.T) {
	outside := t.TempDir()
	link := tar.Header{Typeflag: tar.TypeSymlink, Name: "link", Linkname: outside}
	for name, headers := range map[string][]tar.Header{
		"parent":       {{Name: "../x"}},
		"absolute":     {{Name: outside + "/x"}},
		"through link": {link, {Name: "link/x"}},
		"over link":    {{Typeflag: tar.TypeSymlink, Name: "x", Linkname: outside + "/x"}, {Name: "x"}},
		"hard link":    {{Name: "a"}, {Typeflag: tar.TypeLink, Name: "b", Linkname: "a"}},
		"device":       {{Typeflag: tar.TypeChar, Name: "x"}},
		"cut short":    {{Name: "x"}},
	} {
		stream := bytes.NewBuffer(make([]byte, 8))
		archive := tar.NewWriter(stream)
		for _, header := range headers {
			check(t, archive.WriteHeader(&header))
		}
		if name != "cut short" {
			check(t, archive.Close())
			stream.WriteString(completeMark)
		}
		near, far := net.Pipe()
		go func() {
			_, _ = stream.WriteTo(near)
			_ = near.Close()
		}()
		folder := newFolder(t, account.Own())
		_, err := folder.receive(far)
		escaped, _ := os.ReadDir(outside)
		beside, _ := os.ReadDir(filepath.Dir(folder.root.Name()))
		if err == nil || len(escaped) != 0 || len(beside) != 1 {
			t.Errorf("%s: got %v, with %v and %v outside", name, err, escaped, beside)
		}
	}
}
