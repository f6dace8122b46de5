package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// node is the number of a character device.
type node struct{ major, minor uint32 }

// Confines reports whether Deny has any effect on g.
func (g Group) Confines() bool { return g.V2 || g.Devices != "" }

// Deny keeps the processes in g from the character devices behind these files, under whatever name.
func (g Group) Deny(paths []string) error {
	if !g.Confines() {
		return nil
	}
	var nodes []node
	for _, path := range paths {
		var info unix.Stat_t
		if err := unix.Stat(path, &info); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil || info.Mode&unix.S_IFMT != unix.S_IFCHR {
			return errors.Join(fmt.Errorf("%s is no character device", path), err)
		}
		nodes = append(nodes, node{unix.Major(info.Rdev), unix.Minor(info.Rdev)})
	}
	if g.V2 && len(nodes) > 0 {
		return attachFilter(g.CPU, denying(nodes))
	}
	for _, n := range nodes {
		if err := write(g.Devices, "devices.deny", fmt.Sprintf("c %d:%d rwm", n.major, n.minor)); err != nil {
			return err
		}
	}
	return nil
}

// instruction is an eBPF instruction. Under v2, only an eBPF program can deny a device.
type instruction struct {
	code uint8
	// registers holds the destination in its low four bits, and the source in the high.
	registers uint8
	offset    int16
	value     int32
}

// denying returns a program that answers 0 for these devices and 1 for all others. The kernel gives it, in register 1,
// three words: the kind of device in the low half of the first, the major number and the minor.
func denying(nodes []node) []instruction {
	const (
		load      = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		and       = unix.BPF_ALU64 | unix.BPF_AND | unix.BPF_K
		set       = unix.BPF_ALU64 | unix.BPF_MOV | unix.BPF_K
		skipIfNot = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_K
		exit      = unix.BPF_JMP | unix.BPF_EXIT
	)
	const answer, request, kind, major, minor = 0, 1 << 4, 2, 3, 4
	program := []instruction{
		{load, request | kind, 0, 0}, {and, kind, 0, 0xffff}, {load, request | major, 4, 0}, {load, request | minor, 8, 0},
	}
	for _, n := range nodes {
		program = append(program,
			instruction{skipIfNot, kind, 4, unix.BPF_DEVCG_DEV_CHAR},
			instruction{skipIfNot, major, 3, int32(n.major)},
			instruction{skipIfNot, minor, 2, int32(n.minor)},
			instruction{set, answer, 0, 0}, instruction{code: exit})
	}
	return append(program, instruction{set, answer, 0, 1}, instruction{code: exit})
}

// attachFilter adds a program to those that a group's ancestors have. It lasts as long as the group.
func attachFilter(dir string, program []instruction) error {
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	load := struct {
		kind, count   uint32
		code, licence unsafe.Pointer
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)), unsafe.Pointer(&program[0]), unsafe.Pointer(new(byte))}
	loaded, _, failure := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_LOAD,
		uintptr(unsafe.Pointer(&load)), unsafe.Sizeof(load))
	runtime.KeepAlive(program)
	if failure != 0 {
		return fmt.Errorf("load a device filter: %w", failure)
	}
	defer unix.Close(int(loaded))
	attach := [...]uint32{uint32(group.Fd()), uint32(loaded), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI}
	_, _, failure = unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_ATTACH,
		uintptr(unsafe.Pointer(&attach)), unsafe.Sizeof(attach))
	if failure != 0 {
		return fmt.Errorf("attach a device filter: %w", failure)
	}
	return nil
}
