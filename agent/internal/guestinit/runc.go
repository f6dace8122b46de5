package guestinit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/heporcloud/hepor/agent/internal/platform"
)

const (
	runcPath   = "/bin/runc"
	bundlePath = "/bundle"
	rootPath   = bundlePath + "/root"
	// name is that of the container and of its cgroup.
	name = "task"
)

// object is a part of the OCI runtime specification.
type object = map[string]any

func mount(kind, source, target string, options ...string) object {
	return object{"type": kind, "source": source, "destination": target, "options": options}
}

// capabilities are those of Docker's usual ones that a container without raw devices can use. They count only for root.
var capabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_SETGID", "CAP_SETUID", "CAP_SYS_CHROOT",
}

func specification(job Job, files map[string]string) object {
	mounts := []object{
		mount("proc", "proc", "/proc"),
		mount("tmpfs", "tmpfs", "/dev", "nosuid", "mode=755"),
		mount("devpts", "devpts", "/dev/pts", "newinstance", "ptmxmode=0666"),
		mount("tmpfs", "shm", "/dev/shm", "nosuid", "nodev", "mode=1777"),
		mount("sysfs", "sysfs", "/sys", "ro"),
		mount("cgroup", "cgroup", "/sys/fs/cgroup", "ro"),
	}
	for target, source := range files {
		mounts = append(mounts, mount("bind", source, target, "bind", "ro"))
	}
	process := object{
		"args": job.Args, "env": platform.Environ(job.Env), "cwd": job.Workdir,
		"user": object{"uid": job.UID, "gid": job.GID}, "noNewPrivileges": true, "capabilities": object{},
	}
	if job.UID == 0 {
		process["capabilities"] = object{"bounding": capabilities, "effective": capabilities, "permitted": capabilities}
	}
	return object{
		"ociVersion": "1.0.2", "root": object{"path": rootPath}, "hostname": job.Hostname, "mounts": mounts,
		"process": process,
		"linux": object{
			"cgroupsPath": "/" + name, "resources": object{"memory": object{"limit": int64(job.Memory)}},
			"namespaces": []object{{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "uts"}, {"type": "cgroup"}},
		},
	}
}

func writeBundle(job Job) (err error) {
	texts := map[string]string{
		"/etc/resolv.conf": "nameserver " + nameServer + "\n",
		"/etc/hosts":       "127.0.0.1 localhost " + job.Hostname + "\n::1 localhost\n",
	}
	if job.Script != "" {
		texts[ScriptPath] = job.Script
	}
	files := map[string]string{}
	for target, text := range texts {
		files[target] = fmt.Sprintf("%s/file%d", bundlePath, len(files))
		err = errors.Join(err, os.WriteFile(files[target], []byte(text), 0o755))
	}
	config, failure := json.Marshal(specification(job, files))
	return errors.Join(err, failure, os.WriteFile(bundlePath+"/config.json", config, 0o600))
}

// startContainer returns the container's first process, once that runs the job's program.
func startContainer(job Job, stdout, stderr *os.File) (pid int, err error) {
	const log, pidFile = bundlePath + "/log", bundlePath + "/pid"
	if err := writeBundle(job); err != nil {
		return 0, err
	}
	// The root of an initramfs cannot be pivoted. What the container could reach by leaving its own is only this guest.
	runc := exec.Command(runcPath, "--log", log, "--log-format", "json",
		"run", "--detach", "--no-pivot", "--pid-file", pidFile, "--bundle", bundlePath, name)
	runc.Stdout, runc.Stderr = stdout, stderr
	if err := runc.Run(); err != nil {
		text, _ := os.ReadFile(log)
		text = bytes.TrimSpace(text)
		var last struct{ Msg string }
		_ = json.Unmarshal(text[bytes.LastIndexByte(text, '\n')+1:], &last)
		return 0, errors.New(cmp.Or(last.Msg, "runc: "+err.Error()))
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

func ranOutOfMemory() bool {
	events, _ := os.ReadFile("/sys/fs/cgroup/" + name + "/memory.events")
	return regexp.MustCompile(`oom_kill [1-9]`).Match(events)
}
