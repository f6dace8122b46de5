package protocol

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on a job.
const (
	MaxTasks     = 100_000
	MaxNameBytes = 200
	// MaxJobBytes bounds all the texts of a job together.
	MaxJobBytes = 512 * KiB
	MaxPriority = 1000
)

const (
	defaultRetries = 3
	maxRetries     = 100
	// minLease leaves room for an election, during which no lease is renewed.
	minLease = Duration(10 * time.Second)
)

// JobSpec is what a user submits. Sizes are for each task.
type JobSpec struct {
	Name string `json:"name"`
	// Command is the program and its arguments, or with a Script only the arguments.
	Command []string `json:"command,omitempty"`
	// Script is the text of a script. One without a #! line is run by /bin/sh.
	Script string            `json:"script,omitempty"`
	Env    map[string]string `json:"env,omitempty"`
	// Workdir is where the tasks start. Without one each gets an empty folder, removed when it ends.
	Workdir string `json:"workdir,omitempty"`

	Cores CPU `json:"cores"`
	// Memory is reserved and enforced. Zero does neither.
	Memory Bytes `json:"memory_bytes"`
	Tasks  int   `json:"tasks"`
	// Gang starts all tasks together, and ends the others when one fails.
	Gang bool `json:"gang,omitempty"`
	// RightSize says whether to reserve what earlier runs used in place of the request. Nil leaves it to the cluster.
	RightSize *bool `json:"right_size,omitempty"`
	// Exclusive keeps other jobs off the job's hosts.
	Exclusive bool `json:"exclusive,omitempty"`
	// TimeLimit ends a task that runs longer. Zero is no limit.
	TimeLimit Duration `json:"time_limit_s"`
	// Estimate is how long the user expects a task to run. It helps the scheduler and ends nothing.
	Estimate Duration `json:"estimate_s,omitempty"`
	// Priority orders waiting jobs, highest first.
	Priority int `json:"priority,omitempty"`
	Queueing
	// Flexibility is nil for a job that wants no contract and declares no duration.
	Flexibility *Flexibility `json:"flexibility,omitempty"`

	// Platforms are those that the job accepts. The scheduler chooses among them, and never uses another.
	Platforms []Platform `json:"platforms"`
	// Image is for Container and VMContainer, and Guest for VM.
	Image  string  `json:"image,omitempty"`
	Guest  *Guest  `json:"vm,omitempty"`
	Mounts []Mount `json:"mounts,omitempty"`
	Ports  []Port  `json:"ports,omitempty"`
	// Variants hold what differs between architectures.
	Variants map[Arch]Variant `json:"variants,omitempty"`
	// Restartable, if set, lets Hepor move a process or container.
	Restartable *Restart `json:"restartable,omitempty"`
	// Slurm, if set, makes the job run as under Slurm.
	Slurm *SlurmJob `json:"slurm,omitempty"`
	// Interactive keeps the job's cores from being oversubscribed.
	Interactive bool `json:"interactive,omitempty"`
	// Attach, if set, ties the job's stdin and output to the client that submits it.
	Attach *Attach `json:"attach,omitempty" since:"2"`

	// Arch lists the architectures that the job runs on. Clients set it to their own if the user does not.
	Arch []Arch `json:"arch"`
	// Hosts, if set, are the only hosts that the job may run on.
	Hosts []HostName `json:"hosts,omitempty"`
	// Maintenance lets the job run on drained and faulty Hosts. Only administrators may set it.
	Maintenance bool `json:"maintenance,omitempty"`

	// Retries is how often a task is run again after its host failed under it. A task that fails by itself is not.
	// It defaults to 3.
	Retries *int `json:"retries,omitempty"`
	// Lease makes a task stop itself once its host has not heard from the leader for this long, so that it can be
	// run again without proof that the host is dead. It is zero, or at least 10 s.
	Lease Duration `json:"lease_s,omitempty"`
	// Duplicates lets a task be run again as soon as its host falls silent, though the first attempt may live on.
	Duplicates bool `json:"duplicates,omitempty"`

	// Service, if set, makes the job one that keeps running.
	Service *ServiceSpec `json:"service,omitempty"`
}

