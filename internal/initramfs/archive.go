// Package initramfs makes small Linux guests from Debian's packages. It installs nothing and needs no root.
package initramfs

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"syscall"
)

// Archive is an initramfs in the making. It is not compressed, which under emulation boots faster.
type Archive struct {
	data  bytes.Buffer
	names map[string]bool
}

// File adds a file that anyone may read and run, and the folders above it.
func (a *Archive) File(name string, content []byte) { a.add(name, syscall.S_IFREG|0o755, content) }

// Folder adds folders.
func (a *Archive) Folder(names ...string) {
	for _, name := range names {
		a.add(name, syscall.S_IFDIR|0o755, nil)
	}
}

func (a *Archive) has(name string) bool { return a.names[strings.TrimPrefix(name, "/")] }

func (a *Archive) add(name string, mode uint32, content []byte) {
	name = strings.TrimPrefix(name, "/")
	if name == "." || a.has(name) {
		return
	}
	a.Folder(path.Dir(name))
	if a.names == nil {
		a.names = map[string]bool{}
	}
	a.names[name] = true
	// The fields of cpio's "newc" header: inode, mode, owner, group, links, time, size, four of devices, name, checksum.
	a.data.WriteString("070701")
	for _, field := range []int{len(a.names), int(mode), 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(&a.data, "%08x", field)
	}
	a.pad([]byte(name + "\x00"))
	a.pad(content)
}

func (a *Archive) pad(data []byte) {
	a.data.Write(data)
	a.data.Write(make([]byte, -a.data.Len()&3))
}

// Finish returns the archive, to which nothing more may be added.
func (a *Archive) Finish() []byte {
	a.add("TRAILER!!!", 0, nil)
	return a.data.Bytes()
}
