package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/heporcloud/hepor/agent/internal/procfs"
)

// Shims names the group in a tree that holds the shims.
const Shims = "shims"

// OpenTree creates or finds the group in which one agent keeps its shims and tasks. It lies below parent, which is a
// path as in /proc/self/cgroup, or below this process's own cgroup if that is empty. Under v1 it takes in the devices
// controller only if asked to, since that slows every start.
func OpenTree(parent, name string, devices bool) (Group, error) {
	base, err := locate(procfs.Real, parent)
	if err != nil {
		return Group{}, err
	}
	if base.V2 {
		if err := enableControllers(base.CPU, parent != ""); err != nil {
			return Group{}, err
		}
	}
	if devices && !base.V2 {
		base.Devices = finder(procfs.Real, "self", parent)("cgroup", "devices")
	}
	tree := base.Child(name)
	err = tree.Child(Shims).Make()
	if err == nil && tree.V2 {
		err = cmp.Or(write(tree.CPU, "cgroup.subtree_control", controllers), canSpawn(tree.Child(Shims)))
	}
	if err != nil {
		_ = tree.Remove() // The first error says more.
		return Group{}, err
	}
	return tree, nil
}

// Of returns the group of another process, provided that it has name in its path, and otherwise the zero Group. The
// name guards against a process ID that has been reused, or is of another namespace.
func Of(pid int, name string) Group {
	g, _ := locateFor(procfs.Real, strconv.Itoa(pid), "")
	if name == "" || slices.ContainsFunc(g.dirs(), func(dir string) bool { return !strings.Contains(dir, name) }) {
		return Group{}
	}
	return g
}

// locate finds the folders of a cgroup. It takes v1 wherever that holds the controllers, as on a hybrid system.
func locate(proc procfs.FS, parent string) (Group, error) { return locateFor(proc, "self", parent) }

// finder returns a function that finds the folder of a process's cgroup, or of parent if that is set, given the type of
// file system and a controller.
func finder(proc procfs.FS, process, parent string) func(kind, controller string) string {
	own := map[string]string{}
	for line := range strings.Lines(read(string(proc), process+"/cgroup")) {
		if part := strings.SplitN(strings.TrimSpace(line), ":", 3); len(part) == 3 {
			for controller := range strings.SplitSeq(part[1], ",") {
				own[controller] = part[2]
			}
		}
	}
	mounts := proc.Mounts()
	return func(kind, controller string) string {
		for _, mount := range mounts {
			if mount.Type != kind || controller != "" && !slices.Contains(mount.Options, controller) {
				continue
			}
			if path, err := filepath.Rel(mount.Root, cmp.Or(parent, own[controller])); err == nil && filepath.IsLocal(path) {
				return filepath.Join(mount.Point, path)
			}
		}
		return ""
	}
}

func locateFor(proc procfs.FS, process, parent string) (Group, error) {
	find := finder(proc, process, parent)
	v1 := Group{CPU: find("cgroup", "cpu"), Accounting: find("cgroup", "cpuacct"), Memory: find("cgroup", "memory")}
	if v1.CPU != "" && v1.Accounting != "" && v1.Memory != "" {
		return v1, nil
	}
	if dir := find("cgroup2", ""); dir != "" {
		return Group{V2: true, CPU: dir, Accounting: dir, Memory: dir}, nil
	}
	return Group{}, fmt.Errorf("no mounted cgroup file system holds %s", cmp.Or(parent, "the agent's cgroup"))
}

const controllers = "+cpu +memory"

// enableControllers enables the controllers for a v2 group's children. That needs a group without processes, so they
// are moved to a leaf, provided that the group was delegated to Hepor or holds only the agent.
func enableControllers(dir string, delegated bool) error {
	offered, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	if has := strings.Fields(string(offered)); !slices.Contains(has, "cpu") || !slices.Contains(has, "memory") {
		return fmt.Errorf("%s lacks the cpu or the memory controller; set cgroup_parent to a delegated group", dir)
	}
	if err := write(dir, "cgroup.subtree_control", controllers); !errors.Is(err, syscall.EBUSY) {
		return err
	}
	residents := processes(dir)
	if !delegated && !slices.Equal(residents, []int{os.Getpid()}) {
		return fmt.Errorf("%s holds other programs; set cgroup_parent to a delegated group", dir)
	}
	leaf := filepath.Join(dir, "residents")
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return err
	}
	for _, pid := range residents {
		_ = write(leaf, "cgroup.procs", strconv.Itoa(pid)) // One that stays makes the next write fail.
	}
	return write(dir, "cgroup.subtree_control", controllers)
}

// canSpawn tests whether a process can be started directly in a v2 group, by executing a program that cannot exist.
func canSpawn(g Group) error {
	var attr syscall.SysProcAttr
	var failure error
	err := g.Spawn(&attr, Group{}, func() { _, failure = syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: &attr}) })
	if err == nil && !errors.Is(failure, syscall.ENOENT) {
		return fmt.Errorf("start a process in %s, which needs Linux 5.7: %w", g.CPU, failure)
	}
	return err
}