// WithDefaults returns s with what was left out filled in, for a submitter of the given architecture.
func (s JobSpec) WithDefaults(submitter Arch) JobSpec {
	if len(s.Platforms) == 0 {
		s.Platforms = []Platform{s.defaultPlatform()}
	}
	if s.Name == "" {
		s.Name = s.defaultName()
	}
	if s.Cores == 0 {
		s.Cores = Core
	}
	s.defaultQueueing()
	if s.Tasks == 0 {
		s.Tasks = 1
	}
	if s.Memory == 0 && slices.ContainsFunc(s.Platforms, Platform.MigratesLive) {
		s.Memory = DefaultVMMemory
	}
	if len(s.Arch) == 0 {
		s.Arch = s.defaultArch(submitter)
	}
	if s.Restartable != nil {
		s.Restartable = &Restart{cmp.Or(s.Restartable.Signal, "TERM"), cmp.Or(s.Restartable.Grace, DefaultGrace)}
	}
	s.Service = s.Service.withDefaults()
	if s.Service != nil && s.Lease == 0 {
		s.Duplicates = true // one replica too many does no harm
	}
	if s.Retries == nil {
		s.Retries = new(defaultRetries)
	}
	return s
}

// defaultName never uses the name of an image or a disk, since every user sees a job's name.
func (s *JobSpec) defaultName() string {
	if s.Script != "" {
		return "script"
	}
	if len(s.Command) == 0 {
		return string(s.Platforms[0])
	}
	program := s.Command[0][strings.LastIndexByte(s.Command[0], '/')+1:]
	if !printable(program) {
		return "job"
	}
	return program
}

func printable(name string) bool {
	return name != "" && len(name) <= MaxNameBytes && utf8.ValidString(name) &&
		!strings.ContainsFunc(name, unicode.IsControl)
}

// Each returns what one task asks for.
func (s *JobSpec) Each() Resources {
	return Resources{CPU: s.Cores, Memory: s.Memory, GPUs: s.GPUs, FPGAs: s.FPGAs}
}

// Validate reports the first reason why s, with its defaults filled in, cannot be run anywhere.
func (s *JobSpec) Validate() error {
	switch {
	case !printable(s.Name):
		return Invalid.Errorf("name: use 1 to %d bytes of text without control characters", MaxNameBytes)
	case s.Cores <= 0:
		return Invalid.Errorf("cores: must be more than 0")
	case s.Memory < 0 || s.Memory > 0 && s.Memory < MiB || s.Memory > 64*TiB:
		return Invalid.Errorf("memory: %d bytes is not between 1 MiB and 64 TiB", s.Memory)
	case s.Tasks < 1 || s.Tasks > MaxTasks:
		return Invalid.Errorf("tasks: %d is not between 1 and the limit of %d", s.Tasks, MaxTasks)
	case s.TimeLimit < 0 || s.Estimate < 0:
		return Invalid.Errorf("time_limit and estimate cannot be negative")
	case s.Priority < -MaxPriority || s.Priority > MaxPriority:
		return Invalid.Errorf("priority: %d is not between %d and %d", s.Priority, -MaxPriority, MaxPriority)
	case len(s.Platforms) == 0:
		return Invalid.Errorf("platforms: list at least one")
	case len(s.Arch) == 0 || slices.Contains(s.Arch, ""):
		return Invalid.Errorf("arch: list amd64, arm64 or both")
	case s.Retries == nil || *s.Retries < 0 || *s.Retries > maxRetries:
		return Invalid.Errorf("retries: must be between 0 and %d", maxRetries)
	case s.Lease != 0 && s.Lease < minLease:
		return Invalid.Errorf("lease: %v is under the minimum of %v", s.Lease, minLease)
	case s.Workdir != "" && !strings.HasPrefix(s.Workdir, "/"):
		return Invalid.Errorf("workdir: %q must start with /", s.Workdir)
	case s.Attach != nil && s.Service != nil:
		return Invalid.Errorf("attach: a service outlives its client")
	case s.Maintenance && len(s.Hosts) == 0:
		return Invalid.Errorf("maintenance: the job must name its hosts")
	}
	for _, host := range s.Hosts {
		if err := host.Validate(); err != nil {
			return Invalid.Errorf("hosts: %v", err)
		}
	}
	if err := cmp.Or(s.validatePlatforms(), s.validateQueueing(), s.validateFlexibility()); err != nil {
		return err
	}
	return cmp.Or(s.validateService(), s.validateSlurm(), s.validateText())
}

