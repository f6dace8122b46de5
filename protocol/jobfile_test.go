package protocol

import (
	"slices"
	"strings"
	"testing"
)

func TestAJobKeepsTheSubmittersArchitecture(t *testing.T) {
	file := JobFile{Command: CommandLine{"./solve"}}
	if spec, err := file.Spec(ARM64); err != nil || !slices.Equal(spec.Arch, []Arch{ARM64}) {
		t.Errorf("it runs on %v, %v", spec.Arch, err)
	}
	file.Arch = []Arch{AMD64}
	if spec, err := file.Spec(ARM64); err != nil || !slices.Equal(spec.Arch, file.Arch) {
		t.Errorf("it runs on %v, %v", spec.Arch, err)
	}
}

func TestArgumentsReachEachKindOfJob(t *testing.T) {
	var line CommandLine
	if err := line.UnmarshalText([]byte("echo $1")); err != nil {
		t.Fatal(err)
	}
	for want, file := range map[string]JobFile{
		"echo|a b":                       {Command: CommandLine{"echo"}},
		"/bin/sh|-c|echo $1|/bin/sh|a b": {Command: line},
		"a b":                            ScriptFile("echo $1"),
	} {
		if spec, err := file.Spec(AMD64, "a b"); err != nil || strings.Join(spec.Command, "|") != want {
			t.Errorf("got %q, %v; want %s", spec.Command, err, want)
		}
	}
}

func TestAScriptFromWindowsRuns(t *testing.T) {
	file := ScriptFile("\ufeff#!/bin/sh\r\n#SBATCH -n 4\r\necho hi\r\n")
	if file.Script != "#!/bin/sh\n#SBATCH -n 4\necho hi\n" {
		t.Errorf("got %q", file.Script)
	}
}

func TestInvalidJobsNameTheKey(t *testing.T) {
	for words, edit := range map[string]func(*JobFile){
		"nothing to run": func(f *JobFile) { f.Command = nil },
		"not both":       func(f *JobFile) { f.Script = "x" },
		"cores:":         func(f *JobFile) { f.Cores = new(CPU(0)) },
		"tasks: must":    func(f *JobFile) { f.Tasks = new(0) },
		"tasks: 100001":  func(f *JobFile) { f.Tasks = new(MaxTasks + 1) },
		"memory:":        func(f *JobFile) { f.Memory = KiB },
		"name:":          func(f *JobFile) { f.Name = "\x1b[2J" },
		"priority:":      func(f *JobFile) { f.Priority = MaxPriority + 1 },
		"retries:":       func(f *JobFile) { f.Retries = new(-1) },
		"lease:":         func(f *JobFile) { f.Lease = minLease - 1 },
		"Begin":          func(f *JobFile) { f.BeginAt = "18:00" },
		"Deadline":       func(f *JobFile) { f.DeadlineAt = "18:00" },
		"hosts:":         func(f *JobFile) { f.Hosts = []HostName{"a.b"} },
		"workdir:":       func(f *JobFile) { f.Workdir = "relative" },
		"env:":           func(f *JobFile) { f.Env = map[string]string{"A=B": ""} },
		"UTF-8":          func(f *JobFile) { f.Env = map[string]string{"A": "\xff"} },
		"512 KiB":        func(f *JobFile) { f.Env = map[string]string{"A": strings.Repeat("x", int(MaxJobBytes))} },
	} {
		file := JobFile{Command: CommandLine{"true"}}
		edit(&file)
		if _, err := file.Spec(AMD64); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}
