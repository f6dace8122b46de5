package protocol

import (
	"slices"
	"strings"
)

// JobFile is a job as a person writes it in YAML. Its fields mean what JobSpec's do.
type JobFile struct {
	Name    string            `yaml:"name"`
	Command CommandLine       `yaml:"command"`
	Script  string            `yaml:"script"`
	Env     map[string]string `yaml:"env"`
	Workdir string            `yaml:"workdir"`

	// Cores and Tasks are pointers so that a written 0 is refused, not taken for the default.
	Cores     *CPU     `yaml:"cores"`
	Memory    Bytes    `yaml:"memory"`
	Tasks     *int     `yaml:"tasks"`
	Gang      bool     `yaml:"gang"`
	RightSize *bool    `yaml:"right_size"`
	Exclusive bool     `yaml:"exclusive"`
	TimeLimit Duration `yaml:"time_limit"`
	Estimate  Duration `yaml:"estimate"`
	Priority  int      `yaml:"priority"`
	Queueing  `yaml:",inline"`
	// BeginAt must be turned into Begin, and cleared, by whoever reads the job file and knows the clock and the zone.
	BeginAt string `yaml:"begin"`
	// Warn, if set, replaces Warning.
	Warn *WarningEntry `yaml:"warning"`

	// Platform and Platforms are two spellings of one key.
	Platform    []Platform            `yaml:"platform"`
	Platforms   []Platform            `yaml:"platforms"`
	Image       string                `yaml:"image"`
	Guest       *GuestEntry           `yaml:"vm"`
	Mounts      []MountEntry          `yaml:"mounts"`
	Ports       []PortEntry           `yaml:"ports"`
	Variants    map[Arch]VariantEntry `yaml:"variants"`
	Restartable *RestartEntry         `yaml:"restartable"`
	Interactive bool                  `yaml:"interactive"`

	Arch  []Arch     `yaml:"arch"`
	Hosts []HostName `yaml:"hosts"`

	Retries    *int     `yaml:"retries"`
	Lease      Duration `yaml:"lease"`
	Duplicates bool     `yaml:"duplicates"`

	ServiceKeys  `yaml:",inline"`
	ContractKeys `yaml:",inline"`
}

// CommandLine is a program and its arguments. Written as one string, it is a line for /bin/sh.
type CommandLine []string

const shell = "/bin/sh"

// UnmarshalText reads a line for the shell.
func (c *CommandLine) UnmarshalText(text []byte) error {
	*c = nil
	if strings.TrimSpace(string(text)) != "" {
		*c = CommandLine{shell, "-c", string(text)}
	}
	return nil
}

func (c CommandLine) with(arguments []string) []string {
	if len(arguments) > 0 && len(c) == 3 && c[0] == shell && c[1] == "-c" {
		return slices.Concat(c, []string{shell}, arguments) // $0, so that the first argument is $1
	}
	return slices.Concat(c, arguments)
}

// Spec returns the job with its defaults filled in, for a submitter of the given architecture, or the first reason why
// it cannot be run anywhere. The arguments go to the script, or after the command.
func (f JobFile) Spec(submitter Arch, arguments ...string) (JobSpec, error) {
	switch {
	case f.Script != "" && len(f.Command) > 0:
		return JobSpec{}, Invalid.Errorf("script: give either a command or a script, not both")
	case len(f.Platform) > 0 && len(f.Platforms) > 0:
		return JobSpec{}, Invalid.Errorf("platform: give either platform or platforms, not both")
	case f.Cores != nil && *f.Cores == 0:
		return JobSpec{}, Invalid.Errorf("cores: must be more than 0")
	case f.Tasks != nil && *f.Tasks == 0:
		return JobSpec{}, Invalid.Errorf("tasks: must be at least 1")
	case f.BeginAt != "" || f.DeadlineAt != "":
		return JobSpec{}, Invalid.Errorf("begin and deadline: no clock can be read here; set Begin and Deadline")
	}
	spec := JobSpec{
		Name: f.Name, Script: f.Script, Env: f.Env, Workdir: f.Workdir, Memory: f.Memory, Gang: f.Gang,
		Exclusive: f.Exclusive, TimeLimit: f.TimeLimit, Estimate: f.Estimate, Priority: f.Priority, Arch: f.Arch,
		Hosts: f.Hosts, Retries: f.Retries, Lease: f.Lease, Duplicates: f.Duplicates, RightSize: f.RightSize,
	}
	spec.Command, spec.Queueing = f.Command.with(arguments), f.Queueing
	if f.Warn != nil {
		spec.Warning = Warning(*f.Warn)
	}
	if err := f.addPlatforms(&spec, arguments); err != nil {
		return JobSpec{}, err
	}
	service, err := f.service()
	spec.Service = service
	if err != nil {
		return JobSpec{}, err
	}
	if f.Cores != nil {
		spec.Cores = *f.Cores
	}
	if f.Tasks != nil {
		spec.Tasks = *f.Tasks
	}
	spec = spec.WithDefaults(submitter)
	spec.Flexibility = f.flexibility(&spec)
	if err := spec.CheckLimits(); err != nil {
		return spec, err
	}
	return spec, spec.Validate()
}

// ScriptFile returns the job that runs a script. It drops the carriage returns that would break the script on Linux.
func ScriptFile(script string) JobFile {
	return JobFile{Script: strings.ReplaceAll(strings.TrimPrefix(script, "\ufeff"), "\r\n", "\n")}
}