// validateText refuses what exec cannot pass on, and what JSON would silently change on the way.
func (s *JobSpec) validateText() error {
	for name := range s.Env {
		if name == "" || strings.Contains(name, "=") {
			return Invalid.Errorf("env: a variable's name cannot be empty or contain =")
		}
	}
	clean := true
	s.eachText(func(text string) { clean = clean && !strings.ContainsRune(text, 0) && utf8.ValidString(text) })
	if !clean {
		return Invalid.Errorf("the command, script, workdir, env and vm must be UTF-8 text without NUL bytes")
	}
	if size := s.Size(); size > MaxJobBytes {
		return TooLarge.Errorf("the command, script, env and other texts take %v, over the limit of %v", size, MaxJobBytes)
	}
	return nil
}

// Size returns what counts towards MaxJobBytes.
func (s *JobSpec) Size() (size Bytes) {
	s.eachText(func(text string) { size += Bytes(len(text)) + 1 })
	return size
}

func (s *JobSpec) eachText(visit func(string)) {
	visit(s.Script)
	visit(s.Workdir)
	s.Service.eachText(visit)
	for name, value := range s.Env {
		visit(name)
		visit(value)
	}
	for _, mount := range s.Mounts {
		visit(mount.Source)
		visit(mount.Target)
	}
	Variant{s.Command, s.Image, s.Guest}.eachText(visit)
	for _, variant := range s.Variants {
		variant.eachText(visit)
	}
}

func (v Variant) eachText(visit func(string)) {
	for _, argument := range v.Command {
		visit(argument)
	}
	if v.Image != "" {
		visit(v.Image)
	}
	if g := v.Guest; g != nil {
		for _, text := range [...]string{g.Disk, g.Kernel, g.Initramfs, g.Append, g.CloudInit} {
			visit(text)
		}
	}
}

// JobState is how far a job or one of its tasks has got.
type JobState string

// The states of jobs and tasks.
const (
	Pending   JobState = "pending"
	Running   JobState = "running"
	Succeeded JobState = "succeeded"
	Failed    JobState = "failed"
	Cancelled JobState = "cancelled"
)

// Ended reports whether s is final.
func (s JobState) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Outcome is how an attempt ended.
type Outcome string

// The outcomes.
const (
	// Exited means that the task ended by itself, well or not.
	Exited      Outcome = "exited"
	TimedOut    Outcome = "timed-out"
	OutOfMemory Outcome = "out-of-memory"
	// Stopped means that the controller asked for the end.
	Stopped Outcome = "stopped"
	// NotStarted means that the job is at fault: its program, folder or account does not exist, say.
	NotStarted Outcome = "not-started"
	// HostFault means that the host could not start a task through no fault of the job, as with a full disk.
	HostFault Outcome = "host-fault"
	// Lost means that the attempt died with its host, or that its lease ran out.
	Lost Outcome = "lost"
)

// Result is the record of an attempt's end.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// ExitCode is as a shell gives it: 128 plus the number of a fatal signal, 126 or 127 for a failure to start.
	ExitCode   int      `json:"exit_code"`
	Message    string   `json:"message,omitempty"`
	Runtime    Duration `json:"runtime_s"`
	CPUTime    Duration `json:"cpu_s"`
	PeakMemory Bytes    `json:"peak_memory_bytes"`
	// Activity is nil if the attempt ended before its first sample.
	Activity *Activity `json:"activity,omitempty"`
	// Streams is nil if nothing saw the attempt's output to its end, and from an agent of release 1.
	Streams *Streams `json:"streams,omitempty" since:"2"`
}

// Succeeded reports whether the task ended by itself with code 0.
func (r *Result) Succeeded() bool { return r.Outcome == Exited && r.ExitCode == 0 }
